"""A stopped belt as an area camera sees it: the items in view lie still."""

import math
from collections import deque

import numpy as np

from sorter.tracking.matching import neighbours_across
from sorter.vision.outlines import Outlines
from sorter.vision.shapes import centroids

_SAMPLE_S, _REMEMBERED_SAMPLES = 0.1, 30
_SAME_PLACE, _SAME_AREA = 0.1, 0.05  # shares of an item's size and of its area
_LEAST_HALTED, _HALTED_SHARE = 3, 0.7


class AreaHalt:
    def __init__(self) -> None:
        self._sampled_s = -math.inf
        self._still_since_s: float | None = None
        self._halted_since_s: float | None = None
        self._before = np.empty((0, 2)), np.empty(0)
        self._still_counts: deque[int] = deque(maxlen=_REMEMBERED_SAMPLES)

    def update(self, in_view: Outlines, time_s: float) -> float | None:
        """Most items lie where they lay, twice running. Dirt does too, but does not come several specks at once."""
        if time_s < self._sampled_s + _SAMPLE_S:
            return self._halted_since_s
        before_s, self._sampled_s = self._sampled_s, time_s
        still = self._count_still(in_view)
        if before_s > -math.inf:
            self._still_counts.append(still)
        if still < max(min(self._still_counts, default=0) + _LEAST_HALTED, _HALTED_SHARE * len(in_view)):
            self._still_since_s = self._halted_since_s = None
        elif self._still_since_s is None:
            self._still_since_s = before_s
        else:
            self._halted_since_s = self._still_since_s - _SAMPLE_S
        return self._halted_since_s

    def _count_still(self, in_view: Outlines) -> int:
        """Areas are compared too, since a feeder with pockets puts other items in the same places."""
        (old_px, old_area_px), self._before = self._before, centroids(in_view)
        centre_px, area_px = self._before
        reach_px = _SAME_PLACE * np.sqrt(area_px)
        new, old = neighbours_across(centre_px[:, 0], reach_px, old_px[:, 0])
        same = np.abs(centre_px[new, 1] - old_px[old, 1]) < reach_px[new]
        same &= np.abs(area_px[new] - old_area_px[old]) < _SAME_AREA * area_px[new]
        return int(np.count_nonzero(same))
