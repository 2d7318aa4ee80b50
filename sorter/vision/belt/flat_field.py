"""How unevenly the belt is lit, from its own colour."""

import cv2
import numpy as np
from numpy.polynomial.polynomial import polyvander2d

from sorter.config.line import Line
from sorter.items import Flags, Floats, Pixels
from sorter.vision.belt.background import Background
from sorter.vision.belt.rails import rail_cells

_FITTED_CELLS, _GIVEN_CELLS = (64, 8), (32, 8)
_DEGREE = 8  # across a wide belt, each lamp of several makes a hump
_MOST_RATIO, _MOST_OFF_HUE = 3, 0.2  # beyond these from the usual belt it is something else, such as a guide
_REFITS, _LEAST_RESIDUAL = 10, 0.02
_DIMMEST_UNCHECKED = 40  # dust or a sheen on a darker belt would pass for light
_WELL_LIT_SHARE, _AS_THE_MIDDLE = 0.15, 0.95
GAIN_LIMITS = 0.4, 2.5


def light_on(belt: Pixels, looked_at: Pixels, dimmest: float) -> Floats | None:
    """The light on each cell of a coarse grid, as a share of that at the middle. None for too dim a belt."""
    unclipped = np.quantile(_thinned(looked_at), 0.9, axis=(0, 1)) < 250
    usual = np.median(_thinned(looked_at), axis=(0, 1))
    if not unclipped.any() or usual.max() < dimmest or usual[unclipped].max() < dimmest / 2:
        return None
    cells = cv2.resize(belt.astype(np.float32), _at_most(_FITTED_CELLS, belt), interpolation=cv2.INTER_AREA)
    colours = cells.reshape(-1, 3) + 0.5
    levels = np.log(colours[:, unclipped].sum(axis=1) / usual[unclipped].sum())
    off_hue = np.abs(colours / colours.sum(axis=1, keepdims=True) - usual / usual.sum()).max(axis=1)
    on_belt = (np.abs(levels) < np.log(_MOST_RATIO)) & (off_hue < _MOST_OFF_HUE) & _between_rails(belt).ravel()
    if not on_belt.any():
        return None
    # A smooth surface, since lamps and lenses are smooth and a belt's stains and grooves are not.
    terms, levels = _terms(*_at_most(_FITTED_CELLS, belt))[on_belt], levels[on_belt]
    weights = np.ones(len(levels))
    for _ in range(_REFITS):
        factors = np.linalg.lstsq(terms * weights[:, None], levels * weights)[0]
        weights = np.maximum(np.abs(terms @ factors - levels), _LEAST_RESIDUAL) ** -0.5
    columns, rows = _at_most(_GIVEN_CELLS, belt)
    fitted = terms @ factors
    surface = np.exp((_terms(columns, rows) @ factors).clip(fitted.min(), fitted.max())).reshape(rows, columns)
    at_middle = surface[(rows - 1) // 2 : rows // 2 + 1, (columns - 1) // 2 : columns // 2 + 1].mean()
    return np.asarray(surface / at_middle, np.float64)


def evening_gains(line: Line, background: Background) -> Floats | None:
    """For a line with no calibrated flat field. They make all as bright as the well-lit part.

    Its items may be overexposed, and dimming would turn their white into a grey stain.
    """
    left, top, right, bottom = line.vision.region_px or (0, 0, background.width_px, background.height_px)
    columns = slice(max(left // background.step, 0), right // background.step)
    light = light_on(
        background.colour, background.colour[background.rows_between(top, bottom), columns], _DIMMEST_UNCHECKED
    )
    if light is None:
        return None
    gains = (1 / light).clip(*GAIN_LIMITS)
    well_lit = float(np.quantile(gains, _WELL_LIT_SHARE))
    return np.asarray((gains / (well_lit if well_lit < _AS_THE_MIDDLE else 1)).round(2))


def _between_rails(belt: Pixels) -> Flags:
    """Of the fitted cells. A grey rail beside a white belt would pass for failing light."""
    left, top, right, bottom = rail_cells(belt)
    inside = np.zeros(belt.shape[:2], np.float32)
    inside[top : len(belt) - bottom, left : belt.shape[1] - right] = 1
    return np.asarray(cv2.resize(inside, _at_most(_FITTED_CELLS, belt), interpolation=cv2.INTER_AREA) > 0.99)


def _thinned(picture: Pixels) -> Pixels:
    return picture[:: 1 + len(picture) // 32]


def _at_most(cells: tuple[int, int], picture: Pixels) -> tuple[int, int]:
    return min(cells[0], picture.shape[1]), min(cells[1], len(picture))


def _terms(columns: int, rows: int) -> Floats:
    """Of a polynomial, at the centres of a grid's cells."""
    y, x = np.meshgrid(*((2 * np.arange(count) + 1) / count - 1 for count in (rows, columns)), indexing="ij")
    degrees = _DEGREE, min(2, rows - 1)
    return np.asarray(polyvander2d(x.ravel(), y.ravel(), degrees))
