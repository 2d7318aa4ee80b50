"""Refusing a photo whose background is not plain, where the count would be of machine parts or a cloth's pattern."""

import cv2
import numpy as np

from sorter.errors import SorterError
from sorter.items import Flags, Pixels
from sorter.vision.outlines import Contour
from sorter.vision.photo.segment import Segmented
from sorter.vision.touching.pieces import solidity
from sorter.vision.touching.splitter import at_border

_MOST_SPECKS = 50_000  # objects and dust
_MOST_STRAY = 16  # grey levels
_MOST_BORDER_COVERED = 0.5
_SMOOTH = 0.9  # of its convex hull
_FILLS_CORNERS = 0.93  # of the photo: an oval in a tight crop covers less
_RAGGED = 0.7  # of its convex hull
_MOST_CLUTTER = 0.6  # of the photo
_MANY_SCRAPS = 8
_ADVICE = "Lay the items in one layer on a sheet of one colour that fills the photo, or crop the photo to such a part."


def require_plain_ground(seen: Segmented) -> None:
    """Before heaps are split, which would take long in clutter."""
    if seen.specks > _MOST_SPECKS:
        raise SorterError(f"The photo has over {_MOST_SPECKS:,} specks. Lay fewer items on a plainer background.")
    if seen.stray > _MOST_STRAY:
        raise _not_plain("it is speckled or patterned")
    mask = seen.mask
    border = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])
    if np.mean(border > 0) > _MOST_BORDER_COVERED and not _is_tight_crop(seen):
        raise _not_plain("it has no one colour around the photo's border")


def require_items(pieces: list[Contour], clump: Flags, mask: Pixels) -> None:
    areas = np.array([cv2.contourArea(piece) for piece in pieces])
    ragged = np.array([solidity(*each) < _RAGGED for each in zip(pieces, areas.tolist(), strict=True)], bool)
    reaches_out = np.array([at_border(piece, mask) for piece in pieces], bool)
    sprawling = areas[(clump | ragged) & reaches_out].sum() > _MOST_CLUTTER * mask.size
    scrappy = ragged.sum() >= max(_MANY_SCRAPS, len(pieces) / 3) and areas[ragged].sum() > areas.sum() / 2
    if sprawling or scrappy:
        raise _not_plain("most of what stands out from it has no item's shape")


def _is_tight_crop(seen: Segmented) -> bool:
    if not seen.contours:
        return False
    item = max(seen.contours, key=cv2.contourArea)
    area_px = cv2.contourArea(item)
    return seen.mask.size / 2 < area_px < _FILLS_CORNERS * seen.mask.size and solidity(item, area_px) > _SMOOTH


def _not_plain(sign: str) -> SorterError:
    return SorterError(f"The background is not plain: {sign}. {_ADVICE}")
