"""A video of the frames with every item's outline and grade, slowed down where the line is too fast to watch."""

import math
from collections import deque
from pathlib import Path
from typing import Self

import av
import cv2
import numpy as np

from sorter.capture.frame import Frame
from sorter.capture.slices import sliced
from sorter.items import Pixels
from sorter.recording.overlay import Overlay
from sorter.runtime.runner import Step
from sorter.view import View

_MAX_SIDE_PX = 1600
_FRAMES_PER_S = 25
_MAX_HELD = 90
_SCROLL_STEPS = 10  # a line-scan strip scrolls through the picture in this many
_SLICES_A_PART = 8


class AnnotatedVideo:
    """Drawing and encoding happen in `add`, so keep it off a thread that has deadlines."""

    def __init__(self, path: Path, view: View) -> None:
        seen, self._sensor = view.reference, view.line.sensor
        self._overlay = Overlay(view.line, seen.width_px, seen.height_px)
        self._rows = self._overlay.rows
        self._zoom = min(1, _MAX_SIDE_PX / max(seen.width_px, self._rows))
        self._size = [2 * math.ceil(side * self._zoom / 2) for side in (seen.width_px, self._rows)]
        self._container = av.open(f"file:{path}", "w")
        self._stream = self._container.add_stream("mpeg4", _FRAMES_PER_S, {"qmin": "2", "qmax": "4"})
        self._stream.width, self._stream.height = self._size
        self._held: deque[tuple[Pixels, float]] = deque()
        self._slices: deque[Frame] = deque()
        self._new_rows = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._new_rows:
            self._hold_window()
        self._write(math.inf)
        self._container.mux(self._stream.encode())
        self._container.close()

    def add(self, step: Step) -> None:
        self._overlay.add(step)
        if step.frame is None:
            return
        for part in sliced([step.frame], self._sensor, _SLICES_A_PART):
            self._slices.append(part)
            self._new_rows += len(part.image)
            if self._new_rows >= self._rows / _SCROLL_STEPS:
                self._hold_window()
        self._write(step.frame.time_s - self._sensor.span_s(self._rows) - self._overlay.delay_s)

    def _hold_window(self) -> None:
        while sum(len(each.image) for each in self._slices) - len(self._slices[0].image) >= self._rows:
            self._slices.popleft()
        newest = self._slices[-1]
        window = np.concatenate([each.image for each in self._slices])[-self._rows :]
        if missing := self._rows - len(window):
            window = np.pad(window, ((missing, 0), (0, 0), (0, 0)))
        top_s = newest.time_s + self._sensor.span_s(len(newest.image) - self._rows)
        self._held.append((np.asarray(cv2.resize(window, self._size), np.uint8), top_s))
        self._new_rows = 0

    def _write(self, until_s: float) -> None:
        while self._held and (self._held[0][1] <= until_s or len(self._held) > _MAX_HELD):
            picture, time_s = self._held.popleft()
            self._overlay.draw(picture, time_s, self._zoom)
            self._container.mux(self._stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
