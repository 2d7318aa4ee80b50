"""The pipeline with a clock and a board: what replay, the demo, the benchmark and the daemon do with each frame."""

import gc
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from sorter.capture.frame import Conditions, Frame
from sorter.items import Decisions, Reason, Rows
from sorter.monitors.registry import LineMonitors
from sorter.pipeline import Pipeline, Sighted
from sorter.runtime.deadline import Deadline
from sorter.runtime.latency import LatencyHistogram
from sorter.runtime.outcomes import Outcomes, escape
from sorter.runtime.tally import Tally
from sorter.tracking.settled import Settled
from sorter.vision.belt.segmenter import BLOCKED


class ShotLink(Protocol):
    def send(self, shots: Rows) -> None: ...

    def results(self) -> Rows: ...

    def heartbeat(self) -> None: ...


class Step(NamedTuple):
    frame: Frame | None  # with the conditions that it was decided under, which is what a recording keeps
    decided: Decisions | None  # just now; the outcomes of its ejected items may still change
    final: list[Decisions]  # earlier decisions whose outcomes are now final
    settled: Settled | None = None  # what the frame's camera settled; its images last only until the next step
    sighted: Sighted | None = None  # those items as that camera graded them; with one camera, the decided ones

    @property
    def side(self) -> int:
        return self.frame.side if self.frame else 0


class Runner:
    """A `live` runner's frames are stamped on `clock` and have deadlines. Others obey the conditions that they carry.

    Without a link, every planned shot counts as fired, unless `dry` is set. A `tally` and a `latency` that are given
    go on counting from earlier runs.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        link: ShotLink | None = None,
        *,
        live: bool,
        dry: bool = False,
        tally: Tally | None = None,
        latency: LatencyHistogram | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.pipeline, self.link, self.dry = pipeline, link, dry
        self.monitors = LineMonitors(pipeline.views)
        self.tally, self.latency = tally or Tally(), latency or LatencyHistogram()
        self.frames = self.blocked_frames = 0
        self.compute_s = 0.0
        self.last_final_id = -1
        self._live, self._clock = live, clock
        self._deadline = Deadline(pipeline.line.grading.budget_ms / 1000)
        self._outcomes = Outcomes()

    @property
    def waiting(self) -> bool:
        """Whether the board has yet to answer for some shot."""
        return bool(self._outcomes)

    def step(self, frame: Frame) -> Step:
        started_s = self._clock()
        settled = self.pipeline.track(frame)
        decided, conditions = self._decide(settled, frame.conditions, started_s) if settled else (None, None)
        frame = replace(frame, conditions=conditions) if conditions else frame
        if self.link:
            self.link.heartbeat()
        self.frames += 1
        final = self.collect()
        settled = settled if settled and len(settled.reason) else None
        health = self.monitors.observe(frame, settled_items=settled is not None)
        self.blocked_frames += health.covered > BLOCKED
        took_s = self._clock() - started_s
        self.compute_s += took_s
        if self._live:
            self.monitors.count_time(busy_s=took_s)
        return Step(frame, decided, final, settled, self.pipeline.sighted)

    def pass_over(self, frame: Frame) -> Step:
        """Show the monitors a frame that is not fit to sort. It earns no heartbeat."""
        final = self.collect()
        self.monitors.observe(frame, settled_items=False)
        return Step(None, None, final)

    def flush(self) -> Step:
        """Decide what is still in view, because no frame follows."""
        started_s = self._clock()
        settled = self.pipeline.flush()
        decided = self._decide(settled, Conditions(), started_s)[0] if settled else None
        self.compute_s += self._clock() - started_s
        settled = settled if settled and len(settled.reason) else None
        return Step(None, decided, self.collect(), settled, self.pipeline.sighted)

    def collect(self) -> list[Decisions]:
        """The decisions that have become final. `step` calls it; call it also while waiting for frames."""
        final = self._outcomes.release(self.link.results() if self.link else None)
        for decisions in final:
            self.tally.add(decisions)
            self.last_final_id = int(decisions.items["id"][-1])
        self.monitors.count(final)
        return final

    def _decide(
        self, settled: Settled, conditions: Conditions, started_s: float
    ) -> tuple[Decisions | None, Conditions]:
        tracked_s = self._clock()
        if self._live:
            age_s = tracked_s - self.pipeline.now_s
            conditions = self._deadline.conditions(age_s, len(settled.images), conditions.speed_m_s)
        decisions = self.pipeline.decide(settled, conditions)
        if self.dry:
            escape(decisions, decisions.shots["item_id"], Reason.DRY_RUN)
        elif self.link and len(decisions.shots):
            self.link.send(decisions.shots)
        done_s = self._clock()
        self._deadline.learn(_crops_graded(settled, conditions), done_s - tracked_s, conditions.one_look)
        if self._live:
            self.monitors.count_time(grading_s=done_s - tracked_s)
        if not len(decisions.items):
            return None, conditions
        # A stored frame is taken to have arrived when work on it began.
        due_s = self.pipeline.now_s if self.pipeline.line.opposite_camera else settled.due_s
        self.latency.add((done_s if self._live else due_s + done_s - started_s) - decisions.items["seen_s"])
        self._outcomes.expect(decisions, sent=bool(self.link) and not self.dry)
        return decisions, conditions


def _crops_graded(settled: Settled, conditions: Conditions) -> int:
    gradable = settled.reason if settled.owners is None else settled.reason[settled.owners]
    crops = int(np.count_nonzero(gradable == Reason.GRADE))
    return crops if conditions.grade_limit is None else min(crops, conditions.grade_limit)


@contextmanager
def steady_timing() -> Iterator[None]:
    """Keep the interpreter and OpenCV from stalling a frame. Enter it once everything is loaded."""
    switch_s, threads = sys.getswitchinterval(), cv2.getNumThreads()
    gc.freeze()  # or a full collection takes the whole budget
    sys.setswitchinterval(0.0002)  # or each numpy call may wait 5 ms for another thread to give the GIL back
    cv2.setNumThreads(1)  # waking its pool costs more than it saves on pictures this small
    try:
        yield
    finally:
        cv2.setNumThreads(threads)
        sys.setswitchinterval(switch_s)
        gc.unfreeze()
