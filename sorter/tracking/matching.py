"""Pairing predicted boxes with seen ones. Boxes are a centre and a half size, each (across, along)."""

from typing import NamedTuple

import numpy as np

from sorter.items import Floats, Ints

_WIDEST_HALF_MM = 30  # so that a spill does not make every pair a candidate


class Candidates(NamedTuple):
    """Pairs within the gate, best first."""

    track: Ints
    sighting: Ints
    gap_mm: Floats


def neighbours_across(across: Floats, reach: Floats, seen_across: Floats) -> tuple[Ints, Ints]:
    """The pairs of indices that are within reach. Comparing only these keeps the work close to linear."""
    order = seen_across.argsort()
    ordered = seen_across.take(order)
    first, last = ordered.searchsorted(across - reach), ordered.searchsorted(across + reach)
    counts = last - first
    track = np.arange(len(across)).repeat(counts)
    return track, order.take(np.arange(len(track)) + (last - counts.cumsum()).repeat(counts))


def find_candidates(
    centre: Floats, half: Floats, gate_mm: Floats, seen_centre: Floats, seen_half: Floats
) -> Candidates:
    """The gap is nought where one box holds the other, so that an item cut by the picture's edge still matches."""
    # The tip of a slanting item enters well to one side of its centre.
    widest_mm = min(seen_half[:, 0].max(initial=0), _WIDEST_HALF_MM)
    track, sighting = neighbours_across(centre[:, 0], gate_mm + np.maximum(half[:, 0], widest_mm), seen_centre[:, 0])
    offset = np.abs(centre.take(track, axis=0) - seen_centre.take(sighting, axis=0))
    gap = np.maximum(offset - np.abs(half.take(track, axis=0) - seen_half.take(sighting, axis=0)), 0)
    gap_mm = np.hypot(gap[:, 0], gap[:, 1])
    near = (gap_mm <= gate_mm.take(track)).nonzero()[0]
    near = near.take((gap_mm + 0.3 * (offset[:, 0] + offset[:, 1])).take(near).argsort(kind="stable"))
    return Candidates(track.take(near), sighting.take(near), gap_mm.take(near))


def assign(candidates: Candidates, tracks: int, sightings: int) -> Ints:
    """Each track's sighting, or -1, taking the best pairs first."""
    track, sighting, _ = candidates
    match = np.full(tracks, -1)
    taken = np.zeros(sightings, bool)
    best_for_track, best_for_sighting = np.empty(tracks, np.intp), np.empty(sightings, np.intp)
    while len(track):
        # Where an index repeats, numpy keeps the last value, so writing backwards leaves the best.
        best_for_track[track[::-1]] = sighting[::-1]
        best_for_sighting[sighting[::-1]] = track[::-1]
        mutual = (best_for_track[track] == sighting) & (best_for_sighting[sighting] == track)
        match[track[mutual]] = sighting[mutual]
        taken[sighting[mutual]] = True
        free = (match[track] < 0) & ~taken[sighting]
        track, sighting = track[free], sighting[free]
    return match
