"""The hidden machine's camera: every pixel looks at its own place on the belt."""

from collections.abc import Sequence
from math import cos, sin

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sorter.items import Floats, Pixels
from sorter.simulation.feed.truth import Truth
from sorter.simulation.items.sprite import Sprite, centroid_px
from sorter.simulation.practice.truth import HiddenTruth

_BARE_PICTURES = 5
_NOISE = 1.5
_CELL_PX = 8  # of the grid on which an item's patch is looked up
_BLUE, _BLACK = (190, 72, 38), (24, 25, 23)
_GAMMA = 1 / 1.6
_LENS_BLUR_PX = 0.6


class HiddenCamera:
    def __init__(self, truth: HiddenTruth) -> None:
        self._truth = truth
        self.exposure_ms = 2.2 * truth.right_exposure_ms
        self.balance_rgb: tuple[float, ...] = (1.0, 1.0, 1.0)
        column, row = np.meshgrid(*(np.arange(side) + 0.5 for side in truth.size_px))
        self._across_mm, self._along_mm = (side.astype(np.float32) for side in truth.belt_mm(column, row))
        self._places_mm = np.dstack([self._across_mm, self._along_mm])
        self._cells_mm = (self._across_mm + 1j * self._along_mm)[::_CELL_PX, ::_CELL_PX]
        x, y = 2 * column / truth.size_px[0] - 1, (2 * row / truth.size_px[1] - 1) * (not truth.lines_per_s)
        self.light = 1 - truth.falloff * (0.8 * ((x + 0.3) / 1.3) ** 2 + 0.2 * y**2)
        rng = np.random.default_rng([truth.seed, 6])
        self._noises = rng.standard_normal((_BARE_PICTURES, *column.shape, 3), np.float32) * _NOISE
        grooves = 1 - 0.1 * truth.blue_belt * np.cos(np.pi * self._across_mm / 9) ** 8
        self._belt = (grooves[..., None] * (_BLUE if truth.blue_belt else _BLACK)).astype(np.float32)
        self._textures: dict[Sprite, tuple[Pixels, Floats, float]] = {}
        self._gains = np.empty(0, np.float32)
        self._bare: list[Pixels] = []
        self.set(None, None)

    def set(self, exposure_ms: float | None, balance_rgb: Sequence[float] | None) -> None:
        wanted = exposure_ms or self.exposure_ms, tuple(balance_rgb or self.balance_rgb)
        if self._bare and wanted == (self.exposure_ms, self.balance_rgb):
            return
        self.exposure_ms, self.balance_rgb = wanted
        colour = np.multiply(self._truth.cast_bgr, self.balance_rgb[::-1]) * self.exposure_ms
        self._gains = (self.light[..., None] * (colour / self._truth.right_exposure_ms) ** _GAMMA).astype(np.float32)
        self._bare = [_bytes(self._belt * self._gains + noise) for noise in self._noises]

    def expose(self, sprites: Sequence[Sprite], scene: Truth, time_s: float, number: int) -> Pixels:
        """The picture at a time (its first row's, in line scan). `number` picks the noise."""
        number %= _BARE_PICTURES
        picture, items, lines_per_s = self._bare[number], scene.items, self._truth.lines_per_s
        if lines_per_s:
            times_s = time_s + np.arange(len(picture)) / lines_per_s
            across_mm, along_mm = items["x_mm"], _travelled_mm(scene, times_s[len(times_s) // 2])
            middle_mm, half_mm = 0.0, 1.5 * items["speed_mm_s"] * len(picture) / lines_per_s / 2
        else:
            across_mm, along_mm = scene.where(time_s)
            middle_mm = float(self._along_mm[len(picture) // 2, picture.shape[1] // 2])
            half_mm = np.full(len(items), middle_mm + 10)
        reach_mm = np.array([sprites[index].reach_mm for index in items["sprite"].tolist()])
        for index in (np.abs(along_mm - middle_mm) < half_mm + reach_mm).nonzero()[0].tolist():
            picture = picture.copy() if picture is self._bare[number] else picture
            if lines_per_s:
                moved_mm = _travelled_mm(Truth(items[index : index + 1], (), scene.acceleration_mm_s2), times_s)
                window, offsets_mm = self._scanned(across_mm[index], moved_mm, reach_mm[index])
            else:
                window, offsets_mm = self._framed(across_mm[index], along_mm[index], reach_mm[index])
            if offsets_mm.size:
                self._paint(picture, window, offsets_mm, sprites[items["sprite"][index]], items["angle"][index], number)
        return picture

    def _framed(self, across_mm: float, along_mm: float, reach_mm: float) -> tuple[tuple[slice, slice], np.ndarray]:
        margin_mm = 1.5 * _CELL_PX * self._truth.mm_per_px
        near = np.abs(self._cells_mm - np.complex64(complex(across_mm, along_mm))) < reach_mm + margin_mm
        window = _span(near.any(axis=1), _CELL_PX), _span(near.any(axis=0), _CELL_PX)
        return window, self._places_mm[window] - np.array([across_mm, along_mm], np.float32)

    def _scanned(self, across_mm: float, moved_mm: Floats, reach_mm: float) -> tuple[tuple[slice, slice], np.ndarray]:
        beside_mm = self._across_mm[0] - across_mm
        rows, columns = _span(np.abs(moved_mm) < reach_mm + 2, 1), _span(np.abs(beside_mm) < reach_mm + 2, 1)
        return (rows, columns), np.dstack(np.meshgrid(beside_mm[columns], -moved_mm[rows])).astype(np.float32)

    def _paint(
        self,
        picture: Pixels,
        window: tuple[slice, slice],
        offsets_mm: np.ndarray,
        sprite: Sprite,
        angle: float,
        number: int,
    ) -> None:
        texture, centre_px, mm_per_px = self._texture(sprite)
        turn = np.array([[cos(angle), sin(angle)], [-sin(angle), cos(angle)]]) / mm_per_px
        columns, rows = cv2.split(cv2.transform(offsets_mm, np.column_stack([turn, centre_px])))
        patch = cv2.remap(texture, columns, rows, cv2.INTER_LINEAR).astype(np.float32)
        alpha = patch[..., 3:] / 255
        lit = patch[..., :3] * self._gains[window] + self._noises[number][window] * alpha
        picture[window] = _bytes(lit + picture[window] * (1 - alpha))

    def _texture(self, sprite: Sprite) -> tuple[Pixels, Floats, float]:
        """With its colour weighted by alpha, and blurred as a pixel and the lens would."""
        if sprite not in self._textures:
            blur_px = _LENS_BLUR_PX * self._truth.mm_per_px / sprite.mm_per_px
            padded = np.pad(cv2.cvtColor(sprite.image, cv2.COLOR_RGBA2mRGBA), ((8, 8), (8, 8), (0, 0)))
            texture = np.asarray(cv2.GaussianBlur(padded, (0, 0), blur_px), np.uint8)
            self._textures[sprite] = texture, centroid_px(texture), sprite.mm_per_px
        return self._textures[sprite]


def _travelled_mm(scene: Truth, time_s: float | Floats) -> Floats:
    """Past the scan line. Unlike `Truth.where`, it has items speeding up before they get there too."""
    age_s, speed_mm_s = time_s - scene.items["enters_s"], scene.items["speed_mm_s"]
    gained_mm_s = np.maximum(scene.acceleration_mm_s2 * age_s, -speed_mm_s)
    return np.asarray(age_s * (speed_mm_s + gained_mm_s / 2))


def _span(chosen: ArrayLike, scale: int) -> slice:
    places = np.flatnonzero(chosen)
    return slice(places[0] * scale, (places[-1] + 1) * scale) if len(places) else slice(0, 0)


def _bytes(values: np.ndarray) -> Pixels:
    return np.asarray(cv2.convertScaleAbs(values), np.uint8)
