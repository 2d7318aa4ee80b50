"""Faults that show in the picture. Each frame costs a look at a few hundred pixels."""

import math

import cv2
import numpy as np

from sorter.capture.frame import Frame
from sorter.config.supervision import Supervision
from sorter.errors import SorterError
from sorter.items import Floats, Pixels
from sorter.monitors.notices import Notice
from sorter.vision.belt.background import Background

_ZONES, _ZONE_SIDE = 3, 13  # so that one failed lamp of several is noticed
_DARK_S = 0.04
_FROZEN_FRAMES = 3
_SENSOR_FLOOR = 3 * 2  # below this sum of the three channels there is only noise
_DARK_BELT = 3 * 40  # a camera's black level may be most of this
_SMOOTHING = 0.02


class PictureWatch:
    """Brightness is judged by the stored background, so that a slow fade is not followed into the dark."""

    def __init__(self, background: Background, settings: Supervision) -> None:
        self.light = 1.0  # smoothed
        self._settings = settings
        rows, columns = background.colour.shape[:2]
        zones = [(columns * zone / _ZONES, 0.0, columns * (zone + 1) / _ZONES, float(rows)) for zone in range(_ZONES)]
        if settings.light_patch_px:
            left, top, right, bottom = (side / background.step for side in settings.light_patch_px)
            top, bottom = (top, bottom) if background.height_px else (0, 1)
            if not (0 <= left < right <= columns and 0 <= top < bottom <= rows):
                raise SorterError("`supervision.light_patch_px` is not [left, top, right, bottom] in the picture.")
            zones.append((left, top, right, bottom))
        cell_rows, cell_columns = np.array([_spread(*zone) for zone in zones]).swapaxes(0, 1)
        self._rows, self._columns = cell_rows * background.step, cell_columns * background.step
        self._stored = np.maximum(background.colour[cell_rows, cell_columns].sum(axis=2), 1)
        levels = np.median(self._stored, axis=1)
        self._lit = levels >= _SENSOR_FLOOR
        self.dark_belt = bool(levels.max() < _DARK_BELT)
        # A line camera's one row holds few items, so its samples are spread down the slice.
        self._row_shares = None if background.height_px else np.linspace(0, 0.999, _ZONE_SIDE**2)
        self._dark_since_s = math.inf
        self._repeated: Frame | None = None
        self._repeated_samples = b""
        self._repeats = 0

    @property
    def is_dark(self) -> bool:
        return self._dark_since_s < math.inf

    def brightness(self, image: Pixels) -> float:
        """Of the darkest zone, as a share of the stored one."""
        return float(self._levels(self._sample(image)).min())

    def look(self, frame: Frame) -> Notice | None:
        samples = self._sample(frame.image)
        levels = self._levels(samples).tolist()
        self.light += _SMOOTHING * (sum(levels) / len(levels) - self.light)
        if min(levels) >= self._settings.least_light:
            self._dark_since_s = math.inf
            return self._frozen(frame, samples.tobytes())
        self._dark_since_s = min(self._dark_since_s, frame.time_s)
        if frame.time_s - self._dark_since_s < _DARK_S:
            return None
        return Notice.of("light-failed", self._dark_since_s, percent=round(100 * min(levels)))

    def _sample(self, image: Pixels) -> Pixels:
        rows = self._rows if self._row_shares is None else (self._row_shares * len(image)).astype(np.intp)
        return np.asarray(image[rows, self._columns])

    def _levels(self, samples: Pixels) -> Floats:
        """Each zone's median, which items do not move while they cover less than half of it."""
        ratios = (samples.sum(axis=2) / self._stored)[self._lit]
        ratios.sort(axis=1)
        return np.asarray(ratios[:, ratios.shape[1] // 2]) if len(ratios) else np.ones(1)

    def _frozen(self, frame: Frame, samples: bytes) -> Notice | None:
        """No two exposures of a sensor are alike, unless all of both is clipped to black."""
        first = self._repeated
        same = first is not None and samples == self._repeated_samples and first.image.shape == frame.image.shape
        if first is None or not same or cv2.norm(first.image, frame.image, cv2.NORM_INF) or _is_clipped(frame.image):
            self._repeated, self._repeated_samples, self._repeats = frame, samples, 0
            return None
        self._repeats += 1
        frozen = self._repeats >= _FROZEN_FRAMES and frame.time_s - first.time_s >= self._settings.frozen_ms / 1000
        return Notice.of("camera-frozen", first.time_s) if frozen else None


def is_black(background: Background) -> bool:
    return bool(np.quantile(background.colour.sum(axis=2), 0.999) < _SENSOR_FLOOR)


def _is_clipped(image: Pixels) -> bool:
    return 3 * cv2.norm(image, cv2.NORM_INF) <= _SENSOR_FLOOR


def _spread(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    """The rows and the columns of points all over a rectangle, no two in one column."""
    count = _ZONE_SIDE**2
    across = (np.arange(count) + 0.5) / count
    down = (np.arange(count) % _ZONE_SIDE + 0.5) / _ZONE_SIDE
    return np.array([top + down * (bottom - top), left + across * (right - left)]).astype(np.intp)
