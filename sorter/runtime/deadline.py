"""How many items can still be graded within the budget, judged from what grading has lately cost."""

from sorter.capture.frame import Conditions

_OVERHEAD_ITEMS = 4  # a batch costs about this many items more than it holds
_LEARNING_RATE = 0.05


class Deadline:
    def __init__(self, budget_s: float) -> None:
        self._budget_s = budget_s
        self._item_s = 0.0

    def conditions(self, age_s: float, crops: int, speed_m_s: float | None) -> Conditions:
        """For a frame that is already `age_s` old and has this many crops waiting."""
        left_s = self._budget_s - age_s
        cost_s = self._item_s * (crops + _OVERHEAD_ITEMS)
        if cost_s <= left_s:
            return Conditions(age_s + cost_s, None, speed_m_s)
        limit = max(int(left_s / self._item_s) - _OVERHEAD_ITEMS, 0) if self._item_s else 0
        return Conditions(age_s + self._item_s * (limit + _OVERHEAD_ITEMS), limit, speed_m_s)

    def learn(self, crops: int, took_s: float) -> None:
        if not crops:
            self._item_s *= 1 - _LEARNING_RATE  # or one bad estimate would stop all grading for good
            return
        item_s = took_s / (crops + _OVERHEAD_ITEMS)
        # One stall of the PC says nothing about the next batch.
        self._item_s += _LEARNING_RATE * (min(item_s, 3 * self._item_s) - self._item_s) if self._item_s else item_s
