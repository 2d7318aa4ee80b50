"""A recording played round and round at its own pace, in place of a camera."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sorter.capture.frame import Frame
from sorter.capture.pacing import paced
from sorter.capture.recordings import open_recording
from sorter.capture.slices import sliced
from sorter.capture.thread import CaptureThread
from sorter.config.camera import Camera


class LoopedRecording:
    real = False
    damaged_frames = 0

    def __init__(self, path: Path, camera: Camera) -> None:
        self._recording, self._camera = open_recording(path, camera), camera
        rows, columns = next(iter(self._recording)).image.shape[:2]
        self.settings: dict[str, Any] = {"identity": f"recording:{path}", "width_px": columns, "height_px": rows}

    def __iter__(self) -> Iterator[Frame]:
        sensor = self._camera.sensor
        with CaptureThread(self._laps(), live=False) as decoded:
            yield from paced(sliced(decoded, sensor), time.monotonic(), sensor)

    def close(self) -> None:
        pass

    def _laps(self) -> Iterator[Frame]:
        sensor = self._camera.sensor
        period_s = sensor.wait_s or 1 / 30
        start_s, start_sequence = 0.0, 0
        while True:
            first = None
            for stored in self._recording:
                first = first or stored
                numbered = stored.sequence - first.sequence
                frame = Frame(stored.image, start_s + stored.time_s - first.time_s, start_sequence + numbered)
                period_s = (frame.time_s - start_s) / numbered if numbered else period_s
                yield frame
            start_s = frame.time_s + (sensor.span_s(len(frame.image)) or period_s)
            start_sequence = frame.sequence + 1
