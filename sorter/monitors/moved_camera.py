"""A camera that has moved across the belt. The nozzles have not, so every shot goes wide."""

from sorter.monitors.monitor import ROUND_S, Monitor, Observation
from sorter.monitors.notices import Notice


class MovedCamera(Monitor):
    every_s = ROUND_S

    def observe(self, seen: Observation) -> Notice | None:
        moved = seen.health.moved_mm
        return moved and Notice.of("camera-moved", moved.since_s, mm=round(abs(moved.size), 1))
