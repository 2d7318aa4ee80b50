"""The simulated camera: paints items on a belt, then adds the light's falloff and the sensor's noise."""

from collections.abc import Callable, Sequence
from math import ceil, cos, floor, sin

import cv2
import numpy as np

from sorter.config.line import Line
from sorter.errors import SorterError
from sorter.items import Floats, Pixels
from sorter.simulation.feed.belt import Belt
from sorter.simulation.feed.truth import Truth
from sorter.simulation.items.sprite import Sprite, centroid_px
from sorter.simulation.scene import Scene

MAX_PIXELS = 40_000_000
_NOISE_OFFSETS = 100_003
_GAUSS_REACH = 3  # in sigmas


def upright_size_px(line: Line, scene: Scene) -> tuple[int, int]:
    """A frame's pixels across and along the travel."""
    columns, rows = scene.size_px[::-1] if line.sideways else scene.size_px
    if columns * rows > MAX_PIXELS:
        raise SorterError(f"{columns}x{rows} is over {MAX_PIXELS:,} pixels. Check `camera.mm_per_px`.")
    return columns, rows


class SimulatedCamera:
    """Pictures are painted with the travel running down them, and turned to the line's direction at the end."""

    def __init__(self, line: Line, sprites: Sequence[Sprite], scene: Scene, seed: int, lap_s: float) -> None:
        self._sprites, self._scene, self._seed = sprites, scene, seed
        self._mm_per_px, self._lines_per_s = line.camera.mm_per_px, line.camera.lines_per_s
        self._direction = line.sensor.direction(line.transport.direction)
        self._speed_mm_s = line.transport.speed_m_s * 1000
        self._mm_per_row = line.sensor.mm_per_row(line.transport.speed_m_s) or self._mm_per_px
        columns, rows = upright_size_px(line, scene)
        self._reduced: dict[tuple[int, int], tuple[Pixels, Floats]] = {}

        rng = np.random.default_rng([seed, 1])
        self._belt = Belt(scene, (columns, rows), self._mm_per_px, lap_s * self._speed_mm_s, rng)
        across, along = np.linspace(-0.6, 1, columns), np.linspace(-1, 1, rows)[:, None] * (not self._lines_per_s)
        light = 1 - scene.uneven_light * (0.8 * across**2 + 0.2 * along**2)
        self._light = np.repeat(np.rint(255 * light).astype(np.uint8)[..., None], 3, axis=2)
        noise = rng.standard_normal(self._belt.bare.size + _NOISE_OFFSETS, np.float32) * scene.noise
        self._noise = np.clip(np.rint(noise), -127, 127).astype(np.int8)
        rows_per_s = self._lines_per_s or line.transport.speed_m_s * 1000 / self._mm_per_px
        self._smear = _smear(rows_per_s * scene.exposure_ms / 1000)

    def paint(self, truth: Truth, time_s: float) -> Pixels:
        """The belt and its items, in even light, as a perfect camera would see them."""
        items, clock = truth.items, truth.clock
        belt_s = float(clock.belt_s(time_s))
        if self._lines_per_s:
            x_mm, age_s, enters_s = items["x_mm"], np.zeros(len(items)), clock.time_s(items["enters_s"])
            rows = (enters_s - time_s) * self._lines_per_s
            rows_per_mm = -self._lines_per_s / (items["speed_mm_s"] * clock.rate(enters_s))  # its front comes first
            belt_mm_per_row = self._mm_per_row * float(clock.rate(time_s))
        else:
            (x_mm, y_mm), age_s = truth.where(time_s), belt_s - items["enters_s"]
            rows = y_mm / self._mm_per_px - 0.5
            rows_per_mm = np.full(len(items), 1 / self._mm_per_px)
            belt_mm_per_row = -self._mm_per_px
        angles, rolls = items["angle"] + items["spin_per_s"] * age_s, items["rolls_per_s"] * age_s
        picture = self._belt.picture(belt_s * self._speed_mm_s, belt_mm_per_row)
        poses = items["sprite"], x_mm / self._mm_per_px - 0.5, rows, rows_per_mm, angles, rolls
        for pose in zip(*(values.tolist() for values in poses), strict=True):
            self._paint(picture, *pose)
        return picture

    def spoil(self, painted: Callable[[int], Pixels], time_s: float) -> Pixels:
        """As the scene's change leaves a picture. `painted` gives it for 0, and its neighbours for -1 and 1."""
        change = self._scene.change
        if change is None or not (grown := float(change.progress(time_s))):
            return painted(0)
        picture = self._blurred(painted, grown * change.defocus_mm, grown * change.motion_blur_mm)
        if change.knock_mm:
            shift = np.array([[1, 0, grown * change.knock_mm / self._mm_per_px], [0, 1, 0]])
            picture = np.asarray(cv2.warpAffine(picture, shift, picture.shape[1::-1], borderMode=cv2.BORDER_REPLICATE))
        return picture

    def _blurred(self, painted: Callable[[int], Pixels], defocus_mm: float, motion_mm: float) -> Pixels:
        picture = painted(0)
        if not defocus_mm and not motion_mm:
            return picture
        across = _gauss(defocus_mm / self._mm_per_px)
        along = np.convolve(_gauss(defocus_mm / self._mm_per_row), _smear(motion_mm / self._mm_per_row)[:, 0])
        rows = len(picture)
        margin = min(len(along) // 2, rows) if self._lines_per_s else 0
        if margin:  # the strip goes on in the frames before and after
            picture = np.vstack((painted(-1)[-margin:], picture, painted(1)[:margin]))
        return np.asarray(cv2.sepFilter2D(picture, -1, across, along), np.uint8)[margin : margin + rows]

    def develop(self, painted: Pixels, number: int, warmth: float = 0) -> Pixels:
        """With the light's falloff and warmth, and the sensor's noise, turned to the line's direction."""
        start = np.random.default_rng([self._seed, 2, number]).integers(_NOISE_OFFSETS)
        picture = np.asarray(cv2.multiply(painted, self._light, scale=1 / 255), np.uint8)
        if warmth:  # after the falloff, since it is the sensor that clips
            cv2.transform(picture, np.diag([1 - warmth, 1, 1 + warmth]), picture)
        cv2.add(picture, self._noise[start : start + picture.size].reshape(picture.shape), picture, dtype=cv2.CV_8U)
        if self._direction in ("up", "left"):
            cv2.flip(picture, 0, picture)
        if self._direction in ("left", "right"):
            picture = np.asarray(cv2.transpose(picture))
        picture.flags.writeable = False
        return picture

    def _paint(
        self, picture: Pixels, index: int, column: float, row: float, rows_per_mm: float, angle: float, rolls: float
    ) -> None:
        sprite = self._sprites[index]
        reach_mm = sprite.reach_mm * (1.25 if len(sprite.views) > 1 else 1)
        half_columns, half_rows = reach_mm / self._mm_per_px + 2, reach_mm * abs(rows_per_mm) + 2 + len(self._smear) / 2
        left, right = max(floor(column - half_columns), 0), min(ceil(column + half_columns) + 1, picture.shape[1])
        top, bottom = floor(row - half_rows), ceil(row + half_rows) + 1
        under = picture[max(top, 0) : max(bottom, 0), left : max(right, 0)]
        if not under.size:
            return
        image, to_mm = self._view(index, round(rolls * len(sprite.views)) % len(sprite.views))
        to_patch = np.array(
            [
                [cos(angle) / self._mm_per_px, -sin(angle) / self._mm_per_px, column - left],
                [sin(angle) * rows_per_mm, cos(angle) * rows_per_mm, row - top],
            ]
        )
        patch = cv2.warpAffine(image, to_patch @ to_mm, (right - left, bottom - top))
        patch = cv2.filter2D(patch, -1, self._smear)[max(-top, 0) :][: len(under)]
        clear = cv2.cvtColor(cv2.bitwise_not(cv2.extractChannel(patch, 3)), cv2.COLOR_GRAY2BGR)
        under[:] = cv2.add(cv2.multiply(under, clear, scale=1 / 255), cv2.cvtColor(patch, cv2.COLOR_BGRA2BGR))

    def _view(self, index: int, view: int) -> tuple[Pixels, Floats]:
        """A view no finer than the camera sees, its colour weighted by alpha; and its pixels' mm from the centroid."""
        if (index, view) not in self._reduced:
            sprite = self._sprites[index]
            image = cv2.cvtColor(sprite.views[view], cv2.COLOR_RGBA2mRGBA)
            shrink = min(sprite.mm_per_px / self._mm_per_px, 1)
            full = np.array(image.shape[1::-1])
            size = np.ceil(full * shrink).astype(int)
            reduced = np.asarray(cv2.resize(image, size.tolist(), interpolation=cv2.INTER_AREA), np.uint8)
            steps_mm = sprite.mm_per_px * full / size
            to_mm = np.diag([*steps_mm, 1])
            to_mm[:2, 2] = -centroid_px(reduced) * steps_mm
            self._reduced[index, view] = reduced, to_mm
        return self._reduced[index, view]


def _gauss(sigma_px: float) -> Floats:
    return np.asarray(cv2.getGaussianKernel(2 * ceil(_GAUSS_REACH * sigma_px) + 1, sigma_px), np.float64)[:, 0]


def _smear(length_px: float) -> Floats:
    """The column of weights that spreads a point evenly over the distance that it moves in one exposure."""
    taps = np.arange(-ceil(length_px / 2), ceil(length_px / 2) + 1)[:, None]
    weights = np.maximum(1 - np.abs(taps - np.linspace(-0.5, 0.5, 256) * length_px), 0).mean(axis=1, keepdims=True)
    return np.asarray(weights / weights.sum())
