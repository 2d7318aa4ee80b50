"""USB and other V4L2 cameras."""

import errno
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sorter.capture import videodev2 as api
from sorter.capture.frame import Frame
from sorter.capture.live import FoundCamera, StampClock, require_settings
from sorter.capture.modes import CameraMode
from sorter.capture.v4l2 import BUFFERS, V4l2Device
from sorter.capture.v4l2_pixels import DECODERS, BufferLayout, decode_buffer
from sorter.config.camera import Camera
from sorter.errors import SorterError

NAMES = Path("/dev/v4l")
# For a line file that names no mode. Its calibration was made in this one.
_USUAL_WIDTH_PX, _USUAL_HEIGHT_PX, _USUAL_FRAMES_PER_S = 640, 480, 30
# Each with the value that switches it off.
_AUTOMATICS = {
    "exposure": (api.CID_EXPOSURE_AUTO, api.EXPOSURE_MANUAL),
    "gain": (api.CID_AUTOGAIN, 0),
    "white balance": (api.CID_AUTO_WHITE_BALANCE, 0),
    "focus": (api.CID_FOCUS_AUTO, 0),
}
# Each with the driver's units in one of ours.
_CONTROLS = {
    "exposure_ms": (api.CID_EXPOSURE_ABSOLUTE, 10),
    "gain": (api.CID_GAIN, 1),
    "white_balance": (api.CID_WHITE_BALANCE_TEMPERATURE, 1),
    "focus": (api.CID_FOCUS_ABSOLUTE, 1),
}
_PATIENCE_S = 5  # for a whole picture
_SAME_CLOCK_S = 5
_SEQUENCE_RANGE = 1 << 32
_CHECK_CABLE = "Check its cable and its power. `sorter cameras` lists what is plugged in."
_FIXES: dict[int | None, str] = {
    errno.EACCES: "Put this user in the `video` group.",
    errno.EBUSY: "Close the other program that has it.",
    errno.ENOSPC: "Its USB bus is full. Give it a port of its own, or choose a smaller mode or MJPG.",
    errno.ENOTTY: "That is not a camera. `sorter cameras` lists them.",
}
_NEEDS_LIBCAMERA = (
    "It seems to be a bare sensor that needs libcamera, as a Raspberry Pi's ribbon camera does. Use a USB camera."
)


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


def list_usb_modes(source: str) -> list[CameraMode]:
    """Those in a pixel format that can be read."""
    path = stable_path(source)
    with _explained(path), closing(V4l2Device(path)) as device:
        return [mode for name in device.pixel_formats() if name in DECODERS for mode in device.modes(name)]


class UsbCamera:
    real = True

    def __init__(self, camera: Camera) -> None:
        self._camera, self._path = camera, stable_path(camera.source or "")
        self._numbering = _DriverNumbering()
        self.damaged_frames = 0
        if isinstance(camera.white_balance, tuple):
            raise SorterError("A USB camera's `white_balance` is one number. Give it in kelvin.")
        with _explained(self._path):
            self._device = V4l2Device(self._path)
        try:
            with _explained(self._path, _NEEDS_LIBCAMERA if self._device.has_media_controller else _CHECK_CABLE):
                self._layout = self._set_mode()
                self._device.start()
                self._read()  # controls can reset when streaming starts
                self._lock_controls()
                for _ in range(BUFFERS):  # these may have been exposed before the controls were set
                    self._read()
                self.settings = self._read_back()
            require_settings(camera, self.settings)
        except BaseException:
            self.close()
            raise
        self._numbering = _DriverNumbering()
        self.damaged_frames = 0  # many cameras begin with a few

    def __iter__(self) -> Iterator[Frame]:
        clock = StampClock()
        with _explained(self._path):
            while True:
                frame, arrived_s = self._read()
                if 0 <= arrived_s - frame.time_s < _SAME_CLOCK_S:  # as a driver's stamp normally is
                    yield frame
                else:
                    yield Frame(frame.image, clock.place(frame.time_s, arrived_s), frame.sequence)

    def close(self) -> None:
        self._device.close()

    def _read(self) -> tuple[Frame, float]:
        """The next whole picture with the driver's stamp, and when it arrived."""
        deadline_s, damaged_before = time.monotonic() + _PATIENCE_S, self.damaged_frames
        while (left_s := deadline_s - time.monotonic()) > 0:
            if (buffer := self._device.next_buffer(left_s)) is None:
                continue
            arrived_s, sequence = time.monotonic(), self._numbering.next(buffer.sequence)
            image = None if buffer.flagged else decode_buffer(buffer.content, self._layout)
            if image is not None:
                return Frame(image, buffer.stamp_s, sequence), arrived_s
            self.damaged_frames += 1
        if self.damaged_frames > damaged_before:
            raise SorterError(
                f"Every picture from the camera {self._path} arrives damaged. Use a shorter cable and a port of its "
                "own, or choose a smaller mode."
            )
        raise SorterError(f"No pictures come from the camera {self._path}. {_CHECK_CABLE}")

    def _set_mode(self) -> BufferLayout:
        camera, offered = self._camera, self._device.pixel_formats()
        readable = [name for name in DECODERS if name in offered]
        if not readable:
            fix = _NEEDS_LIBCAMERA if self._device.has_media_controller else "`sorter cameras` lists the cameras."
            raise SorterError(f"{self._path} has no pixel format that sorter reads ({_listing(offered)}). {fix}")
        name = (camera.pixel_format or readable[0]).strip().upper()
        if name not in readable:
            raise SorterError(
                f"The camera {self._path} cannot be read as {name}. Set `camera.pixel_format` to: {_listing(readable)}."
            )
        layout = self._device.set_format(name, camera.width_px or _USUAL_WIDTH_PX, camera.height_px or _USUAL_HEIGHT_PX)
        if layout.pixel_format != name:
            raise SorterError(f"The camera {self._path} gives {layout.pixel_format}, not {name}. Choose another mode.")
        self._device.set_rate(camera.frames_per_s or _USUAL_FRAMES_PER_S)
        return layout

    def _lock_controls(self) -> None:
        for name, (control, manual) in _AUTOMATICS.items():
            self._device.set_control(control, manual)
            if self._device.control(control) not in (manual, None):
                raise SorterError(f"The camera {self._path} keeps its {name} automatic. Use one that can lock it.")
        for name, (control, units) in _CONTROLS.items():
            if (value := getattr(self._camera, name)) is not None:
                self._device.set_control(control, round(value * units))

    def _read_back(self) -> dict[str, Any]:
        settings: dict[str, Any] = {
            "identity": self._path,
            "width_px": self._layout.width_px,
            "height_px": self._layout.height_px,
            "pixel_format": self._layout.pixel_format,
        }
        if rate := self._device.rate():
            settings["frames_per_s"] = rate
        for name, (control, units) in _CONTROLS.items():
            if (value := self._device.control(control)) is not None:
                settings[name] = value / units
        return settings


class _DriverNumbering:
    """The driver's sequence numbers, from 0 and always rising. They wrap, and some drivers repeat or never set them."""

    def __init__(self) -> None:
        self._last: int | None = None
        self._counted, self._sequence = 0, -1

    def next(self, driver_sequence: int) -> int:
        step = 0 if self._last is None else (driver_sequence - self._last) % _SEQUENCE_RANGE
        self._last = driver_sequence
        self._counted += step if step < _SEQUENCE_RANGE // 2 else 1
        self._sequence = max(self._counted, self._sequence + 1)
        return self._sequence


@contextmanager
def _explained(path: str, usual_fix: str = _CHECK_CABLE) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        fix = _FIXES.get(error.errno, usual_fix)
        raise SorterError(f"Cannot use the camera {path} ({error.strerror}). {fix}") from None


def _listing(pixel_formats: list[str]) -> str:
    return ", ".join(pixel_formats) or "it offers none"
