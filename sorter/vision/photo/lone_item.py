"""Recognising a close photo of one item, which leaves too little background for the search that suits a tray."""

from itertools import compress

import cv2
import numpy as np

from sorter.items import Flags, Pixels
from sorter.vision.levels import unlikeness
from sorter.vision.outlines import Contour, Outlines
from sorter.vision.photo.find_item import find_item, find_largest
from sorter.vision.touching.pieces import solidity, thickness
from sorter.vision.touching.splitter import Splitter, at_border

_FILLS = 0.2  # of the photo
_SAME_OUTLINE, _SAME_OBJECT = 0.85, 0.5  # overlap
_STALK = 0.3  # of the thickest piece's thickness
_WELL_FORMED, _RAGGED = 0.88, 0.75  # of its convex hull
_ALIKE = 0.3  # of the largest's area
_MANY, _COVER = 4, 0.6
_EDGE_LEVELS = 12
_EDGE_REACH = 0.015  # of the photo's longer side
_EDGE_SAMPLES = 64


def mend_lone_item(picture: Pixels, contours: list[Contour], clump: Flags) -> tuple[list[Contour], Flags]:
    """What was found in the picture; but where one item fills it, that item whole, and whatever lies clear of it."""
    largest = find_largest(picture)
    area_px = cv2.contourArea(largest[0]) if len(largest) == 1 else 0
    if area_px < _FILLS * picture.shape[0] * picture.shape[1]:
        return contours, clump
    item = largest[0]
    if clump.tolist() == [False] and _overlap(contours[0], item) > _SAME_OUTLINE:
        return contours, clump
    mask = np.zeros(picture.shape[:2], np.uint8)
    cv2.fillPoly(mask, [item], (255,))
    on_item = [bool(mask[contour[:, 0, 1], contour[:, 0, 0]].any()) for contour in contours]
    parts = list(compress(contours, on_item))
    if _are_several(parts, area_px) or not _has_edge(item, picture):
        return contours, clump
    pieces, heaped = Splitter(unhurried=True).split([item], mask, picture)
    thicknesses = [thickness(piece, []) for piece in pieces]
    if sum(each > _STALK * max(thicknesses) for each in thicknesses) > 1 or heaped.any():
        return contours, clump
    # At the border of so close a photo are dim corners and the edge of the sheet.
    others = [index for index, contour in enumerate(contours) if not (on_item[index] or at_border(contour, mask))]
    others = [index for index in others if _has_edge(contours[index], picture)]
    return [item, *(contours[index] for index in others)], np.concatenate([[False], clump[others]])


def as_taught(photo: Pixels, outlines: Outlines) -> Outlines:
    """A photo's only item as teaching outlines it, since a model notices a rim of one pixel. Several are left alone."""
    item = find_item(photo) if len(outlines) == 1 else None
    if item is None or _overlap(item, outlines.points_px.astype(np.int32)[:, None]) < _SAME_OBJECT:
        return outlines
    return Outlines.from_contours([item])


def _overlap(one: Contour, other: Contour) -> float:
    """The area that they share, over the area that they cover."""
    left, top, width, height = cv2.boundingRect(np.concatenate([one, other]))
    masks = np.zeros((2, height, width), np.uint8)
    for mask, contour in zip(masks, (one, other), strict=True):
        cv2.fillPoly(mask, [contour], (255,), offset=(-left, -top))
    return cv2.countNonZero(masks[0] & masks[1]) / cv2.countNonZero(masks[0] | masks[1])


def _are_several(parts: list[Contour], whole_px: float) -> bool:
    """Touching items make up the whole, and are many, or well formed and alike. The scraps of a dull leaf are not."""
    areas = [(cv2.contourArea(part), part) for part in parts]
    small = [area_px for area_px, part in areas if area_px < whole_px / _MANY and solidity(part, area_px) > _RAGGED]
    if sum(small) > _COVER * whole_px:
        return True
    formed = [area_px for area_px, part in areas if solidity(part, area_px) > _WELL_FORMED]
    least_px = _ALIKE * max(formed, default=0)
    return sum(area_px > least_px for area_px in formed) > 1 and sum(formed) > whole_px / 2


def _has_edge(contour: Contour, picture: Pixels) -> bool:
    """Whether colour steps across most of the outline. A pool of light or a dim corner only fades."""
    corners = contour[:, 0].astype(np.float64)
    along = np.concatenate([[0], np.linalg.norm(np.roll(corners, -1, axis=0) - corners, axis=1).cumsum()[:-1]])
    length_px = cv2.arcLength(contour, True)
    stops = np.linspace(0, length_px, _EDGE_SAMPLES, endpoint=False)
    points = np.column_stack([np.interp(stops, along, axis, period=length_px) for axis in corners.T])
    normals = (np.roll(points, 1, axis=0) - np.roll(points, -1, axis=0))[:, ::-1] * (1, -1)
    normals *= max(_EDGE_REACH * max(picture.shape), 2) / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-9)
    sides = np.array([points - normals, points + normals]).round().astype(int)
    sides = sides[:, ((sides >= 0) & (sides < picture.shape[1::-1])).all(axis=(0, 2))]
    if not sides.size:
        return False
    one, other = picture[sides[..., 1], sides[..., 0]][:, None]
    return bool(np.median(unlikeness(one, other)) > _EDGE_LEVELS)
