"""Outlines and grades drawn on a picture."""

import math
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from sorter.config.line import Line
from sorter.items import ACCEPT, Ints, Outcome, Pixels, Reason, Rows
from sorter.runtime.runner import Step
from sorter.vision.outlines import Outlines
from sorter.vision.shapes import centroids

_ACCEPTED, _FALLBACK, _ESCAPED = (110, 230, 90), (60, 210, 255), (255, 90, 255)
_BANKS = ((90, 110, 255), (255, 220, 120), (70, 160, 255), (255, 255, 255), (255, 170, 190))
_LEAST_SIZE, _MOST_SIZE, _LINE_PX = 0.4, 0.8, 29  # of the font, and a line's height at size 1
_LONGEST_ITEM_M = 0.1
_STRIP_SHAPE = 0.4  # a line camera's picture is this many rows a column
_KEPT_S = 0.5  # beyond the delay


class _Marked(NamedTuple):
    items: Rows
    grades: tuple[str, ...]
    outlines: Outlines
    velocity_mm_s: np.ndarray
    seen_row_px: Ints | int


class Overlay:
    """An item is graded near the end of its way, so a picture shows every grade only once it is `delay_s` old."""

    def __init__(self, line: Line, width_px: int, height_px: int) -> None:
        self._line = line
        self.delay_s = line.crossing_s(width_px, height_px) or _LONGEST_ITEM_M / line.transport.speed_m_s
        self.rows = line.sensor.view_rows(height_px) or math.ceil(_STRIP_SHAPE * width_px)  # of a picture to show
        self._marked: deque[_Marked] = deque()

    def add(self, step: Step) -> None:
        """Cheap enough for the frame thread."""
        sighted, settled = step.sighted, step.settled
        if sighted is None or not settled:
            return
        velocity_mm_s = settled.motion.velocity_mm_s
        self._marked.append(
            _Marked(sighted.items, sighted.grades, settled.outlines, velocity_mm_s, settled.seen_row_px)
        )
        while self._marked[0].items["seen_s"][0] < settled.seen_s[0] - 6 * self.delay_s - _KEPT_S:
            self._marked.popleft()

    def draw(self, picture: Pixels, time_s: float, zoom: float = 1.0) -> None:
        """Draw in place, from any thread, on a copy of the frame of `time_s` that was scaled by `zoom`."""
        span_s = self._line.sensor.span_s(round(len(picture) / zoom))
        for marked in list(self._marked):
            items = marked.items
            if not time_s - self.delay_s <= items["seen_s"][0] <= time_s + span_s + 1.5 * self.delay_s:
                continue
            outlines = marked.outlines.take(np.arange(len(items)))
            shift_px = self._velocity_px_s(marked) * (time_s - items["seen_s"])[:, None]
            shift_px[:, 1] -= marked.seen_row_px
            corners = (outlines.points_px + shift_px.repeat(outlines.corner_counts, axis=0)) * zoom
            centres = (centroids(outlines)[0] + shift_px) * zoom
            length_px = zoom * float(np.median(items["length_mm"])) / self._line.camera.mm_per_px
            size = min(max(round(length_px / 170, 1), _LEAST_SIZE), _MOST_SIZE)
            for item, polygon, centre in zip(items, outlines.split(corners.astype(np.int32)), centres, strict=True):
                colour = _colour(item)
                cv2.polylines(picture, [polygon], True, colour, round(size / _LEAST_SIZE), cv2.LINE_AA)
                graded = item["reason"] == Reason.GRADE
                detail = f"{item['confidence']:.0%}" if graded else Reason(item["reason"]).label
                top = int(polygon[:, 1].max())
                for row, text in enumerate((marked.grades[item["grade"]], detail), 1):
                    _write(picture, text, (int(centre[0]), top + round(_LINE_PX * size * row)), size, colour)

    def _velocity_px_s(self, marked: _Marked) -> np.ndarray:
        line = self._line
        forwards = -1 if line.transport.direction in ("left", "up") else 1
        velocity = marked.velocity_mm_s / line.camera.mm_per_px * (1, forwards)
        return np.asarray(line.sensor.picture_velocity_px_s(velocity[:, ::-1] if line.sideways else velocity))


def _colour(item: np.void) -> tuple[int, int, int]:
    if item["outcome"] == Outcome.ESCAPED:
        return _ESCAPED
    if item["reason"] != Reason.GRADE:
        return _FALLBACK
    return _ACCEPTED if item["outlet"] == ACCEPT else _BANKS[int(item["outlet"]) % len(_BANKS)]


def _write(picture: Pixels, text: str, middle: tuple[int, int], size: float, colour: tuple[int, int, int]) -> None:
    left = middle[0] - cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)[0][0] // 2
    for offset, ink in ((1, (0, 0, 0)), (0, colour)):
        cv2.putText(
            picture, text, (left + offset, middle[1] + offset), cv2.FONT_HERSHEY_SIMPLEX, size, ink, 1, cv2.LINE_AA
        )
