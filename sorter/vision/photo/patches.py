"""Making an item whole again where its mould or its crease is nearly the colour of the background."""

import math

import cv2
import numpy as np

from sorter.items import Pixels
from sorter.vision.outlines import Contour
from sorter.vision.touching.pieces import solidity

_LEAST_AREA_PX = 80
_WHOLE, _HALVES = 0.985, 0.975  # of its convex hull
_STAIRS_PX = 0.25  # what the steps of a pixel outline take from its area
_ROUND_HOLE = 0.88  # of its convex hull
_MOST_EDGES = 16  # parts and holes; a heap has more
_OVAL = 0.9  # overlap with the ellipse that fits best
_FADED = 0.4  # what is left of a patch's contrast just outside it; a shadow has more
_FLAT = 0.7  # a shadow goes on deepening inwards
_LEAST_PATCHED = 0.04  # of the blob
_BETWEEN = 0.9  # of the blob
_BLUR_PX = 2  # by which the blob is wider than its item
_BANDS_PX = ((1.5, 3.5), (1.5, 8), (-3, -1.5))  # inwards from its outline
_LEAST_SAMPLES = 12
_WIDEST_CREASE = 0.2  # of the item's width
_MARGIN_PX = 4
_SQUARE = np.ones((3, 3), np.uint8)
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


def mend_patches(mask: Pixels, differs: Pixels, sure: Pixels, pale: Pixels, contrast: Pixels) -> None:
    """Each blob of what `differs` at all is looked at as a whole, and may fill what the mask lacks of it."""
    joined = cv2.morphologyEx(cv2.morphologyEx(differs, cv2.MORPH_CLOSE, _SQUARE), cv2.MORPH_OPEN, _DISC)
    for blob in _outlines(joined):
        if cv2.contourArea(blob) < _LEAST_AREA_PX:
            continue
        left, top, width, height = cv2.boundingRect(blob)
        origin = max(left - _MARGIN_PX, 0), max(top - _MARGIN_PX, 0)
        box = np.s_[origin[1] : top + height + _MARGIN_PX, origin[0] : left + width + _MARGIN_PX]
        own = _filled([blob - origin], mask[box])
        parts = _outlines(mask[box] & own)
        if not parts or (len(parts) == 1 and _is_whole(parts[0], _WHOLE)):
            continue
        edges = cv2.findContours(sure[box] & own, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        may_be_mottled = ((pale[box] & own).any() or len(parts) > 2) and len(edges) <= _MOST_EDGES
        if may_be_mottled and _is_oval(blob - origin, own) and _is_patched(own, parts, sure[box], contrast[box]):
            mask[box] |= np.asarray(cv2.erode(own, _SQUARE), np.uint8)
        elif len(parts) > 1:
            mask[box] |= _across_crease(parts, own)


def fill_faces(mask: Pixels, sure: Pixels) -> None:
    """Of a bean as dark as the table only the rim shows. Its face is a round hole; gaps between beans have corners."""
    edges, tree = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    for index, hole in enumerate(edges):
        area_px = cv2.contourArea(hole)
        if tree[0, index, 3] < 0 or area_px < _LEAST_AREA_PX or solidity(hole, area_px) < _ROUND_HOLE:
            continue
        if np.mean(sure[tuple(hole[:, 0].T[::-1])] > 0) < 0.25:
            cv2.drawContours(mask, [hole], 0, (255,), cv2.FILLED)


def _outlines(mask: np.ndarray) -> list[Contour]:
    return list(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0])


def _filled(outlines: list[Contour], like: Pixels) -> Pixels:
    return np.asarray(cv2.drawContours(np.zeros_like(like), outlines, -1, (255,), cv2.FILLED), np.uint8)


def _is_whole(outline: Contour, least: float) -> bool:
    return solidity(outline, cv2.contourArea(outline) + _STAIRS_PX * len(outline)) > least


def _is_oval(blob: Contour, own: Pixels) -> bool:
    ellipse = cv2.fitEllipseDirect(blob)
    shared_px = cv2.countNonZero(cv2.bitwise_and(cv2.ellipse(np.zeros_like(own), ellipse, (255,), cv2.FILLED), own))
    return shared_px > _OVAL * (cv2.countNonZero(own) + math.pi / 4 * math.prod(ellipse[1]) - shared_px)


def _is_patched(own: Pixels, parts: list[Contour], sure: Pixels, contrast: Pixels) -> bool:
    """A shadow lies around its item, and fades. Patches lie between the plain parts, or end sharply."""
    depth = cv2.distanceTransform(own, cv2.DIST_L2, 3) - cv2.distanceTransform(~own, cv2.DIST_L2, 3)
    inner = depth > _BLUR_PX
    if np.mean(sure[inner] == 0) <= _LEAST_PATCHED:
        return False
    hull = _filled([cv2.convexHull(np.concatenate(parts))], own)
    if np.mean(hull[inner] > 0) > _BETWEEN:
        return True
    clear = cv2.dilate(sure, _DISC) == 0
    rim, deeper, outside = (contrast[clear & (depth > low) & (depth < high)] for low, high in _BANDS_PX)
    if min(rim.size, outside.size) < _LEAST_SAMPLES:
        return False
    level = np.median(rim)
    return bool(np.median(outside) < _FADED * level and level > _FLAT * np.quantile(deeper, 0.8))


def _across_crease(parts: list[Contour], own: Pixels) -> Pixels:
    """Two halves make a smooth whole. Two items side by side leave a notch at each end."""
    width_px = min(cv2.minAreaRect(np.concatenate(parts))[1])
    if sum(map(cv2.contourArea, parts)) > 2 * width_px**2 or max(map(cv2.contourArea, parts)) < width_px**2 / 8:
        return np.zeros_like(own)
    side = 2 * math.ceil(_WIDEST_CREASE * width_px / 2) + 1
    halves = _filled(parts, own)
    padded = np.pad(halves, side)
    closed = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, cv2.getStructuringElement(cv2.MORPH_RECT, (side, side)))
    wholes = _outlines(closed[side:-side, side:-side].copy())
    return _filled(wholes if len(wholes) == 1 and _is_whole(wholes[0], _HALVES) else [], own) & ~halves
