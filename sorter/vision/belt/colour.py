"""Corrections that make crops look the same wherever, whenever and on whichever machine they were taken."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sorter.config.line import Colour
from sorter.items import Floats, Pixels
from sorter.vision.belt.highlights import scale_channels


class ColourCorrection:
    """`evening` stands in for a flat field, if none was calibrated."""

    def __init__(self, colour: Colour, evening: Floats | None = None) -> None:
        self._gains = None if colour.flat_field is None else np.array(colour.flat_field, np.float32)
        self._matrix = None if colour.matrix is None else np.array(colour.matrix)
        self._evening = evening if self._gains is None else None

    def apply(self, crops: Pixels, places: Floats, light: Floats | None = None) -> None:
        """Correct the crops in place.

        `places` are their x and y as shares of the picture's width and height. `light` is each channel's gain since
        calibration, if it has changed.
        """
        if self._evening is not None or light is not None:
            undone = np.ones(3) if light is None else 1 / light
            for crop, gains in zip(crops, np.outer(_at(self._evening, places), undone).tolist(), strict=True):
                scale_channels(crop, gains)
        if self._gains is None and self._matrix is None:
            return
        matrix = np.eye(3) if self._matrix is None else self._matrix
        for crop, gain in zip(crops, self.gains_at(places).tolist(), strict=True):
            cv2.transform(crop, matrix * gain, crop)

    def gains_at(self, places: Floats) -> Floats:
        return _at(self._gains, places)


def _at(grid: ArrayLike | None, places: Floats) -> Floats:
    if grid is None or not len(places):
        return np.ones(len(places))
    grid = np.asarray(grid, np.float32)
    cells = (places * grid.shape[::-1] - 0.5).astype(np.float32)
    gains = cv2.remap(grid, cells[:, :1], cells[:, 1:], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(gains[:, 0], np.float64)
