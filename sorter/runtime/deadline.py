"""How much grading there is time for within the budget, judged from what it has lately cost.

Further looks at close calls go first, and only then items.
"""

import math

from sorter.capture.frame import Conditions

_OVERHEAD_ITEMS = 4  # a batch costs about this many items more than it holds
_RISE, _FALL = 0.05, 0.3
_MOST_LOOKS = 4
_RETRY = 0.02  # of the way to a single look's cost, after each batch without further looks


class Deadline:
    def __init__(self, budget_s: float) -> None:
        self._budget_s = budget_s
        self._item_s = self._one_look_s = 0.0

    def conditions(self, age_s: float, crops: int, speed_m_s: float | None) -> Conditions:
        """For a frame that is already `age_s` old and has this many crops waiting."""
        left_s = self._budget_s - age_s
        for item_s, one_look in ((self._item_s, False), (self._one_look_s, True)):
            if (cost_s := item_s * (crops + _OVERHEAD_ITEMS)) <= left_s:
                return Conditions(age_s + cost_s, None, speed_m_s, one_look)
        limit = max(int(left_s / self._one_look_s) - _OVERHEAD_ITEMS, 0) if self._one_look_s else 0
        if not limit and left_s > 0:
            self._one_look_s *= 1 - _FALL  # or one bad estimate would stop all grading, and so never be corrected
        return Conditions(age_s + self._one_look_s * (limit + _OVERHEAD_ITEMS), limit, speed_m_s, True)

    def cost_s(self, crops: int) -> float:
        """With all their looks."""
        return self._item_s * (crops + _OVERHEAD_ITEMS)

    def learn(self, crops: int, took_s: float, one_look: bool = False) -> None:
        if not crops:
            return
        item_s = took_s / (crops + _OVERHEAD_ITEMS)
        if one_look:
            self._one_look_s = _followed(self._one_look_s, item_s)
            tried_s = self._item_s + _RETRY * (self._one_look_s - self._item_s)
            self._item_s = min(max(tried_s, self._one_look_s), _MOST_LOOKS * self._one_look_s)
        else:
            # Until it is measured, leaving the looks out is taken to save nothing.
            share = self._one_look_s / self._item_s if self._item_s else 1
            self._item_s = _followed(self._item_s, item_s)
            self._one_look_s = share * self._item_s


def _followed(estimate_s: float, latest_s: float) -> float:
    """One stall of the PC says nothing about the next batch, so an estimate rises slowly and falls quickly."""
    latest_s = min(latest_s, 3 * estimate_s or math.inf)
    rate = 1 if not estimate_s else _RISE if latest_s > estimate_s else _FALL
    return estimate_s + rate * (latest_s - estimate_s)
