"""Finding cameras, and opening the one that a line file names. Drivers are slow to load, so each waits for its use."""

from collections.abc import Iterator
from pathlib import Path

from sorter.capture.frame import Frame
from sorter.capture.frame_clock import clocked
from sorter.capture.live import FoundCamera, LiveCamera
from sorter.capture.pacing import paced
from sorter.capture.usb import UsbCamera, list_usb_cameras
from sorter.config.camera import Camera
from sorter.config.sensor import Sensor
from sorter.errors import SorterError

NO_SOURCE = "The line file names no camera. Set `camera.source`; `sorter cameras` lists what is plugged in."


class ClockedCamera:
    """A live camera whose frames are on the frame clock."""

    def __init__(self, camera: LiveCamera, sensor: Sensor) -> None:
        self._camera, self._sensor = camera, sensor
        self.settings, self.real = camera.settings, camera.real

    @property
    def damaged_frames(self) -> int:
        return self._camera.damaged_frames

    def __iter__(self) -> Iterator[Frame]:
        # A frame that came early waits for its own time, or the work done until then would count as no latency.
        return paced(clocked(self._camera), 0, self._sensor)

    def close(self) -> None:
        self._camera.close()


def connect_camera(camera: Camera, folder: Path) -> LiveCamera:
    """A recording's path is taken from `folder`."""
    match camera.driver:
        case "v4l2":
            return ClockedCamera(UsbCamera(camera), camera.sensor)
        case "stream":
            from sorter.capture.stream import StreamCamera

            return ClockedCamera(StreamCamera(camera), camera.sensor)
        case "genicam":
            from sorter.capture.genicam import GenicamCamera

            return ClockedCamera(GenicamCamera(camera), camera.sensor)
        case "recording":
            from sorter.capture.looped import LoopedRecording

            return LoopedRecording(folder / Path(camera.address).expanduser(), camera)
    raise SorterError(NO_SOURCE)


def list_cameras() -> list[FoundCamera]:
    from sorter.capture.genicam import list_genicam_cameras

    return list_usb_cameras() + list_genicam_cameras()
