"""What the empty belt looks like, and how far from it a pixel must be to belong to an item."""

import math
from dataclasses import dataclass, fields
from pathlib import Path
from typing import IO, NamedTuple, Self

import cv2
import numpy as np

from sorter.config.line import Line
from sorter.config.stored import stored_arrays
from sorter.items import Floats, Pixels

FORMAT_VERSION = 1
_MIN_GRID_PX = 640  # small pictures are cheap, and their items cannot spare any detail
_PROBES = np.outer(np.arange(256), (0.7548777, 0.5698403)) % 1  # spread evenly over a picture, in step with no groove


@dataclass(frozen=True)
class Background:
    colour: Pixels  # on a grid of `step` pixels; a single row for line scan
    step: int
    width_px: int
    height_px: int  # 0 for line scan
    # Thresholds on the distance from the belt's range, by each method.
    auto: int
    otsu: int
    iterative: int
    halo_px: float  # how far blur spreads an item's mask beyond its edge at the `auto` threshold
    typical_area_px: float  # 0 if it was learned from an empty belt
    # The belt with what lay still on it all the while, if anything did. It is not stored.
    as_it_stood: Pixels | None = None

    def threshold(self, setting: int | str) -> int:
        return setting if isinstance(setting, int) else int(getattr(self, setting))

    def rows_between(self, top_px: int, bottom_px: int) -> slice:
        """On the grid. A line camera's one row stands for every row of a frame."""
        if not self.height_px:
            return slice(0, None)
        return slice(max(top_px // self.step, 0), min(bottom_px // self.step, len(self.colour)))

    def shares_of(self, points_px: Floats) -> Floats:
        """Places in a frame, as shares of the view's width and height."""
        return points_px / (self.width_px, self.height_px or np.inf)

    def colours_at(self, points_px: Floats) -> Pixels:
        """A row for each place in a frame."""
        last = np.array(self.colour.shape[1::-1]) - 1
        columns, rows = np.clip(points_px // self.step, 0, last).astype(np.intp).T
        return np.asarray(self.colour[rows, columns], np.uint8)

    def save(self, file: Path | IO[bytes]) -> None:
        np.savez_compressed(file, version=FORMAT_VERSION, **{name: getattr(self, name) for name in _STORED})

    @classmethod
    def load(cls, path: Path) -> Self:
        with stored_arrays(path, FORMAT_VERSION, "Run `sorter calibrate background`.") as stored:
            return cls(stored["colour"], **{name: stored[name].item() for name in _STORED if name != "colour"})


_STORED = [field.name for field in fields(Background) if field.name != "as_it_stood"]


class Belts(NamedTuple):
    """One camera's background as it has drifted, and as it was."""

    now: Background
    calibrated: Background


def grid_step(line: Line, image: Pixels) -> int:
    """How many pixels make one cell of the grid that outlines are traced on."""
    mm_per_px = max(line.camera.mm_per_px, line.sensor.mm_per_row(line.transport.speed_m_s) or 0)
    long_side_px = max(image.shape[1], line.sensor.view_rows(len(image)))
    return max(1, min(math.floor(line.vision.outline_mm / mm_per_px), long_side_px // _MIN_GRID_PX))


def probed(picture: Pixels) -> Pixels:
    """The colours at a few hundred places, the same ones for any picture of the view."""
    rows, columns = (_PROBES * picture.shape[:2]).astype(np.intp).T
    return np.asarray(picture[rows, columns])


def on_grid(image: Pixels, step: int) -> Pixels:
    if step == 1:
        return image
    rows, columns = image.shape[0] // step, image.shape[1] // step
    # With an odd step, both give the cell's middle pixel.
    sampling = cv2.INTER_NEAREST_EXACT if step % 2 else cv2.INTER_LINEAR
    whole_cells = image[: rows * step, : columns * step]
    return np.asarray(cv2.resize(whole_cells, (columns, rows), interpolation=sampling), np.uint8)
