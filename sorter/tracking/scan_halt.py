"""A stopped belt as a line camera sees it: items stop coming, and one that was passing stays on the scan line."""

from collections import deque

import cv2
import numpy as np

from sorter.config.line import Line
from sorter.items import Pixels
from sorter.vision.belt.segmenter import Segmenter

_LEAST_CHANGE_MM, _LEAST_CHANGE_CELLS = 1.5, 2  # an outline flickers by less
_CHANGES = 60  # a dozen items' worth
_LEAST_STILL_S, _LONGEST_ITEM_M = 0.2, 0.1


class ScanHalt:
    def __init__(self, line: Line, segmenter: Segmenter) -> None:
        cells = round(_LEAST_CHANGE_MM / line.camera.mm_per_px / segmenter.step)
        self._least_change = np.ones((1, max(cells, _LEAST_CHANGE_CELLS)), np.uint8)
        self._least_still_s = max(_LEAST_STILL_S, _LONGEST_ITEM_M / line.transport.speed_m_s)
        self._covered: Pixels = np.zeros((1, segmenter.columns), np.uint8)  # as of the last change
        self._clear_s = np.full(self._covered.shape, -np.inf)  # when each column last showed belt
        self._changes_s: deque[float] = deque(maxlen=_CHANGES)

    def update(self, covered: Pixels, time_s: float) -> float | None:
        """`covered` is the newest row of the mask."""
        np.putmask(self._clear_s, np.logical_not(covered), time_s)
        if self._holds_an_item(covered ^ self._covered):
            self._covered = covered.copy()
            self._changes_s.append(time_s)
        if len(self._changes_s) < _CHANGES:
            return None
        first_s, last_s = self._changes_s[0], self._changes_s[-1]
        # Dirt lies still too, but seldom lands just as the feed ends. In a sparse feed, a gap takes longer to tell.
        if time_s - last_s < max(self._least_still_s, last_s - first_s):
            return None
        stopped = self._holds_an_item(covered * (self._clear_s >= first_s))
        return last_s - self._least_still_s if stopped else None

    def _holds_an_item(self, row: np.ndarray) -> bool:
        return bool(cv2.countNonZero(cv2.erode(row, self._least_change)))
