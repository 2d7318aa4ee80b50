"""The line-scan stitcher: it joins rows into a strip and settles each item as soon as its last row is in."""

from typing import NamedTuple

import cv2
import numpy as np

from sorter.capture.frame import Frame
from sorter.config.line import Line
from sorter.config.sensor import ScanSensor
from sorter.items import Reason, State
from sorter.tracking.belt_lap import BeltLap
from sorter.tracking.false_rows import false_rows_in
from sorter.tracking.fines import Fines
from sorter.tracking.scan_halt import ScanHalt
from sorter.tracking.settled import Motion, Settled
from sorter.tracking.speed_error import SpeedError, speed_tolerance
from sorter.tracking.stretch import Stretch
from sorter.vision.belt.segmenter import Segmenter, trace
from sorter.vision.outlines import Contour, Outlines
from sorter.vision.scale import Scale
from sorter.vision.shapes import centroids, measure

_LONGEST_MM, _LONGEST_CELLS = 300, 2000  # a longer blob is settled in pieces
_STILL_LEVELS = 6  # of noise


class _Ended(NamedTuple):
    contour: Contour
    top: int  # the cell that the contour's rows count from
    reason: Reason
    seen_row: int  # the last row of the slice that completed it


class Stitcher:
    """Rows of the strip are called rows; rows of the grid that outlines are traced on are called cells."""

    def __init__(self, line: Line, segmenter: Segmenter, sensor: ScanSensor) -> None:
        self.views, self.may_skip, self.seen_until_s = 1, False, -np.inf
        self._line, self._segmenter, self._rows_per_s = line, segmenter, sensor.rate_per_s
        self._speed_m_s = line.transport.speed_m_s
        self._slice_rows = sensor.slice_rows
        in_time_s = line.ejectors[0].distance_mm / 1000 / self._speed_m_s - line.reaction_s
        longest_s = min(max(in_time_s, 0.03 / self._speed_m_s), _LONGEST_MM / 1000 / self._speed_m_s)
        self._longest_cells = min(max(int(longest_s * self._rows_per_s / segmenter.step), 8), _LONGEST_CELLS)
        self._strip = np.empty((0, segmenter.background.width_px, 3), np.uint8)
        self._row_s = np.empty(0)
        self._grid = np.empty((0, segmenter.columns, 3), np.uint8)
        self._mask = np.empty((0, segmenter.columns), np.uint8)
        self._rows = self._cells = self._open_cell = 0  # everything above the open cell is settled
        self._cuts: list[tuple[int, int, int]] = []  # cell, left, right: what starts there has lost its front
        self._next_sequence = -1
        self._halt = ScanHalt(line, segmenter)
        self._halted_since_s: float | None = None
        self.fines = Fines()
        tolerance, on_chute = speed_tolerance(line), bool(line.transport.acceleration_m_s2)
        mm_per_row = 1000 * line.transport.speed_m_s / sensor.rate_per_s
        self._lap = None if on_chute else BeltLap(segmenter, sensor.rate_per_s, mm_per_row, tolerance)
        self._stretch = Stretch(Scale.of_line(line), tolerance, cautious=on_chute)
        self._unmeasured: Outlines | None = None  # of the last whole items, for the stretch

    @property
    def speed_m_s(self) -> float | None:
        return None

    def halted_since_s(self, frame: Frame) -> float | None:
        return self._halted_since_s

    def speed_error(self, frame: Frame) -> SpeedError | None:
        """The belt's marks are far more exact than the items' stretch, and so is an encoder."""
        is_known = frame.conditions.speed_m_s or (self._lap and self._lap.is_following and self._stretch.knows_usual)
        if self._unmeasured is not None and not is_known:
            self._stretch.add(self._unmeasured, frame.time_s)
        self._unmeasured = None
        if self._lap:
            self._lap.add(frame, self._speed_m_s)
        return self._lap.error if self._lap and self._lap.is_following else self._stretch.error

    def state(self) -> State:
        return {
            "seen_until_s": self.seen_until_s,
            "speed_m_s": self._speed_m_s,
            "strip": self._strip,
            "row_s": self._row_s,
            "grid": self._grid,
            "mask": self._mask,
            "rows": self._rows,
            "cells": self._cells,
            "open_cell": self._open_cell,
            "cuts": np.array(self._cuts, np.intp),
            "next_sequence": self._next_sequence,
        }

    def restore(self, state: State) -> None:
        self.seen_until_s, self._speed_m_s = state["seen_until_s"], state["speed_m_s"]
        self._strip, self._row_s = state["strip"], state["row_s"]
        self._grid, self._mask = state["grid"], state["mask"]
        self._rows, self._cells, self._open_cell = state["rows"], state["cells"], state["open_cell"]
        self._cuts = [(cell, left, right) for cell, left, right in state["cuts"].tolist()]
        self._next_sequence = state["next_sequence"]

    def update(self, frame: Frame) -> Settled | None:
        """However many rows come at once, they are worked in slices, so the items are the same."""
        self._speed_m_s = frame.conditions.speed_m_s or self._speed_m_s
        self._make_room(len(frame.image) + 2 * self._segmenter.step)
        ended = [] if frame.sequence == self._next_sequence else self._break_off()
        self._next_sequence = frame.sequence + 1
        start, end = self._rows, self._rows + len(frame.image)
        self._strip[start:end] = frame.image
        self._row_s[start:end] = frame.time_s + np.arange(len(frame.image)) / self._rows_per_s
        self.seen_until_s = float(self._row_s[end - 1])
        while self._rows < end:
            self._rows = min(self._rows + self._slice_rows, end)
            ended += self._advance()
        return self._settled(ended)

    def flush(self) -> Settled | None:
        self._make_room(2 * self._segmenter.step)
        return self._settled(self._break_off())

    def _advance(self) -> list[_Ended]:
        step, before = self._segmenter.step, self._cells
        self._cells = cells = self._rows // step
        if cells == before:
            return []
        rows, time_s = self._strip[before * step : cells * step], float(self._row_s[before * step])
        self._grid[before:cells], self._mask[before:cells] = self._segmenter.segment(rows, time_s)
        self._halted_since_s = self._halt.update(self._mask[cells - 1 : cells], time_s)
        return self._collect(before - 1, cut_off=-1)

    def _break_off(self) -> list[_Ended]:
        """An empty cell ends whatever was open, and what follows it has lost its front."""
        step = self._segmenter.step
        self._mask[self._cells] = 0
        self._row_s[self._rows : (self._cells + 1) * step] = self._row_s[self._rows - 1] if self._rows else 0
        self._cells += 1
        self._rows = self._cells * step
        self._cuts.append((self._cells, 0, self._segmenter.columns))
        return self._collect(self._cells - 2, cut_off=self._cells - 2)

    def _make_room(self, rows: int) -> None:
        """Move what is still open to the top of the buffers."""
        if self._rows + rows <= len(self._strip):
            return
        step, first = self._segmenter.step, self._open_cell
        capacity = 2 * (self._longest_cells + rows // step + 2)

        def moved(buffer: np.ndarray, scale: int, used: int) -> np.ndarray:
            fits = len(buffer) >= capacity * scale
            target = buffer if fits else np.zeros((capacity * scale, *buffer.shape[1:]), buffer.dtype)
            target[: used - first * scale] = buffer[first * scale : used]
            return target

        self._strip, self._row_s = moved(self._strip, step, self._rows), moved(self._row_s, step, self._rows)
        self._grid, self._mask = moved(self._grid, 1, self._cells), moved(self._mask, 1, self._cells)
        self._rows, self._cells, self._open_cell = self._rows - first * step, self._cells - first, 0
        self._cuts = [(cell - first, left, right) for cell, left, right in self._cuts if cell >= first]

    def _collect(self, ended_from: int, cut_off: int) -> list[_Ended]:
        """The items in the blobs that end from the cell `ended_from` on. Those that end on `cut_off` are cut."""
        top = self._open_cell
        mask, grid = self._mask[top : self._cells], self._grid[top : self._cells]
        ended, overlong = [], []
        contours, open_from = trace(mask) if len(mask) else [], len(mask)
        for contour, (_, first, _, height) in zip(contours, map(cv2.boundingRect, contours), strict=True):
            if first + height == len(mask):
                open_from = min(open_from, first)
                if height >= self._longest_cells:
                    overlong.append(contour)
            elif top + first + height > ended_from:
                ended.append(contour)
        self._open_cell = top + open_from
        pieces = []
        for blob in ended:
            if false := false_rows_in(blob, self._segmenter, 1000 * self._speed_m_s / self._rows_per_s):
                ended = [each for each in ended if each is not blob and not false.hold(each)]
                large = [each for each in false.beside if cv2.contourArea(each) >= self._segmenter.small_cells]
                pieces += [(each, Reason.NEVER_WHOLE) for each in large]
        if ended:
            contours, clumps = self._segmenter.items_among(ended, mask, grid)
            if fines := self._segmenter.fines:
                shapes = measure(self._segmenter.outlines(fines), Scale.of_line(self._line, self._speed_m_s))
                self.fines = self.fines.plus(shapes.area_mm2)
            pieces += [
                (each, Reason.CLUMP if clump else Reason.GRADE) for each, clump in zip(contours, clumps, strict=True)
            ]
        for blob in overlong:
            pieces += [] if self._take_in_if_it_stood(blob, top) else self._shorten(blob, top)
        items = []
        for contour, reason in pieces:
            left, first, width, height = cv2.boundingRect(contour)
            lost_front = any(top + first == cell and left < to and left + width > at for cell, at, to in self._cuts)
            cut = lost_front or top + first + height - 1 == cut_off or left == 0 or left + width == mask.shape[1]
            if cut and cv2.contourArea(contour) < self._segmenter.small_cells:
                continue  # the tip of something
            items.append(_Ended(contour, top, Reason.NEVER_WHOLE if cut else reason, self._rows - 1))
        return items

    def _take_in_if_it_stood(self, blob: Contour, top: int) -> bool:
        """What has lain on the scan line since the pictures began is waiting for the belt to start."""
        left, first, width, _ = cv2.boundingRect(blob)
        if (top + first, 0, self._segmenter.columns) not in self._cuts or not self._line.vision.follow_drift:
            return False
        lanes = self._grid[top + first : self._cells, left : left + width]
        if lanes.std(axis=0).mean() > _STILL_LEVELS:
            return False
        self._segmenter.take_in([np.array([[[left, 0]], [[left + width - 1, 0]]])], self._grid[self._cells - 1][None])
        cv2.fillPoly(self._mask[top : self._cells], [blob], (0,))
        return True

    def _shorten(self, blob: Contour, top: int) -> list[tuple[Contour, Reason]]:
        """A chain of touching items cannot wait for its end: settle and erase the links that are complete."""
        mask, grid = self._mask[top : self._cells], self._grid[top : self._cells]
        settled = []
        kept = np.zeros_like(mask)
        for piece, clump in zip(*self._segmenter.items_among([blob], mask, grid), strict=True):
            left, first, width, height = cv2.boundingRect(piece)
            if first + height < len(mask):
                settled.append((piece, Reason.CLUMP if clump else Reason.GRADE))
            elif height >= self._longest_cells:
                settled.append((piece, Reason.NEVER_WHOLE))
                self._cuts.append((self._cells, left, left + width))
            else:
                cv2.fillPoly(kept, [piece], (255,))
        cv2.fillPoly(mask, [blob], (0,))
        mask |= kept
        return settled

    def _settled(self, ended: list[_Ended]) -> Settled | None:
        if not ended:
            return None
        count, transport = len(ended), self._line.transport
        contours, tops, reasons, seen_rows = zip(*ended, strict=True)
        outlines = self._segmenter.outlines(list(contours))
        outlines.points_px[:, 1] += (np.array(tops) * self._segmenter.step).repeat(outlines.corner_counts)
        centroid_px, _ = centroids(outlines)
        row = centroid_px[:, 1] - 0.5
        whole_row = row.astype(np.intp)
        scale = Scale.of_line(self._line, self._speed_m_s)
        low_mm, high_mm = outlines.ranges(scale.to_mm(outlines.points_px))
        position = scale.to_mm(centroid_px)
        position[:, 1] = 0
        velocity = np.zeros((count, 2))
        velocity[:, 1] = 1000 * self._speed_m_s
        motion = Motion(
            self._row_s[whole_row] + (row - whole_row) / self._rows_per_s,
            position,
            velocity,
            velocity[:, 1:] * (transport.speed_scatter / 2, transport.speed_scatter),
            (high_mm - low_mm) / 2,
            1000 * transport.acceleration_m_s2,
        )
        seen_row, reason = np.array(seen_rows), np.array(reasons)
        whole = (reason == Reason.GRADE).nonzero()[0]
        if len(whole):
            self._unmeasured = outlines if len(whole) == count else outlines.take(whole)
        seen_s = self._row_s[seen_row]
        return Settled(motion, seen_s, seen_s, reason, [self._strip] * count, outlines, None, seen_row)
