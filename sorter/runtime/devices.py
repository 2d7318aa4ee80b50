"""Opening the camera and the board that a line file names, and keeping other commands off them."""

import errno
import hashlib
import importlib.util
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from sorter.capture.live import FoundCamera, LiveCamera
from sorter.capture.usb import UsbCamera, list_usb_cameras, stable_path
from sorter.config.line import Line
from sorter.ejection.driver import BoardLink
from sorter.errors import SorterError

VIRTUAL_PORT = "virtual"
NO_SOURCE = "The line file names no camera. Set `camera.source`; `sorter cameras` lists what is plugged in."


def open_camera(line: Line, folder: Path = Path(), feeding: Callable[[], bool] = lambda: True) -> "closing[LiveCamera]":
    """Paths are taken from `folder`. A simulated camera shows items while `feeding` says so."""
    camera = line.camera
    match camera.driver:
        case "v4l2":
            return closing(UsbCamera(camera))
        case "stream":
            from sorter.capture.stream import StreamCamera

            return closing(StreamCamera(camera))
        case "genicam":
            if not _has_pypylon():
                raise SorterError("GenICam cameras need pypylon. Run `pip install 'sorter[genicam]'`.")
            from sorter.capture.genicam import GenicamCamera

            return closing(GenicamCamera(camera))
        case "recording":
            from sorter.capture.looped import LoopedRecording

            return closing(LoopedRecording(folder / Path(camera.address).expanduser(), camera))
        case "simulator":
            from sorter.simulation.live import SimulatedFeed

            return closing(SimulatedFeed(line, folder, feeding))
    raise SorterError(NO_SOURCE)


def list_cameras() -> list[FoundCamera]:
    if not _has_pypylon():
        return list_usb_cameras()
    from sorter.capture.genicam import list_genicam_cameras

    return list_usb_cameras() + list_genicam_cameras()


@contextmanager
def open_board(line: Line) -> Iterator[BoardLink]:
    """The link, not yet started."""
    with ExitStack() as stack:
        port = line.board.port
        if port and port.lower() == VIRTUAL_PORT:
            from sorter.simulation.board import VirtualBoard

            port = stack.enter_context(VirtualBoard(line.channels)).port
        yield stack.enter_context(closing(BoardLink(line, port)))


@contextmanager
def hold_devices(line: Line, line_file: Path) -> Iterator[None]:
    """The locks are abstract sockets, which hold across users and go with the process however it ends."""
    camera, port = line.camera, line.board.port
    names = {f"the line {line_file}": str(line_file.resolve())}
    if camera.driver in ("v4l2", "stream", "genicam"):
        source = stable_path(camera.shown_source) if camera.driver == "v4l2" else camera.shown_source
        names[f"the camera {camera.shown_source}"] = source
    if port and port.lower() != VIRTUAL_PORT:
        names[f"the board on {port}"] = port
    with ExitStack() as stack:
        for described, name in names.items():
            lock = stack.enter_context(socket.socket(socket.AF_UNIX))
            try:
                lock.bind(f"\0sorter-{hashlib.sha256(os.fsencode(name)).hexdigest()}")
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
                raise SorterError(
                    f"The daemon, or another sorter command, has {described}. End it first: Ctrl-C where "
                    "`sorter run` runs, or `systemctl stop sorter`."
                ) from None
        yield


def _has_pypylon() -> bool:
    return importlib.util.find_spec("pypylon") is not None
