"""Identity and motion of the items in an area camera's view, from boxes alone. Pairs are (across, along) in mm.

Each track has a fading-memory Kalman filter of position and velocity, whose covariance is in units of the position
noise. It starts from the flow's velocity, so an item keeps its identity however far it moves between frames.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from sorter.items import Flags, Floats, Ints, State
from sorter.tracking.flow import Flow
from sorter.tracking.matching import Candidates, assign, find_candidates
from sorter.tracking.specks import Specks

# How well an item was seen: cut off along its way; cut at the side or joined to another; whole and alone.
CUT, SPOILT, WHOLE = 0, 1, 2
KEPT_VIEWS = 5
STILL_SHARE = 0.1  # of the flow's speed
_LEAST_MEMORY = 0.35  # of a track's past that survives one frame
_SAME_ITEM_AREA_RATIO, _SAME_OUTLINE = 1.6, 0.06
_LEAST_CHANGE, _LEAST_CHANGE_MM2 = 0.03, 2.5  # of an item's area; it flickers by less
_MAX_COAST_S, _STARTING_S = 1.0, 0.5
_BOUNCE_SD = 4.5
_LOST_MEMORY = 60  # tracks


@dataclass(frozen=True, slots=True)
class Sightings:
    centroid: Floats
    centre: Floats  # of the box
    half: Floats
    area: Floats
    quality: Ints
    leaving: Flags  # cut by the downstream edge


@dataclass(slots=True)
class Table:
    """One row a track. Recordings store the columns by these names."""

    position: Floats
    velocity: Floats
    box_offset: Floats
    half: Floats
    var_position: Floats
    covariance: Floats
    var_velocity: Floats
    swerve: Floats  # the change of velocity, if it has just bounced; only part of it may have shown yet
    area: Floats
    seen_s: Floats
    first_fix: Floats  # time and place along
    last_fix: Floats
    quality: Ints  # of its best view
    fixes: Ints  # how many positions its filter has had
    decided: Flags
    serial: Ints
    sighting: Ints  # its index in each of the last frames, newest first, or -1

    def take(self, rows: Ints) -> Self:
        return type(self)(*(getattr(self, name).take(rows, axis=0) for name in self.__slots__))

    def joined(self, other: Self) -> Self:
        return type(self)(*(np.concatenate((getattr(self, name), getattr(other, name))) for name in self.__slots__))


def motion_memory_mm(ahead_mm: float) -> float:
    """Over how much of its path an item's motion is judged: more steadies the fit, less follows a bounce sooner."""
    return 0.2 * ahead_mm


class Tracks:
    def __init__(self, flow: Flow, view_mm: float, memory_mm: float) -> None:
        """`view_mm` is the downstream edge."""
        self.flow, self._view_mm, self._memory_mm = flow, view_mm, memory_mm
        self.lost_share = 0.0  # of the new items, those that were not found where they should have gone next
        self.dirt: Ints = np.empty(0, np.intp)  # the sightings of the last frame that proved to be stuck in the picture
        self._specks, self._run_s = Specks(), 0.0
        self._time_s, self._serials = -math.inf, 0
        pairs, numbers = np.empty((0, 2)), np.empty(0)
        nothing = Sightings(pairs, pairs, pairs, numbers, np.empty(0, np.intp), np.empty(0, bool))
        self.table = self._start(nothing, nothing.quality)

    def state(self) -> State:
        columns = {name: getattr(self.table, name) for name in Table.__slots__}
        numbers = {"lost_share": self.lost_share, "time_s": self._time_s, "serials": self._serials}
        return numbers | {"table": columns, "specks": self._specks.state(), "run_s": self._run_s}

    def restore(self, state: State) -> None:
        self.lost_share, self._time_s, self._serials = state["lost_share"], state["time_s"], state["serials"]
        self.table = Table(**state["table"])
        self._run_s = state.get("run_s", math.inf)
        self._specks.restore(state.get("specks", {}))

    def update(self, seen: Sightings, time_s: float) -> Ints:
        """Take a frame's sightings. Gives each track's quality in this frame, or -1 where it was not seen."""
        step_s = time_s - self._time_s if len(self.table.area) else 0.0
        self._run_s += time_s - self._time_s if self._time_s > -math.inf else 0.0
        table = self.table
        gone = (table.position[:, 1] - table.half[:, 1] > self._view_mm) | (table.seen_s < self._time_s - _MAX_COAST_S)
        table = self.table = table.take((~(gone & table.decided & (table.sighting[:, 0] < 0))).nonzero()[0])
        self._time_s = time_s
        before = table.position.copy()
        self._advance(step_s)

        size = table.half[:, 0] + table.half[:, 1]
        doubt = np.where(table.fixes > 1, 0.15, 0.35) * self.flow.velocity_mm_s[1] * step_s
        candidates = find_candidates(
            table.position + table.box_offset, table.half, 0.6 * size + doubt, seen.centre, seen.half
        )
        match = assign(candidates, len(size), len(seen.area))
        new = np.ones(len(seen.area), bool)
        new[match[match >= 0]] = False
        self._match_stationary(before, match, seen, new)
        self._drop_fragments(candidates, size, match, seen, new)
        self._find_dirt(before, match, seen, new, step_s)

        self._spoil_over_dirt(candidates, seen)
        self._count_lost(match)
        quality = self._correct(match, seen, step_s)
        table.sighting[:, 1:] = table.sighting[:, :-1]
        table.sighting[:, 0] = match
        born = new.nonzero()[0]
        self.table = table.joined(self._start(seen, born))
        return np.concatenate((quality, seen.quality.take(born)))

    def _advance(self, step_s: float) -> None:
        table, flow = self.table, self.flow
        flow.age(step_s)
        table.position += table.velocity * step_s
        table.position[:, 1] += flow.acceleration_mm_s2 * step_s**2 / 2
        table.velocity[:, 1] += flow.acceleration_mm_s2 * step_s
        memory = max(math.exp(-abs(flow.velocity_mm_s[1]) * step_s / self._memory_mm), _LEAST_MEMORY)
        fade = np.where(table.sighting[:, :1] >= 0, 1 / memory, 1)
        fade[table.fixes < 2] = 1
        table.var_position = fade * (table.var_position + step_s * (2 * table.covariance + step_s * table.var_velocity))
        table.covariance = fade * (table.covariance + step_s * table.var_velocity)
        table.var_velocity = fade * table.var_velocity

    def _match_stationary(self, before: Floats, match: Ints, seen: Sightings, new: Flags) -> None:
        """Dirt or a stuck item stays one track, where it would otherwise be a new item in every frame."""
        table = self.table
        lost = ((match < 0) & (table.sighting[:, 0] >= 0) & (before[:, 1] < self._view_mm)).nonzero()[0]
        unclaimed = new.nonzero()[0]
        if not len(lost) or not len(unclaimed):
            return
        was, now = before.take(lost, axis=0), seen.centroid.take(unclaimed, axis=0)
        same = np.abs(was[:, :1] - now[:, 0]) + np.abs(was[:, 1:] - now[:, 1]) < 0.2 * table.half[lost, :1]
        for row, column in zip(*same.nonzero(), strict=True):
            track, sighting = lost[row], unclaimed[column]
            if new[sighting] and match[track] < 0:
                match[track], new[sighting] = sighting, False
                table.position[track], table.velocity[track] = before[track], 0

    def _drop_fragments(self, candidates: Candidates, size: Floats, match: Ints, seen: Sightings, new: Flags) -> None:
        """The picture's edge can cut one item into two blobs. Neither may become a second item."""
        table = self.table
        inside = candidates.gap_mm < 0.15 * size[candidates.track] + 1
        track, sighting = candidates.track[inside], candidates.sighting[inside]
        new[sighting[seen.leaving[sighting]]] = False
        fragment = track[(match[track] < 0) & (table.quality[track] == CUT)]
        table.decided[fragment], table.seen_s[fragment] = True, -math.inf

    def _find_dirt(self, before: Floats, match: Ints, seen: Sightings, new: Flags, step_s: float) -> None:
        """At the start, or while items go by. What comes to rest with the belt must stay in view, for the alarm."""
        table, speed_mm_s = self.table, self.flow.velocity_mm_s[1]
        self.dirt = self.dirt[:0]
        if not len(seen.area):
            return
        slow = np.abs(table.velocity[:, 1]) < STILL_SHARE * speed_mm_s
        alike = (match >= 0) & (np.abs(seen.area.take(match) - table.area) <= _SAME_OUTLINE * table.area)
        if len(self._specks):
            self._specks.forget_uncovered(seen.centre, seen.half)
            if self._run_s < _STARTING_S or (alike & ~slow & (table.fixes >= 2)).any():
                unmoved = np.concatenate((new.nonzero()[0], match[slow & alike]))
                self.dirt = unmoved[self._specks.confirm(seen.centroid[unmoved], seen.area[unmoved])]
                new[self.dirt] = False
                table.decided |= np.isin(match, self.dirt)
        newborn = (table.sighting[:, 1] < 0) & (table.fixes == 1) & ((match < 0) | (table.quality == WHOLE))
        if 3 * speed_mm_s * step_s > self._view_mm:  # so quick that an item may well be seen only once
            newborn &= table.position[:, 1] + table.half[:, 1] < self._view_mm
        strayed = (newborn | slow) & ~alike & (table.sighting[:, 0] >= 0)
        if strayed.any():
            self._specks.suspect(before[strayed], table.area[strayed])

    def _spoil_over_dirt(self, candidates: Candidates, seen: Sightings) -> None:
        """An item that touches dirt on the window has a false outline and centre."""
        table = self.table
        dirt = (table.fixes >= 3) & (np.abs(table.velocity[:, 1]) < STILL_SHARE * self.flow.velocity_mm_s[1])
        if dirt.any():
            track, sighting, gap_mm = candidates
            over = sighting[
                dirt[track] & (gap_mm < 1) & (seen.area[sighting] > _SAME_ITEM_AREA_RATIO * table.area[track])
            ]
            seen.quality[over] = np.minimum(seen.quality[over], SPOILT)

    def _count_lost(self, match: Ints) -> None:
        table = self.table
        new = (table.fixes == 1) & (table.quality == WHOLE) & (table.sighting[:, 0] >= 0)
        expected = match[new & (table.position[:, 1] + table.half[:, 1] < self._view_mm)]
        if len(expected):
            lost = np.count_nonzero(expected < 0) / len(expected)
            self.lost_share += min(len(expected) / _LOST_MEMORY, 0.5) * (lost - self.lost_share)

    def _correct(self, match: Ints, seen: Sightings, step_s: float) -> Ints:
        table, flow = self.table, self.flow
        found = match >= 0
        if not found.any():
            return match
        centroid, centre, half = (part.take(match, axis=0) for part in (seen.centroid, seen.centre, seen.half))
        area, quality = seen.area.take(match), np.where(found, seen.quality.take(match), -1)
        # A blob that has suddenly grown holds a second item, and one that has shrunk has lost one.
        quality[(quality == WHOLE) & (table.quality == WHOLE) & (area > _SAME_ITEM_AREA_RATIO * table.area)] = SPOILT
        used = quality >= table.quality
        restart = used & ((quality > table.quality) | (quality == CUT) | (area * _SAME_ITEM_AREA_RATIO < table.area))
        fixed = used & ~restart

        long = (used & (quality == CUT) & seen.leaving.take(match)).nonzero()[0]
        if len(long):  # its front has left, so it is known only from earlier frames
            back = centre[long, 1] - half[long, 1]
            front = np.maximum(table.position[long, 1] + table.box_offset[long, 1] + table.half[long, 1], self._view_mm)
            centroid[long, 1] = centre[long, 1] = (front + back) / 2
            half[long, 1] = (front - back) / 2

        surprise = centroid - table.position
        fixed[self._follow_outlines(surprise, area, fixed)] = False
        fix = np.column_stack((np.full(len(match), self._time_s), centroid[:, 1]))
        known = (fixed & (table.fixes > 1) & (quality == WHOLE)).nonzero()[0]
        # A jump that comes with a change of outline is more likely dirt or a neighbour, unless it comes twice running.
        misshapen = (np.abs(area - table.area) > _SAME_OUTLINE * table.area) & (table.swerve[:, 1] == 0)
        table.swerve[:] = 0
        if len(known):
            doubted = self._heed_surprises(surprise, known, misshapen, step_s)
            used[doubted] = fixed[doubted] = False
            known = known[fixed.take(known)]
            flow.learn_acceleration(*(each.take(known, axis=0) for each in (table.first_fix, table.last_fix, fix)))
        np.copyto(table.first_fix, fix, where=restart[:, None])
        np.copyto(table.last_fix, fix, where=used[:, None])
        variance = table.var_position + 1
        share = fixed[:, None] / variance
        gain_position, gain_velocity = table.var_position * share, table.covariance * share
        table.position += gain_position * surprise
        table.velocity += gain_velocity * surprise
        table.var_velocity -= gain_velocity * table.covariance
        table.covariance *= 1 - gain_position
        table.var_position *= 1 - gain_position
        table.fixes += fixed

        rows = restart.nonzero()[0]
        table.position[rows], table.var_position[rows], table.covariance[rows] = centroid[rows], 1, 0
        table.fixes[rows] = 1
        np.copyto(table.box_offset, centre - centroid, where=used[:, None])
        np.copyto(table.half, half, where=used[:, None])
        np.copyto(table.area, area, where=used)
        np.copyto(table.quality, quality, where=used)
        table.seen_s[found] = self._time_s
        rows = fixed.nonzero()[0]
        flow.learn_velocities(table.velocity.take(rows, axis=0), table.position[:, 1].take(rows))
        return quality

    def _follow_outlines(self, surprise: Floats, area: Floats, fixed: Flags) -> Ints:
        """A speck that joins an outline or bites into it moves the centre, but not the item. Gives those rows."""
        table = self.table
        change = np.abs(area / table.area - 1)
        rows = (fixed & (change > _LEAST_CHANGE)).nonzero()[0]
        if len(rows):
            change, half = change[rows], table.half[rows]
            jump_mm, noise_mm = np.hypot(*surprise[rows].T), self.flow.noise_mm.sum()
            explained = (jump_mm > 2 * noise_mm) & (jump_mm < change * half.sum(axis=1) + noise_mm)
            rows = rows[explained & (change * np.pi * half.prod(axis=1) > _LEAST_CHANGE_MM2)]
            table.position[rows] += surprise[rows]
            table.first_fix[rows, 1] += surprise[rows, 1]
        return rows

    def _heed_surprises(self, surprise: Floats, rows: Ints, misshapen: Flags, step_s: float) -> Ints:
        """Teach the flow from tracks whose velocity was known, and let those that have bounced forget it.

        Gives the rows whose sightings are not to be believed.
        """
        table, flow = self.table, self.flow
        surprise, spread = surprise.take(rows, axis=0), np.sqrt(table.var_position.take(rows, axis=0) + 1)
        jolts = np.abs(surprise) > _BOUNCE_SD * flow.noise_mm * spread
        bounced = jolts[:, 0] | jolts[:, 1]
        flow.learn_surprises(surprise / spread, bounced)
        if not bounced.any():
            return rows[:0]
        rows, surprise = rows[bounced], surprise[bounced]
        table.swerve[rows] = np.abs(surprise) / step_s
        kick = (surprise / flow.noise_mm) ** 2 * ~misshapen[rows, None]
        table.var_position[rows] += kick
        table.covariance[rows] += kick / step_s
        table.var_velocity[rows] += kick / step_s**2
        return np.extract(misshapen[rows], rows)

    def _start(self, seen: Sightings, rows: Ints) -> Table:
        count, position = len(rows), seen.centroid.take(rows, axis=0)
        sighting = np.full((count, KEPT_VIEWS), -1)
        sighting[:, 0] = rows
        self._serials += count
        fix = np.column_stack((np.full(count, self._time_s), position[:, 1]))
        # Wider than the scatter that was seen, since that was measured through this prior and would shrink with it.
        prior = (1.4 * self.flow.scatter_mm_s / self.flow.noise_mm) ** 2
        return Table(
            position=position,
            velocity=self.flow.velocity_at(position[:, 1]),
            box_offset=seen.centre.take(rows, axis=0) - position,
            half=seen.half.take(rows, axis=0),
            var_position=np.ones((count, 2)),
            covariance=np.zeros((count, 2)),
            var_velocity=prior[None].repeat(count, axis=0),
            swerve=np.zeros((count, 2)),
            area=seen.area.take(rows),
            seen_s=np.full(count, self._time_s),
            first_fix=fix,
            last_fix=fix.copy(),
            quality=seen.quality.take(rows),
            fixes=np.ones(count, np.intp),
            decided=np.zeros(count, bool),
            serial=np.arange(self._serials - count, self._serials),
            sighting=sighting,
        )
