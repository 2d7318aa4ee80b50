"""The board's ticks as a straight line in the host's seconds.

A poll cannot reach the board before it was sent, so each (sent time, stamped tick) lies on or under the true line, and
the quickest polls touch it. The fit is the edge of their upper hull. When a reply comes back is never used, so an
adapter that holds replies does no harm.
"""

from collections import deque
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from sorter.ejection.wire import signed
from sorter.items import Floats

BUCKET_S = 0.05  # only the quickest poll of each is kept
BUCKETS = 80  # long enough for the slope, short enough to follow a warming resonator
BUCKETS_TO_START = 8
MAX_RATE_ERROR = 0.02

Point = tuple[float, float]  # the board's nominal seconds, the host's seconds


class ClockFit:
    def __init__(self, tick_hz: int) -> None:
        self._tick_hz = tick_hz
        self._newest_tick: int | None = None
        self._points: deque[Point] = deque(maxlen=BUCKETS)
        self._bucket: list[Point] = []
        self._anchor: Point = (0.0, 0.0)
        self._slope = 1.0

    @property
    def ready(self) -> bool:
        return len(self._points) >= BUCKETS_TO_START

    @property
    def ticks_per_s(self) -> float:
        return self._tick_hz / self._slope

    def add(self, earliest_s: float, wrapped_tick: int) -> int:
        """Takes a poll's earliest possible arrival and its stamp. Returns the stamp unwrapped."""
        newest = wrapped_tick if self._newest_tick is None else self._newest_tick
        tick = self._newest_tick = newest + signed(wrapped_tick - newest, 32)
        board_s = tick / self._tick_hz
        if self._bucket and board_s - self._bucket[0][0] >= BUCKET_S:
            self._points.append(max(self._bucket, key=lambda point: point[1] - self._slope * point[0]))
            self._bucket.clear()
            self._refit()
        self._bucket.append((board_s, earliest_s))
        return tick

    def ticks(self, host_s: Floats) -> NDArray[np.int64]:
        """Unwrapped ticks."""
        board_s, anchor_s = self._anchor
        return ((host_s - anchor_s) * self.ticks_per_s + (board_s * self._tick_hz + 0.5)).astype(np.int64)

    def _refit(self) -> None:
        hull: list[Point] = []
        for point in self._points:
            while len(hull) > 1 and _slope(hull[-2], hull[-1]) <= _slope(hull[-1], point):
                hull.pop()
            hull.append(point)
        middle_s = (hull[0][0] + hull[-1][0]) / 2
        slope = next((_slope(left, right) for left, right in pairwise(hull) if right[0] >= middle_s), 1.0)
        self._slope = min(max(slope, 1 - MAX_RATE_ERROR), 1 + MAX_RATE_ERROR)
        self._anchor = max(hull, key=lambda point: point[1] - self._slope * point[0])


def _slope(left: Point, right: Point) -> float:
    return (right[1] - left[1]) / (right[0] - left[0])
