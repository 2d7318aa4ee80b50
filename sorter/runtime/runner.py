"""The pipeline with a clock and a board: what replay, the demo, the benchmark and the daemon do with each frame."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import NamedTuple, Protocol

from sorter.capture.frame import Conditions, Frame
from sorter.grading.card import Scores
from sorter.items import Decisions, Reason, Rows, State
from sorter.monitors.registry import LineMonitors
from sorter.pipeline import Pipeline, Sighted
from sorter.runtime.busy_time import BusyTime
from sorter.runtime.deadline import Deadline
from sorter.runtime.latency import LatencyHistogram
from sorter.runtime.open_frames import OpenFrame, OpenFrames, StateCopier, TimedScores
from sorter.runtime.outcomes import Outcomes, escape
from sorter.runtime.tally import Tally
from sorter.tracking.settled import NOTHING_SETTLED, Settled
from sorter.vision.belt.segmenter import BLOCKED

_LEAST_HANDED_OVER = 10  # crops; fewer are scored in less time than the handing over takes
_BUSY_SHARE = 0.8  # of the time between batches; with less to do, a live line gives the model every thread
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
        self.last_final_id = -1
        self._live, self._clock = live, clock
        self._deadline = Deadline(pipeline.line.grading.budget_ms / 1000)
        self._outcomes = Outcomes()
        self._busy = BusyTime(clock)
        self._cropped_s = -math.inf  # the last frame with crops
        self._ended: list[Step] = []
        self._failure: Exception | None = None  # of some frame's concluding, until the frame thread raises it
        self._has_failed = False
        self.open_frames = OpenFrames(self._end, self._busy, live=live)

    @property
    def compute_s(self) -> float:
        return self._busy.total_s

    @property
    def waiting(self) -> bool:
        """Whether some frame has yet to give its step, or the board to answer for some shot."""
        return bool(self.open_frames.waiting or self._ended or self._outcomes or self._failure)

    def step(self, frame: Frame) -> Step:
        """All of one frame's work, on this thread."""
        [step] = self.start(frame, overlap=False)
        return step

    def start(self, frame: Frame, *, overlap: bool = True, copy_state: StateCopier | None = None) -> list[Step]:
        """Like `step`, but where it pays, this returns while the model is at work. The decisions are the same.

        Gives the steps that have ended, in order. Call `finish` for the rest before `step`, `pass_over`, `flush`
        or a change of product. With `copy_state`, this frame's step has the pipeline's state.
        """
        frames = self.open_frames
        with self._busy:
            with frames.held:
                frames.conclude_scored()
                free_s = max((each.batch.now_s + each.conditions.age_s for each in frames.waiting), default=-math.inf)
            started_s = self._clock()
            settled = self.pipeline.sight(frame)
            newest = self._cut(frame, settled or NOTHING_SETTLED, self._clock() - started_s, free_s)
            newest.copy_state = copy_state
            with frames.held:
                self._enter(newest, overlap)
                self.frames += 1
                health = self.monitors.observe(newest.recorded or frame, settled_items=bool(settled))
                self.blocked_frames += health.covered > BLOCKED
                self._raise_failure()
                return self._take_ended()

    def finish(self, *, wait: bool = True) -> list[Step]:
        """The steps that `start` has not given. A live line asks without waiting, after `open_frames.on_scored`."""
        with self._busy, self.open_frames.held:
            if wait:
                self.open_frames.conclude()
            else:
                self.open_frames.conclude_scored()
                self._raise_failure()
            return self._take_ended()

    def pass_over(self, frame: Frame) -> Step:
        """Show the monitors a frame that is not fit to sort. It earns no heartbeat."""
        final = self.collect()
        self.monitors.observe(frame, settled_items=False)
        return Step(None, None, final)

    def flush(self) -> Step:
        """Decide what is still in view, because no frame follows."""
        with self._busy, self.open_frames.held:
            self._enter(self._cut(None, self.pipeline.flush() or NOTHING_SETTLED), overlap=False)
            self._raise_failure()
            [step] = self._take_ended()
            return step

    def collect(self) -> list[Decisions]:
        """The decisions that have become final, unless a step will bring them. Call it while waiting for frames."""
        with self.open_frames.held:
            return [] if self._ended else self._collect()

    def _collect(self) -> list[Decisions]:
        final = self._outcomes.release(self.link.results() if self.link else None)
        for decisions in final:
            self.tally.add(decisions)
            self.last_final_id = int(decisions.items["id"][-1])
        self.monitors.count(final)
        return final

    def _raise_failure(self) -> None:
        """The steps that have ended are left for `finish`."""
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def _take_ended(self) -> list[Step]:
        steps, self._ended = self._ended, []
        return steps

    def _cut(
        self, frame: Frame | None, settled: Settled, tracking_s: float = 0, free_s: float = -math.inf
    ) -> OpenFrame:
        """`free_s` is when the earlier frames are expected to be done."""
        started_s, conditions = self._clock(), frame.conditions if frame else Conditions()
        if self._live and settled.images:
            age_s = (max(started_s, free_s) if self.open_frames.waiting else started_s) - self.pipeline.now_s
            conditions = self._deadline.conditions(age_s, len(settled.images), conditions.speed_m_s)
        batch = self.pipeline.cut(settled, conditions.grade_limit)
        return OpenFrame(frame, batch, conditions, tracking_s, self._clock() - started_s)

    def _enter(self, newest: OpenFrame, overlap: bool) -> None:
        """Conclude it now, or leave it open behind a frame that is being scored, which may be itself."""
        frames, pipeline = self.open_frames, self.pipeline
        frames.conclude_scored()
        frames.waiting.append(newest)
        if overlap and self._pays_to_overlap(newest):
            if pipeline.scores_in_turn:
                frames.conclude(but=1)
            frames.hand_over(
                partial(self._timed, pipeline.scorer(newest.batch, newest.conditions.one_look, beside=True))
            )
            frames.conclude(but=1)
        elif len(newest.batch.crops) or not overlap or not 1 < len(frames.waiting) <= _MOST_OPEN:
            frames.conclude()
        if len(newest.batch.crops):
            self._cropped_s = newest.batch.now_s
        if frames.waiting:  # the cameras will have gone on by the time that it is concluded
            newest.batch = newest.batch._replace(settled=replace(newest.batch.settled, images=[]))
            newest.sighted_state = newest.copy_state(pipeline.sighted_state()) if newest.copy_state else None

    def _pays_to_overlap(self, newest: OpenFrame) -> bool:
        grader, crops = self.pipeline.grader, len(newest.batch.crops)
        if crops < _LEAST_HANDED_OVER or not (grader.classifier and grader.crop.is_quick):
            return False
        if not self._live:
            return True
        # Two cameras' frames come together, and both would wait for a model that has a thread less.
        work_s, apart_s = newest.tracking_s + self._deadline.cost_s(crops), newest.batch.now_s - self._cropped_s
        return len(self.pipeline.views) == 1 and work_s > _BUSY_SHARE * apart_s

    def _timed(self, scorer: Callable[[], tuple[Scores, Scores]]) -> TimedScores:
        started_s = self._clock()
        return TimedScores(scorer(), self._clock() - started_s)

    def _end(self, oldest: OpenFrame) -> None:
        try:
            self._ended.append(self._step_of(oldest))
        except Exception as error:  # later frames still get their outcomes, but no heartbeat
            self._failure, self._has_failed = self._failure or error, True
            self._ended.append(Step(oldest.recorded, None, []))

    def _step_of(self, oldest: OpenFrame) -> Step:
        decided = self._conclude(oldest) if self.pipeline.must_conclude(oldest.batch) else None
        frame, settled, state = oldest.recorded, oldest.batch.settled, None
        if frame and self.link and not self._has_failed:
            self.link.heartbeat()
        if self._live:
            self.monitors.count_time(busy_s=oldest.tracking_s)
        if copy := oldest.copy_state:
            sighted = oldest.sighted_state or copy(self.pipeline.sighted_state())
            state = sighted | copy(self.pipeline.concluded_state())
        own = settled if len(settled.reason) else None
        return Step(frame, decided, self._collect(), own, self.pipeline.sighted, state)

    def _conclude(self, oldest: OpenFrame) -> Decisions | None:
        batch, one_look = oldest.batch, oldest.conditions.one_look
        scored = oldest.scoring.result() if oldest.scoring else self._timed(self.pipeline.scorer(batch, one_look))
        started_s = self._clock()
        if self._live:
            soonest_age_s = started_s - batch.now_s + self._deadline.cost_s(0)
            oldest.conditions = oldest.conditions._replace(age_s=max(oldest.conditions.age_s, soonest_age_s))
        decisions = self.pipeline.conclude(batch, scored.answers, oldest.conditions.age_s)
        if self.dry:
            escape(decisions, decisions.shots["item_id"], Reason.DRY_RUN)
        elif self.link and len(decisions.shots):
            self.link.send(decisions.shots)
        done_s = self._clock()
        grading_s = oldest.cutting_s + scored.took_s + done_s - started_s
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
