"""A machine drawn from a seed. Calibration is judged by these figures and never sees them."""

from dataclasses import dataclass, replace
from math import ceil, cos, hypot, radians, sin, tan
from typing import NamedTuple, Self

import numpy as np

from sorter.config.line import Line
from sorter.config.sensor import AreaSensor, ScanSensor, Sensor
from sorter.items import Floats
from sorter.simulation.practice.feeder import FeederFault

_QUARTER_TURNS = ("down", "right", "up", "left")
_PITCH_MM = 8.0
CHUTE_MM = 600
_OTHER_SEED = 1_000_003


@dataclass(frozen=True)
class HiddenTruth:
    seed: int
    size_px: tuple[int, int]  # columns and rows of a frame
    frames_per_s: float
    lines_per_s: float | None
    direction: str
    mm_per_px: float  # under the camera, before it is tilted
    height_mm: float
    tilt_deg: tuple[float, float]  # about the picture's y and x
    skew_deg: float
    barrel: float
    lens_offset_px: tuple[float, float]
    falloff: float  # of the light, at the darkest edge
    cast_bgr: tuple[float, float, float]
    right_exposure_ms: float
    blue_belt: bool
    speed_m_s: float
    speed_scatter: float
    slope_deg: float  # 0 for a belt
    friction: float
    has_encoder: bool
    camera_delay_ms: float
    valve_lag_ms: float
    lost_air_ms: float  # the valves open more slowly than they close
    distance_mm: float
    nozzle_offset_mm: float  # of the bank's middle from the picture's
    mirrored: bool
    grams_per_mm2: float
    stamp_grid_ms: float
    dropped: float  # the share of frames that never arrive
    crystal_ppm: float  # by which the camera is slower than it says
    feeder_fault: FeederFault | None = None  # never drawn
    opposite: "HiddenOpposite | None" = None

    @classmethod
    def draw(cls, seed: int, kind: str | None = None, cameras: int = 1) -> Self:
        """Odd seeds have a line-scan camera, unless `kind` says. Area cameras are on USB 2, and drop frames."""
        rng = np.random.default_rng([seed, 5])

        def between(low: float, high: float) -> float:
            return float(rng.uniform(low, high))

        scans = kind == "line" if kind else bool(seed % 2)
        chute, turn = rng.random() < 0.5, int(rng.integers(4))
        direction = "down" if scans else _QUARTER_TURNS[turn]
        speed_m_s = between(1.7, 2.4) if chute or scans else between(1.2, 2.0)
        mm_per_px, delay_ms = between(0.34, 0.42), between(2, 20) if scans else between(8, 45)
        view_mm = 0 if scans else 352 * mm_per_px
        slope_deg = between(35, 50) if chute else 0
        first = cls(
            seed=seed,
            size_px=(512, 100) if scans else (352, 512) if turn % 2 else (512, 352),
            frames_per_s=float(rng.choice([60, 75, 90])),
            lines_per_s=round(1000 * speed_m_s / mm_per_px * between(0.8, 1.2), -2) if scans else None,
            direction=direction,
            mm_per_px=mm_per_px,
            height_mm=between(350, 500),
            tilt_deg=(between(-5, 5), 0 if scans else between(-5, 5)),
            skew_deg=0 if scans else between(-2, 2),
            barrel=between(-0.02, 0.06),
            lens_offset_px=(between(-6, 6), 0 if scans else between(-6, 6)),
            falloff=between(0.1, 0.35),
            cast_bgr=(between(0.85, 1.15), 1, between(0.85, 1.15)),
            right_exposure_ms=between(0.06, 0.12),
            blue_belt=bool(rng.random() < 0.6),
            speed_m_s=speed_m_s,
            speed_scatter=between(0.001, 0.003) if scans else between(0.003, 0.008),
            slope_deg=slope_deg,
            friction=between(0.27, 0.33),
            has_encoder=scans and not chute and bool(rng.random() < 0.5),
            camera_delay_ms=delay_ms,
            valve_lag_ms=between(2, 9),
            lost_air_ms=between(0, 2.5),
            distance_mm=view_mm + (speed_m_s + 0.7 * chute) * (delay_ms + between(55, 65)),
            nozzle_offset_mm=between(-8, 8),
            mirrored=bool(rng.random() < 0.5),
            grams_per_mm2=between(0.004, 0.008),
            stamp_grid_ms=0 if scans else 4,
            dropped=0 if scans else between(0.01, 0.02),
            crystal_ppm=0 if scans else between(-100, 100),
        )
        return (
            first
            if cameras == 1
            else replace(first, opposite=first._opposed(cls.draw(seed + _OTHER_SEED, first.sensor.kind)))
        )

    def _opposed(self, other: "HiddenTruth") -> "HiddenOpposite":
        """With the other machine's lens, light, background and clock, a little further off than the first camera."""
        rng = np.random.default_rng([self.seed, 10])
        mm_per_px = self.mm_per_px * rng.uniform(1.04, 1.15)
        camera = replace(
            other,
            size_px=self.size_px,
            direction=self.direction,
            mm_per_px=mm_per_px,
            lines_per_s=self.lines_per_s and round(self.lines_per_s * rng.uniform(0.85, 1.15), -2),
            camera_delay_ms=max(self.camera_delay_ms + rng.uniform(-8, 4), 1),
        )
        spare_mm = np.subtract(camera.view_mm, self.view_mm)
        across_mm, along_mm = -spare_mm[0] * rng.uniform(0.3, 0.7), -spare_mm[1] + rng.uniform(-10, 6)
        return HiddenOpposite(camera, bool(rng.random() < 0.8), float(across_mm), float(along_mm))

    @property
    def sensor(self) -> Sensor:
        return ScanSensor(self.lines_per_s) if self.lines_per_s else AreaSensor(self.frames_per_s)

    @property
    def acceleration_m_s2(self) -> float:
        slope = radians(self.slope_deg)
        return 9.81 * (sin(slope) - self.friction * cos(slope)) if slope else 0.0

    @property
    def timing_ms(self) -> float:
        return self.camera_delay_ms + self.valve_lag_ms

    @property
    def radius_px(self) -> float:
        return hypot(self.size_px[0], 0 if self.lines_per_s else self.size_px[1]) / 2

    def belt_mm(self, column: Floats, row: Floats) -> tuple[Floats, Floats]:
        """Across and along, from the middles of the side edge and of the upstream edge, for points of the picture."""
        columns, rows = self.size_px
        x, y = self._ground_mm(column, row)
        (left, right, _, _), (_, _, top, bottom) = self._ground_mm(
            np.array([0, columns, columns / 2, columns / 2]), np.array([rows / 2, rows / 2, 0, rows])
        )
        along = {"down": y - top, "up": bottom - y, "right": x - left, "left": right - x}[self.direction]
        return x - left if self.direction in ("down", "up") else y - top, along

    def _ground_mm(self, column: Floats, row: Floats) -> tuple[Floats, Floats]:
        """Each pixel's ray goes through a lens of the division model and a turned camera, down to the belt."""
        x = column - self.size_px[0] / 2 - self.lens_offset_px[0]
        y = (row - self.size_px[1] / 2 - self.lens_offset_px[1]) * (not self.lines_per_s)
        z = self.height_mm / self.mm_per_px * (1 - self.barrel * (x * x + y * y) / self.radius_px**2)
        x, z = _rotated(x, z, self.tilt_deg[0])
        y, z = _rotated(y, z, self.tilt_deg[1])
        x, y = _rotated(x, y, self.skew_deg)
        return self.height_mm * x / z, self.height_mm * y / z

    @property
    def view_mm(self) -> tuple[float, float]:
        columns, rows = self.size_px
        across, along = self.belt_mm(
            np.array([0, columns, columns / 2, columns / 2]), np.array([rows / 2, rows / 2, 0, rows])
        )
        return float(across.max()), float(along.max())

    @property
    def centre_mm_per_px(self) -> float:
        column, row = np.array(self.size_px)[:, None] / 2 + np.array([[0, 0.01, 0], [0, 0, 0.01]])
        places = np.array(self.belt_mm(column, row))
        steps = 100 * (places[:, 1:] - places[:, :1])
        return float(steps[0, 0] if self.lines_per_s else abs(np.linalg.det(steps)) ** 0.5)

    @property
    def tilt_percent(self) -> float:
        slant = hypot(*(tan(radians(angle)) for angle in self.tilt_deg))
        return 100 * slant * self.radius_px * self.mm_per_px / self.height_mm

    @property
    def line(self) -> Line:
        """For scoring: the items' motion and the bank as they are."""
        width_mm = self.view_mm[0]
        nozzles = ceil((width_mm + 8) / _PITCH_MM)
        bank = {
            "name": "reject",
            "distance_mm": self.distance_mm,
            "first_nozzle_mm": (width_mm - (nozzles - 1) * _PITCH_MM) / 2 + self.nozzle_offset_mm,
            "pitch_mm": _PITCH_MM,
            "nozzles": nozzles,
            "mirrored": self.mirrored,
            "open_lag_ms": self.valve_lag_ms + self.lost_air_ms / 2,
            "close_lag_ms": self.valve_lag_ms - self.lost_air_ms / 2,
        }
        transport = {
            "speed_m_s": self.speed_m_s,
            "acceleration_m_s2": self.acceleration_m_s2,
            "speed_scatter": self.speed_scatter,
        }
        camera = {"kind": self.sensor.kind, "lines_per_s": self.lines_per_s, "mm_per_px": 1}
        return Line.model_validate({"camera": camera, "transport": transport, "ejectors": [bank]})


class HiddenOpposite(NamedTuple):
    camera: HiddenTruth  # only what concerns a camera counts
    mirrored: bool
    across_mm: float
    along_mm: float


def _rotated(first: Floats, second: Floats, degrees: float) -> tuple[Floats, Floats]:
    angle = radians(degrees)
    return first * cos(angle) + second * sin(angle), second * cos(angle) - first * sin(angle)
