"""One item's picture with its scale and class: what feeds and rendered data sets are made of."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from sorter.items import Floats, Pixels


@dataclass(frozen=True, eq=False)
class Sprite:
    views: tuple[Pixels, ...]  # blue, green, red and straight alpha; later views are rolled about the long axis
    mm_per_px: float
    label: str
    damaged_share: float = 0.0  # of the first view's area, where the skin is missing
    back: Pixels | None = None  # the other side, as if seen through the item; by default it is the same

    @property
    def turned_over(self) -> "Sprite":
        return self if self.back is None else replace(self, views=(self.back,), back=self.image)

    @property
    def image(self) -> Pixels:
        return self.views[0]

    @cached_property
    def area_mm2(self) -> float:
        return float(self.image[..., 3].sum()) / 255 * self.mm_per_px**2

    @cached_property
    def hull_mm(self) -> Floats:
        """The corners of the convex hull, to the right of and below the centroid."""
        solid = cv2.findNonZero((self.image[..., 3] > 127).astype(np.uint8))
        return (cv2.convexHull(solid).reshape(-1, 2) - centroid_px(self.image)) * self.mm_per_px

    @cached_property
    def size_mm(self) -> tuple[float, float]:
        """Length and width of the smallest rectangle around it."""
        width, length = sorted(cv2.minAreaRect(self.hull_mm.astype(np.float32))[1])
        return length + self.mm_per_px, width + self.mm_per_px

    @cached_property
    def reach_mm(self) -> float:
        """From the centroid to the farthest point."""
        return float(np.hypot(*self.hull_mm.T).max()) + self.mm_per_px


def centroid_px(image: Pixels) -> Floats:
    """Column and row of a view's centroid, as array indices."""
    moments = cv2.moments(image[..., 3])
    return np.array([moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]])
