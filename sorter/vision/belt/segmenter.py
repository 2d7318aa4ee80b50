"""From a frame to a mask of what is not belt, and from the mask to outlines."""

from dataclasses import replace
from itertools import compress
from operator import not_

import cv2
import numpy as np

from sorter.config.line import Line
from sorter.errors import SorterError
from sorter.items import Flags, Floats, Pixels, State
from sorter.vision.belt.at_rest import fixed_spots
from sorter.vision.belt.background import Background, on_grid, probed
from sorter.vision.belt.buried import Buried, touch_spots
from sorter.vision.belt.contrast import CONTRASTS, contrast_with, is_blue
from sorter.vision.belt.hue import OffHue
from sorter.vision.belt.small_pieces import SmallPieces
from sorter.vision.outlines import Contour, Outlines
from sorter.vision.scale import Scale
from sorter.vision.touching.splitter import Splitter

_SMALL_SHARE, _MAX_SMALL_MM2 = (
    0.1,
    10.0,
)  # of the typical item: a smaller blob must show that it is a piece of something
_MAX_SMALL_WITHOUT_ITEMS_MM2, _SMALL_CELLS = 4.0, 16
BLOCKED = 0.6  # with more of the picture covered, items cannot be told from what they lie on
_CROWDED, _BETTER_FIT, _MOST_GAIN = 0.22, 0.08, 2.0
_EDGE_CELLS = 3
_DRIFT_BANDS = 8
_DRIFT_ROUND_S = 0.5  # each pixel may move by one level in this time
_STUCK_ROUNDS = 10  # what covers a pixel unchanged for this long is dirt on the window
_STUCK_TOLERANCE = 6


class Segmenter:
    def __init__(self, line: Line, background: Background) -> None:
        self.background = background
        self.step = step = background.step
        self.colour = background.colour.copy()  # as it is now, after drift
        self.light_gains: Floats | None = None  # a change of light that frames are corrected for first
        self._vision, self._sensor = line.vision, line.sensor
        if self._sensor.view_rows(background.height_px or 1) != background.height_px:
            raise SorterError("The stored background is from another kind of camera. Run `sorter calibrate`.")
        self._threshold = background.threshold(line.vision.threshold)
        self._halo_px = background.halo_px if self._threshold == background.auto else 0.0
        self._splitter = Splitter() if line.vision.split_touching else None

        left, top, right, bottom = line.vision.region_px or (0, 0, 2**30, 2**30)
        self._columns = slice(max(left // step, 0), min(right // step, self.colour.shape[1]))
        self._rows = background.rows_between(top, bottom)
        self._seen = self.colour[self._rows, self._columns]
        if not self._seen.size:
            raise SorterError("`vision.region_px` lies outside the picture. Give it as [left, top, right, bottom].")
        self.columns = self._seen.shape[1]
        self.origin_px = (self._columns.start * step, self._rows.start * step)
        self.end_px = (self.origin_px[0] + self.columns * step, self.origin_px[1] + len(self._seen) * step)
        self._contrast = contrast_with(background.colour)
        self._off_hue = OffHue(self._seen) if is_blue(background.colour) else None
        self._buried, self._spots = Buried(self._seen), fixed_spots(self._seen, line, step)
        if background.as_it_stood is not None:
            stood = background.as_it_stood[self._rows, self._columns]
            self._buried.take_in(slice(None), stood, (stood != self._seen).any(axis=2))
        self._low, self._high = self._limits(self._seen)

        px_mm2 = Scale.of_line(line).mm2_per_px
        learned_mm2 = min(_SMALL_SHARE * background.typical_area_px * px_mm2, _MAX_SMALL_MM2)
        unlearned_mm2 = min(_SMALL_CELLS * step**2 * px_mm2, _MAX_SMALL_WITHOUT_ITEMS_MM2)
        self.small_cells = (line.vision.min_area_mm2 or learned_mm2 or unlearned_mm2) / px_mm2 / step**2
        cell_mm = step * np.array([line.camera.mm_per_px, px_mm2 / line.camera.mm_per_px])
        self._small = SmallPieces(cell_mm, self._halo_px / step, any_item=line.vision.min_area_mm2 is None)
        self.fines: list[Contour] = []  # among the blobs that `items_among` was last given

        self.covered = 0.0  # the share of the last mask that was not belt
        self._band, self._next_drift_s = 0, -np.inf
        self._last_sample = self._seen.copy()
        self._stuck_rounds = np.zeros(self._seen.shape[:2], np.uint8)

    @property
    def region_colour(self) -> Pixels:
        """The part of `colour` that is looked at."""
        return self._seen

    @property
    def has_blue_belt(self) -> bool:
        return self._off_hue is not None

    def state(self) -> State:
        return {
            "colour": self.colour,
            "contrast": self._contrast.name,
            "low": self._low,
            "high": self._high,
            "green_share": self._off_hue.green_share if self._off_hue else 0.0,
            "covered": self.covered,
            "drift_band": self._band,
            "next_drift_s": self._next_drift_s,
            "last_sample": self._last_sample,
            "stuck_rounds": self._stuck_rounds,
            "buried": self._buried.state(),
            "sizes": self._splitter.sizes.state() if self._splitter else {},
        }

    def restore(self, state: State) -> None:
        self.colour[...] = state["colour"]  # in place, since the region is a part of it
        self._contrast = CONTRASTS[state["contrast"]]
        self._low, self._high = state["low"], state["high"]
        if self._off_hue:
            self._off_hue.green_share = state.get("green_share", self._off_hue.green_share)
        self.covered = state["covered"]
        self._band, self._next_drift_s = state["drift_band"], state["next_drift_s"]
        self._last_sample[...] = state["last_sample"]
        self._stuck_rounds[...] = state["stuck_rounds"]
        self._buried.restore(state.get("buried", {}))
        if self._splitter:
            self._splitter.sizes.restore(state["sizes"])

    def check_size(self, image: Pixels) -> None:
        rows, columns = image.shape[:2]
        learned = self.background
        if columns != learned.width_px or self._sensor.view_rows(rows) != learned.height_px:
            raise SorterError(
                f"A frame is {columns}x{rows}, but the background is {learned.width_px}x{learned.height_px or rows}. "
                "Use frames of one size, or calibrate the background again."
            )

    def segment(self, image: Pixels, time_s: float) -> tuple[Pixels, Pixels]:
        """The region on the grid, and its mask."""
        grid = self._grid(image)
        if self._buried.uncover(grid):
            self._low, self._high = self._limits(self._seen)
        mask = self._noted(self._mask(grid))
        if self._vision.follow_drift:
            if self.covered > _CROWDED and self._follow_step_in_light(grid):
                mask = self._noted(self._mask(grid))
            if time_s >= self._next_drift_s:
                self._follow_drift(grid, mask, time_s)
        return grid, mask

    def mask_of(self, image: Pixels) -> Pixels:
        """Unlike `segment`, this learns nothing, and so does not go by hue."""
        return self._beyond_belt(self._grid(image))

    def items_among(
        self,
        contours: list[Contour],
        mask: Pixels,
        grid: Pixels,
        areas: list[float] | None = None,
        single: list[bool] | None = None,
    ) -> tuple[list[Contour], Flags]:
        """Without fines and marks, and with touching items apart; and which are clumps.

        Give the blobs' `areas` in cells if they are known. Those that are known to be `single` are not examined.
        """
        areas = areas or list(map(cv2.contourArea, contours))
        large = [area >= self.small_cells for area in areas]
        spared, contours = self._small_items(contours, areas, mask, grid), list(compress(contours, large))
        if not self._splitter or not contours:
            return spared + contours, np.zeros(len(spared) + len(contours), bool)
        if single:
            single = list(compress(single, large))
            spared += compress(contours, single)
            contours = list(compress(contours, map(not_, single)))
        examined, clumps = self._splitter.split(contours, mask, grid)
        return spared + examined, np.concatenate((np.zeros(len(spared), bool), clumps)) if spared else clumps

    def take_in(self, dirt: list[Contour], grid: Pixels) -> None:
        """Make these blobs of the last frame, or last row, a part of the background until they go."""
        if self._vision.follow_drift:
            cells = np.zeros(grid.shape[:2], np.uint8)
            cv2.drawContours(cv2.fillPoly(cells, dirt, (1,)), dirt, -1, (1,), thickness=3)  # with their blurred rims
            self._buried.take_in(slice(None), grid, cells)
            self._low, self._high = self._limits(self._seen)

    def touch_dirt(self, low_px: Floats, high_px: Floats, area_px: Floats) -> Flags:
        """Which of an area camera's blobs, given by their boxes' corners, may be partly hidden by the background."""
        if not len(self._spots) and not len(self._buried.spots):
            return np.zeros(len(area_px), bool)
        low, high = ((corner_px - self.origin_px) / self.step for corner_px in (low_px, high_px))
        return touch_spots(np.concatenate((self._spots, self._buried.spots)), low, high, area_px / self.step**2)

    def outlines(self, contours: list[Contour]) -> Outlines:
        traced = Outlines.from_contours(contours, self.step, self.origin_px)
        return replace(traced, inset_px=traced.inset_px - self._halo_px)

    def _small_items(self, contours: list[Contour], areas: list[float], mask: Pixels, grid: Pixels) -> list[Contour]:
        self.fines = []
        # What the picture's edge cuts may be the tip of anything. A line camera's strip has only sides.
        axes = (0, 1) if self.background.height_px else (0,)
        small = [index for index, area in enumerate(areas) if 0 < area < self.small_cells]
        whole = [index for index in small if not _near_edge(contours[index], mask, axes)]
        if not whole:
            return []
        blobs = [contours[index] for index in whole]
        items, self.fines = self._small.sift(blobs, np.take(areas, whole), mask, grid, self._seen, self._contrast)
        return items

    def _grid(self, image: Pixels) -> Pixels:
        grid = on_grid(image, self.step)[self._rows, self._columns]
        if self.light_gains is None:
            return grid
        return np.asarray(cv2.transform(grid, np.diag(1 / self.light_gains)), np.uint8)

    def _mask(self, grid: Pixels) -> Pixels:
        mask = self._beyond_belt(grid)
        if self._off_hue:
            self._off_hue.add_to(mask, grid)
        return mask

    def _beyond_belt(self, grid: Pixels) -> Pixels:
        if len(self._low) < len(grid):
            self._low, self._high = (limit[:1].repeat(len(grid), axis=0) for limit in (self._low, self._high))
        mask = np.asarray(
            cv2.inRange(self._contrast.of(grid), self._low[: len(grid)], self._high[: len(grid)]), np.uint8
        )
        cv2.bitwise_not(mask, mask)
        return mask

    def _noted(self, mask: Pixels) -> Pixels:
        self.covered = cv2.countNonZero(mask) / mask.size
        return mask

    def _follow_step_in_light(self, grid: Pixels) -> bool:
        """If the belt has only become brighter or darker all over, scale the background to it at once."""
        seen, expected = probed(grid) + 1.0, probed(self._seen) + 1.0
        gain = np.median(seen / expected, axis=0)
        before, after = ((np.abs(seen - expected * each).max(axis=1) < self._threshold).mean() for each in (1, gain))
        if after < max(before + _BETTER_FIT, 0.5) or not 1 / _MOST_GAIN < gain.min() <= gain.max() < _MOST_GAIN:
            return False
        matrix = np.column_stack((np.diag(gain), gain - 1))
        cv2.transform(self.colour, matrix, self.colour)
        self._buried.follow_light(matrix)
        self._low, self._high = self._limits(self._seen)
        return True

    def _limits(self, colour: Pixels) -> tuple[Pixels, Pixels]:
        low, high = self._contrast.belt_range(colour)
        margin = np.full_like(low, self._threshold)
        return np.asarray(cv2.subtract(low, margin)), np.asarray(cv2.add(high, margin))

    def _follow_drift(self, grid: Pixels, mask: Pixels, time_s: float) -> None:
        """Nudge one band of the background towards this frame, so that no frame pays for all of it."""
        rows = len(self._seen)
        bands = min(_DRIFT_BANDS, rows)
        self._band = (self._band + 1) % bands
        self._next_drift_s = time_s + _DRIFT_ROUND_S / bands
        band = slice(rows * self._band // bands, rows * (self._band + 1) // bands)
        sample, colour, stuck = grid[band], self._seen[band], self._stuck_rounds[band]
        one = np.ones_like(colour)
        nudged = cv2.min(cv2.max(sample, cv2.subtract(colour, one)), cv2.add(colour, one))
        cv2.copyTo(nudged, cv2.bitwise_not(mask[band]), colour)

        # An item that passes over dirt sets its count back a little; a glimpse of belt clears it.
        unchanged = cv2.inRange(cv2.absdiff(sample, self._last_sample[band]), (0,) * 3, (_STUCK_TOLERANCE,) * 3)
        stuck[:] = np.where(unchanged, stuck + 1, np.maximum(stuck, 1) - 1) & mask[band]
        cv2.copyTo(sample, (stuck == 0).view(np.uint8), self._last_sample[band])
        self._buried.take_in(band, sample, stuck >= _STUCK_ROUNDS)
        limited = slice(None) if bands == 1 else band  # one row's limits may have been repeated
        self._low[limited], self._high[limited] = self._limits(colour)


def _near_edge(contour: Contour, mask: Pixels, axes: tuple[int, ...]) -> bool:
    box = cv2.boundingRect(contour)
    return any(min(box[axis], mask.shape[1 - axis] - box[axis] - box[axis + 2]) < _EDGE_CELLS for axis in axes)


def trace(mask: Pixels) -> list[Contour]:
    return list(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
