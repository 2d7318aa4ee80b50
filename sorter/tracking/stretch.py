"""The speed as a line camera sees it in the items: when they go faster, those that lie along the travel look plumper.

Items differ so much in shape that it takes about a thousand of them to show 6%.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from sorter.items import Floats
from sorter.tracking.speed_error import SpeedError
from sorter.vision.outlines import Outlines
from sorter.vision.scale import Scale
from sorter.vision.shapes import Shapes, measure

_BLOCK_ITEMS, _BLOCK_S = 100, 0.5  # at least
_MOST_BLOCK_ITEMS = 250  # the rest go unmeasured
_WINDOWS, _FIRST_BLOCKS, _LEAST_FIRST_BLOCKS = (3, 6, 9, 20, 40), 50, 2
_ENOUGH_FIRST_BLOCKS = 5
_LEAST_CHANGE = 0.025  # the slope shows about four fifths of a change
_SURE_SD, _LIKELY_SD, _CHANGED_SD = 6, 3.8, 1.5
_UNALIGNED = 0.15  # of the mean cosine of twice the items' angle to the travel
_MOST_AREA_DEVIATION = 0.5  # of the logarithm; halves and stones say little


class _Block(NamedTuple):
    began_s: float
    moments: Floats  # sums of products of the columns: one, alignment, elongation and size


class _Estimate(NamedTuple):
    """Each is a logarithm, or its standard error."""

    stretch: float  # along the travel
    stretch_sd: float
    area: float
    area_sd: float
    alignment: float


class Stretch:
    """If `cautious`, the shapes alone must be conclusive. Otherwise a matching change of area counts too."""

    def __init__(self, scale: Scale, tolerance: float, *, cautious: bool) -> None:
        self.error: SpeedError | None = None
        self._scale, self._cautious = scale, cautious
        self._least_change = max(tolerance, _LEAST_CHANGE)
        self._pending: list[Outlines] = []
        self._pending_items, self._began_s = 0, math.inf
        self._blocks = 0
        self._first_totals: list[Floats] = []  # of the run's first block, first two, and so on
        self._recent: deque[_Block] = deque(maxlen=max(_WINDOWS))

    @property
    def knows_usual(self) -> bool:
        return self._blocks >= _ENOUGH_FIRST_BLOCKS

    def add(self, outlines: Outlines, time_s: float) -> None:
        """Of items that were seen whole and alone."""
        self._began_s = min(self._began_s, time_s)
        if self._pending_items < _MOST_BLOCK_ITEMS:
            self._pending.append(outlines)
            self._pending_items += len(outlines)
        if self._pending_items < _BLOCK_ITEMS or time_s - self._began_s < _BLOCK_S:
            return
        moments = _moments(measure(Outlines.joined(self._pending), self._scale))
        self._recent.append(_Block(self._began_s, moments))
        self._blocks += 1
        if len(self._first_totals) < _FIRST_BLOCKS:
            self._first_totals.append(self._first_totals[-1] + moments if self._first_totals else moments)
        self._pending, self._pending_items, self._began_s = [], 0, math.inf
        windows = (blocks for blocks in _WINDOWS if self._blocks >= blocks + _LEAST_FIRST_BLOCKS)
        self.error = next(filter(None, map(self._error_in, windows)), None)

    def _error_in(self, blocks: int) -> SpeedError | None:
        window = list(self._recent)[-blocks:]
        now = _estimate(np.sum([block.moments for block in window], axis=0))
        first = _estimate(self._first_totals[min(self._blocks - blocks, _FIRST_BLOCKS) - 1])
        change, change_sd = now.stretch - first.stretch, math.hypot(now.stretch_sd, first.stretch_sd)
        # Items that lie every which way have no stretch at the right speed, which is known better than it was measured.
        if abs(first.alignment) < _UNALIGNED and change * math.copysign(1, now.stretch) > _CHANGED_SD * change_sd:
            change, change_sd = now.stretch, now.stretch_sd
        area_share = (now.area - first.area) / change if change else 0
        area_agrees = 0.5 < area_share < 2 + math.hypot(now.area_sd, first.area_sd) / self._least_change
        needed_sd = _LIKELY_SD if area_agrees and not self._cautious else _SURE_SD
        if abs(change) < max(needed_sd * change_sd, self._least_change):
            return None
        # It may have been too small to tell for long.
        return SpeedError(math.exp(-change), self._recent[0].began_s)


def _moments(shapes: Shapes) -> Floats:
    alignment = shapes.axis[:, 1] ** 2 - shapes.axis[:, 0] ** 2
    size = np.log(np.maximum(shapes.area_mm2, 1))
    usual = np.median(size)
    size = np.clip(size, usual - _MOST_AREA_DEVIATION, usual + _MOST_AREA_DEVIATION)
    columns = np.array([np.ones_like(size), alignment, np.log(shapes.length_mm / shapes.width_mm), size])
    return np.asarray(columns @ columns.T)


def _estimate(moments: Floats) -> _Estimate:
    """The stretch is the slope of elongation on alignment."""
    count = moments[0, 0]
    means = moments[0, 1:] / count
    covariance = moments[1:, 1:] / count - np.outer(means, means)
    alignment_var, elongation_var, size_var = np.maximum(covariance.diagonal(), 1e-9)
    slope_sd = math.sqrt(elongation_var / alignment_var / count)
    return _Estimate(covariance[0, 1] / alignment_var, slope_sd, means[2], math.sqrt(size_var / count), means[0])
