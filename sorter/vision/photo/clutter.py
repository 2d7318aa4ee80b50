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
_SMOOTH = 0.85  # of its convex hull
_THIN = 7  # length over width
_SQUARE, _SQUARE_CROP = 0.92, 0.95  # of the least rectangle around it
_RAGGED = 0.7  # of its convex hull
_LEAST_PATTERN = 0.03  # of the photo
_HOLLOW, _SOLID = 0.8, 0.93  # of what lies within the outlines
_TANGLED = 0.75  # of all that stands out
_MOST_CLUTTER = 0.6  # of the photo
_MANY_SCRAPS, _SCRAPS_AT_BORDER = 8, 3
_ADVICE = "Lay the items in one layer on a sheet of one colour that fills the photo, or crop the photo to such a part."


def require_plain_ground(seen: Segmented) -> None:
    """Before heaps are split, which would take long in clutter."""
    if seen.specks > _MOST_SPECKS:
        raise SorterError(f"The photo has over {_MOST_SPECKS:,} specks. Lay fewer items on a plainer background.")
    if seen.stray > _MOST_STRAY:
        raise _not_plain("it is speckled or patterned")
    if _border_covered(seen.mask) > _MOST_BORDER_COVERED and not _is_tight_crop(seen.mask):
        raise _not_plain("it has no one colour around the photo's border")


def require_items(pieces: list[Contour], clump: Flags, mask: Pixels) -> None:
    if not pieces:
        return
    areas = np.array([cv2.contourArea(piece) for piece in pieces])
    ragged = np.array([solidity(*each) < _RAGGED for each in zip(pieces, areas.tolist(), strict=True)])
    widths, lengths = np.sort([cv2.minAreaRect(piece)[1] for piece in pieces]).T
    odd = ragged | (lengths > _THIN * widths) | (areas > _SQUARE * lengths * widths)
    runs_out = np.array([at_border(piece, mask) for piece in pieces])

    vast = areas > _MOST_CLUTTER * mask.size
    web = _border_covered(mask) > _MOST_BORDER_COVERED / 2 or cv2.countNonZero(mask) < _HOLLOW * areas.sum()
    most_px = (_MOST_CLUTTER if len(pieces) < _SCRAPS_AT_BORDER else _MOST_CLUTTER / 2) * mask.size
    sprawling = areas[runs_out & (odd | clump | (vast & web))].sum() > most_px
    # A pattern runs out of the photo. A colour chart, or thin items that were laid out, do not.
    many_odd = odd.sum() >= max(_MANY_SCRAPS, len(pieces) / 3) and areas[odd].sum() > max(
        areas.sum() / 2, _LEAST_PATTERN * mask.size
    )
    patterned = many_odd and np.count_nonzero(runs_out & odd) >= _SCRAPS_AT_BORDER
    tangled = ragged.sum() >= _MANY_SCRAPS and areas[clump | ragged].sum() > max(_TANGLED * areas.sum(), mask.size / 10)
    if patterned or tangled or (sprawling and not _is_tight_crop(mask)):
        raise _not_plain("much of what stands out from it has no item's shape")


def _border_covered(mask: Pixels) -> float:
    return float(np.mean(np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]) > 0))


def _is_tight_crop(mask: Pixels) -> bool:
    """One smooth, solid item, which leaves the corners of its box free."""
    item = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)
    area_px = cv2.contourArea(item)
    left, top, width, height = cv2.boundingRect(item)
    corners = mask[top : top + height, left : left + width][[0, 0, -1, -1], [0, -1, 0, -1]]
    rounded = np.count_nonzero(corners) <= 1 and area_px < _SQUARE_CROP * width * height
    solid = cv2.countNonZero(mask) > _SOLID * area_px
    return bool(rounded) and solid and area_px > mask.size / 2 and solidity(item, area_px) > _SMOOTH


def _not_plain(sign: str) -> SorterError:
    return SorterError(f"The background is not plain: {sign}. {_ADVICE}")
