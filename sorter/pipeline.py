"""The whole path from a frame to shots. It reads no clock and does no I/O, so the same frames give the same shots."""

import numpy as np

from sorter.capture.frame import Conditions, Frame
from sorter.config.line import Line
from sorter.ejection.planner import Planner, check_timing
from sorter.errors import SorterError
from sorter.grading.grader import Grader, enter_sizes
from sorter.grading.to_grade import ToGrade
from sorter.items import ITEM, Decisions, Ints, Reason, State
from sorter.tracking.settled import Settled
from sorter.view import View
from sorter.vision.belt.background import Background
from sorter.vision.shapes import measure


class Pipeline:
    def __init__(self, line: Line, grader: Grader, background: Background, reference: Background | None = None) -> None:
        check_timing(line, line.sensor.wait_s)
        self.line = line
        self.view = View(line, background, reference)
        self._planner = Planner(line)
        self._next_id = 0
        self._to_grade: ToGrade | None = None
        self.use(grader)

    @property
    def now_s(self) -> float:
        """The time of the newest row."""
        return self.view.now_s

    def use(self, grader: Grader) -> None:
        """Change the product between two frames. One that does not fit the line changes nothing."""
        self._outlets = outlets_on(self.line, grader)
        self.grader, self._to_grade = grader, ToGrade.of(grader, self._to_grade)
        self.view.serve(grader.product.views, grader.crop)
        self.view.watch_blur_for(grader)

    def process(self, frame: Frame) -> Decisions | None:
        settled = self.track(frame)
        return self.decide(settled, frame.conditions) if settled else None

    def track(self, frame: Frame) -> Settled | None:
        """The items that must be decided before the next frame."""
        return self.view.track(frame)

    def flush(self) -> Settled | None:
        """The items that are still in view, because no frame follows."""
        return self.view.flush()

    def decide(self, settled: Settled, conditions: Conditions) -> Decisions:
        """Measure, grade and aim. What is not graded keeps the fallback's grade and outlet."""
        items = np.zeros(len(settled.reason), ITEM)
        items["id"] = np.arange(self._next_id, self._next_id + len(items))
        self._next_id += len(items)
        shapes = measure(settled.outlines, self.view.scale)
        enter_sizes(items, shapes)
        items["seen_s"], items["grade"] = settled.seen_s, self.grader.rules.ungraded
        items["reason"] = np.where(settled.reason == Reason.GRADE, Reason.NO_TIME, settled.reason)

        graded = (settled.reason == Reason.GRADE).nonzero()[0][: conditions.grade_limit]
        views, owners = _views_of(graded, settled, conditions.grade_limit)
        crops = self.view.crops(settled, shapes, views, self.grader.crop)
        graded_items = items[graded]
        to_grade = self._to_grade
        thresholds = to_grade.class_thresholds if to_grade else None
        scores, novelty = self.grader.grade(graded_items, crops, owners, hurried=True, class_thresholds=thresholds)
        items[graded] = graded_items
        move = to_grade.observe(graded_items, scores, novelty) if to_grade else None

        items["outlet"] = self._outlets[items["grade"]]
        shots = self._planner.plan(items, settled.motion, settled.due_s + conditions.age_s)
        grades, settings_id = self.grader.rules.grades, self.grader.settings_id
        return Decisions(items, shots, grades, graded, crops[: len(graded)], scores, novelty, settings_id, move)

    def state(self) -> State:
        """All that a new pipeline of the same line needs to go on from here. Its arrays are not copies."""
        to_grade = {"to_grade": self._to_grade.state()} if self._to_grade else {}
        return {"next_id": self._next_id, "view": self.view.state(), "planner": self._planner.state(), **to_grade}

    def restore(self, state: State) -> None:
        self._next_id = state["next_id"]
        self.view.restore(state["view"])
        self._planner.restore(state["planner"])
        if self._to_grade:
            self._to_grade.restore(state.get("to_grade", {}))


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
