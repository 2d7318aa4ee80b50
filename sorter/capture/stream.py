"""Network cameras, through OpenCV. Their exposure and colour are set on the camera, not from here."""

import os
import time
from collections.abc import Iterator
from typing import Any

import cv2

from sorter.capture.frame import Frame
from sorter.capture.live import Numbering, StampClock, read_image, require_settings
from sorter.config.camera import Camera
from sorter.errors import SorterError
from sorter.items import Pixels

_TIMEOUT_MS = 3000
_LOW_DELAY = "rtsp_transport;tcp|fflags;nobuffer|flags;low_delay|analyzeduration;200000"
_QUIET = "-8"  # FFmpeg and OpenCV would log the address with its password


class StreamCamera:
    real = True
    damaged_frames = 0

    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        os.environ.setdefault("OPENCV_FFMPEG_CAPTURE_OPTIONS", _LOW_DELAY)
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", _QUIET)
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _TIMEOUT_MS, cv2.CAP_PROP_READ_TIMEOUT_MSEC, _TIMEOUT_MS]
        # Each further decoding thread holds a frame back.
        self._capture = cv2.VideoCapture(camera.source or "", cv2.CAP_FFMPEG, [*limits, cv2.CAP_PROP_N_THREADS, 1])
        try:
            rows, columns = self._read().shape[:2]
            self.settings: dict[str, Any] = {"identity": camera.shown_source, "width_px": columns, "height_px": rows}
            # The rate cannot be set or read, only measured, which the daemon does before it arms.
            require_settings(camera.model_copy(update={"frames_per_s": None, "lines_per_s": None}), self.settings)
        except SorterError:
            self.close()
            raise

    def __iter__(self) -> Iterator[Frame]:
        # Motion JPEG over HTTP carries no times; FFmpeg would make them up at 25 frames a second.
        stamped = not self._camera.shown_source.lower().startswith("http")
        rate = self._camera.frames_per_s
        numbering, clock = Numbering(1 / rate if rate and stamped else None), StampClock()
        while True:
            image, time_s = self._read(), time.monotonic()
            if stamped:
                time_s = clock.place(self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, time_s)
            yield Frame(image, time_s, numbering.next(time_s))

    def close(self) -> None:
        self._capture.release()

    def _read(self) -> Pixels:
        return read_image(self._capture, self._camera.shown_source, "the address, the password and the network")
