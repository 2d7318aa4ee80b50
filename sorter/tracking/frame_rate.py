"""How far items move from frame to frame, which gives a missing frame rate, or the way and speed that they travel."""

from collections.abc import Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from sorter.capture.frame import FrameSource
from sorter.config.line import Direction, Line
from sorter.items import Flags, Floats
from sorter.vision.belt.learning import learn_background, learn_from_recording
from sorter.vision.belt.segmenter import BLOCKED, Segmenter

_PAIRS = 24
_LEAST_COVERED = 0.0005
_LEAST_MATCH = 0.2  # of the items' cells must meet themselves again at the best shift
_DIRECTIONS: tuple[Direction, ...] = ("down", "up", "right", "left")
_STRIDES = (1, 3, 9, 27)  # frames between the two of a pair
_STRETCH_FRAMES, _STRETCH_PAIRS = 36, 9
_ENOUGH_STRETCHES, _MOST_STRETCHES = 3, 12
_ENOUGH_CELLS = 200  # along the picture
_CLEAR_SHIFT = 4  # cells
_NEAR, _IF_FAR = 0.25, 0.7  # evenly spaced items match at other shifts too, so one near the stated speed is preferred

Pair = tuple[Flags, Flags]


class Heading(NamedTuple):
    direction: Direction
    speed_m_s: float


def estimate_frames_per_s(frames: FrameSource, line: Line) -> float | None:
    """None if too little moves. `frames` is read twice, and its times need only be in order."""
    segmenter = Segmenter(line, learn_background(frames, line))
    masks = (segmenter.segment(frame.image, 0)[1] > 0 for frame in frames)
    pairs = list(islice(filter(_shows_items, pairwise(masks)), _PAIRS))
    shift = _peak(_matches(pairs, line.transport.direction)) if pairs else None
    return 1000 * line.transport.speed_m_s / (shift * segmenter.step * line.camera.mm_per_px) if shift else None


def measure_heading(frames: FrameSource, line: Line, speed_is_a_guide: bool = True) -> Heading | None:
    """Of an area camera's frames, by their own times. None if nothing travels.

    A film may start with a hand in view or the belt at rest, so stretches are tried until some agree.
    """
    segmenter = Segmenter(line, learn_from_recording(frames, line))
    every = max(segmenter.background.width_px, segmenter.background.height_px) // (segmenter.step * _ENOUGH_CELLS) or 1
    cell_m = every * segmenter.step * line.camera.mm_per_px / 1000
    guide_m_s = line.transport.speed_m_s if speed_is_a_guide else None
    seen = ((frame.time_s, segmenter.segment(frame.image, 0)[1][::every, ::every] > 0) for frame in frames)
    found: list[Heading] = []
    while len(found) < _MOST_STRETCHES and len(stretch := list(islice(seen, _STRETCH_FRAMES))) > 1:
        times_s, masks = zip(*stretch, strict=True)
        if heading := _heading(masks, cell_m / float(np.median(np.diff(times_s))), guide_m_s):
            found.append(heading)
            if sum(_agree(heading, other) for other in found) == _ENOUGH_STRETCHES:
                return heading
    return max(found, key=lambda one: sum(_agree(one, other) for other in found), default=None)


def _agree(one: Heading, other: Heading) -> bool:
    return one.direction == other.direction and abs(one.speed_m_s / other.speed_m_s - 1) < _NEAR


def _heading(masks: Sequence[Flags], one_cell_m_s: float, guide_m_s: float | None) -> Heading | None:
    """`one_cell_m_s` is the speed of what moves one cell a frame."""
    heading = None
    for stride in _STRIDES:
        pairs = [pair for pair in zip(masks, masks[stride:], strict=False) if _shows_items(pair)]
        if not (pairs := [pair for pair in pairs if pair[0].mean() < BLOCKED][:_STRETCH_PAIRS]):
            break
        expected = guide_m_s and stride * guide_m_s / one_cell_m_s
        matches = {direction: _matches(pairs, direction) for direction in _DIRECTIONS}
        preferences = {direction: _preference(matches[direction], expected) for direction in _DIRECTIONS}
        direction = max(_DIRECTIONS, key=lambda each: (matches[each] * preferences[each]).max())
        shift = _peak(matches[direction], preferences[direction])
        # What barely moves matches best where it lies, and any other peak is of two different items.
        if shift and matches[direction][round(shift)] > _IF_FAR * matches[direction][0]:
            heading = Heading(direction, one_cell_m_s * shift / stride)
            if shift >= _CLEAR_SHIFT:
                break
    return heading


def _shows_items(pair: Pair) -> bool:
    return bool(min(pair[0].mean(), pair[1].mean()) >= _LEAST_COVERED)


def _matches(pairs: Sequence[Pair], direction: Direction) -> Floats:
    """For each shift that way, in cells, the share of the items' cells that meet an item's in the later frame."""
    axis = 1 if direction in ("left", "right") else 0
    length = pairs[0][0].shape[axis]
    product = np.zeros(length + 1, np.complex128)
    for pair in pairs:
        earlier, later = (np.fft.rfft(mask.astype(np.float32), 2 * length, axis) for mask in pair)
        product += (earlier.conj() * later).sum(axis=1 - axis)
    overlaps = np.fft.irfft(product.conj() if direction in ("left", "up") else product)[:length]
    return np.asarray(overlaps / sum(int(before.sum()) for before, _ in pairs))


def _preference(matches: Floats, expected: float | None) -> Floats:
    """By shift. Only peaks count, so that the flank of one is not preferred to its top."""
    is_peak = np.r_[False, (matches[1:-1] >= matches[:-2]) & (matches[1:-1] >= matches[2:]), False]
    near = np.abs(np.arange(len(matches)) - expected) <= _NEAR * expected + 1 if expected else True
    return np.asarray(is_peak * np.where(near, 1, _IF_FAR))


def _peak(matches: Floats, preference: Floats | float = 1) -> float | None:
    best = int((matches * preference).argmax())
    if not 0 < best < len(matches) - 1 or matches[best] < _LEAST_MATCH:
        return None
    less, peak, more = matches[best - 1 : best + 2]
    return float(best + (less - more) / (2 * (less - 2 * peak + more) - 1e-12))
