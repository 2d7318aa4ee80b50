"""The whole path from a frame to shots. It reads no clock and does no I/O, so the same frames give the same shots."""

import numpy as np

from sorter.capture.frame import Conditions, Frame
from sorter.config.line import Line
from sorter.ejection.planner import Planner, check_timing
from sorter.errors import SorterError
from sorter.grading.grader import Grader, enter_sizes
from sorter.items import ITEM, Decisions, Ints, Pixels, Reason
from sorter.tracking.area import AreaTracker
from sorter.tracking.settled import Settled, Tracker
from sorter.tracking.stitcher import Stitcher
from sorter.vision.belt.background import Background
from sorter.vision.belt.colour import ColourCorrection
from sorter.vision.belt.segmenter import Segmenter
from sorter.vision.crop import cut_crops
from sorter.vision.scale import Scale
from sorter.vision.shapes import Shapes, measure

_QUICK_CROP_PX = 128 * 128  # a model with larger crops takes milliseconds an item, so its batches must stay small


class Pipeline:
    def __init__(self, line: Line, grader: Grader, background: Background) -> None:
        check_timing(
            line, 1 / line.camera.frames_per_s if line.camera.kind == "area" and line.camera.frames_per_s else 0
        )
        self.line = line
        self.segmenter = Segmenter(line, background)
        lines_per_s = line.camera.lines_per_s
        self.tracker: Tracker = (
            Stitcher(line, self.segmenter, lines_per_s) if lines_per_s else AreaTracker(line, self.segmenter)
        )
        self.now_s = 0.0  # the time of the newest row
        self._scale = Scale.of_line(line)
        self._colour = ColourCorrection(line.colour)
        self._planner = Planner(line)
        self._next_id = 0
        self.use(grader)

    def use(self, grader: Grader) -> None:
        """Change the product between two frames. One that does not fit the line changes nothing."""
        self._outlets = outlets_on(self.line, grader)
        self.grader = grader
        self.tracker.views = grader.product.views
        quick = grader.crop.width_px * grader.crop.height_px <= _QUICK_CROP_PX
        self.tracker.may_skip = quick and not self.line.vision.every_frame

    def process(self, frame: Frame) -> Decisions | None:
        settled = self.track(frame)
        return self.decide(settled, frame.conditions) if settled else None

    def track(self, frame: Frame) -> Settled | None:
        """Segment the frame and follow its items. Gives those that must be decided before the next frame."""
        self.segmenter.check_size(frame.image)
        self.now_s = last_row_s(frame, self.line)
        if frame.conditions.speed_m_s:
            self._scale = Scale.of_line(self.line, frame.conditions.speed_m_s)
        return self.tracker.update(frame)

    def decide(self, settled: Settled, conditions: Conditions) -> Decisions:
        """Measure, grade and aim. What is not graded keeps the fallback's grade and outlet."""
        items = np.zeros(len(settled.reason), ITEM)
        items["id"] = np.arange(self._next_id, self._next_id + len(items))
        self._next_id += len(items)
        shapes = measure(settled.outlines, self._scale)
        enter_sizes(items, shapes)
        items["seen_s"], items["grade"] = settled.seen_s, self.grader.rules.ungraded
        items["reason"] = np.where(settled.reason == Reason.GRADE, Reason.NO_TIME, settled.reason)

        graded = (settled.reason == Reason.GRADE).nonzero()[0][: conditions.grade_limit]
        views, owners = _views_of(graded, settled, conditions.grade_limit)
        crops = self._crops(settled, shapes, views)
        looked_at = items[graded]
        scores, novelty = self.grader.grade(looked_at, crops, owners, hurried=True)
        items[graded] = looked_at

        items["outlet"] = self._outlets[items["grade"]]
        shots = self._planner.plan(items, settled.motion, settled.due_s + conditions.age_s)
        return Decisions(items, shots, self.grader.rules.grades, graded, crops[: len(graded)], scores, novelty)

    def _crops(self, settled: Settled, shapes: Shapes, views: Ints) -> Pixels:
        images, outlines = settled.images, settled.outlines
        if len(views) < len(images):
            images, outlines, shapes = [images[view] for view in views], outlines.take(views), shapes.take(views)
        crops = cut_crops(images, outlines, shapes, self._scale, self.grader.crop)
        picture = self.segmenter.background
        self._colour.apply(crops, shapes.centre_px / (picture.width_px, picture.height_px or np.inf))
        return crops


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


def last_row_s(frame: Frame, line: Line) -> float:
    """The time from which a frame's latency runs."""
    lines_per_s = line.camera.lines_per_s
    return frame.time_s + (len(frame.image) - 1) / lines_per_s if lines_per_s else frame.time_s
