"""Sorting to grade: the loosest rung of a checked ladder that keeps the lot's minor defects within their limit.

The model's scores tell only how the feed differs from the one that was checked. How many defects a rung passes comes
from that check. It counts items and reads no clock, so a replay makes the same moves.
"""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np

from sorter.config.tuning import Ladder, Leeway
from sorter.grading.card import Scores
from sorter.grading.grader import Grader
from sorter.grading.operating_point import thresholds_at
from sorter.grading.rules import Rules
from sorter.items import Floats, Ints, Rows, State, ThresholdMove

BLOCK_ITEMS = 250  # it decides after each
LOOSEN_AFTER_ITEMS, LOOSEN_BY_RUNGS = 500, 6
MOST_OVER_LIMIT = 2  # however much room the lot has left, no stretch is aimed above this many times the limit
_MEMORY_ITEMS = 1500
_RESERVE_ITEMS = 500  # the limit's worth of so many is kept back, for the time that a worse feed takes to show
_REPAY_ITEMS = 4000
_LEAST_GROWTH = 0.25  # a feed that seems cleaner still may be one that the model has gone blind to
_LOOSEN_BELOW = 0.95  # of the aim, so that it does not go to and fro


class Rungs:
    """Each level's thresholds, and where among them an item belongs."""

    def __init__(self, rules: Rules, leeways: Mapping[str, Leeway], levels: Sequence[float]) -> None:
        self._rules = rules
        self.by_grade = [thresholds_at(level, leeways, rules.thresholds.defect) for level in levels]
        self.by_class = np.array([rules.class_thresholds(each) for each in self.by_grade])

    def place(self, scores: Scores, novelty: Scores) -> Ints:
        """The first rung that passes each item. After the last come the minor rejects, and then all others."""
        rules, count = self._rules, len(self.by_class)
        places = rules.is_defect(scores, self.by_class).sum(axis=0)
        is_other = (novelty > rules.thresholds.novelty) | ((places == count) & rules.may_be_critical(scores))
        return np.where(is_other, count + 1, places)


class ToGrade:
    def __init__(self, grader: Grader, ladder: Ladder) -> None:
        levels = [rung.level for rung in ladder.rungs]
        self._rungs = Rungs(grader.rules, ladder.leeways, levels)
        self._saleable = grader.rules.saleable
        self._limit = min(grader.product.limits_sorted_to.values()) / 100
        self.identity = hashlib.sha256(f"{ladder.model_dump_json()} {self._limit}".encode()).hexdigest()
        self._usual = levels.index(0)
        self._first_passed = np.array([rung.first_passed for rung in ladder.rungs])
        self._defects_passed = np.array([rung.defects_passed for rung in ladder.rungs])
        rejects = ladder.minor_rejects, ladder.other_rejects
        self._good_rejects = np.cumsum([each.good for each in rejects])
        self._bad_rejects = np.maximum(np.cumsum([each.all for each in rejects]) - self._good_rejects, 1e-6)

        self._rung = self._usual
        self._block = np.zeros(len(levels) + 3)  # items by place, and last those that were accepted
        self._lately = self._block.copy()  # the same, fading
        self._items = self._moved_at_items = 0
        self._room = 0.0  # how many more defects what has been accepted could hold

    @classmethod
    def of(cls, grader: Grader, earlier: "ToGrade | None" = None) -> "ToGrade | None":
        """None where the product does not ask for it, or has no evidence. `earlier` goes on if nothing has changed."""
        ladder = grader.product.ladder
        if ladder is None or not grader.product.sort_to_grade or grader.lacks_evidence:
            return None
        new = cls(grader, ladder)
        return earlier if earlier and earlier.identity == new.identity else new

    @property
    def class_thresholds(self) -> Scores:
        return np.asarray(self._rungs.by_class[self._rung])

    def observe(self, items: Rows, scores: Scores, novelty: Scores) -> ThresholdMove | None:
        """`items` are the ITEM rows that have just been graded by `class_thresholds`."""
        self._block[:-1] += np.bincount(self._rungs.place(scores, novelty), minlength=len(self._block) - 1)
        self._block[-1] += np.count_nonzero(self._saleable[items["grade"]])
        if self._block[:-1].sum() < BLOCK_ITEMS:
            return None
        old = self._rungs.by_grade[self._rung]
        self._end_block()
        new = self._rungs.by_grade[self._rung]
        moved = [grade for grade in new if new[grade] != old[grade]]
        return ThresholdMove(*({grade: side[grade] for grade in moved} for side in (old, new))) if moved else None

    def state(self) -> State:
        counts = {"block": self._block, "lately": self._lately, "items": self._items, "room": self._room}
        return counts | {"identity": self.identity, "rung": self._rung, "moved_at_items": self._moved_at_items}

    def restore(self, state: State) -> None:
        """The state of another ladder or lot is passed over, as it was when the line changed to this one."""
        if state.get("identity") == self.identity:
            self._block, self._lately = np.array(state["block"]), np.array(state["lately"])
            self._items, self._room = state["items"], state["room"]
            self._rung, self._moved_at_items = state["rung"], state["moved_at_items"]

    def _end_block(self) -> None:
        items, accepted = int(self._block[:-1].sum()), float(self._block[-1])
        self._lately = self._lately * np.exp(-items / _MEMORY_ITEMS) + self._block
        self._block = np.zeros_like(self._block)
        self._items += items
        shares = self._lately / self._lately[:-1].sum()
        passed = self._likely_defects_passed(shares[:-3], shares[-3:-1])
        self._room += self._limit * accepted - float(passed[self._rung]) * items
        self._climb(passed, self._aim() * shares[-1])

    def _likely_defects_passed(self, first_passed: Floats, rejects: Floats) -> Floats:
        """At each rung, as a share of the present feed."""
        growth = max(((np.cumsum(rejects) - self._good_rejects) / self._bad_rejects).max(), _LEAST_GROWTH)
        grown = growth * self._defects_passed
        # One kind may grow faster than the rest. Whatever a raised threshold passes beyond what it did is a defect.
        usual, raised = self._usual, slice(self._usual + 1, None)
        good_left = first_passed[: usual + 1].sum() / max(self._first_passed[: usual + 1].sum(), 1e-6)
        excess = np.cumsum(first_passed[raised] - good_left * self._first_passed[raised])
        added = self._defects_passed[raised] - self._defects_passed[usual] + excess
        grown[raised] = np.maximum(grown[raised], grown[usual] + added)
        return np.asarray(np.maximum.accumulate(grown))

    def _aim(self) -> float:
        """A debt is repaid soon. Room is spread over half as many items again as the lot has had."""
        spare = self._room - self._limit * _RESERVE_ITEMS
        spread_items = max(self._items / 2, _REPAY_ITEMS) if spare > 0 else _REPAY_ITEMS
        return min(self._limit + spare / spread_items, MOST_OVER_LIMIT * self._limit)

    def _climb(self, passed: Floats, aim: float) -> None:
        """Down at once, and up slowly."""
        rung = min(self._rung, _loosest_within(passed, aim))
        if rung == self._rung and self._items - self._moved_at_items >= LOOSEN_AFTER_ITEMS:
            rung = int(np.clip(_loosest_within(passed, _LOOSEN_BELOW * aim), rung, rung + LOOSEN_BY_RUNGS))
        if rung != self._rung:
            self._rung, self._moved_at_items = rung, self._items


def _loosest_within(passed: Floats, aim: float) -> int:
    return max(int(passed.searchsorted(aim, "right")) - 1, 0)
