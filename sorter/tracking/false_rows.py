"""A line camera may give a few dark rows, often its first. They fill the view from side to side, as no item does."""

from typing import NamedTuple

import cv2
import numpy as np

from sorter.items import Ints, Pixels
from sorter.vision.belt.segmenter import Segmenter, trace
from sorter.vision.outlines import Contour

_FULL_SHARE, _LIT_SHARE = 0.85, 0.5  # of the lit columns; and of the belt's usual brightness, for a column to be lit
_MOST_MM = 12


class FalseRows(NamedTuple):
    rows: Ints
    beside: list[Contour]  # the items that touch them

    def hold(self, blob: Contour) -> bool:
        """In a dark margin, they show only in patches."""
        return bool(np.isin(blob[..., 1], self.rows).all())


def false_rows_in(blob: Contour, segmenter: Segmenter, mm_per_row: float) -> FalseRows | None:
    """None if it is something else."""
    _, top, width, height = cv2.boundingRect(blob)
    if width < _LIT_SHARE * segmenter.columns:
        return None
    own: Pixels = np.zeros((height, segmenter.columns), np.uint8)
    cv2.fillPoly(own, [blob], (255,), offset=(0, -top))
    brightness = segmenter.region_colour[0].max(axis=1)
    lit_columns = np.count_nonzero(brightness >= _LIT_SHARE * np.median(brightness))
    false = np.count_nonzero(own, axis=1) >= _FULL_SHARE * lit_columns
    if not 0 < np.count_nonzero(false) * segmenter.step * mm_per_row <= _MOST_MM:
        return None
    widened = np.convolve(false, (1, 1, 1)).nonzero()[0] - 1
    own[widened[(widened >= 0) & (widened < height)]] = 0
    return FalseRows(top + widened, [np.add(piece, (0, top)) for piece in trace(own)])
