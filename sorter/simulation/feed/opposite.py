"""A simulated run as its opposite camera sees it."""

from dataclasses import replace
from functools import lru_cache
from math import inf, isclose

import cv2
import numpy as np

from sorter.errors import SorterError
from sorter.items import Pixels
from sorter.simulation.feed import Feed, frame_period_s
from sorter.simulation.feed.camera import SimulatedCamera, upright_size_px
from sorter.simulation.scene import Scene

_OWN_SEED = 7919
_SCAN_ROWS, _AREA_MM = 100, 110
_NEVER = 2**40  # frames


class OppositeFeed(Feed):
    """Of `scene`, only what concerns the camera and the background counts. `truth` is still the first camera's."""

    def __init__(self, first: Feed, scene: Scene | None = None) -> None:
        if (camera := first.line.opposite_camera) is None:
            raise SorterError("The line has no `opposite_camera`.")
        vars(self).update(vars(first))
        self.line, self._seed, self._place = first.line.sides[1], first._seed + _OWN_SEED, camera
        self.scene = scene = scene or opposite_scene(first)
        self._pictures, self._paintings, self._paint = {}, {}, lru_cache(3)(self._paint_anew)
        self.frame_s = frame_period_s(self.line, scene)
        frames = round(self.lap_s / self.frame_s)
        self._lap_frames = frames if isclose(frames * self.frame_s, self.lap_s) else _NEVER
        backs = [sprite.turned_over for sprite in self.sprites]
        self._camera = SimulatedCamera(self.line, backs, scene, self._seed, self.lap_s)
        view_mm = self.line.sensor.view_rows(upright_size_px(self.line, scene)[1]) * camera.mm_per_px
        self._ahead_s, self._behind_s = self._reach_s(camera.along_mm, camera.along_mm + view_mm)
        if self.seconds < inf:
            self.duration_s += max(self._behind_s - first._behind_s, 0)

    def _paint_anew(self, number: int) -> Pixels:
        time_s = number * self.frame_s
        near = self._near(number).seen_from(self._place.across_mm, self._place.along_mm)
        picture = self._camera.paint(near, time_s)
        return np.asarray(cv2.flip(picture, 1), np.uint8) if self._place.mirrored else picture


def opposite_scene(first: Feed) -> Scene:
    """The first camera's, in a picture of the same size in millimetres."""
    line, scene, own = first.line, first.scene, first.line.sides[1]
    across_px, along_px = upright_size_px(line, scene)
    zoom = line.camera.mm_per_px / own.camera.mm_per_px
    rows = line.sensor.view_rows(along_px) * zoom or _AREA_MM / own.camera.mm_per_px
    size_px = 2 * round(across_px * zoom / 2), own.sensor.view_rows(2 * round(rows / 2)) or _SCAN_ROWS
    size_px = size_px[::-1] if own.sideways else size_px
    size_px = own.camera.width_px or size_px[0], own.camera.height_px or size_px[1]
    return replace(scene, size_px=size_px, frames_per_s=None)


def feed_sides(first: Feed) -> list[Feed]:
    """One for each of the line's cameras."""
    return [first, OppositeFeed(first)] if first.line.opposite_camera else [first]
