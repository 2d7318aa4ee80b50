"""The daemon's parts put together, and the supervisor's loop."""

import logging
import signal
import time
from contextlib import ExitStack, closing
from pathlib import Path

from sorter.capture.thread import CaptureThread
from sorter.daemon import service
from sorter.daemon.bookkeeping import Bookkeeper
from sorter.daemon.camera import ReconnectingCamera
from sorter.daemon.commands import Commands
from sorter.daemon.frames import FrameLoop
from sorter.daemon.live_view import LiveView
from sorter.daemon.products import Products
from sorter.daemon.recordings import Recordings
from sorter.daemon.review import Review
from sorter.daemon.server import serving
from sorter.daemon.states import Parts, State, StateMachine
from sorter.daemon.statistics import Statistics
from sorter.daemon.web_process import WebProcess
from sorter.ejection.planner import check_timing
from sorter.records.recorder import Recorder
from sorter.runtime.control import SOCKET_NAME
from sorter.runtime.devices import StandIns, hold_devices, open_board
from sorter.runtime.machine import Machine
from sorter.runtime.runner import steady_timing

log = logging.getLogger(__name__)

_TICK_S = 0.02
_NOTIFY_S = 0.5
_QUEUED_FRAMES, _QUEUED_SLICES = 8, 32
_SETTLE_S = 2
_LAST_RECORDING_S = 4


def run_daemon(
    machine: Machine, product: str, data: Path, stand_ins: StandIns, *, start: bool = False, dry: bool = False
) -> None:
    """Returns after SIGTERM or Ctrl-C, when the line has stopped in order. A second one does not wait for that."""
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: signals.append(received))
    line, socket = machine.line, data / SOCKET_NAME
    with ExitStack() as stack:
        stack.enter_context(service.logging_to_stderr())
        view = LiveView(line)
        parts = _connect(stack, machine, product, data, view, stand_ins)
        states = StateMachine(parts)
        review = Review(machine, data / "teaching", simulated=line.camera.driver == "simulator")
        companion = stack.enter_context(closing(WebProcess(socket, machine.path.resolve())))
        books = Bookkeeper(parts, states, review, companion.is_down)
        stack.enter_context(
            serving(socket, Commands(parts, states, books, review, view), line.supervision.control_group)
        )
        stack.enter_context(steady_timing())
        stack.callback(parts.link.disarm)  # first of all, however this ends
        if line.web.enabled or line.modbus or line.mqtt:
            companion.start()
        service.notify("READY=1")
        log.info(
            "Line %s with %s. Records and the control socket are in %s.", line.name, parts.products.current.name, data
        )
        if start and not states.alarm:
            states.start("--start", dry)
        elif not states.alarm:
            log.info("The line is stopped. `sorter start` starts it.")
        _supervise(parts, states, books, signals)


def _connect(
    stack: ExitStack, machine: Machine, product: str, data: Path, view: LiveView, stand_ins: StandIns
) -> Parts:
    """The devices connect in the background, and go on trying for as long as the daemon lives."""
    line = machine.line
    check_timing(line)
    for sentence in machine.overruled:
        log.warning("%s", sentence)
    camera = ReconnectingCamera(line, machine.path.parent, stand_ins, feeding=lambda: link.status.feeder)
    stack.enter_context(hold_devices(line, machine.path))
    records = stack.enter_context(Recorder(data, line.records))
    grading, real_time = line.grading, line.supervision.real_time and service.may_take_priority()
    if not real_time:
        log.info("No real-time priority, so other programs may delay shots. It needs `ulimit -r %d`.", service.PRIORITY)
        if "threads" not in machine.typed.grading.model_fields_set:
            grading = grading.model_copy(update={"threads": 1})  # a batch waits whenever either of two is put aside
    products = Products(machine, grading, product, records, data)
    tapes = Recordings(machine, camera, data / "recordings")
    link = stack.enter_context(open_board(line, stand_ins))
    link.set_outputs(light=True)
    link.start()
    depth = _QUEUED_SLICES if line.camera.lines_per_s else _QUEUED_FRAMES
    capture = stack.enter_context(CaptureThread(camera, live=True, depth=depth))
    stack.callback(camera.close)
    frames = FrameLoop(line, capture, products, records, tapes, view)
    frames.start()
    stack.callback(frames.close)
    stack.callback(tapes.close, _LAST_RECORDING_S)
    return Parts(machine, link, camera, frames, products, records, Statistics(line), tapes, data, real_time)


def _supervise(parts: Parts, states: StateMachine, books: Bookkeeper, signals: list[int]) -> None:
    notified_s, stopped_s = 0.0, None
    while len(signals) < 2:
        parts.frames.wake.wait(_TICK_S)
        parts.frames.wake.clear()
        if signals:
            states.stop(signal.Signals(signals[0]).name)
        states.tick()
        books.tick()
        now_s = time.monotonic()
        if now_s - notified_s >= _NOTIFY_S:
            # The watchdog hears only of a frame thread that still comes round.
            alive = "WATCHDOG=1\n" if parts.frames.turned_s > notified_s else ""
            service.notify(f"{alive}{'STOPPING=1' if signals else f'STATUS={states.alarm or states.state}'}")
            notified_s = now_s
        if signals and states.state in (State.STOPPED, State.FAULTED):
            stopped_s = stopped_s or now_s
            if states.settled or now_s - stopped_s > _SETTLE_S:
                return
