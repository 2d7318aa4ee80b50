"""A camera that keeps sending one picture. No two exposures are alike, unless all of both is clipped to black."""

import cv2

from sorter.capture.frame import Frame
from sorter.items import Pixels
from sorter.monitors.monitor import Monitor, Observation
from sorter.monitors.notices import Notice
from sorter.view import View
from sorter.vision.belt.light_meter import SENSOR_FLOOR

_LEAST_REPEATS = 3


class FrozenCamera(Monitor):
    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._first: Frame | None = None
        self._repeats = 0

    def observe(self, seen: Observation) -> Notice | None:
        first = self._first
        if first is None or not _repeats(seen.frame.image, first.image):
            self._first, self._repeats = seen.frame, 0
            return None
        self._repeats += 1
        if self._repeats < _LEAST_REPEATS or seen.time_s - first.time_s < self.limits.frozen_ms / 1000:
            return None
        return Notice.of("camera-frozen", first.time_s)


def _repeats(image: Pixels, earlier: Pixels) -> bool:
    middle = len(image) // 2
    if image.shape != earlier.shape or image[middle].tobytes() != earlier[middle].tobytes():
        return False  # one row settles nearly every frame
    is_clipped = 3 * cv2.norm(image, cv2.NORM_INF) <= SENSOR_FLOOR
    return not is_clipped and not cv2.norm(image, earlier, cv2.NORM_INF)
