"""Opening a recording of either kind."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from sorter.capture.folder import FrameFolder
from sorter.capture.frame import Frame
from sorter.config.camera import Camera
from sorter.errors import SorterError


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


def _was_sorted(folder: Path) -> bool:
    """Whether the daemon sorted these frames. Their times are then the ones that it used, and replay needs the same."""
    folder = folder.resolve()
    try:
        return folder.name == "frames" and bool(json.loads((folder.parent / "recording.json").read_bytes())["products"])
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return False
