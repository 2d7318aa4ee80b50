"""Tracing a mask into one contour an item."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sorter.items import Flags, Pixels

Contour = NDArray[Any]


class Splitter:
    """Tells touching items apart. One serves a whole run, and its results depend only on what it has been shown."""

    def split(self, contours: list[Contour], mask: Pixels, picture: Pixels) -> tuple[list[Contour], Flags]:
        """One contour an item, and which of them are clumps that could not be separated.

        `contours` are outer contours of `mask` (CHAIN_APPROX_SIMPLE), and `picture` is in colour on the same grid.
        """
        clumps = [cv2.contourArea(each) < 0.75 * cv2.contourArea(cv2.convexHull(each)) for each in contours]
        return contours, np.array(clumps, bool)
