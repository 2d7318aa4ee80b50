"""Opening the camera and the board that a line file names, and keeping other commands off them."""

import errno
import hashlib
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import Protocol

from sorter.capture.cameras import connect_camera
from sorter.capture.live import LiveCamera
from sorter.capture.slices import sliced
from sorter.capture.thread import CaptureThread
from sorter.capture.usb import stable_path
from sorter.config.line import Line
from sorter.ejection.driver import BoardLink
from sorter.errors import SorterError

VIRTUAL_PORT = "virtual"
_SLICES_A_FRAME = 4  # or so


class StandIns(Protocol):
    """What a line file means by `source: simulator` and `port: virtual`. The command line hands them in."""

    def camera(self, line: Line, folder: Path, feeding: Callable[[], bool]) -> LiveCamera:
        """It shows items while `feeding` says so."""

    def board_port(self, line: Line) -> AbstractContextManager[str]: ...


def has_real_camera(line: Line) -> bool:
    return all(side.camera.driver in ("v4l2", "stream", "genicam") for side in line.sides)


def has_real_board(line: Line) -> bool:
    return line.board.port is not None and line.board.port.lower() != VIRTUAL_PORT


def is_simulated(line: Line) -> bool:
    """Whether its pictures or its shots are not real."""
    return not has_real_camera(line) or (line.board.port or "").lower() == VIRTUAL_PORT


def open_camera(
    line: Line, folder: Path = Path(), stand_ins: StandIns | None = None, feeding: Callable[[], bool] = lambda: True
) -> "closing[LiveCamera]":
    """Paths are taken from `folder`."""
    if stand_ins and line.camera.driver == "simulator":
        return closing(stand_ins.camera(line, folder, feeding))
    return closing(connect_camera(line.camera, folder))


@contextmanager
def capture_all(
    line: Line, folder: Path, stand_ins: StandIns | None, depth: int, feeding: Callable[[], bool] = lambda: True
) -> Iterator[tuple[list[LiveCamera], CaptureThread]]:
    """Each of the line's cameras, and their frames. Those of two cameras are sliced."""
    with ExitStack() as stack:
        cameras = [stack.enter_context(open_camera(side, folder, stand_ins, feeding)) for side in line.sides]
        if len(cameras) == 1:
            capture = CaptureThread(cameras[0], live=True, depth=depth)
        else:
            first, opposite = (sliced(camera, side.sensor) for camera, side in zip(cameras, line.sides, strict=True))
            capture = CaptureThread(first, live=True, depth=depth * _SLICES_A_FRAME, opposite=opposite)
        yield cameras, stack.enter_context(capture)


@contextmanager
def open_board(line: Line, stand_ins: StandIns | None = None) -> Iterator[BoardLink]:
    """The link, not yet started."""
    with ExitStack() as stack:
        port = line.board.port
        if stand_ins and port and not has_real_board(line):
            port = stack.enter_context(stand_ins.board_port(line))
        yield stack.enter_context(closing(BoardLink(line, port)))


@contextmanager
def hold_devices(line: Line, line_file: Path) -> Iterator[None]:
    """The locks are abstract sockets, which hold across users and go with the process however it ends."""
    port = line.board.port
    names = {f"the line {line_file}": str(line_file.resolve())}
    for camera in (side.camera for side in line.sides if has_real_camera(side.without_opposite)):
        source = stable_path(camera.shown_source) if camera.driver == "v4l2" else camera.shown_source
        names[f"the camera {camera.shown_source}"] = source
    if port and has_real_board(line):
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
