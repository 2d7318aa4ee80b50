"""The whole path from a frame to shots. It reads no clock and does no I/O, so the same frames give the same shots.

A frame is sighted, cut, scored and concluded. The first two belong to the cameras and the last to the items, so the
next frames may be sighted and cut while this one is scored. Frames are concluded in order.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from sorter.capture.frame import Conditions, Frame
from sorter.config.line import Line
from sorter.ejection.planner import Planner, check_timing
from sorter.errors import SorterError
from sorter.grading.card import Scores
from sorter.grading.grader import Grader, enter_sizes
from sorter.grading.to_grade import ToGrade
from sorter.items import ITEM, SHOT, Decisions, Ints, Pixels, Reason, Rows, State
from sorter.pairing.graded import GradedItems
from sorter.pairing.pairing import Horizon, Pairing
from sorter.tracking.settled import NOTHING_SETTLED, Settled
from sorter.view import View
from sorter.vision.belt.background import Background, Belts
from sorter.vision.belt.hue import blue_items
from sorter.vision.shapes import measure


class Sighted(NamedTuple):
    """The items that one camera has settled, as it graded them."""

    items: Rows  # ITEM
    grades: tuple[str, ...]


class CutItems(NamedTuple):
    """What one frame has settled, measured and cropped."""

    side: int
    now_s: float
    horizon: Horizon | None  # with two cameras
    settled: Settled
    items: Rows = np.empty(0, ITEM)
    graded: Ints = np.empty(0, np.intp)  # the rows of `items` that have crops
    crops: Pixels = np.empty((0, 0, 0, 3), np.uint8)
    owners: Ints | None = None  # of the crops, where an item has several


class Pipeline:
    """`opposite` is the view of the line's opposite camera, if it has one."""

    def __init__(
        self,
        line: Line,
        grader: Grader,
        background: Background,
        reference: Background | None = None,
        opposite: View | None = None,
    ) -> None:
        self.line = line
        self.view = View(line, background, reference)
        self.views: Sequence[View] = (self.view, opposite) if opposite else (self.view,)
        if len(self.views) != len(line.sides):
            raise SorterError("This line has an `opposite_camera`, whose pictures are needed too.")
        for view in self.views:
            check_timing(view.line, view.line.sensor.wait_s)
        self.sighted: Sighted | None = None  # by the last `conclude`
        self._pairing = Pairing(line, self.views) if opposite else None
        self._planner = Planner(line)
        self._side = self._next_id = 0
        self._to_grade: ToGrade | None = None
        self.grader = grader
        self.use(grader)

    @classmethod
    def of(cls, lines: Sequence[Line], grader: Grader, belts: Sequence[Belts]) -> Self:
        """From the line as each camera sees it, and each one's backgrounds."""
        opposite = View(lines[1], *belts[1]) if len(lines) > 1 else None
        return cls(lines[0], grader, belts[0].now, belts[0].calibrated, opposite)

    @property
    def now_s(self) -> float:
        """The time of the last frame's last row."""
        return self.views[self._side].now_s

    @property
    def blind_s(self) -> float:
        """In all, for how long missing frames have let items by unseen. With two cameras, that is the least known."""
        return min(view.blind_s for view in self.views)

    def use(self, grader: Grader) -> None:
        """Change the product between two frames. One that does not fit the line changes nothing."""
        grader = grader.for_sides(len(self.views))
        self._outlets = outlets_on(self.line, grader)
        if self._pairing and not grader.sees_like(self.grader):
            self._pairing.forget_grades()
        self.grader, self._to_grade = grader, ToGrade.of(grader, self._to_grade)
        for view in self.views:
            view.serve(grader.product.views, grader.crop)
            view.watch_blur_for(grader)

    def process(self, frame: Frame) -> Decisions | None:
        settled = self.track(frame)
        return self.decide(settled, frame.conditions) if settled else None

    def track(self, frame: Frame) -> Settled | None:
        """What the frame's camera has settled, if `decide` must be called before the next frame."""
        return self.sight(frame) or self._nothing_if_ripe()

    def sight(self, frame: Frame) -> Settled | None:
        self._side = frame.side
        return self.views[frame.side].track(frame)

    def flush(self) -> Settled | None:
        """The items that are still in the first camera's view, because no frame follows."""
        if self._pairing:
            self._side = 1
            if settled := self.views[1].flush():
                batch = self.cut(settled, None)
                self._pairing.add(1, self._judge(batch, self.scorer(batch)()))
            self._pairing.end()
        self._side = 0
        return self.view.flush() or self._nothing_if_ripe()

    def decide(self, settled: Settled, conditions: Conditions) -> Decisions:
        """Measure, grade and aim. With two cameras, these are the items that both have now seen, and may be none."""
        batch = self.cut(settled, conditions.grade_limit)
        return self.conclude(batch, self.scorer(batch, conditions.one_look)(), conditions.age_s)

    def cut(self, settled: Settled, grade_limit: int | None) -> CutItems:
        """Of the frame that was last sighted. What gets no crop keeps the fallback's grade."""
        view, horizon = self.views[self._side], self._pairing.horizon if self._pairing else None
        if not len(settled.reason):
            return CutItems(self._side, self.now_s, horizon, settled)
        items = np.zeros(len(settled.reason), ITEM)
        shapes = measure(settled.outlines, view.scale)
        enter_sizes(items, shapes)
        items["seen_s"], items["grade"] = settled.seen_s, self.grader.rules.ungraded
        items["reason"], gradable = settled.reason, settled.gradable
        items["reason"][gradable] = Reason.NO_TIME
        graded = gradable[:grade_limit]
        chosen, owners = _views_of(graded, settled, grade_limit)
        crops = view.crops(settled, shapes, chosen, self.grader.crop)
        return CutItems(self._side, self.now_s, horizon, settled, items, graded, crops, owners)

    @property
    def scores_in_turn(self) -> bool:
        """Whether `scorer` must wait until all earlier frames are concluded, because they may move the thresholds."""
        return self._to_grade is not None

    def scorer(
        self, batch: CutItems, one_look: bool = False, beside: bool = False
    ) -> Callable[[], tuple[Scores, Scores]]:
        """The model's work, which any thread may do."""
        hurry = self.grader.hurry(self._class_thresholds)._replace(one_look=one_look, beside=beside)
        return partial(self.grader.score, batch.crops, hurry)

    def must_conclude(self, batch: CutItems) -> bool:
        """Ask when all earlier frames are concluded."""
        return bool(len(batch.items) or (self._pairing and batch.horizon and self._pairing.has_ripe(batch.horizon)))

    def conclude(self, batch: CutItems, scored: tuple[Scores, Scores], age_s: float) -> Decisions:
        if self._pairing and batch.horizon:
            self._pair(self._pairing, batch, scored)
            ready = self._pairing.take(self.grader, self._class_thresholds, batch.horizon)
            now_s = np.full(len(ready.items), batch.now_s + age_s)
        else:
            ready, now_s = self._judge(batch, scored), batch.settled.due_s + age_s
            self.sighted = Sighted(ready.items, self.grader.rules.grades)
        items, motion, graded, crops, scores, novelty, other_crops = ready
        items["id"] = np.arange(self._next_id, self._next_id + len(items))
        self._next_id += len(items)
        move = self._to_grade.observe(items[graded], scores, novelty) if self._to_grade else None
        items["outlet"] = self._outlets[items["grade"]]
        shots = self._planner.plan(items, motion, now_s) if len(items) else np.empty(0, SHOT)
        grades, settings_id = self.grader.rules.grades, self.grader.settings_id
        return Decisions(items, shots, grades, graded, crops, scores, novelty, settings_id, move, other_crops)

    def state(self) -> State:
        """All that a new pipeline of the same line needs to go on from here. Its arrays are not copies."""
        return self.sighted_state() | self.concluded_state()

    def sighted_state(self) -> State:
        return {name: view.state() for name, view in zip(("view", "opposite"), self.views, strict=False)}

    def concluded_state(self) -> State:
        state = {"next_id": self._next_id, "planner": self._planner.state()}
        if self._to_grade:
            state["to_grade"] = self._to_grade.state()
        if self._pairing:
            state["pairing"] = self._pairing.state()
        return state

    def restore(self, state: State) -> None:
        self._next_id = state["next_id"]
        self.view.restore(state["view"])
        self._planner.restore(state["planner"])
        if self._to_grade:
            self._to_grade.restore(state.get("to_grade", {}))
        if self._pairing:
            self.views[1].restore(state["opposite"])
            self._pairing.restore(state["pairing"])

    @property
    def _class_thresholds(self) -> Scores | None:
        return self._to_grade.class_thresholds if self._to_grade else None

    def _nothing_if_ripe(self) -> Settled | None:
        return NOTHING_SETTLED if self._pairing and self._pairing.has_ripe(self._pairing.horizon) else None

    def _judge(self, batch: CutItems, scored: tuple[Scores, Scores]) -> GradedItems:
        items, graded, graded_items = batch.items, batch.graded, batch.items[batch.graded]
        scores, novelty = self.grader.judge(graded_items, batch.crops, scored, batch.owners, self._class_thresholds)
        crops = batch.crops[: len(graded)]
        if self.views[batch.side].segmenter.has_blue_belt and (blue := blue_items(crops)):
            graded_items["grade"][blue], graded_items["reason"][blue] = self.grader.rules.foreign, Reason.NOVEL
        items[graded] = graded_items
        return GradedItems(items, batch.settled.motion, graded, crops, scores, novelty)

    def _pair(self, pairing: Pairing, batch: CutItems, scored: tuple[Scores, Scores]) -> None:
        if len(batch.items):
            own = self._judge(batch, scored)
            own.items["outlet"] = self._outlets[own.items["grade"]]
            self.sighted = Sighted(own.items, self.grader.rules.grades)
            pairing.add(batch.side, own)


def _views_of(graded: Ints, settled: Settled, limit: int | None) -> tuple[Ints, Ints | None]:
    """The views to grade, and whose they are. Further views get what time the first ones leave."""
    if settled.owners is None:
        return graded, None
    views = np.isin(settled.owners, graded).nonzero()[0][:limit]
    return views, graded.searchsorted(settled.owners[views])


def outlets_on(line: Line, grader: Grader) -> Ints:
    """Each grade's bank on this line, if the product can run on it."""
    if grader.crop.whole_picture:
        raise SorterError(f"The model of {grader.product.name} grades whole pictures. Use it with `sorter grade`.")
    return grader.rules.outlets([bank.name for bank in line.ejectors])
