"""Perimeter, roundness and colour, which a lab wants beside an item's sizes."""

import numpy as np

from sorter.items import Floats, Pixels
from sorter.vision.crop import CropSpec, cut_crops
from sorter.vision.item_colour import face_of
from sorter.vision.outlines import CONTOUR_INSET, Outlines
from sorter.vision.scale import Scale
from sorter.vision.shapes import centroids, measure

COLOUR_CROP = CropSpec(width_px=48, height_px=32)
LAB = ("lab_l", "lab_a", "lab_b")
_BATCH = 500
_SMOOTHING = np.array([1, 6, 15, 20, 15, 6, 1]) / 64


def perimeters_mm(outlines: Outlines, scale: Scale, areas_mm2: Floats) -> Floats:
    """Of the outlines without their pixels' steps, which would add about a twentieth."""
    cell_px = max(outlines.inset_px / CONTOUR_INSET, 1)
    smooth = [_smoothed(corners, cell_px) for corners in outlines.split(outlines.points_px)]
    in_mm = Outlines(scale.to_mm(np.concatenate(smooth)), np.cumsum([0, *map(len, smooth)]))
    sides = np.linalg.norm(in_mm.following(in_mm.points_px) - in_mm.points_px, axis=1)
    # Smoothing shrinks an outline. Growing it evenly to the true area leaves perimeter² - 4π area as it is.
    excess = in_mm.sums(sides) ** 2 - 4 * np.pi * centroids(in_mm)[1]
    return np.asarray(np.sqrt(excess + 4 * np.pi * areas_mm2))


def roundness(areas: Floats, perimeters: Floats) -> Floats:
    """1 for a circle, and less for what is long or ragged."""
    return np.asarray(4 * np.pi * areas / np.maximum(perimeters, 1e-9) ** 2)


def colours(crops: Pixels) -> Floats:
    """A row of CIELAB for each crop. They were cut as COLOUR_CROP."""
    return np.array([face_of(crop, 0).mean_lab() for crop in crops]).reshape(-1, 3)


def colours_in(picture: Pixels, outlines: Outlines) -> Floats:
    batches = np.array_split(np.arange(len(outlines)), len(outlines) // _BATCH + 1)
    scale, parts = Scale(1), [outlines.take(batch) for batch in batches]
    crops = (cut_crops([picture] * len(part), part, measure(part, scale), scale, COLOUR_CROP) for part in parts)
    return np.concatenate([colours(each) for each in crops])


def _smoothed(corners: Floats, cell_px: float) -> Floats:
    ring = np.append(corners, corners[:1], axis=0) @ (1, 1j)
    along_px = np.append(0, np.abs(np.diff(ring)).cumsum())
    count, reach = max(round(along_px[-1] / cell_px), 8), len(_SMOOTHING) // 2
    places_px = np.arange(-reach, count + reach) % count * along_px[-1] / count
    points = np.convolve(np.interp(places_px, along_px, ring), _SMOOTHING, "valid")
    return np.column_stack([points.real, points.imag])
