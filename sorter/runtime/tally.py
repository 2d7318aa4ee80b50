"""Running counts of items by grade, outcome and reason."""

from collections import Counter
from typing import Any

from sorter.items import Decisions, Outcome, Reason


class Tally:
    def __init__(self) -> None:
        self._counts: Counter[tuple[str, int, int]] = Counter()

    def add(self, decisions: Decisions) -> None:
        items = decisions.items
        grades = [decisions.grades[grade] for grade in items["grade"].tolist()]
        self._counts.update(zip(grades, items["outcome"].tolist(), items["reason"].tolist(), strict=True))

    def summary(self) -> dict[str, Any]:
        """Safe to call from another thread."""
        grades: Counter[str] = Counter()
        reasons: Counter[str] = Counter()
        outcomes = {outcome.label: 0 for outcome in Outcome}
        for (grade, outcome, reason), count in list(self._counts.items()):
            grades[grade] += count
            outcomes[Outcome(outcome).label] += count
            reasons[Reason(reason).label] += count
        return {
            "items": grades.total(),
            "grades": dict(grades.most_common()),
            "outcomes": outcomes,
            "reasons": dict(reasons.most_common()),
        }
