"""USB and other V4L2 cameras, through OpenCV."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2

from sorter.capture.frame import Frame
from sorter.capture.live import FoundCamera, Numbering, StampClock, read_image, require_settings
from sorter.config.camera import Camera
from sorter.errors import SorterError
from sorter.items import Pixels

NAMES = Path("/dev/v4l")
_MANUAL_EXPOSURE = 1  # the often-quoted 0.25 means automatic
_AUTOMATICS = {
    "exposure": (cv2.CAP_PROP_AUTO_EXPOSURE, _MANUAL_EXPOSURE),
    "white balance": (cv2.CAP_PROP_AUTO_WB, 0),
    "focus": (cv2.CAP_PROP_AUTOFOCUS, 0),
}
# Each with the driver's units in one of ours.
_CONTROLS = {
    "exposure_ms": (cv2.CAP_PROP_EXPOSURE, 10),
    "gain": (cv2.CAP_PROP_GAIN, 1),
    "white_balance": (cv2.CAP_PROP_WB_TEMPERATURE, 1),
    "focus": (cv2.CAP_PROP_FOCUS, 1),
}
_UNSUPPORTED = -1
_STALE_FRAMES = 4  # the driver's buffers, exposed before the controls were set
_SAME_CLOCK_S = 5


def list_usb_cameras() -> list[FoundCamera]:
    """A camera's further nodes carry metadata, not pictures."""
    paths = sorted((NAMES / "by-id").glob("*-index0"))
    return [FoundCamera(str(path), path.name.removesuffix("-video-index0").replace("_", " ")) for path in paths]


def stable_path(source: str) -> str:
    """/dev/videoN changes when a camera is plugged in again, so it is exchanged for a name that does not."""
    path = Path(f"/dev/video{source}" if source.isdecimal() else source)
    if path.is_symlink():
        return str(path)
    names = (name for kind in ("by-id", "by-path") for name in sorted((NAMES / kind).glob("*")))
    return str(next((name for name in names if name.resolve() == path), path))


class UsbCamera:
    real = True
    damaged_frames = 0

    def __init__(self, camera: Camera) -> None:
        self._camera, self._path = camera, stable_path(camera.source or "")
        if isinstance(camera.white_balance, tuple):
            raise SorterError("A USB camera's `white_balance` is one number. Give it in kelvin.")
        self._capture = cv2.VideoCapture(self._path, cv2.CAP_V4L2)
        if not self._capture.isOpened():
            raise SorterError(
                f"Cannot open the camera {self._path}. Check its cable, that no other program has it, and that this "
                "user is in the `video` group. `sorter cameras` lists what is plugged in."
            )
        try:
            self._set_mode()
            self._read()  # controls can reset when streaming starts
            self._lock_controls()
            for _ in range(_STALE_FRAMES):
                image = self._read()
            self.settings = self._read_back(image)
            require_settings(camera, self.settings)
        except SorterError:
            self.close()
            raise

    def __iter__(self) -> Iterator[Frame]:
        rate = self.settings["frames_per_s"]
        numbering, clock = Numbering(1 / rate if rate > 0 else None), StampClock()
        while True:
            image, arrived_s = self._read(), time.monotonic()
            stamp_s = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000  # the driver's, normally on our own clock
            time_s = stamp_s if 0 <= arrived_s - stamp_s < _SAME_CLOCK_S else clock.place(stamp_s, arrived_s)
            yield Frame(image, time_s, numbering.next(time_s))

    def close(self) -> None:
        self._capture.release()

    def _read(self) -> Pixels:
        return read_image(self._capture, f"the camera {self._path}", "its cable and its power")

    def _set_mode(self) -> None:
        camera = self._camera
        code = cv2.VideoWriter.fourcc(*f"{camera.pixel_format.upper():4.4}") if camera.pixel_format else None
        for key, value in (
            (cv2.CAP_PROP_FOURCC, code),
            (cv2.CAP_PROP_FRAME_WIDTH, camera.width_px),
            (cv2.CAP_PROP_FRAME_HEIGHT, camera.height_px),
            (cv2.CAP_PROP_FPS, camera.frames_per_s),
        ):
            if value:
                self._capture.set(key, value)

    def _lock_controls(self) -> None:
        for name, (key, manual) in _AUTOMATICS.items():
            self._capture.set(key, manual)
            if self._capture.get(key) not in (manual, _UNSUPPORTED):
                raise SorterError(f"The camera {self._path} keeps its {name} automatic. Use one that can lock it.")
        for name, (key, units) in _CONTROLS.items():
            if (value := getattr(self._camera, name)) is not None:
                self._capture.set(key, round(value * units))

    def _read_back(self, image: Pixels) -> dict[str, Any]:
        code = int(self._capture.get(cv2.CAP_PROP_FOURCC)) & 0xFFFFFFFF
        readings = {name: (self._capture.get(key), units) for name, (key, units) in _CONTROLS.items()}
        return {
            "identity": self._path,
            "width_px": image.shape[1],
            "height_px": image.shape[0],
            "pixel_format": code.to_bytes(4, "little").decode("ascii", "replace").strip(),
            "frames_per_s": self._capture.get(cv2.CAP_PROP_FPS),
        } | {name: value / units for name, (value, units) in readings.items() if value != _UNSUPPORTED}
