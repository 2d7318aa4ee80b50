"""What live cameras have in common."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Protocol

from sorter.capture.frame import Frame
from sorter.config.camera import Camera
from sorter.errors import SorterError

# Keys of `LiveCamera.settings` that are keys of the line file's `camera` too.
LOCKED = (
    "width_px",
    "height_px",
    "pixel_format",
    "frames_per_s",
    "lines_per_s",
    "exposure_ms",
    "gain",
    "white_balance",
    "focus",
)
_SAME = 0.02  # cameras round what they are asked for
_CLOCK_DRIFT = 200e-6  # the most that two crystals differ by


class LiveCamera(Protocol):
    """Open and streaming. Frames are stamped on `time.monotonic()`, and losing the camera raises SorterError."""

    settings: dict[str, Any]  # `identity`, and those of LOCKED that it has, as read back after the first frame
    real: bool

    @property
    def damaged_frames(self) -> int:
        """Dropped because they arrived incomplete. Each is a gap in the sequence too."""

    def __iter__(self) -> Iterator[Frame]: ...

    def close(self) -> None: ...


class FoundCamera(NamedTuple):
    source: str
    name: str


class SettingsNotTaken(SorterError):
    """The camera works, but has other values than it was asked for: as a rule, the nearest that it offers."""

    def __init__(self, message: str, instead: dict[str, Any]) -> None:
        super().__init__(message)
        self.instead = instead


def differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return [f"{name} is {value}, not {before[name]}" for name, value in _changed(before, now).items()]


def require_settings(camera: Camera, settings: Mapping[str, Any]) -> None:
    """Drivers ignore what they cannot do, and say nothing."""
    asked = camera.model_dump(include=set(LOCKED), exclude_none=True)
    if missing := [name for name in asked if name not in settings]:
        raise SorterError(
            f"The camera {camera.shown_source} has no setting for {', '.join(missing)}. Remove it from the line file."
        )
    if wrong := differences(asked, settings):
        raise SettingsNotTaken(
            f"The camera {camera.shown_source} did not take its settings: {'; '.join(wrong)}. "
            "Choose a mode and values that it offers.",
            _changed(asked, settings),
        )


def _changed(before: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, Any]:
    shared = (name for name in LOCKED if before.get(name) is not None and name in now)
    return {name: now[name] for name in shared if not _same(before[name], now[name])}


def _same(before: Any, now: Any) -> bool:
    if isinstance(before, list | tuple) and isinstance(now, list | tuple):
        return all(map(_same, before, now))
    if isinstance(before, float) or isinstance(now, float):
        numbers = isinstance(before, int | float) and isinstance(now, int | float)
        return numbers and math.isclose(before, now, rel_tol=_SAME, abs_tol=1e-3)
    return str(before).casefold() == str(now).casefold()


class StampClock:
    """Moves a camera's own stamps onto the PC's clock, by the frame that took least time to arrive."""

    def __init__(self) -> None:
        self._offset_s, self._stamp_s = math.inf, -math.inf

    def place(self, stamp_s: float, arrived_s: float) -> float:
        elapsed_s, self._stamp_s = stamp_s - self._stamp_s, stamp_s
        # A clock that stands still or starts again says nothing about this frame.
        allowed_s = self._offset_s + _CLOCK_DRIFT * elapsed_s if elapsed_s > 0 else math.inf
        self._offset_s = min(allowed_s, arrived_s - stamp_s)
        return stamp_s + self._offset_s


class Numbering:
    """Sequence numbers for a driver that gives none: a gap in the stamps is dropped frames."""

    def __init__(self, period_s: float | None) -> None:
        self._period_s = period_s
        self._sequence, self._time_s = -1, -math.inf

    def next(self, time_s: float, known_lost: int = 0) -> int:
        elapsed_s, self._time_s = time_s - self._time_s, time_s
        periods = round(elapsed_s / self._period_s) if self._period_s and elapsed_s < math.inf else 1
        self._sequence += max(periods, known_lost + 1)
        return self._sequence
