"""The machine's own camera and board."""

import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from serial.tools.list_ports import comports

from sorter.calibration.finding import NotSeen
from sorter.calibration.rig import ArmedBoard, CameraFeed
from sorter.capture.cameras import list_cameras
from sorter.capture.live import FoundCamera
from sorter.capture.modes import CameraMode
from sorter.capture.thread import CaptureThread
from sorter.capture.usb import list_usb_modes
from sorter.config.camera import Camera
from sorter.config.line import Line, OppositeLine
from sorter.ejection.driver import BoardLink
from sorter.errors import SorterError
from sorter.items import Rows
from sorter.runtime.arming import armed
from sorter.runtime.devices import StandIns, capture_all, hold_devices, open_board, open_camera
from sorter.runtime.steady import steady_timing

_PORT_NAMES = Path("/dev/serial/by-id")
_QUEUED_FRAMES = 32
_ENCODER_READINGS, _ENCODER_WAIT_S = 20, 0.1


class LiveRig(ExitStack):
    """It holds the devices from their first use until it is closed, and keeps the light on."""

    live, still = True, False

    def __init__(self, line_file: Path, stand_ins: StandIns | None = None) -> None:
        super().__init__()
        self._line_file = line_file
        self._stand_ins = stand_ins
        self._held: tuple[object, ...] | None = None  # the settings that the devices were taken under
        self._link: BoardLink | None = None
        self._tried_board = False

    def cameras(self) -> list[FoundCamera]:
        return list_cameras()

    def modes(self, camera: Camera) -> list[CameraMode]:
        return list_usb_modes(camera.source or "") if camera.driver == "v4l2" else []

    def ports(self) -> list[tuple[str, str]]:
        lasting = {str(name.resolve()): str(name) for name in _PORT_NAMES.glob("*")}
        # Most PCs have a built-in port, which would be offered as the board whenever that is unplugged.
        usb = sorted(port for port in comports() if port.vid is not None)
        return [(lasting.get(port.device, port.device), port.description) for port in usb]

    def hold(self, line: Line) -> None:
        """If the line file has come to name other devices, the old ones are let go."""
        line = line.whole if isinstance(line, OppositeLine) else line
        wanted = [side.camera.source for side in line.sides], line.board, line.channels
        if wanted != self._held:
            self.close()
            self._held, self._link, self._tried_board = None, None, False
            self.enter_context(hold_devices(line, self._line_file))
            self._held = wanted

    def link(self, line: Line) -> BoardLink:
        self.hold(line)
        self._tried_board = True
        if self._link is None:
            link = self.enter_context(open_board(line, self._stand_ins))
            link.connect()
            link.set_outputs(light=True)
            self._link = link
        return self._link

    @contextmanager
    def watch(self, line: Line) -> Iterator[CameraFeed]:
        self._light_up(line)
        with (
            open_camera(line, self._line_file.parent, self._stand_ins) as camera,
            CaptureThread(camera, live=True, depth=_QUEUED_FRAMES) as capture,
        ):
            yield CameraFeed(camera.settings, iter(capture))

    @contextmanager
    def watch_both(self, line: Line) -> Iterator[CameraFeed]:
        self._light_up(line)
        with capture_all(line, self._line_file.parent, self._stand_ins, _QUEUED_FRAMES) as (cameras, capture):
            yield CameraFeed(cameras[1].settings, iter(capture))

    def _light_up(self, line: Line) -> None:
        self.hold(line)
        if line.board.port and not self._tried_board:
            with suppress(SorterError):  # looking needs the board only for the light, and darkness is reported anyway
                self.link(line)

    @contextmanager
    def armed(self, line: Line, *, feeder: bool) -> Iterator[ArmedBoard]:
        link = self.link(line)
        with steady_timing(), ExitStack() as stack:
            stack.callback(link.results)
            try:
                stack.enter_context(armed(link, line, feeder=feeder))
            except SorterError as error:
                raise NotSeen(str(error)) from None
            yield _Armed(link)

    def encoder_speed_m_s(self, line: Line) -> float | None:
        link, speeds = self.link(line), []
        for _ in range(_ENCODER_READINGS):
            time.sleep(_ENCODER_WAIT_S)
            speeds.append(link.status.speed_m_s or 0)
        return statistics.median(speeds) or None


class _Armed:
    def __init__(self, link: BoardLink) -> None:
        self._link = link

    def now_s(self) -> float:
        return time.monotonic()

    def send(self, shots: Rows) -> None:
        self._link.send(shots)

    def heartbeat(self) -> None:
        self._link.heartbeat()
        if fault := self._link.status.fault:
            raise NotSeen(f"The board stopped. {fault}")

    def finish(self) -> Rows:
        self._link.drain()
        self.heartbeat()
        return self._link.results()
