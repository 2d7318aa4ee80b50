"""How many items can still be graded within the budget, judged from what grading has lately cost."""

import math

from sorter.capture.frame import Conditions

_OVERHEAD_ITEMS = 4  # a batch costs about this many items more than it holds
_RISE, _FALL = 0.05, 0.3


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
        if not limit and left_s > 0:
            self._item_s *= 1 - _FALL  # or one bad estimate would stop all grading, and so never be corrected
        return Conditions(age_s + self._item_s * (limit + _OVERHEAD_ITEMS), limit, speed_m_s)

    def learn(self, crops: int, took_s: float) -> None:
        if not crops:
            return
        # One stall of the PC says nothing about the next batch, so the estimate rises slowly and falls quickly.
        item_s = min(took_s / (crops + _OVERHEAD_ITEMS), 3 * self._item_s or math.inf)
        rate = 1 if not self._item_s else _RISE if item_s > self._item_s else _FALL
        self._item_s += rate * (item_s - self._item_s)
