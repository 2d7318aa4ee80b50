"""The speed as an area camera sees it, without the tracker's guess of where each item should be.

Blobs of two frames that are alike, and in the same lane, each vote for the shift between them.
"""

import math
from typing import NamedTuple

import numpy as np

from sorter.items import Floats
from sorter.tracking.matching import neighbours_across
from sorter.tracking.speed_error import SpeedError

_SAME_LANE_MM, _SAME_AREA = 1.0, 0.04
_STILL = 0.04  # of the speed; dirt and a stopped belt have no vote
_SAME_SPEED = 0.1
_POLL_S, _LEAST_VOTES, _MAJORITY = 0.5, 8, 3
_LEAST_FOUND = 0.3  # of the blobs must vote for the winner


class Blobs(NamedTuple):
    time_s: float
    place_mm: Floats  # across, along
    area_px: Floats


class AreaSpeed:
    def __init__(self, tolerance: float) -> None:
        self.error: SpeedError | None = None
        self._tolerance = tolerance
        self._votes: list[float] = []  # logarithms of the ratio to the speed that is aimed by
        self._blobs = 0
        self._poll_s = math.inf
        self._wrong_since_s: float | None = None

    def add(self, before: Blobs, after: Blobs, aimed_mm_s: Floats) -> None:
        """`aimed_mm_s` is the speed that each blob of `before` is taken to have on its way."""
        reach_mm = np.full(len(before.area_px), _SAME_LANE_MM)
        old, new = neighbours_across(before.place_mm[:, 0], reach_mm, after.place_mm[:, 0])
        alike = np.abs(after.area_px[new] - before.area_px[old]) < _SAME_AREA * before.area_px[old]
        shift_mm = after.place_mm[new, 1] - before.place_mm[old, 1]
        ratios = shift_mm / (after.time_s - before.time_s) / aimed_mm_s[old]
        self._votes += np.log(ratios[alike & (ratios > _STILL)]).tolist()
        self._blobs += len(before.area_px)
        self._poll_s = min(self._poll_s, before.time_s) if self._votes else math.inf
        self._blobs *= bool(self._votes)
        if after.time_s - self._poll_s >= _POLL_S and len(self._votes) >= _LEAST_VOTES:
            self._close_poll()

    def _close_poll(self) -> None:
        """It takes two polls in a row, since the tracker needs a moment to follow a step."""
        ratio = self._wrong_ratio()
        if ratio is None:
            self.error = self._wrong_since_s = None
        elif self._wrong_since_s is None:
            self._wrong_since_s = self._poll_s - _POLL_S
        else:
            self.error = SpeedError(ratio, self._wrong_since_s)
        self._votes, self._blobs, self._poll_s = [], 0, math.inf

    def _wrong_ratio(self) -> float | None:
        votes = np.sort(self._votes)
        ends = votes.searchsorted(votes + 2 * _SAME_SPEED)
        first = int((ends - np.arange(len(votes))).argmax())
        winners = votes[first : ends[first]]
        winner = float(np.median(winners))
        # Evenly spaced items vote for their spacing as well as for the true shift.
        for_the_aim = np.count_nonzero(np.abs(votes) <= _SAME_SPEED) if abs(winner) > 2 * _SAME_SPEED else 0
        is_clear = len(winners) >= max(_LEAST_FOUND * self._blobs, _MAJORITY * for_the_aim)
        return math.exp(winner) if is_clear and abs(math.expm1(winner)) > self._tolerance else None
