"""Crops at the camera's own resolution, for teaching any later model and for people to look at."""

import math
from typing import NamedTuple

import numpy as np

from sorter.items import Ints, Pixels
from sorter.runtime.runner import Step
from sorter.teaching.sets.teaching_set import kept_rim_px
from sorter.view import View
from sorter.vision.crop import CropSpec, cut_crops
from sorter.vision.outlines import Outlines
from sorter.vision.scale import Scale
from sorter.vision.shapes import measure

_MAX_SIDE_PX = 1024
_ROOM = 1.4  # an item's centroid may lie far from its middle


class CloseUp(NamedTuple):
    crop: Pixels
    rimmed: Pixels  # the same with some belt around it, for a model that looks at that
    mm_per_px: float  # the picture's own, unless the item is very large


def close_up(image: Pixels, outline: Outlines, scale: Scale) -> CloseUp:
    shapes = measure(outline, scale)
    mm_per_px = max(scale.mm_per_px, _ROOM * float(shapes.length_mm[0]) / (_MAX_SIDE_PX - 9))
    width_px, height_px = (math.ceil(_ROOM * side[0] / mm_per_px) + 8 for side in (shapes.length_mm, shapes.width_mm))
    rim_px = kept_rim_px(mm_per_px)
    specs = (CropSpec(width_px=width_px, height_px=height_px, mm_per_px=mm_per_px, rim_px=px) for px in (0, rim_px))
    crop, rimmed = (cut_crops([image], outline, shapes, scale, spec)[0] for spec in specs)
    return CloseUp(crop, rimmed, mm_per_px)


def line_close_ups(step: Step, rows: Ints, view: View) -> list[CloseUp]:
    """Of some of a step's items, with the lens and the light corrected as they are for grading."""
    if step.settled is None:
        return []
    found = []
    for row in rows:
        outline = step.settled.outlines.take(np.array([row]))
        found.append(close_up(step.settled.images[row], outline, view.scale))
        for crop in (found[-1].crop, found[-1].rimmed):
            view.correct_colour(crop[None], outline.points_px.mean(axis=0, keepdims=True))
    return found
