"""Whether two pieces of a blob are two items.

The weights, here and in `notches.pinch`, are log odds. They began as a logistic regression on touching and single
kernels, beans and waisted pods, and are rounded. benchmarks/touching.py measures them.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from sorter.items import Pixels
from sorter.vision.touching.notches import Cut
from sorter.vision.touching.pieces import Piece, corners, hull_area
from sorter.vision.touching.sizes_seen import SizesSeen

LEAST_PIECE_PX = 12
_WISP = 0.3  # of the blob's thickness: a thinner piece is a reflection or a thread
_BUMP_WEIGHT = 1.5
_ODD_WHOLE_WEIGHT = 2.0
_ODD_PIECE_WEIGHT = 0.9
_MANY_SEEN, _KNOWN_SIZES_ODDS = 50, 1.2  # once sizes guard the pods, less is asked of the notches
_DOUBTFUL = (-6, 2)  # log odds between which the dearer evidence is looked at
_SEAM_WEIGHT = 9.0
_SNUGNESS_WEIGHT, _SNUGNESS_OF_ONE_ITEM = 12.0, 0.1
_RAGGED_WEIGHT, _RAGGED_SOLIDITY = 25.0, 0.8
_ALONG_SEAM = np.array([0.3, 0.5, 0.7])


class Evidence(NamedTuple):
    sizes: SizesSeen
    picture: Pixels
    thickness_px: float  # of the whole blob

    def odds(self, border: list[Cut], one: Piece, other: Piece) -> float:
        """The log odds that the pieces on the two sides of these cuts are different items."""
        small, large = (one, other) if abs(one.area_px) < abs(other.area_px) else (other, one)
        small_px, large_px = abs(small.area_px), abs(large.area_px)
        if small_px < LEAST_PIECE_PX or 2 * small_px / len(small.ring) < _WISP * self.thickness_px:
            return -math.inf
        if len(border) > 1 and not self.sizes.is_oversize(small_px + large_px) and _snugness(one, other) < 0:
            return -math.inf  # the pieces wrap around one hole, as the sides of a crack do
        odds = sum(cut.pinch for cut in border) / len(border)
        odds += _KNOWN_SIZES_ODDS * min(len(self.sizes) / _MANY_SEEN, 1)
        # A sprout or a stalk has a narrow neck too, but is small beside the blob's thickness.
        odds += _BUMP_WEIGHT * min(math.log(small_px / (math.pi * self.thickness_px**2)), 0)
        # The lobes of a pod are half the size of the pods around it; two kernels are twice the size of one.
        rarity = self.sizes.rarity
        odds += _ODD_WHOLE_WEIGHT * rarity(small_px + large_px)
        odds -= _ODD_PIECE_WEIGHT * (rarity(small_px) + rarity(large_px))
        if odds > _DOUBTFUL[0] and small_px < self.sizes.typical_area_px / 2:
            # On a black belt, what shows of a mouldy patch is a ragged scrap.
            odds -= _RAGGED_WEIGHT * max(_RAGGED_SOLIDITY - small_px / hull_area(corners(small.ring)), 0)
        if _DOUBTFUL[0] < odds < _DOUBTFUL[1]:
            odds += _SNUGNESS_WEIGHT * (_snugness(one, other) - _SNUGNESS_OF_ONE_ITEM)
            odds += _SEAM_WEIGHT * self._seam(border[0])
        return odds

    def _seam(self, cut: Cut) -> float:
        """How much darker the picture is along a cut than on both sides of it, as a share."""
        start, chord = cut.first.point, cut.second.point - cut.first.point
        aside = 0.3 * self.thickness_px
        offsets = 1j * chord / (abs(chord) or 1) * np.array([[-aside], [-1], [0], [1], [aside]])
        points = (start + chord * _ALONG_SEAM + offsets).round()
        rows = np.clip(points.imag.astype(int), 0, self.picture.shape[0] - 1)
        columns = np.clip(points.real.astype(int), 0, self.picture.shape[1] - 1)
        # Green and red only, since the commonest belts are blue or black.
        one_side, *along, other_side = self.picture[rows, columns, 1:].sum(axis=(1, 2)).tolist()
        return max(1 - float(min(along) + 1) / float(min(one_side, other_side) + 1), 0)


def _snugness(one: Piece, other: Piece) -> float:
    """The log of how much more room one convex hull takes than a hull for each piece."""
    hulls = [cv2.convexHull(corners(piece.ring)) for piece in (one, other)]
    return math.log(hull_area(np.concatenate(hulls)) / sum(cv2.contourArea(hull) for hull in hulls))
