"""The state machine: stopped, starting, running, faulted. Only an operator's word ever starts the feeder."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum

from sorter.config.line import Line
from sorter.daemon.device_watch import DeviceWatch
from sorter.daemon.frames import stall_s
from sorter.daemon.latch import CrashLatch
from sorter.daemon.run import Run
from sorter.daemon.runs import Runs
from sorter.daemon.start_requests import StartRequest, StartRequests
from sorter.errors import SorterError
from sorter.monitors.monitor import Duty
from sorter.monitors.notices import Notice, Refusal
from sorter.pipeline import Pipeline
from sorter.records.recorder import Recorder
from sorter.runtime.arming import EjectorBoard, arm
from sorter.runtime.loaded_product import LoadedProduct
from sorter.runtime.trust import may_arm

log = logging.getLogger(__name__)


class State(StrEnum):
    STOPPED = "stopped"
    STARTING = "starting"
    RUNNING = "running"
    FAULTED = "faulted"


class StateMachine:
    """Any thread may give a command. One thread calls `tick` every few ms. `changed` is notified of each new state.

    `before_sorting` is called whenever a run or a model is about to begin work.
    """

    def __init__(
        self,
        line: Line,
        board: EjectorBoard,
        devices: DeviceWatch,
        runs: Runs,
        records: Recorder,
        latch: CrashLatch,
        clock: Callable[[], float],
        before_sorting: Callable[[], None] = lambda: None,
    ) -> None:
        self.state = State.STOPPED
        self.run: Run | None = None  # while it is running
        self.alarm: Notice | None = None
        self.alarm_at = 0.0  # seconds since 1970
        self.stop_warning: Notice | None = None
        self.stopping_since_s: float | None = None
        self.changed = threading.Condition()
        self._line, self._board, self._devices, self._runs = line, board, devices, runs
        self._records, self._latch, self._clock, self._before_sorting = records, latch, clock, before_sorting
        self._starts = StartRequests(clock)
        self._start: StartRequest | None = None
        self._dry = self._feeds = self._accepting = False
        self._checking: Future[Pipeline] | None = None
        self._ticked_s = clock()
        if kept := latch.kept_alarm():
            self.alarm, self.alarm_at = kept
            log.error("Alarm %s is still latched: %s", self.alarm.code, self.alarm)
            with self.changed:
                self._enter(State.FAULTED, "sorter")
        elif latch.is_set:
            self.fault(Notice.of("interrupted"))

    @property
    def reasons_not_to_sort(self) -> list[Notice]:
        return self._runs.reasons_not_to_sort(self._runs.product)

    def start(
        self, by: str, dry: bool = False, asked_s: float | None = None, product: str | None = None, feeds: bool = True
    ) -> None:
        """Without `feeds` it does not arm even if it may, since the operator was told that the feeder stays off."""
        with self.changed:
            request = self._starts.admit(asked_s, product, self._runs.product.name)
            if self.alarm:
                raise SorterError(f"An alarm is latched: {self.alarm} Then run `sorter reset`.")
            if self.stopping_since_s:
                raise SorterError("The line is stopping. Start it when it has stopped.")
            if self.state == State.STOPPED:
                self._dry, self._feeds, self._checking, self.stop_warning = dry, feeds, None, None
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
            elif self.run and not self.stopping_since_s:
                self._board.set_outputs(feeder=False)
                self.stopping_since_s = self._clock()
                self.run.runner.monitors.duty = Duty(self.run.armed, expects_items=False, stopping=True)
                self._records.change("feeder", "on", "off", by)
                log.info("%s stopped the feeder.", by)

    def reset(self, by: str) -> None:
        with self.changed:
            if self.alarm is None:
                return
            if obstacles := self._devices.obstacles():
                raise SorterError(f"The alarm cannot be reset yet. {obstacles[0]}")
            self._records.change("alarm", self.alarm.code, None, by)
            self.alarm = None
            self._latch.clear()
            self._enter(State.STOPPED, by)

    def fault(self, notice: Notice) -> None:
        with self.changed:
            if self.alarm:
                return
            noticed_s = self._clock()
            if run := self.run:
                self._halt(run)
                self._runs.keep_last_frames(run, notice.code)
                if run.sorts:
                    notice = self._with_unsorted_period(notice, noticed_s)
            self.alarm, self.alarm_at = notice, time.time()
            self._latch.keep(notice, self.alarm_at)
            self._records.alarm(notice.code, notice.cause, notice.remedy)
            log.error("Alarm %s: %s", notice.code, notice)
            self._enter(State.FAULTED, "sorter")

    @contextmanager
    def admitting(self, product: LoadedProduct) -> Iterator[None]:
        """Put a product in force inside this. It raises if the line may not change to it just now."""
        with self.changed:
            run, reasons = self.run, self._runs.reasons_not_to_sort(product)
            if run and run.armed and not may_arm(reasons, run.dry):
                raise SorterError(f"{reasons[-1].cause} Stop the line before changing to it.")
            if run:
                self._before_sorting()
            yield

    def tick(self) -> None:
        with self.changed:
            now_s = self._clock()
            # After a pause of this whole process, the other threads have yet to show that they are well.
            punctual = now_s - self._ticked_s < stall_s(self._line) / 2
            self._ticked_s = now_s
            self._runs.tick()
            self._starts.tick()
            if self.state == State.STARTING and self._starts.caught_up:
                self._go_on_starting()
            elif self.run:
                self._supervise(self.run, now_s, punctual)

    def _go_on_starting(self) -> None:
        if obstacles := self._devices.obstacles():
            self.fault(obstacles[0])
        elif self._checking is None:
            if self._devices.ready and self._runs.settled:
                self._checking = self._runs.check()
        elif self._checking.done():
            try:
                self._begin_run(self._checking.result())
            except Exception as error:
                self._board.disarm()
                if not isinstance(error, SorterError):
                    log.exception("The line could not start.")
                self.fault(error.notice if isinstance(error, Refusal) else Notice.of("cannot-arm", detail=str(error)))

    def _begin_run(self, pipeline: Pipeline) -> None:
        assert self._start is not None
        product = self._runs.product
        self._starts.confirm(self._start, product.name)
        armed = self._feeds and may_arm(self._runs.reasons_not_to_sort(product), self._dry)
        run = self._runs.make(pipeline, self._board if armed else None, self._dry)
        self._before_sorting()
        if armed:
            self._latch.set()
            arm(self._board, self._line)
            self._starts.confirm(self._start, product.name)  # a pause from here on trips the board's heartbeat
        self._runs.begin(run)
        self.run, self._accepting = run, False
        self._records.sorting(True, run.dry)
        self._board.set_outputs(feeder=armed)
        self._enter(State.RUNNING, "sorter", "dry run" if run.dry else None)

    def _supervise(self, run: Run, now_s: float, punctual: bool) -> None:
        board = self._board.status
        run.speed_m_s = board.speed_m_s
        if notice := self._devices.fault_of(run, board, punctual):
            self.fault(notice)
        elif run.sorts and not self._accepting and now_s - run.started_s >= self._line.flight_s:
            # Not sooner, since what lay beyond the camera at the start was never seen.
            self._board.set_outputs(accept=True)
            self._accepting = True
        elif self.stopping_since_s:
            self._go_on_stopping(run, now_s, now_s - self.stopping_since_s)

    def _go_on_stopping(self, run: Run, now_s: float, taken_s: float) -> None:
        line = self._line
        empty = now_s - run.last_item_s > line.clearing_s and not run.runner.waiting
        overdue = taken_s > line.run_out_s + line.supervision.longest_stop_s
        if run.armed and (taken_s < line.run_out_s or not (empty or overdue)):
            return
        self._halt(run)
        if run.armed and not empty:
            self.stop_warning = Notice.of("still-feeding")
            self._records.unsorted(now_s, now_s + line.run_out_s, self.stop_warning.code)
        self._latch.clear()
        self._enter(State.STOPPED, "sorter")

    def _halt(self, run: Run) -> None:
        run.ending = True
        self.run = self.stopping_since_s = None
        self._board.disarm()
        self._records.sorting(False)

    def _with_unsorted_period(self, notice: Notice, noticed_s: float) -> Notice:
        """The shots of items that were in flight are cancelled, and what has left the feeder still comes."""
        now_s = self._clock()
        from_s, until_s = min(notice.since_s or noticed_s, noticed_s), now_s + self._line.run_out_s
        if not self._board.status.connected:  # the board may not have heard, and then stops by itself
            until_s += self._line.board.heartbeat_ms / 1000
        self._records.unsorted(from_s, until_s, notice.code)
        period = [time.time() + each_s - now_s for each_s in (from_s, until_s)]
        return replace(notice, parameters=notice.parameters | {"unsorted": period})

    def _enter(self, state: State, by: str, called: str | None = None) -> None:
        self._records.change("state", self.state.value, called or state.value, by)
        log.info("%s -> %s (%s)", self.state, called or state, by)
        self.state = state
        self.changed.notify_all()
