"""What became of the items of some stretch of time."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sorter.items import ACCEPT, Decisions, Ints, Outcome, Reason, joined

_GRADING_SHARE, _BUSY_SHARE = 0.75, 0.6


@dataclass(frozen=True, slots=True)
class Counts:
    seconds: float = 0
    blind_s: float = 0  # in which items went by unseen
    busy_s: float = 0  # spent on frames; a replay has none
    grading_s: float = 0  # of that
    items: int = 0
    area_mm2: float = 0
    wanted: int = 0  # meant for ejection
    no_time: int = 0
    one_side: int = 0
    escaped: Counter[str] = field(default_factory=Counter)  # by reason; a dry run's are left out

    @classmethod
    def of(cls, final: Sequence[Decisions], seconds: float, blind_s: float) -> "Counts":
        if not final:
            return cls(seconds, blind_s)
        items = joined([decisions.items for decisions in final])
        reasons = items["reason"][items["outcome"] == Outcome.ESCAPED].tolist()
        return cls(
            seconds=seconds,
            blind_s=blind_s,
            items=len(items),
            area_mm2=float(items["area_mm2"].sum()),
            wanted=int(np.count_nonzero(items["outlet"] != ACCEPT)),
            no_time=int(np.count_nonzero(items["reason"] == Reason.NO_TIME)),
            one_side=int(np.count_nonzero(items["reason"] == Reason.ONE_SIDE)),
            escaped=Counter(Reason(reason).label for reason in reasons if reason != Reason.DRY_RUN),
        )

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(getattr(self, name) + getattr(other, name) for name in self.__slots__))

    def __sub__(self, other: "Counts") -> "Counts":
        return Counts(*(getattr(self, name) - getattr(other, name) for name in self.__slots__))

    @property
    def items_per_s(self) -> float:
        return self.items / self.seconds if self.seconds else 0.0

    @property
    def model_is_the_load(self) -> bool:
        """Whether grading is nearly all of the work, and that work explains any lost frames."""
        explains = not round(self.blind_s, 9) or self.busy_s > _BUSY_SHARE * self.seconds
        return explains and self.grading_s > _GRADING_SHARE * self.busy_s > 0

    @property
    def reject_share(self) -> float:
        return self.wanted / self.items if self.items else 0.0


class RecentCounts:
    """The sum of the newest counts that together are at least this long and this full."""

    def __init__(self, seconds: float, items: int = 0, longest_s: float = 300) -> None:
        self.total = Counts()
        self._seconds, self._items, self._longest_s = seconds, items, longest_s
        self._kept: deque[Counts] = deque()

    def add(self, counts: Counts) -> list[Counts]:
        """Gives the older ones that it displaces."""
        self._kept.append(counts)
        self.total += counts
        displaced = []
        while self._can_spare(self._kept[0]):
            displaced.append(self._kept.popleft())
            self.total -= displaced[-1]
        return displaced

    def _can_spare(self, oldest: Counts) -> bool:
        seconds, items = self.total.seconds - oldest.seconds, self.total.items - oldest.items
        return seconds >= self._longest_s or (seconds >= self._seconds and items >= self._items)


def shots_by_channel(final: Sequence[Decisions], channels: int) -> Ints:
    """Of those that were fired."""
    if not final:
        return np.zeros(channels, np.intp)
    items = joined([decisions.items for decisions in final])
    shots = joined([decisions.shots for decisions in final])
    escaped = items["outcome"] == Outcome.ESCAPED
    if escaped.any():
        shots = shots[~np.isin(shots["item_id"], items["id"][escaped])]
    starts = np.bincount(shots["first_channel"], minlength=channels + 1)
    ends = np.bincount(shots["first_channel"] + shots["channels"], minlength=channels + 1)
    return (starts - ends).cumsum()[:-1]
