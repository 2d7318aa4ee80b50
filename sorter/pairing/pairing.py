"""Holding each sighting until the other camera has seen the item too, or cannot any more."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sorter.config.line import Line
from sorter.config.product import SIZES
from sorter.grading.card import Scores
from sorter.grading.grader import Grader
from sorter.items import Flags, Ints, Pixels, Reason, State
from sorter.pairing.graded import GradedItems
from sorter.pairing.matching import NOBODY, Match, Matcher
from sorter.pairing.placement import Placement
from sorter.pairing.waiting import Crossings, Waiting
from sorter.tracking.arrival import predict_arrival
from sorter.view import View

_DOUBT_SD, _MOST_DOUBT_MM = 2, 8.0
_NEIGHBOUR_LENGTHS, _SLACK_MM = 3, 6  # in half lengths: a partner may be one piece with the item behind it
_BUDGET_LEFT = 0.25  # the share of the budget that an overdue item keeps; it needs no more grading
_LEAST_AREA_MM2 = 0.1


class Horizon(NamedTuple):
    """How far the cameras had got at some frame."""

    now_s: float
    first_seen_until_s: float
    opposite_seen_until_s: float


class Pairing:
    def __init__(self, line: Line, views: Sequence[View]) -> None:
        self._line, self._views = line, views
        self._placements = Placement(), Placement.of(line, views[1])
        ends = zip(views, self._placements, strict=True)
        self._ends_mm = [place.along_mm + view.size_mm[1] for view, place in ends]  # each has settled all before it
        self._compared_at_mm = sum(self._ends_mm) / 2
        step_s = min(view.line.sensor.step_s for view in views)
        self._last_moment_s = line.reaction_s - (1 - _BUDGET_LEFT) * line.grading.budget_ms / 1000 + step_s
        self._waiting, self._matcher = Waiting(), Matcher()
        self._acceleration_mm_s2 = 1000 * line.transport.acceleration_m_s2
        self._ended = False

    def state(self) -> State:
        return {
            "waiting": self._waiting.state(),
            "matcher": self._matcher.state(),
            "acceleration_mm_s2": self._acceleration_mm_s2,
        }

    def restore(self, state: State) -> None:
        self._waiting.restore(state["waiting"])
        self._matcher.restore(state["matcher"])
        self._acceleration_mm_s2 = state["acceleration_mm_s2"]

    def forget_grades(self) -> None:
        self._waiting.forget_grades()

    def end(self) -> None:
        """No frame follows, so the next `take` waits for nothing."""
        self._ended = True

    @property
    def horizon(self) -> Horizon:
        first, opposite = self._views
        return Horizon(max(first.now_s, opposite.now_s), first.tracker.seen_until_s, opposite.tracker.seen_until_s)

    def has_ripe(self, horizon: Horizon) -> bool:
        return bool(len(self._waiting) and self._ripeness(self._waiting.crossings, horizon)[0].any())

    def add(self, side: int, new: GradedItems) -> None:
        motion = self._placements[side].apply(new.motion)
        if not side:
            self._acceleration_mm_s2 = motion.acceleration_mm_s2
        time_s, across_mm, speed_mm_s, sd_mm = predict_arrival(motion, self._compared_at_mm)
        half_across_mm, half_along_mm = motion.half_size_mm.T
        beyond_mm = self._ends_mm[1 - side] + _NEIGHBOUR_LENGTHS * half_along_mm + _SLACK_MM
        crossings = Crossings(
            side=np.full(len(time_s), float(side)),
            across_mm=across_mm,
            time_s=time_s,
            speed_mm_s=speed_mm_s,
            half_across_mm=half_across_mm,
            half_along_mm=half_along_mm,
            area_mm2=np.maximum(new.items["area_mm2"], _LEAST_AREA_MM2),
            doubt_mm=np.minimum(_DOUBT_SD * sd_mm[:, 1], _MOST_DOUBT_MM),
            ripe_s=predict_arrival(motion, beyond_mm).time_s,
            latest_s=predict_arrival(motion, self._line.ejectors[0].distance_mm).time_s - self._last_moment_s,
        )
        self._waiting.add(new._replace(motion=motion), crossings)

    def take(self, grader: Grader, class_thresholds: Scores | None, horizon: Horizon) -> GradedItems:
        """The items of which all is known that will be."""
        waiting, seen = self._waiting, self._waiting.crossings
        ripe, late = self._ripeness(seen, horizon)
        leads, others = self._matcher.pair(seen, ripe)
        reasons = np.full(len(leads), Reason.GRADE, np.intp)
        free = np.ones(len(waiting), bool)
        free[leads] = free[others] = False
        if (free & ripe).any() and (rest := self._matcher.settle_rest(seen, waiting.items["reason"], free, ripe, late)):
            columns = np.array(rest, np.intp).reshape(-1, len(Match._fields)).T
            leads, others, reasons = map(np.concatenate, zip((leads, others, reasons), columns, strict=True))
        joined = self._join(leads, others, reasons, grader, class_thresholds)
        if len(leads):
            waiting.keep(free.nonzero()[0])
        self._ended = False
        return joined

    def _ripeness(self, seen: Crossings, horizon: Horizon) -> tuple[Flags, Flags]:
        """Which need wait no longer; and which of those must not."""
        late = seen.latest_s <= (math.inf if self._ended else horizon.now_s)
        opposite_s = horizon.opposite_seen_until_s - self._placements[1].later_s
        return late | (seen.ripe_s <= np.where(seen.side, horizon.first_seen_until_s, opposite_s)), late

    def _join(
        self, leads: Ints, others: Ints, reasons: Ints, grader: Grader, class_thresholds: Scores | None
    ) -> GradedItems:
        waiting = self._waiting
        others = np.where(others == NOBODY, leads, others)
        items, was_graded = waiting.items.take(leads), waiting.was_graded
        items["seen_s"] = np.maximum(items["seen_s"], waiting.items["seen_s"][others])
        whole = (reasons == Reason.GRADE) & was_graded[leads] & was_graded[others]
        graded = whole.nonzero()[0]
        if not whole.all():
            own = waiting.items["reason"][np.where(was_graded[leads], others, leads)]
            own = np.where(np.isin(own, (Reason.CLUMP, Reason.NEVER_WHOLE)), own, Reason.NO_TIME)
            items["reason"] = np.where(reasons == Reason.GRADE, own, reasons)
            items["grade"], items["confidence"] = grader.rules.ungraded, 0

        rows, count = np.concatenate((leads[graded], others[graded])), len(graded)
        sides, pairs = waiting.items.take(rows), items.take(graded)
        for name in SIZES:  # so that a band is applied to one measurement
            sides[name][count:] = pairs[name]
        scores = waiting.scores.take(rows, axis=0) if count else grader.no_scores
        owners = np.arange(2 * count) % max(count, 1)
        worst, scores, novelty = grader.fuse(pairs, sides, scores, waiting.novelty[rows], owners, class_thresholds)
        items[graded] = pairs
        crops, other_crops = (self._stacked(rows[each], grader) for each in (worst, worst - count))
        motion = waiting.motion(leads, self._acceleration_mm_s2)
        return GradedItems(items, motion, graded, crops, scores, novelty, other_crops)

    def _stacked(self, rows: Ints, grader: Grader) -> Pixels:
        crops = [self._waiting.crops[row] for row in rows.tolist()]
        return np.array(crops, np.uint8).reshape(-1, grader.crop.height_px, grader.crop.width_px, 3)
