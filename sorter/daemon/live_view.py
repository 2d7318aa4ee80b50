"""The live picture with outlines. It is made only when asked for, and at most a few times a second."""

import base64
import math
import threading
import time
from collections import deque
from typing import Any

import cv2
import numpy as np

from sorter.capture.frame import Frame
from sorter.config.line import Line
from sorter.items import Pixels
from sorter.recording.overlay import Overlay
from sorter.runtime.runner import Step

_EVERY_S = 0.25
_WIDTH_PX = 1280
_SCAN_SHAPE = 0.4  # a line camera's picture is this many rows a column
_STALE_S = 3
_MOST_AREA_FRAMES = 8


class LiveView:
    def __init__(self, line: Line) -> None:
        self._line = line
        self._overlay: Overlay | None = None
        self._width_px = 0
        self._frames: deque[Frame] = deque()
        self._making = threading.Lock()
        self._made: dict[str, Any] = {}
        self._made_s = -math.inf

    def add_frame(self, frame: Frame) -> None:
        """Keeps frames until the items in them have their grades."""
        frames, lines_per_s = self._frames, self._line.camera.lines_per_s
        rows, columns = frame.image.shape[:2]
        if self._overlay is None or columns != self._width_px:
            self._overlay, self._width_px = Overlay(self._line, columns, rows), columns
            frames.clear()
        delay_s = self._overlay.delay_s
        if lines_per_s or not frames or frame.time_s - frames[-1].time_s >= max(_EVERY_S, delay_s / _MOST_AREA_FRAMES):
            frames.append(frame)
        span_s = _SCAN_SHAPE * columns / lines_per_s if lines_per_s else 0
        while len(frames) > 1 and frames[1].time_s <= frame.time_s - delay_s - span_s:
            frames.popleft()

    def add_step(self, step: Step) -> None:
        if self._overlay:
            self._overlay.add(step)

    def picture(self) -> dict[str, Any]:
        with self._making:
            if time.monotonic() - self._made_s >= _EVERY_S:
                self._made, self._made_s = self._make(), time.monotonic()
            return self._made

    def _make(self) -> dict[str, Any]:
        frames, overlay = list(self._frames), self._overlay
        if not frames or overlay is None or time.monotonic() - frames[-1].time_s > _STALE_S + overlay.delay_s:
            return {"jpeg": None, "time": None}
        image, time_s = frames[0].image, frames[0].time_s
        if self._line.camera.lines_per_s:
            count = math.ceil(_SCAN_SHAPE * image.shape[1] / max(len(frame.image) for frame in frames))
            image = np.concatenate([frame.image for frame in frames[: 2 * count]])[: int(_SCAN_SHAPE * image.shape[1])]
        zoom = min(_WIDTH_PX / max(image.shape), 1)
        picture = np.asarray(cv2.resize(image, None, fx=zoom, fy=zoom), np.uint8)
        overlay.draw(picture, time_s, zoom)
        return {"jpeg": jpeg_text(picture), "time": time.time() + time_s - time.monotonic()}


def jpeg_text(picture: Pixels) -> str:
    return base64.b64encode(cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, 85))[1].data).decode()
