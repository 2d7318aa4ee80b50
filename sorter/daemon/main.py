"""The daemon's parts put together."""

import logging
import signal
import time
from collections import deque
from contextlib import ExitStack, closing
from pathlib import Path

from sorter.capture.thread import CaptureThread
from sorter.config.line import Grading
from sorter.daemon import service
from sorter.daemon.camera import ReconnectingCamera
from sorter.daemon.commands import Commands
from sorter.daemon.device_watch import DeviceWatch
from sorter.daemon.frames import FrameLoop
from sorter.daemon.latch import CrashLatch
from sorter.daemon.live_picture import LivePictures
from sorter.daemon.products import Products
from sorter.daemon.recordings import Recordings
from sorter.daemon.review import Review
from sorter.daemon.runs import Runs
from sorter.daemon.server import serving
from sorter.daemon.states import StateMachine
from sorter.daemon.statistics import Statistics
from sorter.daemon.status import StatusKeeper
from sorter.daemon.supervisor import Supervisor
from sorter.daemon.warnings import Warnings
from sorter.daemon.web_process import WebProcess
from sorter.ejection.planner import check_timing
from sorter.items import Decisions
from sorter.records.recorder import Recorder
from sorter.runtime.control import SOCKET_NAME
from sorter.runtime.devices import StandIns, hold_devices, open_board
from sorter.runtime.machine import Machine
from sorter.runtime.steady import steady_timing

log = logging.getLogger(__name__)

_LAST_RECORDING_S = 4


def run_daemon(
    machine: Machine, product: str, data: Path, stand_ins: StandIns, *, start: bool = False, dry: bool = False
) -> None:
    """Returns after SIGTERM or Ctrl-C, when the line has stopped in order. A second one does not wait for that."""
    signals = _caught_signals()
    line, socket, clock = machine.line, data / SOCKET_NAME, time.monotonic
    with ExitStack() as stack:
        stack.enter_context(service.logging_to_stderr())
        for side in line.sides:
            check_timing(side)
        for sentence in machine.overruled:
            log.warning("%s", sentence)
        cameras = [
            ReconnectingCamera(side, machine.path.parent, stand_ins, lambda: board.status.feeder) for side in line.sides
        ]
        stack.enter_context(hold_devices(line, machine.path))
        records = stack.enter_context(Recorder(data, line.records))
        real_time = line.supervision.real_time and service.may_take_priority()
        products = Products(machine, _grading(machine, real_time), product, records, data)
        recordings = Recordings(machine, cameras[0], data / "recordings")
        statistics, picture, final = Statistics(line, records), LivePictures(line), deque[Decisions]()

        def on_final(decisions: Decisions) -> None:
            records.add(decisions)
            final.append(decisions)

        # The devices connect in the background, and go on trying for as long as the daemon lives.
        board = stack.enter_context(open_board(line, stand_ins))
        board.set_outputs(light=True)
        board.start()
        depth, opposite = max(side.sensor.queued_slices for side in line.sides), cameras[1] if cameras[1:] else None
        capture = stack.enter_context(CaptureThread(cameras[0], live=True, depth=depth, opposite=opposite))
        for camera in cameras:
            stack.callback(camera.close)
        frames = FrameLoop(line, products, recordings, picture, on_final, clock)
        frames.start(capture)
        stack.callback(frames.close)
        stack.callback(recordings.close, _LAST_RECORDING_S)

        devices = DeviceWatch(line, board, cameras, frames, clock)
        runs = Runs(machine, cameras, frames, products, recordings, statistics, clock)
        hurry = service.take_priority if real_time else lambda: None
        states = StateMachine(line, board, devices, runs, records, CrashLatch(data), clock, hurry)

        review = Review(machine, data / "teaching", simulated=line.camera.driver == "simulator")
        web = stack.enter_context(closing(WebProcess(socket, machine.path.resolve())))
        problems = {
            "records": lambda: records.status()["problem"],
            "recording": lambda: recordings.problem,
            "web-down": lambda: web.problem,
        }
        status = StatusKeeper(
            machine,
            data,
            states=states,
            warnings=Warnings(machine, states, devices, runs, records, problems),
            statistics=statistics,
            products=products,
            records=records,
            frames=frames,
            cameras=cameras,
            board=board,
        )
        commands = Commands(
            data,
            states=states,
            status=status,
            statistics=statistics,
            products=products,
            records=records,
            recordings=recordings,
            review=review,
            picture=picture,
        )
        stack.enter_context(serving(socket, commands, line.supervision.control_group))
        stack.enter_context(steady_timing())
        stack.callback(board.disarm)  # first of all, however this ends
        if line.web.enabled or line.modbus or line.mqtt:
            web.start()

        service.notify("READY=1")
        log.info("Line %s with %s. Records and the control socket are in %s.", line.name, products.current.name, data)
        if start and not states.alarm:
            states.start("--start", dry)
        elif not states.alarm:
            log.info("The line is stopped. `sorter start` starts it.")
        Supervisor(states, runs, frames, final, statistics, review, status).run(signals)


def _caught_signals() -> list[int]:
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: signals.append(received))
    return signals


def _grading(machine: Machine, real_time: bool) -> Grading:
    grading = machine.line.grading
    if real_time:
        return grading
    log.info("No real-time priority, so other programs may delay shots. It needs `ulimit -r %d`.", service.PRIORITY)
    if "threads" in machine.typed.grading.model_fields_set:
        return grading
    return grading.model_copy(update={"threads": 1})  # a batch waits whenever either of two is put aside
