"""Opening a recording of either kind."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from sorter.capture.folder import FrameFolder
from sorter.capture.frame import Frame
from sorter.capture.sides import BothSides
from sorter.config.camera import Camera
from sorter.config.line import Line
from sorter.errors import SorterError

MANIFEST, FRAMES, OPPOSITE_FOLDER = "recording.json", "frames", "opposite"


class Recording(Protocol):
    """It can be read more than once."""

    def __iter__(self) -> Iterator[Frame]: ...

    def __len__(self) -> int: ...


def open_recording(path: Path, camera: Camera) -> Recording:
    if path.is_dir():
        inner = path / "frames"
        folder = inner if inner.is_dir() else path
        return FrameFolder(folder, camera, keep_times=_was_sorted(folder))
    if not path.is_file():
        raise SorterError(f"There is no recording {path}. Give a video file or a folder of frames.")
    from sorter.capture.video import VideoFile  # FFmpeg is slow to load

    return VideoFile(path, camera.sensor)


def open_all_sides(path: Path, line: Line, opposite: Path | None = None, order: str = "") -> Recording:
    """The frames of each of the line's cameras. sorter's own recordings hold the opposite camera's too."""
    if line.opposite_camera is None:
        if opposite:
            raise SorterError("--opposite needs a line file with an `opposite_camera`. Add that section.")
        return open_recording(path, line.camera)
    sides = zip((path, opposite or find_opposite(path)), line.sides, strict=True)
    return BothSides([open_recording(each, side.camera) for each, side in sides], line, order)


def find_opposite(path: Path) -> Path:
    opposite = (path.parent if path.name == "frames" else path) / OPPOSITE_FOLDER
    if not opposite.is_dir():
        raise SorterError(f"The line has two cameras, and {path} is from one. Give the other's with --opposite.")
    return opposite


def _was_sorted(folder: Path) -> bool:
    """Whether the daemon sorted these frames. Their times are then the ones that it used, and replay needs the same."""
    folder = folder.resolve()
    recording = folder.parent.parent if folder.parent.name == OPPOSITE_FOLDER else folder.parent
    try:
        return folder.name == FRAMES and bool(json.loads((recording / MANIFEST).read_bytes())["products"])
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return False
