"""A lit solid of revolution seen from above, with tools to paint on its surface. Every rendered item is one."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from sorter.items import Floats, Pixels

Plane = NDArray[np.floating[Any]]

STATIONS = np.linspace(-1, 1, 161)  # places along the axis at which a shape is given, from tip to tip
_OVERSAMPLE = 3


def ramp(value: Plane, zero_at: float, one_at: float) -> Plane:
    return np.clip((value - zero_at) / (one_at - zero_at), 0, 1).astype(np.float32)


def oval(squareness: float, taper: float = 0.0) -> Floats:
    """A profile that peaks at 1: an ellipse at a squareness of 2, an egg with some taper."""
    profile: Floats = (1 - np.abs(STATIONS) ** squareness) ** (1 / squareness) * (1 + taper * STATIONS)
    return profile / float(profile.max())


def wobble(rng: np.random.Generator, knots: int) -> Floats:
    """A smooth random curve over the stations, of about unit size."""
    waves = np.arange(1, knots + 1)[:, None]
    curve = rng.normal(size=(knots, 1)) * np.sin(waves * STATIONS * 1.6 + rng.uniform(0, 6.3, (knots, 1)))
    return np.asarray(curve.sum(axis=0) / np.sqrt(knots / 2))


class Body:
    """The long axis runs down the picture. Paint is tied to the surface, so it turns with `roll`."""

    def __init__(
        self,
        rng: np.random.Generator,
        mm_per_px: float,
        roll: float,
        length_mm: float,
        radius_mm: Floats,
        sway_mm: Floats,
    ) -> None:
        self.rng, self.mm_per_px, self.length_mm = rng, mm_per_px, length_mm
        self.girth_mm = float(2 * np.pi * radius_mm.max())
        rows = int(length_mm / mm_per_px) + 6
        columns = int(2 * (radius_mm + np.abs(sway_mm)).max() / mm_per_px) + 6

        def grid(fineness: int) -> tuple[Plane, Plane, Plane]:
            down, right = ((np.arange(n * fineness) + 0.5) / fineness - n / 2 for n in (rows, columns))
            station = down[:, None] * mm_per_px / (length_mm / 2)
            off_axis = right * mm_per_px - np.interp(station, STATIONS, sway_mm * np.cos(roll))
            radius = np.interp(station, STATIONS, radius_mm, left=0, right=0)
            return station.astype(np.float32), off_axis.astype(np.float32), radius.astype(np.float32)

        _, off_axis, radius = grid(_OVERSAMPLE)
        inside = (np.abs(off_axis) < radius).astype(np.float32)
        self.alpha: Plane = np.asarray(cv2.resize(inside, (columns, rows), interpolation=cv2.INTER_AREA))
        station, off_axis, radius = grid(1)
        self.along: Plane = np.repeat(station, columns, axis=1)  # -1 to 1
        self.across: Plane = np.clip(off_axis / np.maximum(radius, 1e-3), -1, 1)  # -1 to 1
        self.around: Plane = (np.arcsin(self.across) + roll + np.pi) % (2 * np.pi) - np.pi  # 0 faces up, unrolled
        self.height_mm: Plane = np.sqrt(np.maximum(radius**2 - off_axis**2, 0))
        self.colour: Plane = np.zeros((rows, columns, 3), np.float32)

    def noise(self, cell_mm: float, stretch: float = 1.0) -> Plane:
        """Smooth noise of about unit size, its cells `stretch` times longer along the axis."""
        shape = int(self.length_mm / (cell_mm * stretch)) + 3, int(self.girth_mm / cell_mm) + 2
        cells = self.rng.standard_normal(shape, np.float32)
        column, row = (self.around / (2 * np.pi) + 0.5) * shape[1], (self.along + 1) / 2 * (shape[0] - 1)
        return np.asarray(cv2.remap(cells, column, row, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP))

    def distance_mm(self, along: float, around: float, stretch: float = 1.0) -> Plane:
        """Over the surface, from one point of it."""
        sideways = (self.around - around) * self.girth_mm / (2 * np.pi)
        return np.asarray(np.hypot((self.along - along) * self.length_mm / 2 / stretch, sideways))

    def paint(self, bgr: ArrayLike, cover: Plane | float = 1.0) -> None:
        self.colour += (np.asarray(bgr, np.float32) - self.colour) * np.asarray(cover, np.float32)[..., None]

    def darken(self, share: Plane) -> None:
        self.colour *= 1 - share[..., None]

    def lit(self, rim_bgr: ArrayLike = (0.4, 0.4, 0.4), falloff: float = 1.0, gloss: float = 0.0) -> Pixels:
        """Under a ring light: `rim_bgr` is the share of each colour that a surface seen edge-on sends back."""
        height = cv2.GaussianBlur(self.height_mm.astype(np.float32), (0, 0), max(0.15 / self.mm_per_px, 0.5))
        down, right = np.gradient(height, self.mm_per_px)
        lamp = self.rng.normal(0, 0.12, 2)
        facing = np.clip((1 + lamp[0] * down + lamp[1] * right) / np.sqrt(1 + down**2 + right**2), 0, 1)[..., None]
        rim = np.asarray(rim_bgr, np.float32)
        shaded = self.colour * (rim + (1 - rim) * facing**falloff) + 255 * gloss * facing**24
        return np.clip(np.dstack([shaded, self.alpha * 255]) + 0.5, 0, 255).astype(np.uint8)
