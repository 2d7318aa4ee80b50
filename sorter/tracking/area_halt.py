"""A stopped belt as an area camera sees it: the items in view lie still."""

import math
from collections import deque

import numpy as np

from sorter.items import Flags, Floats
from sorter.tracking.matching import neighbours_across
from sorter.vision.outlines import Outlines
from sorter.vision.shapes import centroids

_SAMPLE_S, _REMEMBERED_SAMPLES = 0.1, 30
_SAME_PLACE, _SAME_AREA = 0.1, 0.05  # shares of an item's size and of its area
_LEAST_HALTED, _HALTED_SHARE = 3, 0.7
_PAST_S, _SAME_LANE, _TRAVELLED = 1.0, 0.25, 0.5  # the last two are shares of an item's size
_OVERDUE_ITEMS, _SOONEST_S, _LATEST_S = 8, 0.5, 4  # after 5 s, what lies still is learned as dirt


class AreaHalt:
    def __init__(self, sideways: bool) -> None:
        self._across = int(sideways)
        self._sampled_s = -math.inf
        self._still_since_s: float | None = None
        self._halted_since_s: float | None = None
        self._before = np.empty((0, 2)), np.empty(0)
        self._still_counts: deque[int] = deque(maxlen=_REMEMBERED_SAMPLES)
        self._past: deque[tuple[float, Outlines]] = deque()
        self._resting_since_s: float | None = None
        self._items, self._first_item_s = 0, math.inf

    def count(self, items: int, time_s: float) -> None:
        """Those that have gone by."""
        self._items += items
        self._first_item_s = min(self._first_item_s, time_s)

    def update(self, in_view: Outlines, time_s: float) -> float | None:
        if not self._past or time_s > self._past[-1][0]:
            self._past.append((time_s, in_view))
        if time_s < self._sampled_s + _SAMPLE_S:
            return self._halted_since_s
        while self._past[0][0] < time_s - _PAST_S:
            self._past.popleft()
        before_s, self._sampled_s = self._sampled_s, time_s
        still = self._find_still(in_view)
        many_s, lone_s = self._many_halted_s(still, before_s), self._lone_halted_s(still, before_s)
        self._halted_since_s = lone_s if many_s is None else many_s
        return self._halted_since_s

    def _many_halted_s(self, still: Flags, before_s: float) -> float | None:
        """Most items lie where they lay, twice running. Dirt does too, but does not come several specks at once."""
        count = int(np.count_nonzero(still))
        if before_s > -math.inf:
            self._still_counts.append(count)
        if count < max(min(self._still_counts, default=0) + _LEAST_HALTED, _HALTED_SHARE * len(still)):
            self._still_since_s = None
        elif self._still_since_s is None:
            self._still_since_s = before_s
        else:
            return self._still_since_s - _SAMPLE_S
        return None

    def _lone_halted_s(self, still: Flags, before_s: float) -> float | None:
        """In a sparse feed: something has come to rest, and the next items are overdue. Dirt has not come by belt."""
        if not (len(still) and still.all() and self._items):
            self._resting_since_s = None
        elif self._resting_since_s is None and self._is_newly_still() and self._has_travelled():
            self._resting_since_s = before_s - _SAMPLE_S
        if self._resting_since_s is None:
            return None
        usual_gap_s = (self._resting_since_s - self._first_item_s) / self._items
        wait_s = min(max(_OVERDUE_ITEMS * usual_gap_s, _SOONEST_S), _LATEST_S)
        return self._resting_since_s if self._sampled_s - self._resting_since_s >= wait_s else None

    def _is_newly_still(self) -> bool:
        return len(self._still_counts) > 1 and self._still_counts[-1] > self._still_counts[-2]

    def _has_travelled(self) -> bool:
        """Whether the like of something in view was lately elsewhere in its lane."""
        earlier_px, earlier_area_px = centroids(Outlines.joined([outlines for _, outlines in self._past]))
        along_sizes = self._offsets_along(earlier_px, earlier_area_px, _SAME_LANE)[1]
        return bool((along_sizes > _TRAVELLED).any())

    def _find_still(self, in_view: Outlines) -> Flags:
        """Areas are compared too, since a feeder with pockets puts other items in the same places."""
        (old_px, old_area_px), self._before = self._before, centroids(in_view)
        rows, along_sizes = self._offsets_along(old_px, old_area_px, _SAME_PLACE)
        still = np.zeros(len(in_view), bool)
        still[rows[along_sizes < _SAME_PLACE]] = True
        return still

    def _offsets_along(self, old_px: Floats, old_area_px: Floats, lane: float) -> tuple[np.ndarray, Floats]:
        """The blobs in view that are like an old one in their lane, and how many of their sizes from it each lies."""
        centre_px, area_px = self._before
        size_px, across, along = np.sqrt(area_px), self._across, 1 - self._across
        new, old = neighbours_across(centre_px[:, across], lane * size_px, old_px[:, across])
        alike = np.abs(area_px[new] - old_area_px[old]) < _SAME_AREA * area_px[new]
        new, old = new[alike], old[alike]
        return new, np.abs(centre_px[new, along] - old_px[old, along]) / size_px[new]
