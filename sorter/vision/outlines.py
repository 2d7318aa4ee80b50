"""The outlines of a picture's objects, packed into one array."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sorter.items import Floats, Ints

Contour = NDArray[Any]  # as OpenCV traces it

# A contour runs through the centres of an object's outermost pixels, on average this far inside its edge.
CONTOUR_INSET = 0.45


def as_complex(pairs: Floats) -> NDArray[np.complex128]:
    """As x + iy, which numpy works on several times quicker than on short rows."""
    return np.ascontiguousarray(pairs, np.float64).view(np.complex128)[:, 0]


def as_pairs(points: NDArray[np.complex128]) -> Floats:
    return points.view(np.float64).reshape(-1, 2)


@dataclass(frozen=True, slots=True)
class Outlines:
    points_px: Floats  # x and y of every corner of every polygon; a pixel's centre is at +0.5
    bounds: Ints  # polygon i is points_px[bounds[i] : bounds[i + 1]]
    inset_px: float = 0.0  # how far the polygons lie inside the true edges

    @classmethod
    def from_contours(
        cls, contours: Sequence[Contour], step: float = 1, origin_px: tuple[float, float] = (0, 0)
    ) -> Self:
        """From OpenCV contours of a mask whose pixels are `step` picture pixels wide and start at `origin_px`."""
        bounds = np.zeros(len(contours) + 1, np.intp)
        np.fromiter(map(len, contours), np.intp, len(contours)).cumsum(out=bounds[1:])
        points = np.concatenate(contours).reshape(-1, 2) if len(contours) else np.empty((0, 2))
        points_px = (points + 0.5) * step
        as_complex(points_px)[:] += complex(*origin_px)
        return cls(points_px, bounds, CONTOUR_INSET * step)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        bounds = np.concatenate([[0], *(part.corner_counts for part in parts)]).cumsum()
        return cls(np.concatenate([part.points_px for part in parts]), bounds, parts[0].inset_px)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def corner_counts(self) -> Ints:
        return self.bounds[1:] - self.bounds[:-1]

    def take(self, indices: Ints) -> Self:
        counts = self.corner_counts[indices]
        bounds = np.zeros(len(indices) + 1, np.intp)
        counts.cumsum(out=bounds[1:])
        corners = np.arange(bounds[-1]) + (self.bounds[indices] - bounds[:-1]).repeat(counts)
        return type(self)(self.points_px.take(corners, axis=0), bounds, self.inset_px)

    def split(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """Values that have a row for each corner, as an array for each polygon."""
        bounds = self.bounds.tolist()
        return [values[bounds[index] : bounds[index + 1]] for index in range(len(self))]

    def sums(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.add.reduceat(values, self.bounds[:-1])

    def ranges(self, values: Floats) -> tuple[Floats, Floats]:
        """Each polygon's least and greatest of values that have a row for each corner."""
        return np.minimum.reduceat(values, self.bounds[:-1]), np.maximum.reduceat(values, self.bounds[:-1])

    def following(self, values: NDArray[Any]) -> NDArray[Any]:
        """For each corner, the value at the next corner of its polygon."""
        shifted = np.empty_like(values)
        shifted[:-1] = values[1:]
        shifted[self.bounds[1:] - 1] = values[self.bounds[:-1]]
        return shifted
