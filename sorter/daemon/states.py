"""The state machine: stopped, starting, running, faulted. Only an operator's word ever starts the feeder."""

import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from sorter.daemon import checks, faults, service
from sorter.daemon.camera import ReconnectingCamera
from sorter.daemon.frames import FrameLoop, stall_s
from sorter.daemon.products import Products
from sorter.daemon.recordings import Recordings
from sorter.daemon.run import Run
from sorter.daemon.start_requests import StartRequest, StartRequests
from sorter.daemon.statistics import Statistics
from sorter.ejection.driver import CONNECT_S, BoardLink
from sorter.errors import SorterError
from sorter.monitors.notices import Notice, Refusal
from sorter.records.recorder import Recorder
from sorter.runtime.loaded_product import LoadedProduct
from sorter.runtime.machine import Machine
from sorter.runtime.runner import Runner

log = logging.getLogger(__name__)

_QUIET_S = 0.5  # without an item, beyond an item's way to the last bank, before the belt counts as empty
_FLUSH_S = 0.5


class State(StrEnum):
    STOPPED = "stopped"
    STARTING = "starting"
    RUNNING = "running"
    FAULTED = "faulted"


@dataclass(frozen=True)
class Parts:
    machine: Machine
    link: BoardLink
    camera: ReconnectingCamera
    frames: FrameLoop
    products: Products
    records: Recorder
    statistics: Statistics
    tapes: Recordings
    data: Path
    real_time: bool


class StateMachine:
    """Any thread may give a command. One thread calls `tick` every few ms. `changed` is notified of each new state."""

    def __init__(self, parts: Parts) -> None:
        self.state = State.STOPPED
        self.alarm: Notice | None = None
        self.stop_warning: Notice | None = None
        self.stopping_since_s: float | None = None
        self.changed = threading.Condition(parts.products.lock)
        self._parts, self._line = parts, parts.machine.line
        self._dry = False
        self._starts = StartRequests()
        self._start: StartRequest | None = None
        self._checker = ThreadPoolExecutor(1, "checks")
        self._checking: Future[checks.Prepared] | None = None
        self._ticked_s = time.monotonic()
        self._board_due_s = self._ticked_s + CONNECT_S  # opening its port restarts it
        self._unsaved: tuple[Run, str, float] | None = None
        speed_mm_s = 1000 * self._line.transport.speed_m_s
        self._feed_s = self._line.supervision.feeder_distance_mm / speed_mm_s
        self._flight_s = self._line.ejectors[-1].distance_mm / speed_mm_s
        # It is there from arming until an orderly stop or a reset, so that a crash or a restart clears no alarm.
        self._latch = parts.data / "unfinished"
        parts.products.admit = self._admit
        if self._latch.exists():
            self.fault(Notice.of("interrupted"))

    @property
    def run(self) -> Run | None:
        return self._parts.frames.run if self.state == State.RUNNING else None

    def distrust(self, choice: LoadedProduct) -> Notice | None:
        return checks.distrust(self._parts.machine, choice.grader, self._parts.camera.real)

    def obstacles(self) -> list[Notice]:
        parts = self._parts
        board, now_s = parts.link.status, time.monotonic()
        if board.connected:
            self._board_due_s = 0
        elif now_s < self._board_due_s:
            board = replace(board, problem=None)
        return faults.obstacles(self._line, board, parts.camera, parts.frames, now_s)

    def start(self, by: str, dry: bool = False, asked_s: float | None = None, product: str | None = None) -> None:
        with self.changed:
            request = self._starts.admit(asked_s, product, self._parts.products.current.name)
            if self.alarm:
                raise SorterError(f"An alarm is latched: {self.alarm} Then run `sorter reset`.")
            if self.stopping_since_s:
                raise SorterError("The line is stopping. Start it when it has stopped.")
            if self.state == State.STOPPED:
                self._dry, self.stop_warning, self._checking = dry, None, None
                self._enter(State.STARTING, by)
            elif dry != self._dry:
                raise SorterError(f"The line is in a {'dry' if self._dry else 'real'} run. Stop it first.")
            self._start = request

    def stop(self, by: str) -> None:
        """The feeder stops now, and the line when what is in flight has been sorted."""
        with self.changed:
            self._starts.note_stop()
            if self.state == State.STARTING:
                self._enter(State.STOPPED, by)
            elif self.state == State.RUNNING and not self.stopping_since_s:
                self._parts.link.set_outputs(feeder=False)
                self.stopping_since_s = time.monotonic()
                self._parts.records.change("feeder", "on", "off", by)
                log.info("%s stopped the feeder.", by)

    def reset(self, by: str) -> None:
        with self.changed:
            if self.alarm is None:
                return
            if obstacles := self.obstacles():
                raise SorterError(f"The alarm cannot be reset yet. {obstacles[0]}")
            self._parts.records.change("alarm", self.alarm.code, None, by)
            self.alarm = None
            self._set_latch(False)
            self._enter(State.STOPPED, by)

    def fault(self, notice: Notice) -> None:
        with self.changed:
            parts, run, noticed_s = self._parts, self.run, time.monotonic()
            if self.alarm:
                return
            if run:
                self._halt(run)
                # The shots of items that were in flight are cancelled, and what has left the feeder still comes.
                from_s, until_s = min(notice.since_s or noticed_s, noticed_s), time.monotonic() + self._run_out_s
                if not parts.link.status.connected:  # the board may not have heard, and then stops by itself
                    until_s += self._line.board.heartbeat_ms / 1000
                if run.armed and not run.runner.dry:
                    parts.records.unsorted(from_s, until_s, notice.code)
                    period = [time.time() + each_s - time.monotonic() for each_s in (from_s, until_s)]
                    notice = replace(notice, parameters=notice.parameters | {"unsorted": period})
                self._unsaved = run, notice.code, noticed_s + _FLUSH_S
            self.alarm = notice
            parts.records.alarm(notice.code, notice.cause, notice.remedy)
            log.error("Alarm %s: %s", notice.code, notice)
            self._enter(State.FAULTED, "sorter")

    def tick(self) -> None:
        with self.changed:
            now_s = time.monotonic()
            # After a pause of this whole process, the other threads have yet to show that they are well.
            punctual, self._ticked_s = now_s - self._ticked_s < stall_s(self._line) / 2, now_s
            if self._unsaved and (self._unsaved[0].ended or now_s > self._unsaved[2]):
                self._parts.tapes.save_ring(*self._unsaved[:2])
                self._unsaved = None
            self._starts.tick()
            if self.state == State.STARTING and self._starts.caught_up:
                self._go_on_starting()
            elif run := self.run:
                self._supervise(run, now_s, punctual)

    @property
    def settled(self) -> bool:
        """Whether every item of the last run has its outcome, and its alarm's recording has been begun."""
        run = self._parts.frames.run
        return not self._unsaved and (run is None or run.settled)

    @property
    def _run_out_s(self) -> float:
        return self._feed_s + self._flight_s

    def _go_on_starting(self) -> None:
        parts = self._parts
        if obstacles := self.obstacles():
            self.fault(obstacles[0])
        elif self._checking is None:
            if parts.link.status.connected and parts.camera.rate_per_s and self.settled:
                self._checking = self._checker.submit(self._check)
        elif self._checking.done():
            try:
                self._arm(self._checking.result())
            except Exception as error:
                parts.link.disarm()
                if not isinstance(error, SorterError):
                    log.exception("The line could not start.")
                self.fault(error.notice if isinstance(error, Refusal) else Notice.of("cannot-arm", detail=str(error)))

    def _check(self) -> checks.Prepared:
        parts, last = self._parts, self._parts.frames.run
        drifted = last.runner.pipeline.segmenter.colour if last else None
        with closing(parts.frames.sample()) as frames:
            return checks.prepare(parts.machine, parts.products.current.grader, parts.camera, frames, drifted)

    def _arm(self, prepared: checks.Prepared) -> None:
        parts, choice = self._parts, self._parts.products.current
        assert self._start is not None
        self._starts.confirm(self._start, choice.name)
        # An untried model may run the feeder only in a dry run that was asked for, and a simulated one never.
        doubt = self.distrust(choice)
        armed = doubt is None or (self._dry and doubt.code == "model-untried")
        runner = Runner(prepared.pipeline, parts.link if armed else None, live=True)
        runner.dry, runner.tally, runner.latency = (
            self._dry or not armed,
            parts.statistics.tally,
            parts.statistics.latency,
        )
        run = Run(prepared, runner, armed, parts.camera.losses)
        parts.tapes.begin(run, choice)
        parts.statistics.forget()
        if parts.real_time:
            service.take_priority()
        if armed:
            self._set_latch(True)
            parts.link.clear_fault()
            parts.link.arm()
            self._starts.confirm(self._start, choice.name)  # a pause from here on trips the board's heartbeat
        run.started_s = run.progress_s = run.last_item_s = time.monotonic()
        parts.frames.run = run
        parts.records.sorting(True)
        parts.link.set_outputs(feeder=armed)
        self._enter(State.RUNNING, "sorter", "dry run" if runner.dry else None)

    def _supervise(self, run: Run, now_s: float, punctual: bool) -> None:
        parts, limits = self._parts, self._line.supervision
        board = parts.link.status
        run.speed_m_s = board.speed_m_s
        stalled = faults.stall(self._line, run, parts.frames, now_s) if punctual else None
        if notice := faults.sudden_fault(run, board, parts.camera, stalled) or self._belt_stop(run, now_s):
            self.fault(notice)
        elif self.stopping_since_s:
            self._go_on_stopping(run, now_s, now_s - self.stopping_since_s)
        elif run.prepared.watch.dark_belt and parts.camera.real and not run.runner.dry:
            expected_s = max(run.last_item_s, run.started_s + self._run_out_s)
            if now_s - expected_s > limits.dark_belt_empty_s:
                self.fault(Notice.of("nothing-seen", run.last_item_s, seconds=round(now_s - run.last_item_s)))

    def _belt_stop(self, run: Run, now_s: float) -> Notice | None:
        if not run.armed or run.speed_m_s is None or (self.stopping_since_s and self._belt_is_empty(run, now_s)):
            return None
        return run.prepared.belt.by_encoder(run.speed_m_s, now_s)

    def _belt_is_empty(self, run: Run, now_s: float) -> bool:
        return now_s - run.last_item_s > self._flight_s + _QUIET_S and not run.runner.waiting

    def _go_on_stopping(self, run: Run, now_s: float, taken_s: float) -> None:
        empty = self._belt_is_empty(run, now_s)
        overdue = taken_s > self._run_out_s + self._line.supervision.longest_stop_s
        if run.armed and (taken_s < self._run_out_s or not (empty or overdue)):
            return
        self._halt(run)
        if run.armed and not empty:
            self.stop_warning = Notice.of("still-feeding")
            self._parts.records.unsorted(now_s, now_s + self._run_out_s, self.stop_warning.code)
        self._set_latch(False)
        self._enter(State.STOPPED, "sorter")

    def _halt(self, run: Run) -> None:
        run.ending, self.stopping_since_s = True, None
        self._parts.link.disarm()
        self._parts.records.sorting(False)

    def _admit(self, choice: LoadedProduct) -> None:
        run, doubt = self.run, self.distrust(choice)
        if run and run.armed and doubt and (not run.runner.dry or doubt.code == "model-simulated"):
            raise SorterError(f"{doubt.cause} Stop the line before changing to it.")
        if run and self._parts.real_time:
            service.take_priority()  # the new model has threads of its own

    def _set_latch(self, latched: bool) -> None:
        with suppress(OSError):  # a full disk must not stop the line
            if latched:
                self._latch.touch()
            else:
                self._latch.unlink()

    def _enter(self, state: State, by: str, called: str | None = None) -> None:
        self._parts.records.change("state", self.state.value, called or state.value, by)
        log.info("%s -> %s (%s)", self.state, called or state, by)
        self.state = state
        self.changed.notify_all()
