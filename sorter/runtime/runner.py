"""The pipeline with a clock and a board: what replay, the demo, the benchmark and the daemon do with each frame."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, replace
from time import monotonic
from typing import NamedTuple, Protocol

from sorter.capture.frame import Conditions, Frame
from sorter.items import Decisions, Reason, Rows, State
from sorter.monitors.registry import LineMonitors
from sorter.pipeline import Batch, Pipeline, Sighted
from sorter.runtime.deadline import Deadline
from sorter.runtime.grading_thread import GradingThread, Scored, timed
from sorter.runtime.latency import LatencyHistogram
from sorter.runtime.outcomes import Outcomes, escape
from sorter.runtime.tally import Tally
from sorter.tracking.settled import NOTHING_SETTLED, Settled
from sorter.vision.belt.segmenter import BLOCKED

StateCopier = Callable[[State], State]

_LEAST_HANDED_OVER = 6  # crops; fewer are scored in less time than the handing over takes
_BUSY_SHARE = 0.8  # of the time between frames; a live line that needs less works on one frame at a time
_MOST_OPEN = 10  # frames


class ShotLink(Protocol):
    def send(self, shots: Rows) -> None: ...

    def results(self) -> Rows: ...

    def heartbeat(self) -> None: ...


class Step(NamedTuple):
    frame: Frame | None  # with the conditions that it was decided under, which is what a recording keeps
    decided: Decisions | None  # just now; the outcomes of its ejected items may still change
    final: list[Decisions]  # earlier decisions whose outcomes are now final
    settled: Settled | None = None  # what the frame's camera settled; it has images only from `step`, until the next
    sighted: Sighted | None = None  # those items as that camera graded them; with one camera, the decided ones
    state: State | None = None  # the pipeline's after this frame, if it was asked for

    @property
    def side(self) -> int:
        return self.frame.side if self.frame else 0


@dataclass(slots=True)
class _Open:
    """A frame that has been sighted and cut."""

    frame: Frame | None
    batch: Batch
    conditions: Conditions
    tracking_s: float
    cutting_s: float
    done_by_s: float  # as expected
    scoring: Future[Scored] | None = None
    copy_state: StateCopier | None = None
    sighted_state: State | None = None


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
        clock: Callable[[], float] = monotonic,
    ) -> None:
        self.pipeline, self.link, self.dry = pipeline, link, dry
        self.monitors = LineMonitors(pipeline.views)
        self.tally, self.latency = tally or Tally(), latency or LatencyHistogram()
        self.frames = self.blocked_frames = 0
        self.compute_s = 0.0  # in which either thread was at work
        self.last_final_id = -1
        self._live, self._clock = live, clock
        self._deadline = Deadline(pipeline.line.grading.budget_ms / 1000)
        self._outcomes = Outcomes()
        self._open: deque[_Open] = deque()
        self._closed: list[Step] = []
        self._left_s = 0.0
        self._frame_s = pipeline.line.sensor.step_s / len(pipeline.views)
        self.grading_thread = GradingThread(clock)

    @property
    def waiting(self) -> bool:
        """Whether some frame has yet to give its step, or the board to answer for some shot."""
        return bool(self._open or self._closed or self._outcomes)

    def step(self, frame: Frame) -> Step:
        """All of one frame's work, on this thread."""
        [step] = self.start(frame, overlap=False)
        return step

    def start(self, frame: Frame, *, overlap: bool = True, copy_state: StateCopier | None = None) -> list[Step]:
        """Like `step`, but where it pays, this returns while the model is at work. The decisions are the same.

        Gives the steps that have ended, in order. Call `finish` for the rest before `step`, `pass_over`, `flush`
        or a change of product. With `copy_state`, this frame's step has the pipeline's state.
        """
        with self._working():
            self._close_scored()
            started_s = self._clock()
            settled = self.pipeline.sight(frame)
            tracking_s = self._clock() - started_s
            self._close_scored()
            newest = self._cut(frame, settled or NOTHING_SETTLED, tracking_s)
            has_crops = len(newest.batch.crops) > 0
            if overlap and self._pays_to_overlap(newest):
                if self.pipeline.scores_in_turn:
                    self._close(but=1)
                scorer = self.pipeline.scorer(newest.batch, newest.conditions.one_look, beside=True)
                newest.scoring = self.grading_thread.hand_over(scorer)
            newest.copy_state = copy_state
            if newest.scoring:
                self._close(but=1)
            elif has_crops or not overlap or not 1 < len(self._open) <= _MOST_OPEN:
                self._close()
            if self._open:  # the cameras will have gone on by the time that it is closed
                newest.batch = newest.batch._replace(settled=replace(newest.batch.settled, images=[]))
                newest.sighted_state = copy_state(self.pipeline.sighted_state()) if copy_state else None
            self.frames += 1
            self.blocked_frames += self.monitors.observe(frame, settled_items=bool(settled)).covered > BLOCKED
        return self._take_closed()

    def finish(self) -> list[Step]:
        """Wait for the model, and give the steps that `start` has not."""
        with self._working():
            self._close()
        return self._take_closed()

    def finish_scored(self) -> list[Step]:
        """On a live line, when the grading thread says that it is done: those steps that need no waiting."""
        with self._working():
            self._close_scored()
        return self._take_closed()

    def pass_over(self, frame: Frame) -> Step:
        """Show the monitors a frame that is not fit to sort. It earns no heartbeat."""
        final = self.collect()
        self.monitors.observe(frame, settled_items=False)
        return Step(None, None, final)

    def flush(self) -> Step:
        """Decide what is still in view, because no frame follows."""
        with self._working():
            self._cut(None, self.pipeline.flush() or NOTHING_SETTLED, 0)
            self._close()
        [step] = self._take_closed()
        return step

    def collect(self) -> list[Decisions]:
        """The decisions that have become final. `step` calls it; call it also while waiting for frames."""
        final = self._outcomes.release(self.link.results() if self.link else None)
        for decisions in final:
            self.tally.add(decisions)
            self.last_final_id = int(decisions.items["id"][-1])
        self.monitors.count(final)
        return final

    @contextmanager
    def _working(self) -> Iterator[None]:
        entered_s = self._clock()
        if self._open and (scoring := self._open[0].scoring):
            scored_s = scoring.result().ended_s if scoring.done() and not scoring.exception() else entered_s
            self.compute_s += max(min(scored_s, entered_s) - self._left_s, 0)
        yield
        self._left_s = self._clock()
        self.compute_s += self._left_s - entered_s

    def _take_closed(self) -> list[Step]:
        steps, self._closed = self._closed, []
        return steps

    def _cut(self, frame: Frame | None, settled: Settled, tracking_s: float) -> _Open:
        started_s, conditions = self._clock(), frame.conditions if frame else Conditions()
        if self._live and settled.images:
            free_s = max([started_s, *(earlier.done_by_s for earlier in self._open)])
            age_s = free_s - self.pipeline.now_s
            conditions = self._deadline.conditions(age_s, len(settled.images), conditions.speed_m_s)
        batch = self.pipeline.cut(settled, conditions.grade_limit)
        cutting_s, done_by_s = self._clock() - started_s, batch.now_s + conditions.age_s
        self._open.append(_Open(frame, batch, conditions, tracking_s, cutting_s, done_by_s))
        return self._open[-1]

    def _pays_to_overlap(self, newest: _Open) -> bool:
        grader, crops = self.pipeline.grader, len(newest.batch.crops)
        if crops < _LEAST_HANDED_OVER or not (grader.classifier and grader.crop.is_quick):
            return False
        return not self._live or newest.tracking_s + self._deadline.cost_s(crops) > _BUSY_SHARE * self._frame_s

    def _close_scored(self) -> None:
        """Live shots go as soon as they can. Stored frames keep to a fixed order, so that the monitors see the same."""
        while self._live and self._open and ((scoring := self._open[0].scoring) is None or scoring.done()):
            self._close(but=len(self._open) - 1)

    def _close(self, but: int = 0) -> None:
        while len(self._open) > but:
            oldest = self._open.popleft()
            frame, settled, decided = oldest.frame, oldest.batch.settled, None
            if self.pipeline.must_conclude(oldest.batch):
                decided = self._conclude(oldest)
                frame = replace(frame, conditions=oldest.conditions) if frame else None
            if frame and self.link:
                self.link.heartbeat()
            if self._live:
                self.monitors.count_time(busy_s=oldest.tracking_s)
            state = None
            if copy := oldest.copy_state:
                state = (oldest.sighted_state or copy(self.pipeline.sighted_state())) | copy(
                    self.pipeline.concluded_state()
                )
            own = settled if len(settled.reason) else None
            self._closed.append(Step(frame, decided, self.collect(), own, self.pipeline.sighted, state))

    def _conclude(self, oldest: _Open) -> Decisions | None:
        batch, one_look = oldest.batch, oldest.conditions.one_look
        scored = (
            oldest.scoring.result() if oldest.scoring else timed(self.pipeline.scorer(batch, one_look), self._clock)
        )
        started_s = self._clock()
        if self._live:
            oldest.conditions = oldest.conditions._replace(age_s=max(oldest.conditions.age_s, started_s - batch.now_s))
        decisions = self.pipeline.conclude(batch, scored.answers, oldest.conditions.age_s)
        if self.dry:
            escape(decisions, decisions.shots["item_id"], Reason.DRY_RUN)
        elif self.link and len(decisions.shots):
            self.link.send(decisions.shots)
        done_s = self._clock()
        grading_s = oldest.cutting_s + scored.ended_s - scored.started_s + done_s - started_s
        self._deadline.learn(len(batch.crops), grading_s, one_look)
        if self._live:
            self.monitors.count_time(busy_s=grading_s, grading_s=grading_s)
        if not len(decisions.items):
            return None
        # A stored frame is taken to have had the PC to itself from when it was due.
        due_s = batch.now_s if self.pipeline.line.opposite_camera else batch.settled.due_s
        self.latency.add((done_s if self._live else due_s + oldest.tracking_s + grading_s) - decisions.items["seen_s"])
        self._outcomes.expect(decisions, sent=bool(self.link) and not self.dry)
        return decisions
