"""What is blue, but not the blue of the belt: a scrap of plastic, a glove, a bristle.

Shade scales a colour and a glint adds white to it. Neither changes how far its green lies between its red and its blue,
so that share is the belt's mark.
"""

import cv2
import numpy as np

from sorter.items import Pixels
from sorter.vision.belt.background import probed
from sorter.vision.belt.contrast import blue_cells

_MARGIN_SHARE, _LEAST_MARGIN = 0.09, 12  # of the belt's blueness, which is about 5° of hue; and in levels
_CLIPPED, _NEARLY_CLIPPED = 250, 235
_WIDEST_PIECE = 0.5  # of a row; what tints more of it is the light or the camera
_SAME_LIGHT = 0.01
_SIDE = 3  # cells: the rims of items, noise and scratches are thinner
_BLOCK, _RUN = np.ones((_SIDE, _SIDE), np.uint8), np.ones((1, _SIDE), np.uint8)


class OffHue:
    def __init__(self, belt: Pixels) -> None:
        self.green_share = _green_share(belt, 0.0)
        blue, _, red = planes = cv2.split(belt)
        self._clips = bool(np.quantile(blue, 0.99) >= _NEARLY_CLIPPED)
        margin = np.maximum(_MARGIN_SHARE * cv2.subtract(blue, red), _LEAST_MARGIN).astype(np.uint8)
        self._limit = cv2.add(self._levels(*planes), margin)

    def add_to(self, mask: Pixels, grid: Pixels) -> None:
        if len(self._limit) < len(grid):
            self._limit = self._limit[:1].repeat(len(grid), axis=0)
        limit = self._limit[: len(grid)]
        # Nearly always there is nothing, and every third row is enough to tell.
        if not cv2.countNonZero(cv2.erode(self._beyond(grid[::_SIDE], limit[::_SIDE], mask[::_SIDE]), _RUN)):
            return
        beyond = self._beyond(grid, limit, mask)
        tinted_rows = cv2.reduce(beyond, 1, cv2.REDUCE_AVG)[:, 0] > 255 * _WIDEST_PIECE
        if abs((share := _green_share(grid, self.green_share)) - self.green_share) > _SAME_LIGHT:
            self.green_share = share
            beyond = self._beyond(grid, limit, mask)
        beyond[tinted_rows] = 0
        cv2.bitwise_or(mask, cv2.morphologyEx(beyond, cv2.MORPH_OPEN, _BLOCK), mask)

    def _beyond(self, grid: Pixels, limit: np.ndarray, mask: Pixels) -> np.ndarray:
        return cv2.subtract(cv2.compare(self._levels(*cv2.split(grid)), limit, cv2.CMP_GT), mask)

    def _levels(self, blue: np.ndarray, green: np.ndarray, red: np.ndarray) -> np.ndarray:
        expected = cv2.addWeighted(blue, self.green_share, red, 1 - self.green_share, 0)
        if self._clips:  # where blue can rise no further, the belt itself turns green
            green = cv2.copyTo(cv2.min(green, expected), cv2.inRange(blue, (_CLIPPED,), (255,)), green.copy())
        return cv2.absdiff(green, expected)


def _green_share(picture: Pixels, otherwise: float) -> float:
    """Of the belt in it, if that is most of it."""
    probes = probed(picture)
    blue, green, red = probes[blue_cells(probes[None])[0] > 0].T.astype(float)
    return float(np.median((green - red) / (blue - red))) if len(blue) > len(probes) / 2 else otherwise
