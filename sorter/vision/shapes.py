"""Centre, direction, length, width and area of outlines."""

from dataclasses import dataclass

import numpy as np

from sorter.items import Floats, Ints
from sorter.vision.outlines import Outlines, as_complex, as_pairs
from sorter.vision.scale import Scale


@dataclass(frozen=True, slots=True)
class Shapes:
    centre_px: Floats  # the centroid
    axis: Floats  # unit vector along the length, in the picture's mm
    length_mm: Floats
    width_mm: Floats
    area_mm2: Floats

    def take(self, indices: Ints) -> "Shapes":
        return Shapes(*(getattr(self, name)[indices] for name in self.__slots__))


def centroids(outlines: Outlines) -> tuple[Floats, Floats]:
    """Each polygon's centroid and area, in pixels."""
    points = as_complex(outlines.points_px)
    following = outlines.following(points)
    cross = points.real * following.imag - following.real * points.imag
    doubled = outlines.sums(cross)
    flat = np.abs(doubled) < 1e-6
    centres = as_pairs(outlines.sums((points + following) * cross)) / (3 * (doubled + flat))[:, None]
    if flat.any():
        centres[flat] = as_pairs(outlines.sums(points) / outlines.corner_counts)[flat]
    return centres, np.abs(doubled) / 2


def measure(outlines: Outlines, scale: Scale) -> Shapes:
    """Length and width are the extents along and across the axis of least inertia, as calipers would give them."""
    centre_px, _ = centroids(outlines)
    counts = outlines.corner_counts
    # As complex numbers, the second moments' direction and the turn onto it are each one product.
    corner = as_complex(scale.to_mm(outlines.points_px)) - as_complex(scale.to_mm(centre_px)).repeat(counts)
    following = outlines.following(corner)
    cross = (corner.conj() * following).imag
    signed_area = outlines.sums(cross) / 2
    stretch = outlines.sums(cross * (corner * (corner + following) + following * following)) * np.sign(signed_area)
    axis = np.exp(0.5j * np.angle(stretch))
    low, high = outlines.ranges(as_pairs(corner * axis.conj().repeat(counts)))
    inset_mm = outlines.inset_px * scale.mm_per_px
    # The outermost corner is nearer to the true edge than the average one.
    extents = np.maximum(high - low + 1.4 * inset_mm, scale.mm_per_px)
    area_mm2 = np.abs(signed_area) + outlines.sums(np.abs(following - corner)) * inset_mm + np.pi * inset_mm**2
    return Shapes(
        centre_px,
        as_pairs(axis),
        np.maximum(extents[:, 0], extents[:, 1]),
        np.minimum(extents[:, 0], extents[:, 1]),
        np.maximum(area_mm2, np.abs(signed_area) / 2),  # taking off a blurred rim must not wipe out a sliver
    )
