"""Finding cameras, and opening the one that a line file names. Drivers are slow to load, so each waits for its use."""

from pathlib import Path

from sorter.capture.live import FoundCamera, LiveCamera
from sorter.capture.usb import UsbCamera, list_usb_cameras
from sorter.config.camera import Camera
from sorter.errors import SorterError

NO_SOURCE = "The line file names no camera. Set `camera.source`; `sorter cameras` lists what is plugged in."


def connect_camera(camera: Camera, folder: Path) -> LiveCamera:
    """A recording's path is taken from `folder`."""
    match camera.driver:
        case "v4l2":
            return UsbCamera(camera)
        case "stream":
            from sorter.capture.stream import StreamCamera

            return StreamCamera(camera)
        case "genicam":
            from sorter.capture.genicam import GenicamCamera

            return GenicamCamera(camera)
        case "recording":
            from sorter.capture.looped import LoopedRecording

            return LoopedRecording(folder / Path(camera.address).expanduser(), camera)
    raise SorterError(NO_SOURCE)


def list_cameras() -> list[FoundCamera]:
    from sorter.capture.genicam import list_genicam_cameras

    return list_usb_cameras() + list_genicam_cameras()
