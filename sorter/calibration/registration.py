"""Finding where one camera's items are in the other's pictures, from nothing but their pattern."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from sorter.items import Floats, Ints

MOST_DELAY_S = 0.9
_LEAST_SCALE = 0.7  # of the typed one
_VOTING_ITEMS = 120
_LEAST_SPREAD = 2.5  # in cells; in a single lane, neither mirror nor scale shows
_CLEAR_SD = 3


class Spots(NamedTuple):
    """Where and when items cross one line."""

    across_mm: Floats
    time_s: Floats


class Registration(NamedTuple):
    """The first camera sees an item at `offset_mm + slope * across_mm`, and `later_s` before the other."""

    slope: float
    offset_mm: float
    later_s: float

    def apply(self, spots: Spots) -> Spots:
        return Spots(self.offset_mm + self.slope * spots.across_mm, spots.time_s - self.later_s)


def vote(first: Spots, other: Spots, speed_mm_s: float, cell_mm: float, typed_slope: float) -> Registration | None:
    """Every pair of items votes for the shift between them, at each scale and mirror. The true pairs agree."""
    one, two = (np.abs(other.time_s - first.time_s[:_VOTING_ITEMS, None]) < MOST_DELAY_S).nonzero()
    if not len(one):
        return None
    middle_mm, slopes = float(other.across_mm.mean()), [typed_slope]
    if is_spread(other, cell_mm):
        step = cell_mm / (2 * np.ptp(other.across_mm))
        scales = np.exp(np.arange(np.log(_LEAST_SCALE), -np.log(_LEAST_SCALE), step))
        slopes += [*scales, *-scales]
    along = (other.time_s[two] - first.time_s[one]) * speed_mm_s / cell_mm
    best, found = 0, None
    for slope in slopes:
        across = (first.across_mm[one] - slope * (other.across_mm[two] - middle_mm)) / cell_mm
        count, at_across, at_along = _fullest_square(across, along)
        if count > best:
            best = count
            found = Registration(slope, at_across * cell_mm - slope * middle_mm, at_along * cell_mm / speed_mm_s)
    return found


def is_spread(spots: Spots, cell_mm: float) -> bool:
    return bool(spots.across_mm.std() > _LEAST_SPREAD * cell_mm)


def nearest_pairs(first: Spots, placed: Spots, speed_mm_s: float, reach_mm: float) -> tuple[Ints, Ints, Floats]:
    """Those that are each other's nearest, and how far apart they lie."""
    one_mm, two_mm = (np.column_stack((spots.across_mm, spots.time_s * speed_mm_s)) for spots in (first, placed))
    gap_mm, partner = KDTree(two_mm).query(one_mm)
    mutual = KDTree(one_mm).query(two_mm[partner])[1] == np.arange(len(one_mm))
    rows = (mutual & (gap_mm < reach_mm)).nonzero()[0]
    return rows, partner[rows], gap_mm[rows]


def fit(first: Spots, other: Spots, one: Ints, two: Ints, slope: float, is_slope_free: bool) -> Registration:
    """To these pairs. The `slope` stands unless they clearly deny it."""
    own_mm, first_mm = other.across_mm[two], first.across_mm[one]
    if is_slope_free:
        (fitted, _), covariance = np.polyfit(own_mm, first_mm, 1, cov=True)
        slope = float(fitted) if abs(fitted - slope) > _CLEAR_SD * np.sqrt(covariance[0, 0]) else slope
    later_s = np.median(other.time_s[two] - first.time_s[one])
    return Registration(slope, float(np.median(first_mm - slope * own_mm)), float(later_s))


def _fullest_square(across: Floats, along: Floats) -> tuple[int, float, float]:
    """Of two cells by two: how many votes it holds, and its middle."""
    columns, rows = (np.floor(values - values.min()).astype(np.intp) for values in (across, along))
    width = columns.max() + 2
    cells = rows * width + columns
    squares, counts = np.unique(
        np.concatenate((cells, cells + 1, cells + width, cells + width + 1)), return_counts=True
    )
    row, column = divmod(int(squares[counts.argmax()]), int(width))
    return int(counts.max()), float(across.min() + column), float(along.min() + row)
