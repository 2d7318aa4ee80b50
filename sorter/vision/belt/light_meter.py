"""How bright a frame's belt is beside the stored one. It reads a few hundred pixels."""

from typing import NamedTuple

import numpy as np

from sorter.errors import SorterError
from sorter.items import Floats, Pixels
from sorter.vision.belt.background import Background
from sorter.vision.probes import Probes

SENSOR_FLOOR = 3 * 2  # below this sum of the three channels there is only noise
_ZONES, _ZONE_SIDE = 3, 13  # so that one failed lamp of several is noticed
_CHANNELS = np.ones(3, np.float32)  # a product sums them quicker than `sum`
_DARK_BELT = 3 * 40  # a camera's black level may be most of this

Box = tuple[float, float, float, float]  # left, top, right and bottom, in the background's cells


class Light(NamedTuple):
    """Shares of the stored brightness."""

    mean: float
    darkest_zone: float


class LightMeter:
    """It goes by the stored background, so that a slow fade is not followed into the dark."""

    def __init__(self, background: Background, patch_px: tuple[int, int, int, int] | None) -> None:
        rows, columns = background.colour.shape[:2]
        zones: list[Box] = [(columns * n / _ZONES, 0, columns * (n + 1) / _ZONES, rows) for n in range(_ZONES)]
        if patch_px:
            zones.append(_patch_zone(background, patch_px))
        down, across = np.array([_spread(*zone) for zone in zones]).swapaxes(0, 1)
        cell_columns = across.astype(np.intp)
        stored = np.maximum(background.colour[down.astype(np.intp), cell_columns].sum(axis=2), 1)
        levels = np.median(stored, axis=1)
        self.dark_belt = bool(levels.max() < _DARK_BELT)
        lit = levels >= SENSOR_FLOOR
        self._stored = stored[lit].astype(np.float32)
        self._probes = Probes(down[lit] / rows, cell_columns[lit] * background.step)

    def read(self, image: Pixels) -> Light:
        """From each zone's median, which items do not move while they cover less than half of it."""
        if not len(self._stored):
            return Light(1, 1)
        ratios = self._probes.read(image) @ _CHANNELS / self._stored
        ratios.sort(axis=1)
        levels = ratios[:, ratios.shape[1] // 2].tolist()
        return Light(sum(levels) / len(levels), min(levels))


def is_black(background: Background) -> bool:
    return bool(np.quantile(background.colour.sum(axis=2), 0.999) < SENSOR_FLOOR)


def _patch_zone(background: Background, patch_px: tuple[int, int, int, int]) -> Box:
    left_px, top_px, right_px, bottom_px = patch_px
    rows, columns = background.colour.shape[:2]
    left, right = left_px / background.step, right_px / background.step
    top, bottom, _ = background.rows_between(top_px, bottom_px).indices(rows)
    if not (0 <= left < right <= columns and top < bottom):
        raise SorterError("`supervision.light_patch_px` is not [left, top, right, bottom] in the picture.")
    return left, top, right, bottom


def _spread(left: float, top: float, right: float, bottom: float) -> Floats:
    """The rows and the columns of points all over a rectangle, no two in one column."""
    count = _ZONE_SIDE**2
    across = (np.arange(count) + 0.5) / count
    down = (np.arange(count) % _ZONE_SIDE + 0.5) / _ZONE_SIDE
    return np.array([top + down * (bottom - top), left + across * (right - left)])
