"""The frame thread: it steps the pipeline, and hands everything else on without waiting."""

import logging
import math
import queue
import threading
import time
from collections import deque
from collections.abc import Generator
from dataclasses import replace

from sorter.capture.frame import Conditions, Frame
from sorter.capture.thread import CaptureThread
from sorter.config.line import Line
from sorter.daemon.live_view import LiveView
from sorter.daemon.products import Products
from sorter.daemon.recordings import Recordings
from sorter.daemon.run import Run
from sorter.items import Decisions
from sorter.monitors.notices import Notice, Refusal
from sorter.records.recorder import Recorder
from sorter.runtime.runner import Step
from sorter.vision.belt.segmenter import BLOCKED

log = logging.getLogger(__name__)

_IDLE_S = 0.02
_SAMPLE_S = 2.0
_STALL_SHARE = 0.8  # of the board's patience, so that the alarm names the cause and not the missing heartbeat
_BLOCKED_S = 0.15


def stall_s(line: Line) -> float:
    return _STALL_SHARE * line.board.heartbeat_ms / 1000


class FrameLoop:
    def __init__(
        self,
        line: Line,
        capture: CaptureThread,
        products: Products,
        records: Recorder,
        tapes: Recordings,
        view: LiveView,
    ) -> None:
        self.run: Run | None = None  # the present one, or the last
        self.final: deque[Decisions] = deque()  # the supervisor empties it
        self.wake = threading.Event()  # set for the supervisor when there is a fault
        self.frames = self.dropped = 0  # while sorting
        self.turned_s = self.frame_s = time.monotonic()  # when the loop last came round, and last with a frame
        self._line, self._capture, self._products = line, capture, products
        self._records, self._tapes, self._view = records, tapes, view
        self._samples: queue.Queue[Frame] | None = None
        self._closing = False
        self._thread = threading.Thread(target=self._loop, name="frames", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closing = True
        self._thread.join(1)

    def sample(self) -> Generator[Frame, None, None]:
        """The frames from now on, for another thread."""
        self._samples = samples = queue.Queue[Frame](maxsize=8)
        try:
            while True:
                yield samples.get(timeout=_SAMPLE_S)
        except queue.Empty:
            raise Refusal("camera-stalled", ms=round(1000 * _SAMPLE_S)) from None
        finally:
            self._samples = None

    def _loop(self) -> None:
        while not self._closing:
            dropped = self._capture.dropped
            frame, run = self._capture.get(_IDLE_S), self.run
            self.turned_s = time.monotonic()
            if run:
                self._work(run, frame, self._capture.dropped - dropped)
            if frame:
                self.frame_s = self.turned_s
                self._view.add_frame(frame)
                if (samples := self._samples) and not samples.full():
                    samples.put(frame)

    def _work(self, run: Run, frame: Frame | None, dropped: int) -> None:
        try:
            if run.ending and not run.ended:
                self._end(run)
            elif frame and not (run.ending or run.fault):
                self._sort(run, frame, dropped)
            elif run.runner.waiting:
                self._hand_on(run, run.runner.collect())
        except Exception as error:  # whatever went wrong, the line must stop and say so
            log.exception("A frame could not be sorted.")
            run.fault = run.fault or Notice.of("pipeline-failed", run.progress_s, detail=str(error) or repr(error))
        if run.fault and not run.ending:
            self.wake.set()

    def _sort(self, run: Run, frame: Frame, dropped: int) -> None:
        if self._stood_still(run):
            return
        watch = run.prepared.watch
        run.fault = watch.look(frame)
        run.missed += dropped + watch.is_dark
        if run.fault or watch.is_dark:  # all of a dark picture would be taken for items
            return
        choice, pipeline = self._products.current, run.runner.pipeline
        if choice.grader is not pipeline.grader:
            pipeline.use(choice.grader)
        step = run.runner.step(
            replace(frame, conditions=Conditions(speed_m_s=run.speed_m_s)) if run.speed_m_s else frame
        )
        if not self._stood_still(run):  # it can also happen in the middle of a frame
            run.progress_s = time.monotonic()
        self.frames, self.dropped = self.frames + 1, self.dropped + run.missed
        if run.missed and run.frames_until_s is not None:
            run.blind_s += max(frame.time_s - run.frames_until_s - run.prepared.view_s, 0)
        run.frames_until_s, run.missed = pipeline.tracker.looked_s, 0
        self._note(run, step)
        self._tapes.add(run, step, choice)
        covered = pipeline.segmenter.covered
        run.blocked_since_s = min(run.blocked_since_s, frame.time_s) if covered > BLOCKED else math.inf
        if frame.time_s - run.blocked_since_s > _BLOCKED_S:
            run.fault = Notice.of("background", run.blocked_since_s, percent=round(100 * covered))
        elif run.armed and not run.fault:
            run.fault = run.prepared.belt.by_picture(frame)

    def _stood_still(self, run: Run) -> bool:
        """A pause of the whole process is the first cause of whatever is wrong with the frames that waited."""
        if time.monotonic() - run.progress_s <= stall_s(self._line):
            return False
        run.fault = Notice.of("heartbeat", run.progress_s)
        return True

    def _end(self, run: Run) -> None:
        step = Step(None, None, [])
        try:
            step = run.runner.flush()
            self._note(run, step)
        finally:
            self._tapes.end(run, step)
            run.ended = True

    def _note(self, run: Run, step: Step) -> None:
        if step.decided:
            run.last_item_s = run.progress_s
            self._view.add_step(step)
        self._hand_on(run, step.final)

    def _hand_on(self, run: Run, final: list[Decisions]) -> None:
        for decisions in final:
            self._records.add(decisions)
            self.final.append(decisions)
