"""From the opposite camera's millimetres and stamps to the first camera's."""

from typing import NamedTuple, Self

import numpy as np

from sorter.config.line import Line
from sorter.tracking.settled import Motion
from sorter.view import View


class Placement(NamedTuple):
    left_mm: float = 0  # where the camera's own zero lies across
    sign: float = 1  # -1 if its picture is mirrored
    along_mm: float = 0
    later_s: float = 0  # by which its stamps are

    @classmethod
    def of(cls, line: Line, view: View) -> Self:
        """Of a line's opposite camera, whose view this is."""
        camera = line.opposite_camera
        assert camera
        later_s = (camera.delay_ms - line.camera.delay_ms) / 1000
        if camera.mirrored:
            return cls(camera.across_mm + view.size_mm[0], -1, camera.along_mm, later_s)
        return cls(camera.across_mm, 1, camera.along_mm, later_s)

    def apply(self, motion: Motion) -> Motion:
        flip = np.array([self.sign, 1])
        return Motion(
            motion.time_s - self.later_s,
            motion.position_mm * flip + (self.left_mm, self.along_mm),
            motion.velocity_mm_s * flip,
            motion.velocity_sd_mm_s,
            motion.half_size_mm,
            motion.acceleration_mm_s2,
        )
