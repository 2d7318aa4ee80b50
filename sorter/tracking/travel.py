"""From the picture's mm to the machine's: across from its left (or top) edge, along from its upstream edge."""

import numpy as np

from sorter.config.line import Line
from sorter.items import Floats
from sorter.vision.scale import Scale


class Travel:
    def __init__(self, line: Line, width_px: int, height_px: int) -> None:
        self._scale = Scale.of_line(line)
        self.sideways = line.sideways
        self.backwards = line.transport.direction in ("left", "up")
        far_edge_px = (width_px, height_px / 2) if self.sideways else (width_px / 2, height_px)
        self._far_edge_mm = self._scale.to_mm(np.array([far_edge_px], float))[0, 0 if self.sideways else 1]

    def locate(self, points_px: Floats) -> Floats:
        points_mm = self._scale.to_mm(points_px)
        if self.sideways:
            points_mm = points_mm[:, ::-1].copy()
        if self.backwards:
            points_mm[:, 1] = self._far_edge_mm - points_mm[:, 1]
        return points_mm
