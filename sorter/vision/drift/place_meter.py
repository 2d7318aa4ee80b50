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
_EQUALLY_LIKE = 0.8  # grooves fit in many places, and the least move is believed
_FIXED_PART_LEVELS_MM = 60  # an edge this steep is no groove
_WANDER_MM = 0.05  # a reading; grooves move with a belt that wanders, so they may creep as far again as the limit

Slopes = NDArray[np.float32]


class PlaceMeter:
    def __init__(self, line: Line, reference: Background) -> None:
        self.moved = Excursion(_READINGS_OVER)  # in mm, towards greater x or y in the picture
        self._sideways, self._step = line.sideways, reference.step
        self._cell_mm = reference.step * line.camera.mm_per_px
        self._scans = not reference.height_px
        colour = reference.colour.swapaxes(0, 1) if line.sideways else reference.colour
        self._cells = (2 * np.arange(_LINES) + 1) * len(colour) // (2 * _LINES)
        self._width = colour.shape[1]
        self._steepest = math.inf
        self._stored = self._slopes(colour[self._cells])
        steepest = float(np.abs(self._stored).max(initial=0))
        self._steepest = 3 * steepest  # beyond this it is an item's edge, which must not drown faint grooves
        sees_fixed_parts = steepest / self._cell_mm > _FIXED_PART_LEVELS_MM
        self._limit_mm = line.supervision.most_shift_mm
        self._wander_mm, self._most_wander_mm = 0.0, 0 if sees_fixed_parts else self._limit_mm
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
            upright = image.swapaxes(0, 1) if self._sideways else image
            self._gathered = list(upright[self._cells * self._step + self._step // 2])
        if len(self._gathered) < _LINES:
            return
        lines, self._gathered = np.array(self._gathered), []
        if (shift_mm := self._shift_mm(lines)) is not None:
            wander_mm = np.clip(shift_mm, self._wander_mm - _WANDER_MM, self._wander_mm + _WANDER_MM)
            self._wander_mm = min(max(float(wander_mm), -self._most_wander_mm), self._most_wander_mm)
            self.moved.update(shift_mm - self._wander_mm, self._limit_mm, self._from_s, time_s)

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

    def _shift_mm(self, lines: Pixels) -> float | None:
        """None if nothing of the stored picture can be found."""
        seen = self._slopes(cv2.resize(lines[:, : self._width * self._step], (self._width, _LINES)))
        energy = cv2.norm(seen) * cv2.norm(self._stored)
        if not energy:
            return None
        reach = int(_SEARCHED_SHARE * self._width)
        padded = cv2.copyMakeBorder(seen, 0, 0, reach, reach, cv2.BORDER_CONSTANT)
        likeness = np.asarray(cv2.matchTemplate(padded, self._stored, cv2.TM_CCORR) / energy, np.float32)
        if likeness.max() < _LEAST_LIKENESS:
            return None
        peaks = (likeness == cv2.dilate(likeness, np.ones((1, 3)))) & (likeness >= _EQUALLY_LIKE * likeness.max())
        shifts = np.flatnonzero(peaks) - reach
        return float(shifts[np.abs(shifts).argmin()] * self._cell_mm)

    def _slopes(self, lines: cv2.typing.MatLike) -> Slopes:
        """In levels a cell, as one row."""
        slopes = cv2.Sobel(lines, cv2.CV_32F, 1, 0, ksize=1, scale=0.5)
        mean = cv2.reduce(slopes.clip(-self._steepest, self._steepest), 0, cv2.REDUCE_AVG)
        return np.asarray(cv2.GaussianBlur(mean, (0, 1), _SMOOTHING_MM / self._cell_mm), np.float32)
