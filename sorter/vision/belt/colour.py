"""Corrections that make crops look the same wherever, whenever and on whichever machine they were taken."""

import cv2
import numpy as np

from sorter.config.line import Colour
from sorter.items import Floats, Pixels
from sorter.vision.belt.highlights import scale_channels

_FINE_CELLS = 128, 16  # so fine that looking a gain up will do, which is quicker than interpolating
_EVEN_ENOUGH = 0.02


class ColourCorrection:
    """`evening` stands in for a flat field, if none was calibrated."""

    def __init__(self, colour: Colour, evening: Floats | None = None) -> None:
        self._gains = None if colour.flat_field is None else np.array(colour.flat_field, np.float32)
        self._matrix = None if colour.matrix is None else np.array(colour.matrix)
        unevened = evening is None or self._gains is not None
        self._evening: list[list[float]] = [[1]] if unevened else cv2.resize(np.asarray(evening), _FINE_CELLS).tolist()

    def apply(self, crops: Pixels, places: Floats, light: Floats | None = None) -> None:
        """Correct the crops in place.

        `places` are their x and y as shares of the picture's width and height. `light` is each channel's gain since
        calibration, if it has changed.
        """
        undone = [1, 1, 1] if light is None else (1 / light).tolist()
        rows, columns = len(self._evening), len(self._evening[0])
        for index, (x, y) in enumerate(places.tolist()):
            evening = self._evening[min(int(y * rows), rows - 1)][min(int(x * columns), columns - 1)]
            if light is not None or abs(evening - 1) > _EVEN_ENOUGH:
                scale_channels(crops[index], [evening * gain for gain in undone])
        if self._gains is None and self._matrix is None:
            return
        matrix = np.eye(3) if self._matrix is None else self._matrix
        for crop, gain in zip(crops, self.gains_at(places).tolist(), strict=True):
            cv2.transform(crop, matrix * gain, crop)

    def gains_at(self, places: Floats) -> Floats:
        if self._gains is None or not len(places):
            return np.ones(len(places))
        cells = (places * self._gains.shape[::-1] - 0.5).astype(np.float32)
        gains = cv2.remap(self._gains, cells[:, :1], cells[:, 1:], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(gains[:, 0], np.float64)
