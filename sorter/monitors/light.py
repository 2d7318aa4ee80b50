"""The light: failed, or drifting from the calibrated level."""

import math

from sorter.monitors.monitor import ROUND_S, Monitor, Observation
from sorter.monitors.notices import Notice
from sorter.view import View

_DARK_S = 0.04
_SMOOTHING = 0.25  # a round


class FailedLight(Monitor):
    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._dark_since_s = math.inf

    def observe(self, seen: Observation) -> Notice | None:
        if not self.view.is_dark(seen.frame):
            self._dark_since_s = math.inf
            return None
        self._dark_since_s = min(self._dark_since_s, seen.time_s)
        if seen.time_s - self._dark_since_s < _DARK_S:
            return None
        return Notice.of("light-failed", self._dark_since_s, percent=round(100 * seen.health.light.darkest_zone))


class LightDrift(Monitor):
    every_s = ROUND_S

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._light = 1.0

    def observe(self, seen: Observation) -> Notice | None:
        self._light += _SMOOTHING * (seen.health.light.mean - self._light)
        if abs(self._light - 1) <= self.limits.light_drift:
            return None
        return Notice.of("light-drift", percent=round(100 * self._light))
