"""The notches in a blob's edges, and the cuts that could join them in pairs.

Points are complex numbers, x + iy. OpenCV traces a blob's outside and its holes with the blob on the same hand, so a
turn of positive angle is a notch on either.
"""

import functools
import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Ring = NDArray[np.complex64]  # a closed edge, in steps of about a pixel

# A turn is measured over this much of the edge to each side: pixels, and thicknesses on top of them.
_ARM_PX, _ARM = 2, 0.3
_LEAST_TURN = 0.45  # radians
_PINHOLE_TURN = 1.2
_LONGEST_NECK = 4.0  # in thicknesses
_LEAST_FACING = 0.5  # cosine


class Notch(NamedTuple):
    ring: int
    at: int  # its place on the ring
    point: complex
    turn: float  # radians
    inward: complex  # the way that it points, into the blob


class Cut(NamedTuple):
    pinch: float  # log odds, by shape alone, that two items meet here
    first: Notch
    second: Notch


def find_notches(rings: list[Ring], thickness_px: float) -> list[Notch]:
    """In order along each ring."""
    notches = []
    for number, ring in enumerate(rings):
        count = len(ring)
        arm = min(round(_ARM_PX + _ARM * thickness_px), count // 5)
        if arm < 2:
            if number:  # a hole too small to have corners points every way
                middle = ring.mean().item()
                notches += [
                    Notch(number, at, point, _PINHOLE_TURN, _unit(point - middle))
                    for at, point in enumerate(ring.tolist())
                ]
            continue
        wrapped = np.concatenate([ring[-2 * arm :], ring, ring[: 2 * arm]])
        steps = wrapped[arm:] - wrapped[:-arm]
        bends = steps[arm:] * steps[:-arm].conj()
        turns = np.arctan2(bends.imag, bends.real)
        sharpest = cv2.dilate(turns[None], _window(arm))[0]
        last = -count
        for at in (turns >= np.maximum(sharpest, _LEAST_TURN))[arm:-arm].nonzero()[0].tolist():
            if at - last > arm:  # of equally sharp neighbours, the first
                last = at
                before, after = _unit(steps.item(at + arm)), _unit(steps.item(at + 2 * arm))
                inward = _unit(before - after - 1j * (before + after))
                notches.append(Notch(number, at, ring.item(at), turns.item(at + arm), inward))
    return notches


def pair_notches(notches: list[Notch], thickness_px: float, least_pinch: float) -> list[Cut]:
    """The likeliest cuts between notches that face each other. No two share a notch or cross."""
    reach = _LONGEST_NECK * thickness_px
    if len(notches) == 2:  # most often, and then there is nothing to choose between
        cut = Cut(pinch(notches[0], notches[1], thickness_px), *notches)
        return [cut] if cut.pinch > least_pinch else []
    ordered = sorted(notches, key=lambda notch: notch.point.real)
    near: list[list[int]] = [[] for _ in ordered]
    candidates = []
    for one, first in enumerate(ordered):
        for other in range(one + 1, len(ordered)):
            chord = ordered[other].point - first.point
            if chord.real > reach:
                break
            if abs(chord) <= reach and not first.ring == ordered[other].ring > 0:
                near[one].append(other)
                near[other].append(one)
                if (odds := pinch(first, ordered[other], thickness_px)) > least_pinch:
                    candidates.append((odds, one, other))
    cut_at: dict[int, Cut] = {}
    cuts = []
    for odds, one, other in sorted(candidates, reverse=True):
        if one in cut_at or other in cut_at:
            continue
        cut = Cut(odds, ordered[one], ordered[other])
        if not any(_cross(cut, cut_at[index]) for index in near[one] + near[other] if index in cut_at):
            cut_at[one] = cut_at[other] = cut
            cuts.append(cut)
    return cuts


def cut_across(notch: Notch, ring: Ring, thickness_px: float) -> list[Cut]:
    """From a notch with no partner to the nearest edge ahead of it, if that is within reach."""
    ahead = (ring - notch.point) * notch.inward.conjugate()
    distances = np.abs(ahead)
    distances[ahead.real < np.maximum(0.85 * distances, 2)] = np.inf
    at = int(distances.argmin())
    if distances[at] > _LONGEST_NECK * thickness_px:
        return []
    point = ring.item(at)
    opposite = Notch(notch.ring, at, point, 0.0, _unit(notch.point - point))
    return [Cut(pinch(notch, opposite, thickness_px), notch, opposite)]


def pinch(first: Notch, second: Notch, thickness_px: float) -> float:
    """Round things that touch leave two sharp notches, close together and facing. A waist is blunter and wider."""
    chord = second.point - first.point
    # Across a neck of a pixel or two the chord has no direction, so it is taken from a little behind each notch.
    backwards = _unit(chord + 1.5 * (first.inward - second.inward)).conjugate()
    facing, faced = (first.inward * backwards).real, -(second.inward * backwards).real
    if facing < _LEAST_FACING or faced < _LEAST_FACING:
        return -math.inf
    turn = 4.5 * max(first.turn, second.turn) + 3.5 * min(first.turn, second.turn)
    return turn - 3.2 * abs(chord) / thickness_px - 2 * (2 - facing - faced) - 8.5


@functools.cache
def _window(arm: int) -> NDArray[np.uint8]:
    return np.ones((1, 2 * arm + 1), np.uint8)


def _unit(vector: complex) -> complex:
    return vector / (abs(vector) or 1)


def _cross(one: Cut, other: Cut) -> bool:
    return _straddles(one, other) and _straddles(other, one)


def _straddles(cut: Cut, line: Cut) -> bool:
    start, along = line.first.point, (line.second.point - line.first.point).conjugate()
    return ((cut.first.point - start) * along).imag * ((cut.second.point - start) * along).imag < 0
