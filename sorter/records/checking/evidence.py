"""What the checked pictures and bin samples say about a lot, or about one of its products."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Literal, Self

from sorter.records.checking.bounds import Estimate, Findings, Weights, share_in, share_of
from sorter.records.checking.vocabulary import Grades

Unit = Literal["count", "weight"]
Source = Literal["pictures", "bin sample", "unpictured"]


@dataclass(frozen=True)
class LotPart:
    """Some of a lot's items, and the sample that stands for them."""

    source: Source
    is_accepted: bool
    items: float
    area_mm2: float
    saleable: Grades
    areas: dict[Grades | None, Weights] = field(default_factory=dict)  # of its checked items; None for skipped ones

    @property
    def checked(self) -> float:
        return sum(areas.items for grades, areas in self.areas.items() if grades is not None)

    def findings(self, wanted: Grades, by: Unit) -> Findings:
        sides: dict[str, list[Weights]] = {"yes": [], "no": [], "unknown": []}
        for grades, areas in self.areas.items():
            side = (
                "unknown" if grades is None else "yes" if grades <= wanted else "unknown" if grades & wanted else "no"
            )
            sides[side].append(areas if by == "weight" else Weights.alike(areas.items))
        yes, no, unknown = (reduce(Weights.plus, side, Weights()) for side in sides.values())
        amount = max(self.area_mm2, 1e-9) if by == "weight" else self.items
        return Findings(self.items, amount, yes, no, unknown, is_drawn=self.source == "pictures")

    def with_checked(self, items: float) -> Self:
        """As if so many had been checked, with none skipped, and had looked like those so far."""
        factor = max(min(items, self.items) / self.checked, 1)
        return replace(self, areas={key: areas.times(factor) for key, areas in self.areas.items() if key is not None})


@dataclass(frozen=True)
class LotEvidence:
    """A figure is None where some of the items that it is about could be checked and were not."""

    parts: Sequence[LotPart]

    @classmethod
    def of_all(cls, products: Iterable["LotEvidence"]) -> Self:
        return cls([part for evidence in products for part in evidence.parts])

    @property
    def is_checked(self) -> bool:
        return _are_checked(self.parts)

    def accepted_defects(self, by: Unit) -> Estimate | None:
        parts = self._side(True)
        findings = [part.findings(part.saleable, by).opposite() for part in parts]
        return share_of(findings) if _are_checked(parts) else None

    def in_accepted(self, grades: Grades, by: Unit) -> Estimate | None:
        parts = self._side(True)
        return share_of([part.findings(grades, by) for part in parts]) if _are_checked(parts) else None

    def in_feed(self, grades: Grades, by: Unit) -> Estimate | None:
        return share_of([part.findings(grades, by) for part in self.parts]) if self.is_checked else None

    def good_lost(self, by: Unit) -> Estimate | None:
        if not self.is_checked:
            return None
        lost, kept = ([part.findings(part.saleable, by) for part in self._side(side)] for side in (False, True))
        return share_in(lost, kept)

    def checked(self, source: Source, is_accepted: bool) -> int:
        return round(sum(part.checked for part in self._side(is_accepted) if part.source == source))

    def items(self, source: Source, is_accepted: bool) -> int:
        return round(sum(part.items for part in self._side(is_accepted) if part.source == source))

    def rests_on(self, is_accepted: bool) -> str:
        words: dict[Source, str] = {"pictures": "checked pictures", "bin sample": "items taken from the bin"}
        clauses = [
            f"{checked:,} {what} for {self.items(source, is_accepted):,} items"
            for source, what in words.items()
            if (checked := self.checked(source, is_accepted))
        ]
        if clauses and (unpictured := self.items("unpictured", is_accepted)):
            clauses.append(f"{unpictured:,} items with no picture, which the interval lets be anything")
        return "; ".join(clauses) or ("nothing checked" if self._side(is_accepted) else "no items")

    def with_more_checked(self, accepted: float, rejected: float) -> Self:
        """As if so many more had been checked, and had looked like those so far."""
        parts = [part for part in self.parts if not part.checked]
        for is_accepted, more in ((True, accepted), (False, rejected)):
            sampled = [part for part in self._side(is_accepted) if part.checked]
            items = sum(part.items for part in sampled)
            parts += [part.with_checked(part.checked + more * part.items / items) for part in sampled]
        return type(self)(parts)

    def _side(self, is_accepted: bool) -> list[LotPart]:
        return [part for part in self.parts if part.is_accepted == is_accepted]


def _are_checked(parts: Sequence[LotPart]) -> bool:
    return any(part.checked for part in parts) and all(part.checked or part.source == "unpictured" for part in parts)
