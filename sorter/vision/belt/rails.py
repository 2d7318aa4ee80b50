"""The guides and walls at the picture's edges."""

import numpy as np

from sorter.items import Flags, Floats, Pixels

_RAIL_CONTRAST = 70


def rail_cells(belt: Pixels) -> tuple[int, int, int, int]:
    """How far the strips that are quite unlike the belt next to them reach from the left, top, right and bottom."""
    left, right = _margins(np.median(belt, axis=0))
    top, bottom = _margins(np.median(belt, axis=1))
    return left, top, right, bottom


def _margins(profile: Floats) -> tuple[int, int]:
    quarter = len(profile) // 4

    def margin(inwards: Floats) -> int:
        if quarter < 8:
            return 0
        belt = np.median(inwards[quarter : quarter + quarter // 2], axis=0)
        unlike: Flags = np.abs(inwards[:quarter] - belt).max(axis=1) > _RAIL_CONTRAST
        width = int(unlike.argmin())
        sudden = np.abs(inwards[max(width - 4, 0)] - inwards[width + 4]).max() > _RAIL_CONTRAST
        return width + 2 if width and sudden else 0  # failing light is gradual

    return margin(profile), margin(profile[::-1])
