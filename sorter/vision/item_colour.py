"""An item's colour in CIELAB, and how much of it is spotted."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from sorter.items import Flags, Floats, Pixels
from sorter.vision.crop import item_mask

# Depth runs from 0 at the outline to 1 in the middle. Near the outline, a round item is shaded and mirrors the belt.
_LEAST_DEPTH, _FLAT_DEPTH = 0.25, 0.5
_SHADE_AT_OUTLINE = 0.3  # of the lightness
_TINT_AT_OUTLINE = 2  # times a spot's
_HUE_SAMPLES = 64
_STEPS, _ZERO = np.array([255 / 100, 1, 1]), np.array([0, 128, 128])  # of OpenCV's eight bits


class Face(NamedTuple):
    """The part of an item that shows its own colour, within a box."""

    lab: Pixels
    depth: np.ndarray
    inside: Flags
    item_px: int  # of the whole item

    def mean_lab(self) -> Floats:
        return np.asarray((cv2.mean(self.lab, self.inside.view(np.uint8))[:3] - _ZERO) / _STEPS)

    def spotted_share(self, usual_lightness: float, contrast: float) -> float:
        """What is darker than the product, or of another hue than its item, by `contrast` times the usual lightness."""
        lightness, *hue = (plane[self.inside] for plane in cv2.split(self.lab))
        rounding = np.maximum(1 - self.depth[self.inside] / _FLAT_DEPTH, 0)
        dark = lightness < float(_STEPS[0] * usual_lightness) * (1 - contrast - _SHADE_AT_OUTLINE * rounding)
        red, yellow = (plane - _middle(plane) for plane in hue)
        least_tint = contrast * usual_lightness * (1 + _TINT_AT_OUTLINE * rounding)
        return np.count_nonzero(dark | (red * red + yellow * yellow > least_tint * least_tint)) / self.item_px


def face_of(crop: Pixels, rim_px: int) -> Face:
    mask = item_mask(crop)
    cv2.fillPoly(mask, cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], (255,))  # black spots
    left, top, width, height = cv2.boundingRect(mask)
    box = np.s_[top : top + max(height, 1), left : left + max(width, 1)]
    framed = cv2.copyMakeBorder(mask[box], 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    inward_px = cv2.distanceTransform(framed, cv2.DIST_L2, 3)[1:-1, 1:-1]
    deepest_px = float(inward_px.max())
    rim = min(rim_px, deepest_px - 0.5)  # of a sliver, something is left
    depth = (inward_px - rim) / (deepest_px - rim)
    lab = np.asarray(cv2.cvtColor(crop[box], cv2.COLOR_BGR2Lab), np.uint8)
    return Face(lab, depth, depth > _LEAST_DEPTH, int(np.count_nonzero(depth > 0)))


def lab_of(rgb: Sequence[int]) -> Floats:
    return np.asarray((cv2.cvtColor(np.array([[rgb]], np.uint8), cv2.COLOR_RGB2Lab)[0, 0] - _ZERO) / _STEPS)


def median_rgb(crops: Pixels, rim_px: int) -> tuple[int, int, int]:
    """The usual colour of some items."""
    lab = np.median([face_of(crop, rim_px).mean_lab() for crop in crops], axis=0) * _STEPS + _ZERO
    red, green, blue = cv2.cvtColor(lab.round().astype(np.uint8)[None, None], cv2.COLOR_Lab2RGB)[0, 0].tolist()
    return red, green, blue


def _middle(values: np.ndarray) -> np.float32:
    some = np.sort(values[:: len(values) // _HUE_SAMPLES + 1])
    return np.float32(some[len(some) // 2])
