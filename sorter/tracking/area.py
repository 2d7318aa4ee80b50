"""The area camera's tracker: it follows each item and settles it once, as late as it safely can."""

import math
from collections import deque
from itertools import count

import numpy as np

from sorter.capture.frame import Frame
from sorter.config.line import Line, OppositeLine
from sorter.errors import SorterError
from sorter.items import Flags, Floats, Ints, Pixels, Reason, State
from sorter.tracking.area_halt import AreaHalt
from sorter.tracking.area_speed import AreaSpeed, Blobs
from sorter.tracking.fines import Fines, Gate
from sorter.tracking.flow import Flow
from sorter.tracking.matching import neighbours_across
from sorter.tracking.repeats import Repeats
from sorter.tracking.segmented import SegmentedFrame, Traced, read_only
from sorter.tracking.settled import Motion, Settled
from sorter.tracking.speed_error import SpeedError, speed_tolerance
from sorter.tracking.tracks import (
    CUT,
    KEPT_VIEWS,
    SPOILT,
    STILL_SHARE,
    WHOLE,
    Sightings,
    Table,
    Tracks,
    motion_memory_mm,
)
from sorter.tracking.travel import Travel
from sorter.vision.belt.segmenter import Segmenter, trace
from sorter.vision.outlines import Contour, Outlines
from sorter.vision.scale import Scale
from sorter.vision.shapes import centroids, measure

_SAME_PLACE, _SAME_AREA = 0.3, 0.12  # shares of an item's half width and of its area
_MAX_STRIDE = 4  # frames from one that is segmented to the next
_MOST_ITEMS_A_BATCH = 56  # every item of a batch waits for all of it
_DROP_MEMORY_S = 2.0
_STRAY_SHARE = 0.05  # of the longest item: how far items may typically stray from the flow in one stride
_SIZE_MEMORY = 0.999
_SLOWEST_SHARE = 0.2  # of the flow's speed
_MOST_LOST = 0.6
_SPEED_SAMPLE_S = 0.2
_FOLLOWED_CHANGE, _FOLLOWED_RANGE = 0.25, 2  # what is left of a change of speed, and times the line's speed


class AreaTracker:
    def __init__(self, line: Line, segmenter: Segmenter) -> None:
        self.views, self.may_skip, self.seen_until_s = 1, False, -np.inf
        self._line, self._segmenter, self._scale = line, segmenter, Scale.of_line(line)
        self._travel = Travel(line, segmenter.background.width_px, segmenter.background.height_px)
        corners_px = np.array([segmenter.origin_px, segmenter.end_px], float)
        self._inner_px = corners_px + np.array([[1], [-1]]) * segmenter.step
        self._upstream_mm, self._view_mm = sorted(self._travel.locate(corners_px)[:, 1].tolist())
        ahead_mm = max(line.ejectors[-1].distance_mm - self._view_mm, self._view_mm / 2)
        self.flow = Flow(line.transport, noise_mm=0.2 * segmenter.step * line.camera.mm_per_px)
        self._tracks = Tracks(self.flow, self._view_mm, motion_memory_mm(ahead_mm))
        self._segmented: deque[SegmentedFrame] = deque(maxlen=KEPT_VIEWS)
        self._periods_s = deque([1 / (line.sensor.rate_per_s or 60)], maxlen=5)
        self._frame_s = self._skip_until_s = self._dropped_s = -np.inf
        self._longest_mm = 0.0
        self._at_dirt: Flags = np.empty(0, bool)  # of the last frame's sightings
        self.fines, self._gate = Fines(), Gate((self._upstream_mm + self._view_mm) / 2)
        self._halt = AreaHalt(line.sideways)
        self._repeats = Repeats(segmenter)
        self._skipped: Pixels | None = None  # the last frame's picture, unless that was segmented
        # Two give an item's own speed. An opposite camera needs none, since shots are aimed by the first.
        self._least_sightings = 1 if isinstance(line, OppositeLine) else 2
        self._is_fixed = line.transport.prediction == "fixed"
        self._speed = AreaSpeed(speed_tolerance(line) if self._is_fixed else _FOLLOWED_CHANGE)
        self._speed_sampled_s = -np.inf

    @property
    def speed_m_s(self) -> float | None:
        return float(self.flow.velocity_mm_s[1]) / 1000

    def halted_since_s(self, frame: Frame) -> float | None:
        return self._halt.update(self._segmented[0].outlines, self.seen_until_s) if self._segmented else None

    def speed_error(self, frame: Frame) -> SpeedError | None:
        if len(self._segmented) > 1 and self.seen_until_s >= self._speed_sampled_s + _SPEED_SAMPLE_S:
            self._speed_sampled_s = self.seen_until_s
            before, after = self._blobs(self._segmented[1]), self._blobs(self._segmented[0])
            self._speed.add(before, after, self._aimed_mm_s(before.place_mm[:, 1], after.time_s - before.time_s))
        return self._speed.error

    def state(self) -> State:
        return {
            "seen_until_s": self.seen_until_s,
            "frame_s": self._frame_s,
            "skip_until_s": self._skip_until_s,
            "dropped_s": self._dropped_s,
            "periods_s": np.array(self._periods_s),
            "longest_mm": self._longest_mm,
            "gate": self._gate.state(),
            "flow": self.flow.state(),
            "tracks": self._tracks.state(),
            "segmented": {str(age): each.state() for age, each in enumerate(self._segmented)},
            "repeats": {"last_change": self._repeats.last_change, "in_a_row": self._repeats.in_a_row},
            "skipped": {} if self._skipped is None else {"image": read_only(self._skipped)},
        }

    def restore(self, state: State) -> None:
        self.seen_until_s, self._frame_s = state["seen_until_s"], state["frame_s"]
        self._skip_until_s, self._dropped_s = state["skip_until_s"], state["dropped_s"]
        self._periods_s = deque(state["periods_s"].tolist(), self._periods_s.maxlen)
        self._longest_mm = state["longest_mm"]
        self._gate.restore(state.get("gate", {}))
        self.flow.restore(state["flow"])
        self._tracks.restore(state["tracks"])
        by_age = state.get("segmented", {})
        self._segmented = deque((SegmentedFrame.of(by_age[str(age)]) for age in range(len(by_age))), KEPT_VIEWS)
        self._repeats.last_change = state["repeats"]["last_change"]
        self._repeats.in_a_row = state["repeats"]["in_a_row"]
        self._skipped = state.get("skipped", {}).get("image")

    def update(self, frame: Frame) -> Settled | None:
        if frame.time_s <= self._frame_s:
            return None  # a repeated frame shows no motion
        if self._segmented:
            self._periods_s.append(frame.time_s - self._frame_s)
        self._frame_s = frame.time_s
        if frame.time_s < self._skip_until_s or self._is_repeat(frame):
            self._skipped = frame.image
            return None
        self._skipped = None
        grid, mask = self._segmenter.segment(frame.image, frame.time_s)
        if frame.conditions.speed_m_s:
            self._tracks.table.velocity[:, 1] += self.flow.follow_encoder(frame.conditions.speed_m_s)
        contours, traced, clump = self._find_items(mask, grid)
        outlines = traced.outlines
        self._count_fines(frame.time_s)
        seen = self._sight(traced, clump)
        quality = self._tracks.update(seen, frame.time_s)
        if len(self._tracks.dirt):
            self._segmenter.take_in([contours[index] for index in self._tracks.dirt], grid)
        self.seen_until_s = frame.time_s
        whole = np.zeros(len(outlines), bool)
        whole[self._tracks.table.sighting[quality == WHOLE, 0]] = True
        self._segmented.appendleft(SegmentedFrame(frame.image, frame.time_s, outlines, whole, clump))
        if self._tracks.lost_share > _MOST_LOST:
            raise SorterError(
                "Items cannot be followed from one frame to the next, so they would be miscounted and missed. Check "
                "`transport.speed_m_s`, `transport.direction`, `camera.mm_per_px` and the frames' times."
            )
        period_s = sorted(self._periods_s)[(len(self._periods_s) - 1) // 2]
        if max(self._periods_s) > 1.5 * period_s:
            self._dropped_s = frame.time_s
        stride_s = self._stride(period_s) * period_s
        self._skip_until_s = frame.time_s + stride_s - period_s / 2 if stride_s > period_s else -np.inf
        return self._settle(self._due(quality, period_s, stride_s))

    def flush(self) -> Settled | None:
        return self._settle(~self._tracks.table.decided)

    def _count_fines(self, time_s: float) -> None:
        if not self._segmenter.fines:
            self._gate.clear()
            return
        shapes = measure(self._segmenter.outlines(self._segmenter.fines), self._scale)
        speed_mm_s = self.flow.velocity_at(np.array([self._gate.along_mm]))[0, 1]
        crossed = self._gate.crossed(self._travel.locate(shapes.centre_px), speed_mm_s * (time_s - self.seen_until_s))
        self.fines = self.fines.plus(shapes.area_mm2[crossed])

    def _is_repeat(self, frame: Frame) -> bool:
        """One that is counts as dropped."""
        if not self._segmented:
            return False
        before = self._segmented[0].image if self._skipped is None else self._skipped
        is_repeat = self._repeats.is_repeat(frame.image, before)
        if is_repeat:
            self._dropped_s = frame.time_s
        return is_repeat

    def _blobs(self, segmented: SegmentedFrame) -> Blobs:
        centroid_px, area_px = centroids(segmented.outlines)
        return Blobs(segmented.time_s, self._travel.locate(centroid_px[segmented.whole]), area_px[segmented.whole])

    def _aimed_mm_s(self, along_mm: Floats, over_s: float) -> Floats:
        """The mean speed over the time to come, as shots are aimed."""
        flow = self.flow
        if self._is_fixed:
            return self._fixed_mm_s(along_mm) + 1000 * self._line.transport.acceleration_m_s2 * over_s / 2
        followed_mm_s = flow.velocity_at(along_mm)[:, 1] + flow.acceleration_mm_s2 * over_s / 2
        typed_mm_s = self._fixed_mm_s(along_mm)
        return np.clip(followed_mm_s, typed_mm_s / _FOLLOWED_RANGE, typed_mm_s * _FOLLOWED_RANGE)

    def _fixed_mm_s(self, along_mm: Floats) -> Floats:
        acceleration = 1000 * self._line.transport.acceleration_m_s2
        return np.sqrt(np.maximum(self.flow.nominal_mm_s**2 + 2 * acceleration * along_mm, 1))

    def _find_items(self, mask: Pixels, grid: Pixels) -> tuple[list[Contour], Traced, Flags]:
        """And which of them are clumps."""
        segmenter, blobs = self._segmenter, trace(mask)
        traced = Traced.of(segmenter.outlines(blobs))
        areas, single = (traced.area_px / segmenter.step**2).tolist(), self._known_single(traced).tolist()
        contours, clump = segmenter.items_among(blobs, mask, grid, areas, single)
        row_of = dict(zip(map(id, blobs), count()))
        rows = list(map(row_of.get, map(id, contours)))
        if None in rows:  # a blob was split
            return contours, Traced.of(segmenter.outlines(contours)), clump
        return contours, traced.take(np.array(rows, np.intp)), clump

    def _known_single(self, traced: Traced) -> Flags:
        """An item is examined for touching neighbours once, and again only if its blob changes."""
        table, area_px, half_cell_px = self._tracks.table, traced.area_px, self._segmenter.step / 2
        low_px, high_px = traced.low_px - half_cell_px, traced.high_px + half_cell_px
        rows = (table.quality == WHOLE).nonzero()[0]
        if not len(rows):
            return np.zeros(len(area_px), bool)
        since_s = self._frame_s - self.seen_until_s
        expected = (table.position + table.box_offset + table.velocity * since_s).take(rows, axis=0)
        known_px, reach_mm = table.area.take(rows), _SAME_PLACE * table.half[:, 0].take(rows)
        centre = self._travel.locate((low_px + high_px) / 2)
        track, blob = neighbours_across(expected[:, 0], reach_mm, centre[:, 0])
        same = np.abs(expected[:, 1].take(track) - centre[:, 1].take(blob)) < 2 * reach_mm.take(track)
        same &= np.abs(area_px.take(blob) / known_px.take(track) - 1) < _SAME_AREA
        along = 0 if self._travel.sideways else 1
        cut = (low_px[:, along] < self._inner_px[0, along]) | (high_px[:, along] > self._inner_px[1, along])
        single: Flags = cut & (area_px < known_px.sum() / len(rows))  # too small to hide a whole item
        single[blob[same]] = True
        return single

    def _sight(self, traced: Traced, clump: Flags) -> Sightings:
        _, centroid_px, area_px, low_px, high_px = traced
        cut_low, cut_high = low_px < self._inner_px[0], high_px > self._inner_px[1]
        along, across = (0, 1) if self._travel.sideways else (1, 0)
        self._at_dirt = self._segmenter.touch_dirt(low_px, high_px, area_px)
        spoilt = clump | self._at_dirt
        quality = np.where(cut_low[:, across] | cut_high[:, across] | spoilt, SPOILT, WHOLE)
        quality[cut_low[:, along] | cut_high[:, along]] = CUT
        centroid, low, high = self._travel.locate(np.concatenate((centroid_px, low_px, high_px))).reshape(3, -1, 2)
        leaving = (cut_low if self._travel.backwards else cut_high)[:, along]
        return Sightings(centroid, (low + high) / 2, np.abs(high - low) / 2, area_px, quality, leaving)

    def _stride(self, period_s: float) -> int:
        """Most of a frame was in the last one. While items ride steadily, skip as long as each is seen enough."""
        table, flow, line = self._tracks.table, self.flow, self._line
        self._longest_mm = max(_SIZE_MEMORY * self._longest_mm, 2 * table.half[:, 1].max(initial=0))
        if not (flow.is_steady and self.may_skip):
            return 1
        fastest = math.sqrt(flow.velocity_mm_s[1] ** 2 + 2 * max(flow.acceleration_mm_s2, 0) * self._view_mm)
        fastest += 3 * flow.scatter_mm_s[1]
        usable_mm = min(self._view_mm, line.ejectors[0].distance_mm - fastest * line.reaction_s) - self._upstream_mm
        for_views_s = (usable_mm - self._longest_mm) / fastest / max(self.views, self._least_sightings)
        for_identity_s = _STRAY_SHARE * self._longest_mm / flow.scatter_mm_s.max()
        in_view = int(np.count_nonzero(table.sighting[:, 0] >= 0)) or 1
        way_mm = self._view_mm - self._upstream_mm + self._longest_mm
        for_latency_s = _MOST_ITEMS_A_BATCH / in_view * way_mm / fastest
        return min(max(int(min(for_views_s, for_identity_s, for_latency_s) / period_s), 1), _MAX_STRIDE)

    def _due(self, quality: Ints, period_s: float, stride_s: float) -> Flags:
        table, line = self._tracks.table, self._line
        speed = table.velocity[:, 1]
        front = table.position[:, 1] + table.box_offset[:, 1] + table.half[:, 1]
        # Leave a frame in hand, in case the next one is dropped, unless the very last view would aim better.
        in_hand = (table.fixes >= 3) & (self.flow.is_steady or self.seen_until_s < self._dropped_s + _DROP_MEMORY_S)
        leaves = front + speed * (stride_s + period_s * (in_hand + 0.1)) >= self._view_mm
        passed = front - 2 * table.half[:, 1] + speed * stride_s >= self._view_mm
        out_of_time = front + speed * (line.reaction_s + stride_s) >= line.ejectors[0].distance_mm
        due = out_of_time | (quality < 0) | np.where(table.quality == CUT, passed, leaves)
        spoilt = (table.quality == WHOLE) & (quality == SPOILT)
        if self._at_dirt.any():  # it will be whole again, and may wait as long as its last whole view is kept
            is_kept = table.last_fix[:, 0] >= self._segmented[min(KEPT_VIEWS - 2, len(self._segmented) - 1)].time_s
            spoilt &= ~(self._at_dirt.take(table.sighting[:, 0]) & is_kept)
        due |= spoilt
        if self._is_fixed:
            due |= (quality == WHOLE) & (table.fixes >= self.views)
        return np.asarray(due & ~table.decided)

    def _settle(self, due: Flags) -> Settled | None:
        table = self._tracks.table
        table.decided |= due
        # What was watched and never moved is dirt on the window, not an item.
        watched_s, moved_mm = (table.last_fix - table.first_fix).T
        least_mm = np.minimum(table.half[:, 1] / 4, STILL_SHARE * self.flow.velocity_mm_s[1] * watched_s)
        rows = due & ((table.fixes < 4) | (np.abs(moved_mm) > least_mm))
        if not rows.any():
            return None
        chosen = table.take(rows.nonzero()[0])
        self._halt.count(len(chosen.area), self.seen_until_s)
        whole = np.zeros(chosen.sighting.shape, bool)
        for age, source in enumerate(self._segmented):
            seen = chosen.sighting[:, age]
            if len(source.whole):
                whole[:, age] = (seen >= 0) & source.whole.take(seen)
            if self.views == 1 and whole[:, 0].all():
                break
        gradable = np.asarray(whole.any(axis=1))
        best = np.where(gradable, whole.argmax(axis=1), (chosen.sighting >= 0).argmax(axis=1))
        if best.any():
            order = best.argsort(kind="stable")
            chosen, whole, gradable, best = chosen.take(order), whole[order], gradable[order], best[order]

        owners, ages = np.arange(len(best)), best
        if self.views > 1:
            rank = whole.cumsum(axis=1)
            further_ages, further_owners = (whole & (rank > 1) & (rank <= self.views)).T.nonzero()
            owners, ages = np.concatenate((owners, further_owners)), np.concatenate((ages, further_ages))
        indices = chosen.sighting[owners, ages]
        starts = [0, *((ages[1:] != ages[:-1]).nonzero()[0] + 1).tolist()]
        parts = [
            self._segmented[ages[start]].outlines.take(indices[start:end])
            for start, end in zip(starts, [*starts[1:], len(ages)], strict=True)
        ]
        sources = [self._segmented[age] for age in ages.tolist()]
        reason = np.full(len(gradable), Reason.GRADE.value)
        for row in (~gradable).nonzero()[0]:
            reason[row] = Reason.CLUMP if sources[row].clump[indices[row]] else Reason.NEVER_WHOLE
        motion = self._motion(chosen)
        return Settled(
            motion,
            np.array([source.time_s for source in sources[: len(best)]]),
            motion.time_s,
            reason,
            [source.image for source in sources],
            Outlines.joined(parts),
            owners if len(owners) > len(best) else None,
        )

    def _motion(self, chosen: Table) -> Motion:
        flow, transport = self.flow, self._line.transport
        time_s: Floats = np.full(len(chosen.area), self.seen_until_s)
        stated_sd = flow.stated_scatter * flow.nominal_mm_s
        if self._is_fixed:
            acceleration = 1000 * transport.acceleration_m_s2
            velocity, sd = np.zeros_like(chosen.velocity), stated_sd[None].repeat(len(time_s), axis=0)
            velocity[:, 1] = self._fixed_mm_s(chosen.position[:, 1])
        else:
            acceleration, velocity = flow.acceleration_mm_s2, chosen.velocity
            velocity[:, 1] = np.maximum(velocity[:, 1], _SLOWEST_SHARE * flow.nominal_mm_s)
            sd = np.minimum(np.sqrt(chosen.var_velocity) * flow.noise_mm, np.maximum(flow.scatter_mm_s, stated_sd))
            sd += chosen.swerve / 2
        return Motion(time_s, chosen.position, velocity, sd, chosen.half, acceleration)
