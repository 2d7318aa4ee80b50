"""Light whose colour has changed by more than crops can be corrected for."""

import math

from sorter.monitors.monitor import ROUND_S, Monitor, Observation
from sorter.monitors.notices import Notice
from sorter.view import View

_MOST_RATIO = 2  # of one channel's gain to another's


class LightColour(Monitor):
    every_s = ROUND_S

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._since_s = math.inf

    def observe(self, seen: Observation) -> Notice | None:
        blue, green, red = gains = [1, 1, 1] if seen.health.light_gains is None else seen.health.light_gains.tolist()
        if max(gains) <= _MOST_RATIO * min(gains):
            self._since_s = math.inf
            return None
        is_new, self._since_s = self._since_s == math.inf, min(self._since_s, seen.time_s - 2 * ROUND_S)
        percents = {"red": round(100 * red), "green": round(100 * green), "blue": round(100 * blue)}
        return None if is_new else Notice.of("light-colour", self._since_s, **percents)
