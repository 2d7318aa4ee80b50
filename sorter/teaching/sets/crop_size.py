"""Choosing a model's crop from the sizes of the items that it is taught on."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from sorter.items import Floats, Ints
from sorter.teaching.recipe import Recipe
from sorter.vision.crop import CropSpec

_SIDE_STEP_PX = 8
_MAX_ASPECT = 3
_MARGIN = 1.08  # a crop is centred on the centroid, which is not halfway between an item's ends


@dataclass(frozen=True)
class CropRequest:
    """What a recipe asks of its crops. The data decide the rest."""

    area_px: int = 64 * 48
    size_px: tuple[int, int] | None = None  # width and height, for a network that fixes them
    whole_picture: bool = False
    rim_px: int = 0
    blue_belt_rim_px: int = 0
    backdrop_reference: bool = False

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        return cls(**{field.name: getattr(recipe, field.name) for field in fields(cls)})


def choose_crop(request: CropRequest, extents: Floats, labels: Ints, in_mm: bool) -> CropSpec:
    """`extents` has each item's length and width, or each picture's width and height."""
    if in_mm and not request.whole_picture:
        length_mm, width_mm = _room_needed(extents, labels)
        width_px, height_px = request.size_px or _sides(request.area_px, length_mm / width_mm)
        mm_per_px = float(f"{max(length_mm / width_px, width_mm / height_px):.3g}")
        return CropSpec(width_px=width_px, height_px=height_px, mm_per_px=mm_per_px, rim_px=request.rim_px)
    aspect = float(np.median(extents[:, 0] / extents[:, 1]))
    width_px, height_px = request.size_px or _sides(request.area_px, aspect)
    return CropSpec(width_px=width_px, height_px=height_px, rim_px=request.rim_px, whole_picture=request.whole_picture)


def _room_needed(extents: Floats, labels: Ints) -> Floats:
    """Room for nearly every item. A few giants are cut off, so that they do not cost the others their detail."""
    largest_class = np.max([np.median(extents[labels == label], axis=0) for label in np.unique(labels)], axis=0)
    nearly_all = np.quantile(extents, 0.99, axis=0)
    return np.asarray(_MARGIN * np.clip(nearly_all, largest_class, 1.5 * largest_class))


def _sides(area_px: int, aspect: float) -> tuple[int, int]:
    aspect = min(max(aspect, 1 / _MAX_ASPECT), _MAX_ASPECT)
    height_px = _rounded((area_px / aspect) ** 0.5)
    return _rounded(height_px * aspect), height_px


def _rounded(side_px: float) -> int:
    return min(max(round(side_px / _SIDE_STEP_PX), 2) * _SIDE_STEP_PX, 1024)
