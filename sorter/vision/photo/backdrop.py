"""The plain background of a photo, estimated from the photo alone."""

import cv2
import numpy as np

from sorter.items import Flags, Pixels
from sorter.vision.levels import as_ycrcb, distance, greatest_channel, unlikeness, with_hue

_SKETCH_PX = 160
_SAME_COLOUR = 10  # grey levels, in the channel that differs most
_BORDER_SAMPLES = 64


def estimate_backdrop(picture: Pixels) -> tuple[Pixels, float]:
    """The picture as it would be with nothing on it, and how far bare background strays from that, in grey levels.

    The background has the commonest colour of the border, and goes on from there wherever colour changes gently.
    """
    stride = max(1, max(picture.shape[:2]) // (2 * _SKETCH_PX))
    sampled = np.ascontiguousarray(picture[stride // 2 :: stride, stride // 2 :: stride])
    if not sampled.size:
        sampled = picture
    sketch = sampled
    if max(sampled.shape[:2]) > _SKETCH_PX:
        rows, columns = (max(1, side // 2) for side in sampled.shape[:2])
        sketch = np.asarray(cv2.resize(sampled, (columns, rows), interpolation=cv2.INTER_AREA), np.uint8)
    calm = np.asarray(cv2.medianBlur(sketch, 3), np.uint8)
    colour = _border_colour(sketch)
    stray = distance(sketch, np.broadcast_to(colour, sketch.shape))
    known = stray <= _SAME_COLOUR
    bare = _reached_gently(calm, known & (distance(calm, sketch) <= _SAME_COLOUR))
    if np.count_nonzero(bare) < np.count_nonzero(known) / 2:  # a tight crop or a crowded photo has little open ground
        bare = bare | known
    if np.quantile(stray[bare], 0.98) <= _SAME_COLOUR / 2:
        even = np.empty_like(picture)
        even[0] = colour
        even[1:] = even[0]
        return even, float(np.median(stray[bare]))
    smooth = _fill(sketch, bare)
    # Pockets between items are background too, and the rims and shadows of items are not.
    stray = unlikeness(sketch, smooth)
    bare = stray <= max(_SAME_COLOUR / 2, 3 * np.median(stray[bare]))
    smooth = _fill(sketch, bare)
    backdrop = np.asarray(cv2.resize(smooth, picture.shape[1::-1]), np.uint8)
    return backdrop, float(np.median(distance(sketch, smooth)[bare]))


def _border_colour(sketch: Pixels) -> Pixels:
    border = np.concatenate([sketch[0], sketch[:, -1], sketch[-1], sketch[:, 0]])
    # In a tight crop the item takes most of the border, but seldom a corner.
    corners = sketch[[0, 0, -1, -1], [0, -1, 0, -1]].repeat(_BORDER_SAMPLES // 8, axis=0)
    votes = np.concatenate([border[np.linspace(0, len(border) - 1, _BORDER_SAMPLES).astype(int)], corners])
    shape = (len(votes), len(votes), 3)
    alike = distance(np.broadcast_to(votes[:, None], shape), np.broadcast_to(votes, shape)) <= _SAME_COLOUR
    voters = votes[alike[alike.sum(axis=1).argmax()]]
    return np.asarray(voters[np.abs(voters - np.median(voters, axis=0)).sum(axis=1).argmin()])


def _reached_gently(sketch: Pixels, known: Flags) -> Flags:
    square = np.ones((3, 3), np.uint8)
    plain_steps, hue_steps = (cv2.morphologyEx(each, cv2.MORPH_GRADIENT, square) for each in (sketch, as_ycrcb(sketch)))
    steps = with_hue(greatest_channel(plain_steps), hue_steps)
    gentle = steps <= np.clip(3 * np.median(steps), _SAME_COLOUR, 2 * _SAME_COLOUR)
    # Narrow passages are closed, or the background would leak into an item through one faint spot of its edge.
    count, labels = cv2.connectedComponents(cv2.erode(gentle.view(np.uint8), square), connectivity=4)
    regions = np.asarray(labels, np.int32)
    at_border = np.zeros(count, bool)
    at_border[np.concatenate([regions[0], regions[-1], regions[:, 0], regions[:, -1]])] = True
    reached = at_border & (np.bincount(regions[known], minlength=count) > 0)
    reached[0] = False
    return np.asarray(reached[regions])


def _fill(sketch: Pixels, bare: Flags) -> Pixels:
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
