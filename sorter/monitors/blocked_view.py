"""A spill or a sheet that covers most of the picture."""

import math

from sorter.monitors.monitor import Monitor, Observation
from sorter.monitors.notices import Notice
from sorter.view import View
from sorter.vision.belt.segmenter import BLOCKED

_BLOCKED_S = 0.15


class BlockedView(Monitor):
    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._since_s = math.inf

    def observe(self, seen: Observation) -> Notice | None:
        covered = seen.health.covered
        self._since_s = min(self._since_s, seen.time_s) if covered > BLOCKED else math.inf
        if seen.time_s - self._since_s <= _BLOCKED_S:
            return None
        return Notice.of("background", self._since_s, percent=round(100 * covered))
