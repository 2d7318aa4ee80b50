"""Finding the objects in one photo, with no stored background."""

import math
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike

from sorter.errors import SorterError
from sorter.items import Flags, Floats, Pixels
from sorter.vision.levels import distance, greatest_channel, unlikeness
from sorter.vision.outlines import Contour, Outlines
from sorter.vision.photo.backdrop import estimate_backdrop
from sorter.vision.photo.lone_item import mend_lone_item
from sorter.vision.photo.seams import split_heaps
from sorter.vision.thresholds import otsu
from sorter.vision.touching.splitter import at_border

MAX_SPECKS = 50_000  # objects, dust and the gaps between them
_FIRST_PASS_PIXELS = 1_500_000
_CLOSER_PASS_PIXELS = 16_000_000
_ENOUGH_AREA_PX = 400  # smaller items get a closer pass, if the photo has more pixels to give
_LEAST_CONTRAST = 16  # grey levels
_AMPLE_CONTRAST = 30  # what differs by this much is an object, however much more its neighbours differ
_DEEPEST_SHADOW = 0.45  # of the background's brightness
_DUST_AREA_PX = 10
_DUST_SHARE_OF_ITEM = 0.02  # by area
_DUST_SHARE_OF_PHOTO = (0.0025, 0.012)  # by width: below the first it is always dust, above the second never
_SLIVER = 0.2  # of the median item's area
_SQUARE = np.ones((3, 3), np.uint8)
_WIDE = np.ones((11, 11), np.uint8)
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


class Found(NamedTuple):
    outlines: Outlines  # in the photo's own pixels, from top to bottom
    clump: Flags  # several items that could not be told apart


def find_objects(photo: Pixels, split: bool = True) -> Found:
    """Everything that lies on the photo's plain background, but dust. Without `split`, what touches is one object."""
    step = _step_for(photo, _FIRST_PASS_PIXELS)
    picture, contrast, mask, contours, typical_area = _segment(photo, step)
    if contours and typical_area < _ENOUGH_AREA_PX:
        closer = max(int(step * math.sqrt(typical_area / _ENOUGH_AREA_PX)), _step_for(photo, _CLOSER_PASS_PIXELS))
        if closer < step:
            step = closer
            picture, contrast, mask, contours, _ = _segment(photo, step)
    clump = np.zeros(len(contours), bool)
    if split:
        contours, clump = mend_lone_item(picture, *split_heaps(contours, mask, picture, contrast))
    order = sorted(_without_slivers(contours, mask), key=lambda index: tuple(cv2.boundingRect(contours[index])[1::-1]))
    return Found(Outlines.from_contours([contours[index] for index in order], step), clump[order])


def _without_slivers(contours: list[Contour], mask: Pixels) -> list[int]:
    """The contours' indices, but for the tips of what lies nearly all outside the photo."""
    areas = [cv2.contourArea(contour) for contour in contours]
    inner = [not at_border(contour, mask) for contour in contours]
    whole = np.compress(inner, areas)
    least = _SLIVER * np.median(whole) if len(whole) else 0
    return [index for index, area in enumerate(areas) if inner[index] or area >= least]


def _step_for(photo: Pixels, pixels: int) -> int:
    return min(math.ceil(math.sqrt(photo.shape[0] * photo.shape[1] / pixels)), *photo.shape[:2])


def _segment(photo: Pixels, step: int) -> tuple[Pixels, Pixels, Pixels, list[Contour], float]:
    """The photo `step` times smaller, its contrast and mask, the contours but for dust, and their typical area."""
    picture = photo
    if step > 1:
        rows, columns = photo.shape[0] // step, photo.shape[1] // step
        whole_steps = photo[: rows * step, : columns * step]
        picture = np.asarray(cv2.resize(whole_steps, (columns, rows), interpolation=cv2.INTER_AREA), np.uint8)
    backdrop, stray = estimate_backdrop(picture)
    contrast = distance(picture, backdrop)
    mask = _mask_objects(picture, backdrop, stray, contrast)
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    areas = np.array([cv2.contourArea(contour) for contour in contours])
    always, never = ((share * max(mask.shape)) ** 2 for share in _DUST_SHARE_OF_PHOTO)
    kept = areas >= max(always, _DUST_AREA_PX)
    if not kept.any():
        return picture, contrast, mask, [], 0
    typical_area = areas[kept][typical_index(areas[kept])]
    kept &= areas >= min(_DUST_SHARE_OF_ITEM * typical_area, max(never, 10 * _DUST_AREA_PX))
    return picture, contrast, mask, list(compress(contours, kept)), float(np.median(areas[kept]))


def typical_index(areas: Floats) -> int:
    """The object that the median object pixel belongs to, which crumbs hardly change."""
    order = areas.argsort()
    return int(order[areas[order].cumsum().searchsorted(areas.sum() / 2)])


def _mask_objects(picture: Pixels, backdrop: Pixels, stray: float, sharp_contrast: Pixels) -> Pixels:
    calm = np.asarray(cv2.blur(picture, (3, 3)), np.uint8)
    contrast = unlikeness(calm, backdrop)
    threshold = max(_LEAST_CONTRAST, 5 * stray, min(otsu(contrast) / 2, _AMPLE_CONTRAST))
    differs = _above(contrast, threshold)
    left, top, width, height = cv2.boundingRect(differs)
    if not width:
        return differs
    if len(cv2.findContours(differs, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]) > MAX_SPECKS:
        raise SorterError(f"The photo has over {MAX_SPECKS:,} specks. Lay fewer items on a plainer background.")
    used = np.s_[max(top - 4, 0) : top + height + 4, max(left - 4, 0) : left + width + 4]
    mask: MatLike = _without_shadows(differs[used], calm[used], backdrop[used], threshold)
    # An edge lies at half of the item's own contrast, which for most items is well above the threshold.
    sharp = sharp_contrast[used]
    nearby = cv2.dilate(sharp, _DISC)
    rim = cv2.subtract(mask, cv2.erode(mask, _DISC))
    mask = cv2.morphologyEx(cv2.subtract(mask, rim, mask, _fainter(sharp, nearby, 0.4)), cv2.MORPH_OPEN, _CROSS)
    # The smallest gaps between items are blurred shut above. They are opened as holes, which leave outlines alone.
    differs[used] = cv2.subtract(mask, cv2.erode(mask, _SQUARE), mask, _fainter(sharp, nearby, 0.3))
    return differs


def _without_shadows(differs: Pixels, picture: Pixels, backdrop: Pixels, threshold: float) -> Pixels:
    """A shadow has the background's hue and a soft edge. A grey stone on white has the hue, but not the edge."""
    light = cv2.divide(greatest_channel(picture), greatest_channel(backdrop), scale=255)
    light = np.maximum(light, np.uint8(255 * _DEEPEST_SHADOW))
    dimmed = np.asarray(cv2.multiply(backdrop, cv2.merge([light] * 3), scale=1 / 255), np.uint8)
    coloured = differs & _above(unlikeness(picture, dimmed), threshold / 2)
    # A shadow's other edge is the item that casts it, so steps next to an item do not count.
    items = cv2.dilate(coloured, _DISC)
    brightness = greatest_channel(picture)
    for_most, for_least = cv2.subtract(brightness, items), cv2.max(brightness, items)
    step, slope = (cv2.subtract(cv2.dilate(for_most, near), cv2.erode(for_least, near)) for near in (_SQUARE, _WIDE))
    edges = differs & _above(step, threshold / 2) & ~_fainter(step, slope, 0.45)
    # Where a stone meets its own shadow it may have no edge, so it is whatever lies within the rest of its edge.
    within = np.zeros_like(edges)
    for edge in cv2.findContours(edges, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        cv2.fillConvexPoly(within, cv2.convexHull(edge), (255,))
    return coloured | (differs & within)


def _fainter(values: MatLike, than: MatLike, share: float) -> Pixels:
    return np.asarray(cv2.compare(values, cv2.convertScaleAbs(than, alpha=share), cv2.CMP_LT), np.uint8)


def _above(values: MatLike, threshold: float) -> Pixels:
    return np.asarray(cv2.threshold(values, threshold, 255, cv2.THRESH_BINARY)[1], np.uint8)
