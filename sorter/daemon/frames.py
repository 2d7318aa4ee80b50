"""The frame thread: it steps the pipeline, and hands everything else on without waiting."""

import logging
import queue
import threading
from collections.abc import Callable, Generator
from dataclasses import replace

from sorter.capture.frame import Conditions, Frame
from sorter.capture.thread import CaptureThread
from sorter.config.line import Line
from sorter.daemon.live_picture import LivePictures
from sorter.daemon.products import Products
from sorter.daemon.recordings import Recordings
from sorter.daemon.run import Run
from sorter.items import Decisions
from sorter.monitors.notices import Notice, Refusal
from sorter.recording.state import copy_state
from sorter.runtime.runner import Step

log = logging.getLogger(__name__)

_IDLE_S = 0.02
_SAMPLE_S = 2.0
_STALL_SHARE = 0.8  # of the board's patience, so that the alarm names the cause and not the missing heartbeat


def stall_s(line: Line) -> float:
    return _STALL_SHARE * line.board.heartbeat_ms / 1000


class FrameLoop:
    """`on_final` is given decisions as their outcomes become final, and must not wait."""

    def __init__(
        self,
        line: Line,
        products: Products,
        recordings: Recordings,
        picture: LivePictures,
        on_final: Callable[[Decisions], None],
        clock: Callable[[], float],
    ) -> None:
        self.run: Run | None = None  # the present one, or the last
        self.wake = threading.Event()  # set for the supervisor when there is a fault
        self.frames = self.dropped = 0  # while sorting
        self.turned_s = clock()  # when the loop last came round
        self.frame_s = [self.turned_s] * len(line.sides)  # and last with each camera's frame
        self._products, self._recordings, self._picture = products, recordings, picture
        self._on_final, self._clock, self._stall_s = on_final, clock, stall_s(line)
        self._samples: dict[int, queue.Queue[Frame]] = {}  # by side
        self._closing = False
        self._product = products.current  # of the frames that are being worked on
        self._wake_capture: Callable[[], None] = lambda: None

    def start(self, capture: CaptureThread) -> None:
        self._wake_capture = capture.wake
        self._thread = threading.Thread(target=self._loop, args=(capture,), name="frames", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing = True
        self._thread.join(1)

    def begin(self, run: Run) -> None:
        run.runner.open_frames.on_scored = self._wake_capture
        self.run = run

    def sample(self, side: int) -> Generator[Frame, None, None]:
        """One camera's frames from now on, for another thread."""
        self._samples[side] = samples = queue.Queue[Frame](maxsize=8)
        try:
            while True:
                yield samples.get(timeout=_SAMPLE_S)
        except queue.Empty:
            raise Refusal("camera-stalled", ms=round(1000 * _SAMPLE_S)) from None
        finally:
            del self._samples[side]

    def turn(self, frame: Frame | None, dropped: int = 0) -> None:
        """Once round the loop, with the frame that came, if any, and the number that were lost before it."""
        self.turned_s = self._clock()
        if run := self.run:
            self._work(run, frame, dropped)
        if frame:
            self.frame_s[frame.side] = self.turned_s
            self._picture.add_frame(frame)
            if (samples := self._samples.get(frame.side)) and not samples.full():
                samples.put(frame)

    def _loop(self, capture: CaptureThread) -> None:
        while not self._closing:
            dropped_before = capture.dropped
            frame = capture.get(_IDLE_S)
            self.turn(frame, capture.dropped - dropped_before)

    def _work(self, run: Run, frame: Frame | None, dropped: int) -> None:
        try:
            if run.ending and not run.ended:
                self._end(run)
            elif frame and not (run.ending or run.fault):
                self.dropped += dropped
                self._sort(run, frame)
            elif run.runner.waiting:
                self._record(run, run.runner.finish(wait=False))
                self._hand_on(run, Step(None, None, run.runner.collect()))
        except Exception as error:  # whatever went wrong, the line must stop and say so
            log.exception("A frame could not be sorted.")
            run.fault = run.fault or Notice.of("pipeline-failed", run.progress_s, detail=str(error) or repr(error))
        if run.fault and not run.ending:
            self.wake.set()

    def _sort(self, run: Run, frame: Frame) -> None:
        if self._stood_still(run):
            return
        runner, product = run.runner, self._products.current
        if run.speed_m_s is not None:
            frame = replace(frame, conditions=Conditions(speed_m_s=run.speed_m_s))
        if runner.pipeline.views[frame.side].is_dark(frame):  # all of a dark picture would be taken for items
            self.dropped += 1
            self._record(run, runner.finish())
            self._hand_on(run, runner.pass_over(frame))
        else:
            if product.grader is not runner.pipeline.grader:
                self._record(run, runner.finish())
                runner.pipeline.use(product.grader)
            self._product = product
            steps = runner.start(frame, copy_state=copy_state if self._recordings.wants_state_after(frame) else None)
            if not self._stood_still(run):  # it can also happen in the middle of a frame
                run.progress_s = self._clock()
            self.frames += 1
            self._record(run, steps)
        alarms = (notice for notice in runner.monitors.notices if notice.level == "alarm")
        run.fault = run.fault or next(alarms, None)

    def _stood_still(self, run: Run) -> bool:
        """A pause of the whole process is the first cause of whatever is wrong with the frames that waited."""
        if self._clock() - run.progress_s <= self._stall_s:
            return False
        run.fault = Notice.of("heartbeat", run.progress_s)
        return True

    def _end(self, run: Run) -> None:
        step = Step(None, None, [])
        try:
            self._record(run, run.runner.finish())
            step = run.runner.flush()
            self._hand_on(run, step)
        finally:
            self._recordings.end(run, step)
            run.ended = True

    def _record(self, run: Run, steps: list[Step]) -> None:
        for step in steps:
            self._hand_on(run, step)
            self._recordings.add(run, step, self._product)

    def _hand_on(self, run: Run, step: Step) -> None:
        if step.settled or step.decided:
            run.last_item_s = run.progress_s
            self._picture.add_step(step)
        for decisions in step.final:
            self._on_final(decisions)
