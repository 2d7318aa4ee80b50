"""A belt's speed as a line camera sees it: the belt's own marks come round once a lap.

The lap is measured in the distance that shots are aimed by. If that changes, so has the speed, or an encoder slips.
"""

import math
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from sorter.capture.frame import Frame
from sorter.items import Floats, Pixels
from sorter.tracking.speed_error import SpeedError
from sorter.vision.belt.segmenter import Segmenter

_ROW_MM, _COLUMNS = 1.5, 64  # of the samples
_HOP_ROWS, _PATCH_ROWS = 160, 64  # in each hop, the newest patch is looked for a lap earlier
_SHORTEST_LAP_MM, _LONGEST_LAP_MM = 500, 12_000
_SEARCH_S = 0.15
_REACH = 0.2  # of the lap, either way
_DEEPEST_MARK = 20  # levels; what differs more from the belt is an item
_CLEAR_SD, _RIVAL_SHARE, _PEAK_ROWS = 6, 0.75, 8
_SD_PER_MEDIAN_SIZE = 1.48
_AGREEING, _SAME_LAP = 3, 0.002
_MOST_STEP = 0.05  # by which the lap can change from one hop to the next
_FRESH_HOPS, _FORGOTTEN_HOPS = 5, 40
_IDLE_HOPS = 10  # on a belt that shows no lap, only one hop in this many is searched

Marks = NDArray[np.float32]


class _Lap(NamedTuple):
    length_mm: float
    began_s: float


class BeltLap:
    def __init__(self, segmenter: Segmenter, rows_per_s: float, mm_per_row: float, tolerance: float) -> None:
        self.error: SpeedError | None = None
        self._segmenter, self._rows_per_s, self._tolerance = segmenter, rows_per_s, tolerance
        self._every = max(round(_ROW_MM / mm_per_row), 1)
        self._kept_rows = round((1 + _REACH) * _LONGEST_LAP_MM / (self._every * mm_per_row))
        first, stride = segmenter.origin_px[0] // segmenter.step, math.ceil(segmenter.columns / _COLUMNS)
        self._cells = slice(first, first + segmenter.columns, stride)
        self._columns = slice(segmenter.origin_px[0], segmenter.end_px[0], stride * segmenter.step)
        self._channel = int(segmenter.colour.mean(axis=(0, 1)).argmax())
        self._pending: list[tuple[Pixels, float]] = []  # samples, and the time of their first row
        self._pending_rows = self._next_row = 0
        self._marks: Marks = np.empty((0, len(range(0, segmenter.columns, stride))), np.float32)
        self._row_s, self._row_mm = np.empty(0), np.empty(0)
        self._usual_mm: float | None = None
        self._laps: deque[_Lap] = deque(maxlen=_AGREEING)
        self._missed_hops = 0
        self._right_until_s = self._searched_s = -math.inf

    @property
    def is_following(self) -> bool:
        return self._usual_mm is not None and self._missed_hops < _FRESH_HOPS

    def add(self, frame: Frame, aimed_m_s: float) -> None:
        samples = frame.image[self._next_row :: self._every, self._columns, self._channel].copy()
        self._pending.append((samples, frame.time_s + self._next_row / self._rows_per_s))
        self._pending_rows += len(samples)
        self._next_row = (self._next_row - len(frame.image)) % self._every
        if self._pending_rows >= _HOP_ROWS:
            self._keep_pending(aimed_m_s)
            # On a fast belt, a few searches a second will do.
            if frame.time_s >= self._searched_s + _SEARCH_S:
                self._searched_s = frame.time_s
                self._note(self._find_lap())

    def _keep_pending(self, aimed_m_s: float) -> None:
        step_s = self._every / self._rows_per_s
        row_s = np.concatenate([first_s + step_s * np.arange(len(samples)) for samples, first_s in self._pending])
        last_s, last_mm = (self._row_s[-1], self._row_mm[-1]) if len(self._row_s) else (row_s[0], 0)
        row_mm = last_mm + 1000 * aimed_m_s * (row_s - last_s)
        marks = self._marks_in(np.concatenate([samples for samples, _ in self._pending]))
        self._pending, self._pending_rows = [], 0
        needed = len(self._row_mm) - self._row_mm.searchsorted(last_mm - (1 + _REACH) * (self._usual_mm or math.inf))
        kept = slice(-min(int(needed) + _PATCH_ROWS, self._kept_rows), None)
        self._marks = np.concatenate((self._marks[kept], marks))
        self._row_s = np.concatenate((self._row_s[kept], row_s))
        self._row_mm = np.concatenate((self._row_mm[kept], row_mm))

    def _marks_in(self, samples: Pixels) -> Marks:
        """Without the items, the grooves that run along the belt, and the light's flicker."""
        marks: Marks = np.subtract(samples, self._segmenter.colour[0, self._cells, self._channel], dtype=np.float32)
        belt = cv2.erode((np.abs(marks) < _DEEPEST_MARK).view(np.uint8), np.ones((3, 3), np.uint8)).astype(np.float32)
        marks *= belt
        for axis in (0, 1):
            marks -= belt * (marks.sum(axis, keepdims=True) / (belt.sum(axis, keepdims=True) + 1))
        return marks

    def _find_lap(self) -> _Lap | None:
        usual_mm = self._usual_mm
        if usual_mm is None and len(self._marks) > self._kept_rows and self._missed_hops % _IDLE_HOPS:
            return None
        shortest_mm = (1 - _REACH) * usual_mm if usual_mm else _SHORTEST_LAP_MM
        longest_mm = (1 + _REACH) * (usual_mm or _LONGEST_LAP_MM)
        patch_mm = self._row_mm[-_PATCH_ROWS]
        first, end = self._row_mm.searchsorted((patch_mm - longest_mm, patch_mm - shortest_mm))
        if end - first < _PATCH_ROWS or end + _PATCH_ROWS > len(self._marks):
            return None
        scores = _likeness(self._marks[-_PATCH_ROWS:], self._marks[first : end + _PATCH_ROWS - 1])
        match = _clear_peak(scores, patch_mm - self._row_mm[first:end])
        if match is None:
            return None
        middle = first + match + _PATCH_ROWS // 2
        return _Lap(float(self._row_mm[-_PATCH_ROWS // 2] - self._row_mm[middle]), float(self._row_s[middle]))

    def _note(self, lap: _Lap | None) -> None:
        if lap is None:
            self._missed_hops += 1
            if self._missed_hops == _FORGOTTEN_HOPS:
                self._usual_mm = self.error = None
                self._laps.clear()
            return
        self._missed_hops = 0
        self._laps.append(lap)
        lengths_mm = np.array([each.length_mm for each in self._laps])
        if self._usual_mm is None:
            if len(lengths_mm) == _AGREEING and np.ptp(lengths_mm) <= _SAME_LAP * lap.length_mm + _ROW_MM:
                self._usual_mm, self._right_until_s = float(np.median(lengths_mm)), lap.began_s
            return
        before, now = self._usual_mm / lengths_mm[-2:]
        if abs(now - 1) <= self._tolerance / 2:
            self._right_until_s = lap.began_s
        is_wrong = min(abs(before - 1), abs(now - 1)) > self._tolerance and abs(now - before) < _MOST_STEP
        self.error = SpeedError(float(now), self._right_until_s) if is_wrong else None


def _likeness(patch: Marks, earlier: Marks) -> Floats:
    """The patch's correlation with each stretch of the earlier rows."""
    products = patch @ earlier.T
    stretches = np.lib.stride_tricks.sliding_window_view(products, len(patch), axis=1)
    return np.asarray(stretches.diagonal(axis1=0, axis2=2).sum(axis=1), np.float64)


def _clear_peak(scores: Floats, lap_mm: Floats) -> int | None:
    """Of the shortest lap that stands out. Ribs across a belt give many peaks close together, and so none."""
    strong = (scores >= _RIVAL_SHARE * scores.max()).nonzero()[0]
    if scores.max() <= _CLEAR_SD * _SD_PER_MEDIAN_SIZE * np.median(np.abs(scores)):
        return None
    near = strong[lap_mm[strong] < (1 + 2 * _REACH) * lap_mm[strong[-1]]]
    return int(near[scores[near].argmax()]) if np.ptp(near) <= 2 * _PEAK_ROWS else None
