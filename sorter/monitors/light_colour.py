"""Light whose colour has changed by more than crops can be corrected for."""

import math

from sorter.monitors.monitor import Monitor, Observation
from sorter.monitors.notices import Notice
from sorter.view import View

_MOST_RATIO = 2  # of one channel's gain to another's
_LASTING_S = 0.2
_UNNOTICED_S = 1  # the most that the gains lag behind the light


class LightColour(Monitor):
    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._since_s = math.inf

    def observe(self, seen: Observation) -> Notice | None:
        gains = seen.health.light_gains
        if gains is None or max(gains) <= _MOST_RATIO * min(gains):
            self._since_s = math.inf
            return None
        self._since_s = min(self._since_s, seen.time_s)
        if seen.time_s - self._since_s < _LASTING_S:
            return None
        blue, green, red = (round(100 * gain) for gain in gains.tolist())
        return Notice.of("light-colour", self._since_s - _UNNOTICED_S, red=red, green=green, blue=blue)
