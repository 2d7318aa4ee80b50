"""Product that moves at another speed than the line file says."""

from sorter.monitors.monitor import ROUND_S, Monitor, Observation
from sorter.monitors.notices import Notice
from sorter.view import View

_ENOUGH_ITEMS = 50


class BeltSpeed(Monitor):
    every_s = ROUND_S

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._items = 0

    def observe(self, seen: Observation) -> Notice | None:
        self._items += seen.counts.items
        speed_m_s, expected_m_s = seen.frame.conditions.speed_m_s, self.line.transport.speed_m_s
        if speed_m_s is None and self._items > _ENOUGH_ITEMS:
            speed_m_s = seen.health.speed_m_s
        if speed_m_s is None or abs(speed_m_s / expected_m_s - 1) <= self.limits.speed_change:
            return None
        return Notice.of("belt-speed", measured_m_s=round(speed_m_s, 2), expected_m_s=round(expected_m_s, 2))
