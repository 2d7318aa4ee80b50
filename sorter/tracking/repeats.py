"""Frames of an area camera that bring the last picture again under a new time. Their items seem to stand and jump."""

import cv2

from sorter.items import Pixels
from sorter.vision.belt.segmenter import Segmenter

_SAMPLED_ROWS = 32
_CODEC_SHARE = 0.5  # of the last true change; a video's codec does not give the very same picture twice
_SAME_MASK = 0.15  # of what is covered
_MOST_IN_A_ROW = 3  # after that it is the belt that stands


class Repeats:
    def __init__(self, segmenter: Segmenter) -> None:
        self.last_change = 0.0  # in levels
        self.in_a_row = 0
        self._segmenter = segmenter

    def is_repeat(self, image: Pixels, before: Pixels) -> bool:
        """An empty belt never is one, since nothing shows whether it has moved."""
        rows = slice(None, None, max(len(image) // _SAMPLED_ROWS, 1))
        change = cv2.norm(image[rows], before[rows], cv2.NORM_INF)
        may_be = change < _CODEC_SHARE * self.last_change and self.in_a_row < _MOST_IN_A_ROW
        if may_be and self._items_lie_alike(image, before):
            self.in_a_row += 1
            return True
        self.last_change, self.in_a_row = change, 0
        return False

    def _items_lie_alike(self, image: Pixels, before: Pixels) -> bool:
        mask = self._segmenter.mask_of(image)
        moved = cv2.countNonZero(mask ^ self._segmenter.mask_of(before))
        return bool(moved < _SAME_MASK * cv2.countNonZero(mask))
