"""What is blue, but not the blue of the belt: a scrap of plastic, a glove, a bristle.

Shade scales a colour and a glint adds white to it. Neither changes how far its green lies between its red and its blue,
so that share is the belt's mark.
"""

import cv2
import numpy as np

from sorter.items import Flags, Pixels
from sorter.vision.belt.background import probed
from sorter.vision.belt.contrast import RED_WEIGHT, blue_cells
from sorter.vision.crop import item_mask

_MARGIN_SHARE, _LEAST_MARGIN = 0.09, 12  # of the belt's blueness, which is about 5° of hue; and in levels
_CLIPPED, _NEARLY_CLIPPED = 250, 235
_WIDEST_PIECE = 0.5  # of a row; what tints more of it is the light or the camera
_SAME_LIGHT = 0.01
_FEW_CELLS = 20_000
_SIDE = 3  # cells: the rims of items, noise and scratches are thinner
_BLOCK = np.ones((_SIDE, _SIDE), np.uint8)
_BLUE_ITEM = 0.8  # of its pixels


class OffHue:
    def __init__(self, belt: Pixels) -> None:
        self.green_share = _green_share(belt, 0.0)
        blue, _, red = planes = cv2.split(belt)
        self._clips = bool(np.quantile(blue, 0.99) >= _NEARLY_CLIPPED)
        margin = np.maximum(_MARGIN_SHARE * cv2.subtract(blue, red), _LEAST_MARGIN).astype(np.uint8)
        self._limit = cv2.add(self._levels(*planes), margin)
        self._sparse_limit = _sparse(self._limit)

    def add_to(self, mask: Pixels, grid: Pixels) -> None:
        if len(self._limit) < len(grid):
            self._limit = self._limit[:1].repeat(len(grid), axis=0)
            self._sparse_limit = _sparse(self._limit)
        # Nearly always there is nothing. In a large picture, a ninth of the cells are enough to tell.
        if mask.size > _FEW_CELLS:
            some, near_items = _sparse(grid), cv2.dilate(_sparse(mask), _BLOCK)
            if not cv2.countNonZero(self._beyond(some, self._sparse_limit[: len(some)], near_items)):
                return
        limit = self._limit[: len(grid)]
        beyond = self._beyond(grid, limit, mask)
        if cv2.countNonZero(beyond) < _SIDE or not cv2.countNonZero(cv2.erode(beyond, _BLOCK)):
            return
        tinted_rows = cv2.reduce(beyond, 1, cv2.REDUCE_AVG)[:, 0] > 255 * _WIDEST_PIECE
        if abs((share := _green_share(grid, self.green_share)) - self.green_share) > _SAME_LIGHT:
            self.green_share = share
            beyond = self._beyond(grid, limit, mask)
        beyond[tinted_rows] = 0
        cv2.bitwise_or(mask, cv2.morphologyEx(beyond, cv2.MORPH_OPEN, _BLOCK), mask)

    def _beyond(self, grid: np.ndarray, limit: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return cv2.subtract(cv2.compare(self._levels(*cv2.split(grid)), limit, cv2.CMP_GT), mask)

    def _levels(self, blue: np.ndarray, green: np.ndarray, red: np.ndarray) -> np.ndarray:
        expected = cv2.addWeighted(blue, self.green_share, red, 1 - self.green_share, 0)
        if self._clips:  # where blue can rise no further, the belt itself turns green
            clipped = cv2.threshold(blue, _CLIPPED - 1, 255, cv2.THRESH_BINARY)[1]
            return cv2.max(cv2.subtract(expected, green), cv2.subtract(cv2.subtract(green, expected), clipped))
        return cv2.absdiff(green, expected)


def blue_items(crops: Pixels) -> list[int]:
    """Which of the crops show something blue. On a blue belt, that is never product."""

    def is_blue(pixels: Pixels) -> Flags:
        return np.asarray(pixels[..., 0] > RED_WEIGHT * pixels[..., 2] + _LEAST_MARGIN)

    middles = crops[:, crops.shape[1] // 2, crops.shape[2] // 2]
    suspects = is_blue(middles).nonzero()[0].tolist()
    return [row for row in suspects if is_blue(crops[row][item_mask(crops[row]) > 0]).mean() > _BLUE_ITEM]


def _sparse(picture: np.ndarray) -> np.ndarray:
    rows = picture[::_SIDE]
    return cv2.resize(rows, (-(-rows.shape[1] // _SIDE), len(rows)), interpolation=cv2.INTER_NEAREST)


def _green_share(picture: Pixels, otherwise: float) -> float:
    """Of the belt in it, if that is most of it."""
    probes = probed(picture)
    blue, green, red = probes[blue_cells(probes[None])[0] > 0].T.astype(float)
    return float(np.median((green - red) / (blue - red))) if len(blue) > len(probes) / 2 else otherwise
