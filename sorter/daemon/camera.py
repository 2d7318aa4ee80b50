"""The camera as one unbroken source of frames, however often it is unplugged."""

import logging
import math
import threading
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol

from sorter.capture.cameras import NO_SOURCE
from sorter.capture.frame import Frame
from sorter.capture.live import LOCKED, LiveCamera
from sorter.capture.slices import sliced
from sorter.config.line import Line, OppositeLine
from sorter.errors import SorterError
from sorter.runtime.devices import StandIns, open_camera

log = logging.getLogger(__name__)

_REOPEN_S = 0.5
_RATE_FRAMES, _RATE_S = 8, 0.3  # the least that a rate is measured over


class CameraState(Protocol):
    settings: dict[str, Any]
    problem: str | None
    losses: int

    @property
    def rate_per_s(self) -> float | None: ...


class ReconnectingCamera:
    def __init__(self, line: Line, folder: Path, stand_ins: StandIns, feeding: Callable[[], bool]) -> None:
        if line.camera.driver is None:
            raise SorterError(
                NO_SOURCE.replace("`camera.", "`opposite_camera.") if isinstance(line, OppositeLine) else NO_SOURCE
            )
        self.settings: dict[str, Any] = {}
        self.problem: str | None = None  # why it is not connected; None too before the first try has ended
        self.losses = 0
        self.damaged_frames = 0  # which the driver flagged, and were dropped
        self._line, self._folder, self._feeding = line, folder, feeding
        self._stand_ins = stand_ins
        self._recent: deque[tuple[float, int]] = deque(maxlen=200)  # each frame's time and exposures
        self._closing = threading.Event()

    @property
    def rate_per_s(self) -> float | None:
        """Of the frames, or a line camera's rows, that arrive. None until enough have since it connected."""
        recent = list(self._recent)
        span_s = recent[-1][0] - recent[0][0] if recent else 0
        if len(recent) < _RATE_FRAMES or (span_s < _RATE_S and len(recent) != self._recent.maxlen):
            return None
        return sum(exposures for _, exposures in recent[:-1]) / span_s

    def close(self) -> None:
        self._closing.set()

    def __iter__(self) -> Iterator[Frame]:
        first_sequence, sequence, time_s = 0, -1, -math.inf
        sensor = self._line.sensor
        while not self._closing.is_set():
            try:
                with open_camera(self._line, self._folder, self._stand_ins, self._feeding) as camera:
                    self._adopt(camera)
                    damaged_before = self.damaged_frames
                    for frame in sliced(camera, self._line.sensor):
                        self.damaged_frames = damaged_before + camera.damaged_frames
                        if frame.time_s > time_s:  # else it is a stale buffer
                            sequence, time_s = first_sequence + frame.sequence, frame.time_s
                            self._recent.append((time_s, sensor.exposures(len(frame.image))))
                            yield Frame(frame.image, time_s, sequence)
            except Exception as error:  # drivers' errors have no common base
                if str(error) != self.problem and not isinstance(error, SorterError):
                    log.exception("The camera's driver failed.")
                self._recent.clear()
                self.problem, self.losses = str(error), self.losses + 1
            first_sequence = sequence + 1
            self._closing.wait(_REOPEN_S)

    def _adopt(self, camera: LiveCamera) -> None:
        """A camera forgets its settings without power, so from now on it is asked for those that it first had."""
        self.settings, self.problem = camera.settings, None
        log.info("Camera connected: %s", ", ".join(f"{name} {value}" for name, value in camera.settings.items()))
        if camera.real:
            asked = self._line.camera
            had = {name: camera.settings.get(name) for name in LOCKED if getattr(asked, name) is None}
            had = {name: tuple(value) if isinstance(value, list) else value for name, value in had.items()}
            if asked.driver == "v4l2":
                had["source"] = camera.settings["identity"]
            self._line = self._line.model_copy(update={"camera": asked.model_copy(update=had)})
