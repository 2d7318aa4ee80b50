"""Blobs that are small beside the product: items, fines, or marks of the belt."""

from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np

from sorter.items import Flags, Floats, Pixels
from sorter.vision.belt.contrast import Contrast
from sorter.vision.outlines import Contour, Outlines

_ITEM_MM, _FINE_MM = 2.9, 1.0  # long
_ROUND_ITEM_MM2, _CLOSE_MM = (
    5.7,
    2.0,
)  # a piece that shows this long may be a dark one of 3 mm, so it is measured finely
_LEAST_ITEM_MM2, _LEAST_ITEM_CELLS = 1.5, 2  # inside its outline; a scratch or a hair has less
_BARE = 0.1  # of a cell; less is noise
_OPAQUE_LEVELS = 32  # dust and stains differ from the belt by less
_SCRAP_GAP_MM = 1.2


class Sifted(NamedTuple):
    items: list[Contour]
    fines: list[Contour]


class SmallPieces:
    def __init__(self, cell_mm: Floats, halo_cells: float, any_item: bool) -> None:
        """`cell_mm` is a cell's width and height. Without `any_item`, the largest are fines too."""
        self._cell_mm, self._side_mm = cell_mm, float(np.sqrt(cell_mm.prod()))
        self._edge_mm = (0.7 - 2 * halo_cells) * self._side_mm  # from between the outermost cells' centres to a length
        self._item_cells = max(_LEAST_ITEM_MM2 / self._side_mm**2, _LEAST_ITEM_CELLS) if any_item else np.inf

    def sift(
        self, contours: list[Contour], areas: Floats, mask: Pixels, grid: Pixels, belt: Pixels, contrast: Contrast
    ) -> Sifted:
        """The areas are in cells. `belt` has a line camera's one row, or else is the whole view."""
        outlines = Outlines.from_contours(contours)
        low, high = (each.astype(np.intp) for each in outlines.ranges(outlines.points_px))
        offsets_mm = (outlines.points_px - (low + high + 1).repeat(outlines.corner_counts, axis=0) / 2) * self._cell_mm
        length_mm = 2 * outlines.ranges(np.hypot(*offsets_mm.T))[1] + self._edge_mm

        columns, rows = outlines.points_px.astype(np.intp).T
        edge_colour = outlines.sums(grid[rows, columns].astype(float)) / outlines.corner_counts[:, None]
        columns, rows = ((low + high) // 2).T
        levels = np.abs(grid[rows, columns].astype(int) - belt[rows % len(belt), columns]).max(axis=1)
        real = (length_mm >= _FINE_MM) & (levels >= _OPAQUE_LEVELS) & ~contrast.is_glint(edge_colour)
        if contrast.breaks_dark_items:
            real[real] = self._lie_apart(low[real], high[real] + 1, mask)
        item = length_mm >= _ITEM_MM
        for index in (real & ~item & (length_mm >= _CLOSE_MM)).nonzero()[0]:
            (left, top), (right, bottom) = low[index] - 1, high[index] + 2
            rows = slice(max(top, 0), bottom)
            picture, under = grid[rows, left:right], belt[rows if len(belt) > 1 else slice(1), left:right]
            covered = np.minimum(np.abs(picture.astype(int) - under).max(axis=2) / levels[index], 1)
            item[index] = covered[covered > _BARE].sum() * self._side_mm**2 >= _ROUND_ITEM_MM2
        item &= areas >= self._item_cells
        return Sifted(list(compress(contours, real & item)), list(compress(contours, real & ~item)))

    def _lie_apart(self, low: np.ndarray, high: np.ndarray, mask: Pixels) -> Flags:
        gap = max(round(_SCRAP_GAP_MM / self._side_mm), 2)

        def cells(left: int, top: int, right: int, bottom: int) -> int:
            return cv2.countNonZero(mask[max(top, 0) : bottom, max(left, 0) : right])

        own, around = np.hstack((low, high)).tolist(), np.hstack((low - gap, high + gap)).tolist()
        return np.array([cells(*wide) <= cells(*box) + gap for box, wide in zip(own, around, strict=True)], bool)
