"""A camera that has moved across the belt. The nozzles have not, so every shot goes wide."""

import math

from sorter.monitors.monitor import Monitor, Observation
from sorter.monitors.notices import Notice


class MovedCamera(Monitor):
    def observe(self, seen: Observation) -> Notice | None:
        if not (moved := seen.health.moved_mm):
            return None
        mm = round(abs(moved.size), 1) if math.isfinite(moved.size) else "?"
        return Notice.of("camera-moved", moved.since_s, mm=mm)
