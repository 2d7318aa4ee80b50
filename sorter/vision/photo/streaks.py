"""What runs right across a photo is no item: streaks from dust on a line-scan sensor, grooves, and unlit margins."""

import cv2
import numpy as np
from numpy.typing import NDArray

from sorter.items import Ints, Pixels
from sorter.vision.levels import greatest_channel

_SAMPLES = 41  # along each line
_LEAST_SEEN = 0.5  # of a line: items may lie across the rest
_MOST_BARE = 0.06  # a row of items has gaps and ends, and a streak has none
_WIDEST_PX = 24
_FAINTEST, _MARKED, _DEEPEST = 4, 12, 80  # grey levels
_STRIP, _WHOLE_SIDE = 1 / 3, 0.9  # of a side, unbroken
_WIDEST_STRIP, _WIDEST_MARGIN = 1 / 30, 1 / 4  # of the photo
_BLUR_PX = 3


def add_streaks(backdrop: Pixels, picture: Pixels) -> None:
    if min(picture.shape[:2]) < _SAMPLES:
        return
    for ground, seen in ((backdrop, picture), (backdrop.swapaxes(0, 1), picture.swapaxes(0, 1))):
        rows = np.linspace(0, len(seen) - 1, _SAMPLES, dtype=int)
        offsets = seen[rows].astype(np.int16) - ground[rows]
        usual = np.sort(offsets, axis=0)[_SAMPLES // 2]
        columns = _streaked_columns(offsets, usual)
        ground[:, columns] = (ground[:, columns] + usual[columns]).clip(0, 255)


def _streaked_columns(offsets: NDArray[np.int16], usual: NDArray[np.int16]) -> Ints:
    depth = np.abs(usual).max(axis=1)
    steady = np.mean(greatest_channel(np.abs(offsets - usual).clip(0, 255)) < depth / 2 + _FAINTEST, axis=0)
    bare = np.mean(greatest_channel(np.abs(offsets).clip(0, 255)) < depth / 3, axis=0)
    lined = (depth >= _FAINTEST) & (depth < _DEEPEST) & (steady > _LEAST_SEEN) & (bare < _MOST_BARE)
    # A ruler may lie right across too, but it is wide.
    marked = np.convolve(depth > _MARKED, np.ones(2 * _WIDEST_PX + 1))[_WIDEST_PX:-_WIDEST_PX]
    return np.flatnonzero(lined & (marked < _WIDEST_PX))


def clear_strips(mask: Pixels, field: Pixels | None) -> None:
    """Some cameras darken their first rows, or have unlit margins. Items that touch such a strip would join it."""
    if field is not None and field.any():
        left, top, width, height = cv2.boundingRect(field)
        mask = mask[top : top + height, left : left + width]
    for view in (mask, mask[::-1], mask.T, mask.T[::-1]):
        covered = _longest_run(view[0])
        if covered < _STRIP:
            continue
        reach = int(len(view) * (_WIDEST_MARGIN if covered > _WHOLE_SIDE else _WIDEST_STRIP)) + 1
        end = next((row for row in range(min(reach + 1, len(view))) if _longest_run(view[row]) < _STRIP), None)
        # What tapers off is a wedge of table, or an item.
        if end is not None and _longest_run(view[min(end + _BLUR_PX, len(view) - 1)]) < _STRIP / 2:
            view[: end + 1] = 0


def _longest_run(row: Pixels) -> float:
    """As a share of the row."""
    gaps = np.concatenate([[-1], np.flatnonzero(row == 0), [len(row)]])
    return float(np.diff(gaps).max() - 1) / len(row)
