"""Calibrated corrections that make crops look the same wherever and on whichever machine they were taken."""

import cv2
import numpy as np

from sorter.config.line import Colour
from sorter.items import Floats, Pixels


class ColourCorrection:
    def __init__(self, colour: Colour) -> None:
        self._gains = None if colour.flat_field is None else np.array(colour.flat_field, np.float32)
        self._matrix = None if colour.matrix is None else np.array(colour.matrix)

    def apply(self, crops: Pixels, places: Floats) -> None:
        """Correct the crops in place. `places` are their x and y as shares of the picture's width and height."""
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
