"""A sheet, tray or lit strip within margins of another colour. It is the background, and no item."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from sorter.items import Flags, Pixels
from sorter.vision.levels import above, unlikeness
from sorter.vision.touching.pieces import solidity

_LEAST_FIELD, _MAIN_PART = 0.15, 0.5  # of the photo
_WIDEST_CUT = 0.05  # of the photo
_LEAST_UNCUT = 0.3  # of the bare part
_LEAST_BARE = 0.4  # of the field
_EVEN, _SPREAD = 2, 25  # grey levels: from the smoothed field, and from its one colour
_SQUARENESS = 0.93  # of the least rectangle around it
_THING_CONTRAST = 30
_THING_SOLIDITY = 0.8
_FEW_THINGS, _MANY_THINGS = 2, 8
_SQUARE = np.ones((3, 3), np.uint8)

Regions = NDArray[np.int32]  # a number for each stretch over which colour changes gently, and nought between them


def find_field(sketch: Pixels, regions: Regions, margins: Flags) -> Flags | None:
    """Its bare part. One large item is wide and may be even too, but is not square, and does not bear many things."""
    bare = _commonest_colour(sketch, np.where(margins, 0, regions))
    # In a heap of items of one colour, each is a region of its own.
    if bare.mean() < _LEAST_FIELD or np.bincount(regions[bare]).max() < _LEAST_UNCUT * bare.sum():
        return None
    extent = extent_of(bare)
    inside = cv2.erode(extent, _SQUARE) > 0
    if np.count_nonzero(bare & inside) <= _LEAST_BARE * np.count_nonzero(inside) or not _is_one_piece(bare):
        return None
    stray = unlikeness(sketch, fill_in(sketch, bare))
    if np.median(stray[bare]) > _EVEN:
        return None
    (hull,) = cv2.findContours(extent, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    square = cv2.contourArea(hull) > _SQUARENESS * math.prod(cv2.minAreaRect(hull)[1])
    if not square and _count_things(stray, inside) < _MANY_THINGS:
        return None
    if inside.mean() < _MAIN_PART and not _is_one_colour(sketch[extent == 0]):  # one part of a machine, among others
        return None
    if margins.sum() > inside.sum():  # it may be a label or a printed target, beside the items
        outside = np.pad(extent[1:-1, 1:-1] == 0, 1)
        if _count_things(unlikeness(sketch, fill_in(sketch, margins)), outside) >= _FEW_THINGS:
            return None
    return bare


def extent_of(bare: Flags) -> Pixels:
    """A mask of the field with the things on it."""
    hull = cv2.convexHull(cv2.findNonZero(bare.view(np.uint8)))
    return np.asarray(cv2.fillConvexPoly(np.zeros(bare.shape, np.uint8), hull, (255,)), np.uint8)


def _commonest_colour(sketch: Pixels, regions: Regions) -> Flags:
    """The largest region, and those like it that streaks or rows of items cut off. Small ones may be items."""
    sizes = np.bincount(regions.ravel(), minlength=2)
    sums = np.column_stack([np.bincount(regions.ravel(), each.ravel(), len(sizes)) for each in cv2.split(sketch)])
    colours = sums / np.maximum(sizes, 1)[:, None]
    sizes[0] = 0
    alike = np.abs(colours - colours[sizes.argmax()]).max(axis=1) <= _SPREAD
    faded = np.abs(sketch - colours[sizes.argmax()]).max(axis=2) > 2 * _SPREAD
    return np.asarray((alike & (sizes > sizes.max() / 50))[regions] & ~faded)


def _is_one_piece(bare: Flags) -> bool:
    """But for narrow cuts. Large items of one colour that lie apart are not."""
    reach = math.ceil(_WIDEST_CUT * max(bare.shape) / 2)
    closed = cv2.morphologyEx(np.pad(bare.view(np.uint8), reach + 1), cv2.MORPH_CLOSE, _SQUARE, iterations=reach)
    largest = max(cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)
    return bool(cv2.contourArea(largest) > 0.8 * bare.sum())


def _is_one_colour(pixels: Pixels) -> bool:
    """Roughly, as a table is."""
    return not len(pixels) or bool(np.median(np.abs(pixels - np.median(pixels, axis=0)).max(axis=1)) < _SPREAD)


def _count_things(stray: Pixels, within: Flags) -> int:
    spots = cv2.findContours(above(stray, _THING_CONTRAST), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    compact = (spot for spot in spots if solidity(spot, cv2.contourArea(spot)) > _THING_SOLIDITY)
    return sum(bool(within[tuple(spot[:, 0].T[::-1])].all()) for spot in compact)


def fill_in(sketch: Pixels, bare: Flags) -> Pixels:
    """The bare pixels, smoothed, and carried across the gaps by ever coarser averages."""
    weight = bare.astype(np.float32)
    levels = [cv2.pyrDown(cv2.merge([*(channel * weight for channel in cv2.split(sketch)), weight]))]
    while max(levels[-1].shape[:2]) > 1:
        levels.append(cv2.pyrDown(levels[-1]))
    filled = levels.pop()
    for level in reversed(levels):
        filled = cv2.scaleAdd(cv2.resize(filled, level.shape[1::-1]), 0.05, level)
    colours = filled[..., :3] / np.maximum(filled[..., 3:], 1e-30)
    return np.asarray(cv2.resize(cv2.convertScaleAbs(colours), sketch.shape[1::-1]), np.uint8)
