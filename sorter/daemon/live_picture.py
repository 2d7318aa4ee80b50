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
_STALE_S = 3
_MOST_PICTURES = 8


class LivePictures:
    """One picture for the line, with the opposite camera's below the first one's."""

    def __init__(self, line: Line) -> None:
        self._sides = [_LivePicture(side) for side in line.sides]
        self._making = threading.Lock()
        self._made: dict[str, Any] = {}
        self._made_s = -math.inf

    def add_frame(self, frame: Frame) -> None:
        self._sides[frame.side].add_frame(frame)

    def add_step(self, step: Step) -> None:
        self._sides[step.side].add_step(step)

    def picture(self) -> dict[str, Any]:
        with self._making:
            if time.monotonic() - self._made_s >= _EVERY_S:
                self._made, self._made_s = self._make(), time.monotonic()
            return self._made

    def _make(self) -> dict[str, Any]:
        drawn = [each for side in self._sides if (each := side.draw())]
        if len(drawn) < len(self._sides):
            return {"jpeg": None, "time": None}
        (first, time_s), *others = drawn
        width_px = first.shape[1]
        below = [cv2.resize(other, (width_px, max(len(other) * width_px // other.shape[1], 1))) for other, _ in others]
        return {"jpeg": jpeg_text(np.vstack((first, *below))), "time": time.time() + time_s - time.monotonic()}


class _LivePicture:
    def __init__(self, line: Line) -> None:
        self._line = line
        self._overlay: Overlay | None = None
        self._width_px = 0
        self._pictures: deque[list[Frame]] = deque()  # each is one frame, or a line camera's slices
        self._missing_rows = 0  # of the newest

    def add_frame(self, frame: Frame) -> None:
        """Keeps frames until the items in them have their grades."""
        pictures, (rows, columns) = self._pictures, frame.image.shape[:2]
        if self._overlay is None or columns != self._width_px:
            self._overlay, self._width_px = Overlay(self._line, columns, rows), columns
            pictures.clear()
        delay_s = self._overlay.delay_s
        if pictures and self._missing_rows > 0:
            pictures[-1].append(frame)
            self._missing_rows -= rows
        elif not pictures or frame.time_s - pictures[-1][0].time_s >= max(_EVERY_S, delay_s / _MOST_PICTURES):
            pictures.append([frame])
            self._missing_rows = self._overlay.rows - rows
        while len(pictures) > 1 and pictures[1][-1].time_s <= frame.time_s - delay_s:
            pictures.popleft()

    def add_step(self, step: Step) -> None:
        if self._overlay:
            self._overlay.add(step)

    def draw(self) -> tuple[Pixels, float] | None:
        """With its time. None if there is no fresh one."""
        pictures, overlay = list(self._pictures), self._overlay
        if not pictures or overlay is None or time.monotonic() - pictures[-1][-1].time_s > _STALE_S + overlay.delay_s:
            return None
        frames = list(pictures[0])
        image, time_s = np.concatenate([frame.image for frame in frames])[: overlay.rows], frames[0].time_s
        zoom = min(_WIDTH_PX / max(image.shape), 1)
        picture = np.asarray(cv2.resize(image, None, fx=zoom, fy=zoom), np.uint8)
        overlay.draw(picture, time_s, zoom)
        return picture, time_s


def jpeg_text(picture: Pixels) -> str:
    return base64.b64encode(cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, 85))[1].data).decode()
