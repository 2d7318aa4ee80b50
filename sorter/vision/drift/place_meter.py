"""How far the picture has moved across the belt, by the edges that run along it: guides, or else its grooves."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from sorter.config.line import Line
from sorter.items import Pixels, State
from sorter.vision.belt.background import Background
from sorter.vision.drift.excursion import Excursion

_EVERY_S, _READINGS_OVER = 0.2, 2
_LINES = 8  # across the belt, for one reading; items' edges differ between them, and average out
_SMOOTHING_MM = 0.5
_SEARCHED_SHARE = 0.25  # of the width, either way
_LEAST_LIKENESS = 0.45  # a correlation
_LEAST_LEFT = 0.25  # of the fixed parts' edges
_EQUALLY_LIKE = 0.8  # grooves fit in many places, and the least move is believed
_FIXED_PART_LEVELS_MM = 50  # an edge this steep is no groove
_WANDER_MM = 0.05  # a reading; grooves move with a belt that wanders, so they may creep as far again as the limit

Slopes = NDArray[np.float32]


class PlaceMeter:
    def __init__(self, line: Line, reference: Background) -> None:
        self.moved = Excursion(_READINGS_OVER)  # in mm, towards greater x or y in the picture
        self._sideways, self._step = line.sideways, reference.step
        self._cell_mm = reference.step * line.camera.mm_per_px
        self._scans = not reference.height_px
        colour = self._upright(reference.colour)
        self._cells = (2 * np.arange(_LINES) + 1) * len(colour) // (2 * _LINES)
        self._width = colour.shape[1]
        self._steepest = math.inf
        self._stored = self._slopes(colour[self._cells])
        steepest = float(np.abs(self._stored).max(initial=0))
        self._steepest = 3 * steepest  # beyond this it is an item's edge, which must not drown faint grooves
        self._sees_fixed_parts = steepest / self._cell_mm > _FIXED_PART_LEVELS_MM
        if self._sees_fixed_parts:  # then only they count, since a wide belt's many grooves would outweigh them
            self._stored *= np.abs(self._stored).max(axis=2, keepdims=True) > _FIXED_PART_LEVELS_MM * self._cell_mm / 2
        self._limit_mm = line.supervision.most_shift_mm
        self._wander_mm, self._most_wander_mm = 0.0, 0 if self._sees_fixed_parts else self._limit_mm
        self._gathered: list[Pixels] = []
        self._from_s = self._next_s = -math.inf

    def update(self, image: Pixels, time_s: float) -> None:
        if time_s < self._next_s:
            return
        if not self._gathered:
            self._from_s = time_s
        self._next_s = time_s + (_EVERY_S / (_LINES + 2) if self._scans else _EVERY_S)
        if self._scans:
            self._gathered.append(image[0].copy())
        else:
            self._gathered = list(self._upright(image)[self._cells * self._step + self._step // 2])
        if len(self._gathered) < _LINES:
            return
        lines, self._gathered = np.array(self._gathered), []
        shift_mm = self._shift_mm(cv2.resize(lines[:, : self._width * self._step], (self._width, _LINES)))
        if shift_mm is not None:
            wander_mm = np.clip(shift_mm, self._wander_mm - _WANDER_MM, self._wander_mm + _WANDER_MM)
            self._wander_mm = min(max(float(wander_mm), -self._most_wander_mm), self._most_wander_mm)
            self.moved.update(shift_mm - self._wander_mm, self._limit_mm, self._from_s, time_s)

    def has_moved_in(self, later: Background) -> bool:
        """A background of the same size."""
        shift_mm = self._shift_mm(self._upright(later.colour)[self._cells])
        return shift_mm is not None and abs(shift_mm) > self._limit_mm

    def state(self) -> State:
        return {
            "moved": self.moved.state(),
            "wander_mm": self._wander_mm,
            "gathered": np.array(self._gathered, np.uint8),
            "from_s": self._from_s,
            "next_s": self._next_s,
        }

    def restore(self, state: State) -> None:
        self.moved.restore(state["moved"])
        self._wander_mm = state["wander_mm"]
        self._gathered, self._from_s, self._next_s = list(state["gathered"]), state["from_s"], state["next_s"]

    def _upright(self, picture: Pixels) -> Pixels:
        return picture.swapaxes(0, 1) if self._sideways else picture

    def _shift_mm(self, lines: cv2.typing.MatLike) -> float | None:
        """Infinite if the fixed parts are gone, and None if there were only grooves and they cannot be found."""
        seen, reach = self._slopes(lines), int(_SEARCHED_SHARE * self._width)
        if np.vdot(seen, self._stored) >= _EQUALLY_LIKE * np.vdot(self._stored, self._stored):
            return 0
        padded = cv2.copyMakeBorder(seen, 0, 0, reach, reach, cv2.BORDER_CONSTANT)
        fit = np.asarray(cv2.matchTemplate(padded, self._stored, cv2.TM_CCORR), np.float32)
        best, stored = fit.max(), cv2.norm(self._stored)
        if self._sees_fixed_parts and best < _LEAST_LEFT * stored**2:
            return math.inf
        if not self._sees_fixed_parts and best <= _LEAST_LIKENESS * stored * cv2.norm(seen):
            return None
        peaks = (fit == cv2.dilate(fit, np.ones((1, 3)))) & (fit >= _EQUALLY_LIKE * best)
        shifts = np.flatnonzero(peaks) - reach
        return float(shifts[np.abs(shifts).argmin()] * self._cell_mm)

    def _slopes(self, lines: cv2.typing.MatLike) -> Slopes:
        """In levels a cell, as one row."""
        slopes = cv2.Sobel(lines, cv2.CV_32F, 1, 0, ksize=1, scale=0.5)
        mean = cv2.reduce(slopes.clip(-self._steepest, self._steepest), 0, cv2.REDUCE_AVG)
        return np.asarray(cv2.GaussianBlur(mean, (0, 1), _SMOOTHING_MM / self._cell_mm), np.float32)
