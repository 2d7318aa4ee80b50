"""Something stuck in the picture. The background takes in whatever stays put, so it shows there."""

import cv2

from sorter.monitors.monitor import ROUND_S, Monitor, Observation
from sorter.monitors.notices import Notice

_LEAST_MM = 3
_LEVELS, _SHARE = 20, 0.2  # how far a clean cell may be from the stored one, once the light is allowed for


class Dirt(Monitor):
    every_s = 10 * ROUND_S

    def observe(self, seen: Observation) -> Notice | None:
        stored, colour = self.view.reference, self.view.belt_colour
        gain = sum(cv2.mean(colour)) / max(sum(cv2.mean(stored.colour)), 1)
        change = cv2.absdiff(colour, cv2.convertScaleAbs(stored.colour, alpha=gain))
        excess = cv2.subtract(change, cv2.convertScaleAbs(stored.colour, alpha=_SHARE, beta=_LEVELS))
        dirty = cv2.bitwise_not(cv2.inRange(excess, (0, 0, 0), (0, 0, 0)))
        cell_mm = stored.step * self.line.camera.mm_per_px
        least_side = _LEAST_MM / cell_mm
        if cv2.countNonZero(dirty) < least_side * min(least_side, len(dirty)):
            return None
        across = dirty.sum(axis=1 if self.line.sideways else 0)
        return Notice.of("dirt", across_mm=round(cell_mm * int(across.argmax())))
