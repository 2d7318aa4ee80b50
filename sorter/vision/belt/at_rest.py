"""What is in a learned background but is not belt: product that lay still, and fixed spots."""

from typing import NamedTuple

import cv2
import numpy as np

from sorter.config.line import Line
from sorter.items import Flags, Ints, Pixels
from sorter.vision.belt.buried import shows_belt
from sorter.vision.belt.contrast import contrast_with, outside
from sorter.vision.belt.rails import rail_cells
from sorter.vision.levels import distance

_LEAST_LEVELS, _WEAR_SHARE = 20, 0.35  # of a pale belt's brightness: its stripes and stains differ by less
_COARSE_MM, _AROUND_MM = 2, 100  # the belt is what most of such a stretch shows
_LEAST_MM, _RIM_MM, _CREEP_MM, _LARGEST_SPOT_MM = 2, 1.5, 5, 20
_UNCOVERED_SHARE, _BARE_SAMPLES = 0.15, 0.03  # of a spot, and of the time


class Bared(NamedTuple):
    colour: Pixels
    stood: bool  # some of what was taken out never moved, and nothing else did, so it may be a part of the machine


def bare_belt(colour: Pixels, samples: Pixels, line: Line, step: int) -> Bared:
    """The learned colour, with belt in place of what stands out from the belt around it.

    What stays put while product goes by is a part of the machine, and is kept. A line camera's samples are its rows.
    """
    inner = _between_rails(colour, line, step)
    seen, cell_mm = colour[inner], step * line.camera.mm_per_px
    if not seen.size:
        return Bared(colour, False)
    around = _belt_around(seen, cell_mm)
    odd = _standing_out(seen, around, cell_mm)
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(odd)
    if count == 1:
        return Bared(colour, False)

    bared = np.mean([shows_belt(sample[inner], seen, around) for sample in samples], axis=0) > _BARE_SAMPLES
    uncovered = np.bincount(labels[odd > 0], bared[odd > 0], count) > _UNCOVERED_SHARE * boxes[:, cv2.CC_STAT_AREA]
    elsewhere = _grown(odd, _CREEP_MM / cell_mm) == 0
    changes = (distance(sample[inner], seen) > 2 * _LEAST_LEVELS for sample in samples)
    passing = any(_solid(changed & elsewhere, cell_mm).any() for changed in changes)
    standing = ~uncovered & _could_be_items(boxes, odd.shape, line.sideways) & (not passing)
    standing[0] = False  # the belt's label
    bare = colour.copy()
    cv2.copyTo(
        around,
        _grown((uncovered | standing).take(labels.astype(np.intp)).view(np.uint8), _RIM_MM / cell_mm),
        bare[inner],
    )
    return Bared(bare, bool(standing.any()))


def fixed_spots(belt: Pixels, line: Line, step: int) -> Ints:
    """Left, top, width, height and area of the small things in an area camera's background that are not belt."""
    if len(belt) == 1:
        return np.empty((0, 5), np.intp)
    cell_mm = step * line.camera.mm_per_px
    boxes = cv2.connectedComponentsWithStats(_standing_out(belt, _belt_around(belt, cell_mm), cell_mm))[2][1:]
    small = boxes[:, 2:4].max(axis=1) * cell_mm < _LARGEST_SPOT_MM
    return np.asarray(boxes[small & _could_be_items(boxes, belt.shape[:2], line.sideways)], np.intp)


def _standing_out(seen: Pixels, around: Pixels, cell_mm: float) -> Pixels:
    contrast = contrast_with(around)
    least_levels = max(_WEAR_SHARE * min(cv2.mean(around)[:3]), _LEAST_LEVELS)
    return _solid(outside(contrast.of(seen), *contrast.belt_range(around)) > least_levels, cell_mm)


def _between_rails(colour: Pixels, line: Line, step: int) -> tuple[slice, slice]:
    rows, columns = colour.shape[:2]
    rails = np.reshape(rail_cells(colour), (2, 2))
    region = np.reshape(line.vision.region_px or (0, 0, 2**30, 2**30), (2, 2)) // step
    left, top = np.maximum(rails[0], region[0])
    right, bottom = np.minimum((columns, rows) - rails[1], region[1])
    return slice(top, bottom) if rows > 1 else slice(None), slice(left, right)


def _belt_around(picture: Pixels, cell_mm: float) -> Pixels:
    stride = max(round(_COARSE_MM / cell_mm), 1)
    reach = min(max(round(_AROUND_MM / 2 / stride / cell_mm), 1), 100)
    coarse = cv2.copyMakeBorder(picture[::stride, ::stride], reach, reach, reach, reach, cv2.BORDER_REFLECT)
    median = cv2.medianBlur(coarse, 2 * reach + 1)[reach:-reach, reach:-reach]
    return np.asarray(cv2.resize(median, picture.shape[1::-1]), np.uint8)


def _could_be_items(boxes: np.ndarray, shape: tuple[int, ...], sideways: bool) -> Flags:
    """Not what reaches in from a side, nor a divider that runs through an area camera's whole view."""
    across, along = (1, 0) if sideways else (0, 1)
    size = np.array(shape[::-1])
    at_start, at_end = boxes[:, :2] == 0, boxes[:, :2] + boxes[:, 2:4] == size
    divider = at_start[:, along] & at_end[:, along] & (size[along] > 1)
    return np.asarray(~(at_start[:, across] | at_end[:, across] | divider))


def _solid(cells: np.ndarray, cell_mm: float) -> Pixels:
    side = max(round(_LEAST_MM / cell_mm), 3) | 1
    return np.asarray(cv2.morphologyEx(cells.view(np.uint8), cv2.MORPH_OPEN, np.ones((side, side))), np.uint8)


def _grown(cells: Pixels, reach: float) -> Pixels:
    return np.asarray(cv2.dilate(cells, np.ones((3, 3)), iterations=max(round(reach), 2)), np.uint8)
