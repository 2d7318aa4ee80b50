"""Finding the objects in a photo, with no stored background: all of a tray's, or the one that a photo is of."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from sorter.items import Flags, Pixels
from sorter.vision.outlines import Contour, Outlines
from sorter.vision.photo.clutter import require_items, require_plain_ground
from sorter.vision.photo.seams import split_heaps
from sorter.vision.photo.segment import Segmented, segment
from sorter.vision.photo.sizes import sort_by_size, typical_index

_FIRST_PASS_PIXELS = 1_500_000
_CLOSER_PASS_PIXELS = 16_000_000
_ENOUGH_AREA_PX = 400  # smaller items get a closer pass, if the photo has more pixels to give
_LEAST_AREA_PX = 12


class Found(NamedTuple):
    outlines: Outlines  # of the items, in the photo's own pixels, from top to bottom
    clump: Flags  # several items that could not be told apart
    fines: Outlines  # crumbs, which are not counted


def find_objects(photo: Pixels, split: bool = True) -> Found:
    """Everything that lies on the photo's plain background, but dust. Without `split`, what touches is one object."""
    seen, step = _segment_closely(photo)
    contours, clump = seen.contours, np.zeros(len(seen.contours), bool)
    if split:
        require_plain_ground(seen)
        contours, clump = split_heaps(seen)
        require_items(contours, clump, seen.mask)
    order = sorted(range(len(contours)), key=lambda index: tuple(cv2.boundingRect(contours[index])[1::-1]))
    items, fines = ([index for index in order if flags[index]] for flags in sort_by_size(contours, clump, seen.mask))
    return Found(
        Outlines.from_contours([contours[index] for index in items], step),
        clump[items],
        Outlines.from_contours([contours[index] for index in fines], step),
    )


def find_largest(picture: Pixels) -> list[Contour]:
    """In a BGR or BGRA photo of one item: the largest object, then any others of at least half its area."""
    seen, step = _segment_closely(picture)
    areas = [cv2.contourArea(contour) for contour in seen.contours]
    least_px = max(_LEAST_AREA_PX, max(areas, default=0) / 2)
    found = [seen.contours[index] for index in np.argsort(areas)[::-1] if areas[index] >= least_px]
    return [contour * step + step // 2 for contour in found]


def _segment_closely(photo: Pixels) -> tuple[Segmented, int]:
    step = _step_for(photo, _FIRST_PASS_PIXELS)
    seen = segment(_whole_steps(photo, step), step)
    if step == 1 or not seen.contours:
        return seen, step
    areas = np.array([cv2.contourArea(contour) for contour in seen.contours])
    usual_px = np.median(areas[areas >= 0.02 * areas[typical_index(areas)]])
    closer = max(int(step * math.sqrt(usual_px / _ENOUGH_AREA_PX)), _step_for(photo, _CLOSER_PASS_PIXELS))
    return (segment(_whole_steps(photo, closer), closer), closer) if closer < step else (seen, step)


def _step_for(photo: Pixels, pixels: int) -> int:
    return min(math.ceil(math.sqrt(photo.shape[0] * photo.shape[1] / pixels)), *photo.shape[:2])


def _whole_steps(photo: Pixels, step: int) -> Pixels:
    return photo[: photo.shape[0] // step * step, : photo.shape[1] // step * step]
