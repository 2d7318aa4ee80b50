"""The camera and the board as the steps know them, and a recording or a photo in their place."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from sorter.capture.frame import Frame
from sorter.capture.live import FoundCamera
from sorter.capture.modes import CameraMode
from sorter.capture.pictures import PICTURE_SUFFIXES, read_picture
from sorter.capture.recordings import find_opposite, open_all_sides, open_recording
from sorter.config.camera import Camera
from sorter.config.line import Line
from sorter.errors import SorterError
from sorter.items import Rows


class CameraFeed(NamedTuple):
    settings: dict[str, Any]  # as the camera has them
    frames: Iterator[Frame]


class ArmedBoard(Protocol):
    def now_s(self) -> float: ...

    def send(self, shots: Rows) -> None: ...

    def heartbeat(self) -> None: ...

    def finish(self) -> Rows:
        """Waits for the last shot, and gives the SHOT_RESULT rows of all of them."""


class Rig(Protocol):
    live: bool  # if not, there is nothing for the operator to do at the machine
    still: bool  # a photo

    def cameras(self) -> list[FoundCamera]: ...

    def modes(self, camera: Camera) -> list[CameraMode]:
        """Empty for a camera that has no list of them."""

    def ports(self) -> list[tuple[str, str]]:
        """Each with its description."""

    def watch(self, line: Line) -> AbstractContextManager[CameraFeed]: ...

    def watch_both(self, line: Line) -> AbstractContextManager[CameraFeed]:
        """Two cameras' frames, sliced and with their sides. The settings are the opposite one's."""

    def armed(self, line: Line, *, feeder: bool) -> AbstractContextManager[ArmedBoard]: ...

    def encoder_speed_m_s(self, line: Line) -> float | None: ...


class Recorded:
    """Photos or recordings. Each `watch` takes the next one, and the last serves for all that follow."""

    live = False

    def __init__(self, paths: Sequence[Path], opposite: Sequence[Path] = ()) -> None:
        self.paths, self._opposite = paths, opposite
        self.still = all(path.suffix.lower() in PICTURE_SUFFIXES and not path.is_dir() for path in paths)
        self._watched = 0

    @property
    def opposite_paths(self) -> Sequence[Path]:
        if self._opposite and len(self._opposite) != len(self.paths):
            raise SorterError("Give one --opposite for each --from.")
        return self._opposite or [find_opposite(path) for path in self.paths]

    def cameras(self) -> list[FoundCamera]:
        return [FoundCamera(f"recording:{self.paths[0].resolve()}", "this recording")]

    def modes(self, camera: Camera) -> list[CameraMode]:
        return []

    def ports(self) -> list[tuple[str, str]]:
        return []

    @contextmanager
    def watch(self, line: Line) -> Iterator[CameraFeed]:
        path = self.paths[self._next_index()]
        frames = iter([Frame(read_picture(path), 0, 0)] if self.still else open_recording(path, line.camera))
        first = next(frames)
        yield CameraFeed({"width_px": first.image.shape[1], "height_px": first.image.shape[0]}, chain([first], frames))

    @contextmanager
    def watch_both(self, line: Line) -> Iterator[CameraFeed]:
        index = self._next_index()
        opposite = self.opposite_paths[index]
        with Recorded([opposite]).watch(line.sides[1]) as own:
            yield CameraFeed(own.settings, iter(open_all_sides(self.paths[index], line, opposite)))

    def _next_index(self) -> int:
        self._watched += 1
        return min(self._watched, len(self.paths)) - 1

    def armed(self, line: Line, *, feeder: bool) -> AbstractContextManager[ArmedBoard]:
        raise SorterError("The ejectors need the machine itself. Run this step without a recording or a photo.")

    def encoder_speed_m_s(self, line: Line) -> float | None:
        return None
