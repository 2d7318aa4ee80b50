"""The sizes, formats and rates that a camera offers, and the one that suits sorting."""

from collections.abc import Iterable
from typing import NamedTuple

from sorter.capture.v4l2_pixels import COMPRESSED_FORMATS, GREY_FORMATS

_ENOUGH_FRAMES_PER_S = 60
_LEAST_WIDTH_PX = 640
_MOST_PIXELS = 1280 * 1024  # each further pixel takes time from grading


class CameraMode(NamedTuple):
    """The fields are keys of the line file's `camera`."""

    width_px: int
    height_px: int
    pixel_format: str
    frames_per_s: float | None  # None where the driver does not say

    def __str__(self) -> str:
        rate = f" at {self.frames_per_s:g} frames/s" if self.frames_per_s else ""
        return f"{self.width_px}x{self.height_px} {self.pixel_format}{rate}"


def best_for_sorting(modes: Iterable[CameraMode]) -> CameraMode:
    return max(modes, key=_merits)


def _merits(mode: CameraMode) -> tuple[float, ...]:
    """The weightiest first."""
    pixels, rate = mode.width_px * mode.height_px, round(mode.frames_per_s or 0)
    return (
        mode.pixel_format not in GREY_FORMATS,
        mode.width_px >= _LEAST_WIDTH_PX,
        min(rate, _ENOUGH_FRAMES_PER_S),
        pixels if pixels <= _MOST_PIXELS else -pixels,
        mode.pixel_format not in COMPRESSED_FORMATS,
        -rate,
    )
