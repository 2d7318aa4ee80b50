"""Where a pixel lies, in mm to the right of and below the picture's top left corner."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sorter.config.line import Line, Optics
from sorter.items import Floats


@dataclass(frozen=True, slots=True)
class Scale:
    mm_per_px: float
    mm_per_row: float | None = None  # line scan only: how far the belt moves between rows
    optics: Optics | None = None

    @classmethod
    def of_line(cls, line: Line, speed_m_s: float | None = None) -> Self:
        if line.camera.rows_follow_belt:
            speed_m_s = None  # they are equally far apart at any speed
        mm_per_row = line.sensor.mm_per_row(speed_m_s or line.transport.speed_m_s)
        return cls(line.camera.mm_per_px, mm_per_row, line.optics)

    @property
    def mm2_per_px(self) -> float:
        """Without the lens."""
        return self.mm_per_px * (self.mm_per_row or self.mm_per_px)

    def to_mm(self, points_px: Floats) -> Floats:
        if self.mm_per_row is None:
            return self._through_lens(points_px)
        on_line_px = np.array(points_px, np.float64)
        on_line_px[:, 1] = 0
        points_mm = self._through_lens(on_line_px)
        points_mm[:, 1] = points_px[:, 1] * self.mm_per_row
        return points_mm

    def px_per_mm(self, points_px: Floats) -> Floats:
        """The 2x2 matrix that turns a small step in mm into pixels: one for each point, or one for all."""
        if self.optics is None:
            return np.array([[1 / self.mm_per_px, 0], [0, 1 / (self.mm_per_row or self.mm_per_px)]])
        here = self.to_mm(points_px)
        steps = [self.to_mm(points_px + step) - here for step in np.eye(2)]
        return np.linalg.inv(np.stack(steps, axis=2)).astype(np.float64)

    def _through_lens(self, points_px: Floats) -> Floats:
        if self.optics is None:
            return points_px * self.mm_per_px
        lens = self.optics
        offsets = points_px - lens.centre_px
        r2 = (offsets[:, :1] ** 2 + offsets[:, 1:] ** 2) / lens.radius_px**2
        homography = np.array(lens.homography)
        mapped = (points_px + offsets * r2 * (lens.k1 + lens.k2 * r2)) @ homography[:, :2].T + homography[:, 2]
        return np.asarray(mapped[:, :2] / mapped[:, 2:])
