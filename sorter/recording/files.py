"""The files of a recording that sorter made: lossless frames with their times, and all that they were sorted with."""

import csv
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any

import cv2
from pydantic import BaseModel

from sorter.capture.frame import Frame
from sorter.capture.recordings import FRAMES, MANIFEST, OPPOSITE_FOLDER
from sorter.capture.times import COLUMNS
from sorter.config.camera import Camera
from sorter.config.line import Line, OppositeCamera
from sorter.config.product import Product
from sorter.config.stored import read_versioned
from sorter.vision.belt.background import Background, Belts

# 3 has no thresholds by grade; 2 no REFERENCE, no `supervision` and a state of version 1; 1 no `max_defect_threshold`.
VERSION = 4
STATE, LIVE = "state.npz", "live"
BACKGROUND, REFERENCE = "background.npz", "reference.npz"  # the belt at the first frame, and as it was calibrated

# What decides a shot. The rest of a line file may hold passwords.
_CAMERA = {"kind", "mm_per_px", "lines_per_s", "frames_per_s", "delay_ms"}
_SORTING_PARTS: dict[str, Any] = {
    "camera": _CAMERA,
    "opposite_camera": _CAMERA | (OppositeCamera.model_fields.keys() - Camera.model_fields.keys()),
    "board": {"lead_ms"},
} | dict.fromkeys(("transport", "ejectors", "vision", "optics", "colour", "grading"), True)


def sorting_parts(line: Line) -> Line:
    return Line.model_validate(line.model_dump(include=_SORTING_PARTS))


def recorded_parts(line: Line) -> Line:
    """With the monitors' limits too."""
    return sorting_parts(line).model_copy(update={"supervision": line.supervision})


class RecordedProduct(BaseModel):
    from_frame: int
    product: Product  # as it ran; its model is the recording's file `model_name(digest)`
    typed: Product  # as its file was, before calibration and the operator changed it
    digest: str | None


class RecordingManifest(BaseModel):
    version: int = VERSION
    made_at: datetime
    why: str  # `record`, or an alarm's code
    line: Line
    camera: dict[str, Any]  # as read back
    calibration: str | None = None
    frames: int = 0
    cut_short: str | None = None  # why it is shorter than was asked for
    # Only where the daemon was sorting:
    products: list[RecordedProduct] = []
    order: str = ""  # with two cameras: the side of each frame, as they were sorted
    dry: bool = False
    flushed: bool = False  # the run ended with the last frame, so what was in view was decided
    unfired: dict[int, int] = {}  # the board's ShotResult, by item

    def save(self, folder: Path) -> None:
        (folder / MANIFEST).write_text(self.model_dump_json(indent=1), "utf-8")


def model_name(digest: str) -> str:
    return f"model-{digest[:16]}.onnx"


def read_manifest(recording: Path) -> RecordingManifest | None:
    path = recording / MANIFEST
    if not path.is_file():
        return None
    remedy = "Copy it again, or remove it and give --line and --product."
    return read_versioned(path.read_bytes(), RecordingManifest, path, remedy)


def side_folder(recording: Path, side: int) -> Path:
    """It has that camera's frames and backgrounds."""
    return recording / OPPOSITE_FOLDER if side else recording


def save_belts(belts: Belts, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    belts.now.save(folder / BACKGROUND)
    belts.calibrated.save(folder / REFERENCE)


def load_belts(folder: Path) -> Belts:
    now = Background.load(folder / BACKGROUND)
    return Belts(now, Background.load(folder / REFERENCE) if (folder / REFERENCE).exists() else now)


class FrameWriter(ExitStack):
    def __init__(self, recording: Path, sides: int = 1) -> None:
        super().__init__()
        self.count = 0
        self._folders = [side_folder(recording, side) / FRAMES for side in range(sides)]
        self._times = []
        for folder in self._folders:
            folder.mkdir(parents=True)
            self._times.append(
                csv.writer(self.enter_context((folder / "frames.csv").open("w", newline="", encoding="utf-8")))
            )
            self._times[-1].writerow(COLUMNS)

    def add(self, frame: Frame, hurry: bool) -> int:
        """Gives the bytes written. In a hurry the picture is not compressed, which is many times quicker."""
        suffix = ".bmp" if hurry else ".png"
        name = f"{self.count:07}{suffix}"
        size = (self._folders[frame.side] / name).write_bytes(cv2.imencode(suffix, frame.image)[1].data)
        conditions = (int(each) if isinstance(each, bool) else each for each in frame.conditions)
        self._times[frame.side].writerow((name, frame.time_s, frame.sequence, *conditions))
        self.count += 1
        return size
