"""The plain background of a photo, estimated from the photo alone."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from sorter.items import Flags, Pixels
from sorter.vision.levels import above, as_ycrcb, distance, greatest_channel, unlikeness, with_hue
from sorter.vision.photo.field import Regions, extent_of, fill_in, find_field

_SKETCH_PX, _CROP_SKETCH_PX = 160, 90
_SAME_COLOUR = 10  # grey levels, in the channel that differs most
_BORDER_SAMPLES = 64
_LIGHT_RANGE = (0.35, 3)
_GLARE = 1.15  # times the border's brightness
_SQUARE = np.ones((3, 3), np.uint8)


class Backdrop(NamedTuple):
    picture: Pixels  # as it would be with nothing on it
    stray: float  # how far bare background strays from that, in grey levels
    field: Pixels | None  # a mask of the sheet, tray or lit strip, if it lies within margins of another colour


def estimate_backdrop(picture: Pixels) -> Backdrop:
    """The background has the commonest colour of the border, and goes on from there wherever colour changes gently.

    But a wide, even field with things on it is the background, whatever surrounds it.
    """
    sketch = _sketch(picture)
    calm = np.asarray(cv2.medianBlur(sketch, 3), np.uint8)
    regions = _gentle_regions(calm)
    colour = _border_colour(sketch)
    stray = distance(sketch, np.broadcast_to(colour, sketch.shape))
    known = stray <= _SAME_COLOUR
    bare = _reached_from_border(regions, (known | _relit(sketch, colour)) & (distance(calm, sketch) <= _SAME_COLOUR))
    bare &= ~_leaked(calm, colour, bare)
    field = find_field(sketch, regions, bare)
    if field is not None:
        bare = field
    else:
        if np.count_nonzero(bare) < np.count_nonzero(known) / 2:  # a tight crop or a crowd leaves little open ground
            bare = bare | known
        if np.quantile(stray[bare], 0.98) <= _SAME_COLOUR / 2:
            even = np.empty_like(picture)
            even[0] = colour
            even[1:] = even[0]
            return Backdrop(even, float(np.median(stray[bare])), None)
    smooth = fill_in(sketch, bare)
    # Pockets between items are background too, and the rims and shadows of items are not.
    stray = unlikeness(sketch, smooth)
    bare = stray <= max(_SAME_COLOUR / 2, 3 * np.median(stray[bare]))
    smooth = fill_in(sketch, bare)
    size = picture.shape[1::-1]
    return Backdrop(
        np.asarray(cv2.resize(smooth, size), np.uint8),
        float(np.median(distance(sketch, smooth)[bare])),
        None if field is None else _full_extent(field, bare, size),
    )


def _full_extent(field: Flags, bare: Flags, size: tuple[int, ...]) -> Pixels:
    """The field was found short of its edges, by the reach of the test for gentle change."""
    near = cv2.dilate(extent_of(field), _SQUARE, iterations=3) > 0
    return above(cv2.resize(extent_of(bare & near), size), 254)


def _sketch(picture: Pixels) -> Pixels:
    # By area, or a long strip would have too few rows to show open ground between its items.
    side_px = max(math.sqrt(1.5 * picture.shape[0] * picture.shape[1]), 1)
    stride = max(1, int(min(side_px, max(picture.shape[:2]))) // (2 * _SKETCH_PX))
    sampled = np.ascontiguousarray(picture[stride // 2 :: stride, stride // 2 :: stride])
    if not sampled.size:
        sampled = picture
    longer_px = max(sampled.shape[:2])
    shrink = math.ceil(longer_px / _CROP_SKETCH_PX) if longer_px <= 2 * _SKETCH_PX else 2
    rows, columns = (max(1, side // shrink) for side in sampled.shape[:2])
    return np.asarray(cv2.resize(sampled, (columns, rows), interpolation=cv2.INTER_AREA), np.uint8)


def _border_colour(sketch: Pixels) -> Pixels:
    border = np.concatenate([sketch[0], sketch[:, -1], sketch[-1], sketch[:, 0]])
    # In a tight crop the item takes most of the border, but seldom a corner.
    corners = sketch[[0, 0, -1, -1], [0, -1, 0, -1]].repeat(_BORDER_SAMPLES // 8, axis=0)
    votes = np.concatenate([border[np.linspace(0, len(border) - 1, _BORDER_SAMPLES).astype(int)], corners])
    shape = (len(votes), len(votes), 3)
    alike = distance(np.broadcast_to(votes[:, None], shape), np.broadcast_to(votes, shape)) <= _SAME_COLOUR
    voters = votes[alike[alike.sum(axis=1).argmax()]]
    return np.asarray(voters[np.abs(voters - np.median(voters, axis=0)).sum(axis=1).argmin()])


def _relit(sketch: Pixels, colour: Pixels) -> Flags:
    """The corners that show this colour in more or less light. A large item cuts them off from each other."""
    corners = np.ix_(*([min(2, side - 1), max(side - 3, 0)] for side in sketch.shape[:2]))
    seen = sketch[corners].astype(np.float32)
    light = (seen.sum(axis=2, keepdims=True) / max(int(colour.sum()), 1)).clip(*_LIGHT_RANGE)
    relit = np.zeros(sketch.shape[:2], bool)
    relit[corners] = np.abs(seen - light * colour).max(axis=2) <= _SAME_COLOUR * np.maximum(light[..., 0], 1)
    return relit


def _leaked(sketch: Pixels, colour: Pixels, bare: Flags) -> Flags:
    """Where the background has got into a dull or blurred item: a hue that the border lacks, and no glare."""
    light = sketch.sum(axis=2, dtype=np.float32)[..., None] / max(int(colour.sum()), 1)
    off_hue = unlikeness(sketch, np.asarray(cv2.convertScaleAbs(light * colour), np.uint8))
    at_border = bare.copy()
    at_border[1:-1, 1:-1] = False
    usual = np.quantile(off_hue[at_border], 0.75) if at_border.any() else 255
    leaked = bare & (off_hue > _SAME_COLOUR + usual) & (light[..., 0] < _GLARE)
    return np.asarray(cv2.dilate(leaked.view(np.uint8), _SQUARE, iterations=2) > 0)


def _gentle_regions(sketch: Pixels) -> Regions:
    """A number for each stretch over which colour changes gently, and nought between them."""
    plain_steps, hue_steps = (
        cv2.morphologyEx(each, cv2.MORPH_GRADIENT, _SQUARE) for each in (sketch, as_ycrcb(sketch))
    )
    steps = with_hue(greatest_channel(plain_steps), hue_steps)
    gentle = steps <= np.clip(3 * np.median(steps), _SAME_COLOUR, 2 * _SAME_COLOUR)
    # Narrow passages are closed, or the background would leak into an item through one faint spot of its edge.
    return np.asarray(cv2.connectedComponents(cv2.erode(gentle.view(np.uint8), _SQUARE), connectivity=4)[1], np.int32)


def _reached_from_border(regions: Regions, known: Flags) -> Flags:
    count = int(regions.max()) + 1
    at_border = np.zeros(count, bool)
    at_border[np.concatenate([regions[0], regions[-1], regions[:, 0], regions[:, -1]])] = True
    reached = at_border & (np.bincount(regions[known], minlength=count) > 0)
    reached[0] = False
    return np.asarray(reached[regions])
