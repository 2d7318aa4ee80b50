"""Telling what is faint or grey, such as a dark bean on a dark table or mould on black, from shadows, glare and glow.

An item has a sharp edge of its own. The others only fade.
"""

import cv2
import numpy as np

from sorter.items import Pixels
from sorter.vision.levels import above, fainter

_SHARP = 0.45  # the step over 3 pixels, as a share of that over 11
_LEAST_STEP = 0.2  # of the contrast where it is: less is the grain of a shadow
_STEEP = 24  # grey levels: such a step is an edge wherever it is
_INNER_SIDE = 0.4  # of the step, from its top
_SHORTEST_EDGE_PX = 7
_SQUARE = np.ones((3, 3), np.uint8)
_WIDE = np.ones((11, 11), np.uint8)
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
_GROUND, _ITEM = 1, 2


def within_edges(differs: Pixels, sure: Pixels, picture: Pixels, contrast: Pixels, faint: float) -> Pixels:
    """Of what differs from the backdrop by `faint` or more, that which lies within sharp edges."""
    # A shadow's other edge is the item that casts it, so steps next to an item do not count.
    items = np.asarray(cv2.dilate(cv2.morphologyEx(sure, cv2.MORPH_OPEN, _DISC), _DISC), np.uint8)
    for_most, for_least = contrast & ~items, contrast | items
    most = cv2.dilate(for_most, _SQUARE)
    step = cv2.subtract(most, cv2.erode(for_least, _SQUARE))
    slope = cv2.subtract(cv2.dilate(for_most, _WIDE), cv2.erode(for_least, _WIDE))
    grain = cv2.mean(step, ~differs)[0]
    sharp = ~(fainter(step, slope, _SHARP) | fainter(step, contrast, _LEAST_STEP)) | above(step, _STEEP)
    sharp = _long_strands(sharp & above(step, max(faint, 3 * grain)))
    seeds = sharp & fainter(cv2.subtract(most, contrast), step, _INNER_SIDE) & differs & ~items
    if not cv2.countNonZero(seeds):
        return seeds
    # From each edge the item spreads inwards, and the background outwards, until they meet at the steepest place.
    markers = np.pad((~differs & _GROUND) | (seeds & _ITEM), 1).astype(np.int32)
    cv2.watershed(cv2.copyMakeBorder(picture, 1, 1, 1, 1, cv2.BORDER_REPLICATE), markers)
    return np.asarray(differs * (markers[1:-1, 1:-1] != _GROUND), np.uint8)


def _long_strands(edges: Pixels) -> Pixels:
    strands = cv2.findContours(edges, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    short = [strand for strand in strands if len(strand) < 2 * _SHORTEST_EDGE_PX]
    return np.asarray(cv2.drawContours(edges, short, -1, (0,), cv2.FILLED), np.uint8)
