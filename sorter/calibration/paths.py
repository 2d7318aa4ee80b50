"""Following items through an area camera's frames when nothing is yet known of how they move."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from sorter.items import Floats

_VOTING_FRAMES, _VOTERS = 60, 30_000
_SAME_SIZE = 0.04
_OUTLIER_SD = 4


class Seen(NamedTuple):
    """The whole, separate items of one frame."""

    time_s: float
    places_mm: Floats
    sizes_mm: Floats  # the root of the area


class Movement(NamedTuple):
    speed_mm_s: float  # at along = 0
    acceleration_mm_s2: float
    scatter: float  # between items, as a share of the speed
    along_mm: Floats  # of every step of every path, for a plot
    speeds_mm_s: Floats


def follow(frames: Sequence[Seen]) -> list[Floats]:
    """Each item's rows of time, x and y. What does not get anywhere is left out."""
    pairs = [(a, b) for a, b in pairwise(frames) if len(a.sizes_mm) and len(b.sizes_mm)]
    if (common := _commonest_velocity(pairs)) is None:
        return []
    paths: list[list[tuple[float, ...]]] = []
    open_paths: dict[int, tuple[int, Floats]] = {}  # by the item's index in the last frame: path and velocity
    previous = None
    for before, after in pairs:
        if before is not previous:
            open_paths = {}
        previous, step_s = after, after.time_s - before.time_s
        velocities = np.array([open_paths.get(index, (0, common))[1] for index in range(len(before.sizes_mm))])
        gaps_mm, nearest = KDTree(after.places_mm).query(before.places_mm + velocities * step_s)
        gate_mm = 0.5 * before.sizes_mm + 0.25 * np.linalg.norm(common) * step_s
        fits = (gaps_mm < gate_mm) & (np.abs(after.sizes_mm[nearest] / before.sizes_mm - 1) < 4 * _SAME_SIZE)
        fits &= np.bincount(nearest[fits], minlength=len(after.sizes_mm))[nearest] == 1
        continued = {}
        for index in fits.nonzero()[0].tolist():
            if index not in open_paths:
                paths.append([(before.time_s, *before.places_mm[index])])
            number = open_paths[index][0] if index in open_paths else len(paths) - 1
            place = after.places_mm[nearest[index]]
            paths[number].append((after.time_s, *place))
            continued[int(nearest[index])] = number, (place - before.places_mm[index]) / step_s
        open_paths = continued
    size_mm = np.median(np.concatenate([before.sizes_mm for before, _ in pairs]))
    arrays = [np.array(path) for path in paths]
    return [path for path in arrays if np.linalg.norm(path[-1, 1:] - path[0, 1:]) > size_mm]


def _commonest_velocity(pairs: Sequence[tuple[Seen, Seen]]) -> Floats | None:
    """Every two items of one size in successive frames vote. True pairs agree, and chance ones scatter."""
    votes, sizes_mm, steps_s = [], [], []
    for before, after in pairs[:: max(len(pairs) // _VOTING_FRAMES, 1)]:
        first, second = (np.abs(before.sizes_mm[:, None] / after.sizes_mm - 1) < _SAME_SIZE).nonzero()
        steps_s.append(after.time_s - before.time_s)
        votes.append((after.places_mm[second] - before.places_mm[first]) / steps_s[-1])
        sizes_mm.append(np.median(before.sizes_mm))
    if not votes or not len(velocities := np.concatenate(votes)):
        return None
    velocities = velocities[:: -(-len(velocities) // _VOTERS)]
    radius = 0.25 * np.median(sizes_mm) / np.median(steps_s)
    tree = KDTree(velocities)
    best = velocities[tree.query_ball_point(velocities, radius, return_length=True).argmax()]
    return np.asarray(velocities[tree.query_ball_point(best, radius)].mean(axis=0))


def share_followed(frames: Sequence[Seen], paths: Sequence[Floats]) -> float:
    """Of the sightings whose item should have been in view in the next frame too. Chance pairs only a few."""
    steps = np.concatenate([np.diff(path, axis=0) for path in paths])
    velocity = np.median(steps[:, 1:] / steps[:, :1], axis=0)
    seen_mm = np.concatenate([frame.places_mm for frame in frames])
    due_mm = np.concatenate([a.places_mm + velocity * (b.time_s - a.time_s) for a, b in pairwise(frames)])
    in_view = ((due_mm >= seen_mm.min(axis=0)) & (due_mm <= seen_mm.max(axis=0))).all(axis=1)
    return len(steps) / max(int(np.count_nonzero(in_view)), len(steps))


def heading(paths: Sequence[Floats]) -> tuple[float, float]:
    """The angle of travel from the picture's x towards its y, and the share of all movement that goes that way."""
    moves = np.array([complex(*(path[-1, 1:] - path[0, 1:])) for path in paths])
    return float(np.angle(moves.sum())), float(abs(moves.sum()) / np.abs(moves).sum())


def fit_movement(paths: Sequence[tuple[Floats, Floats]], *, steady: bool = False) -> Movement:
    """From each item's times and places along the travel. All share one acceleration, and each has its own speed."""
    # A path's own straight line is taken out of both its places and its t²/2; what is left gives the acceleration.
    rows = []
    for times_s, along_mm in paths:
        ages_s = times_s - times_s.mean()
        columns = np.column_stack([along_mm, ages_s**2 / 2])
        slopes, means = np.polyfit(ages_s, columns, 1)
        left, bend = (columns - means - np.outer(ages_s, slopes)).T
        rows.append((*slopes, *means, left @ bend, bend @ bend))
    slope, slope_of_bend, mean_mm, mean_bend, moment, weight = np.array(rows).T
    acceleration = 0.0
    if not steady and (curved := weight > 1e-18).any():
        own, weight = moment[curved] / weight[curved], weight[curved]
        deviations = np.abs(own - np.median(own)) * np.sqrt(weight)
        usual = deviations <= _OUTLIER_SD * 1.5 * np.median(deviations)
        acceleration = float(np.average(own[usual], weights=weight[usual]))
    squared = (slope - acceleration * slope_of_bend) ** 2 - 2 * acceleration * (mean_mm - acceleration * mean_bend)
    speeds = np.sqrt(np.maximum(squared, 1e-6))
    deviations = np.abs(speeds - np.median(speeds))
    speeds = speeds[deviations <= _OUTLIER_SD * 1.5 * np.median(deviations)]
    return Movement(
        float(speeds.mean()),
        acceleration,
        float(speeds.std() / speeds.mean()),
        np.concatenate([(along[1:] + along[:-1]) / 2 for _, along in paths]),
        np.concatenate([np.diff(along) / np.diff(times) for times, along in paths]),
    )
