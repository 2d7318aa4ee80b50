"""Telling touching items apart. docs/photos.md describes the method.

A cut stands if the evidence for it adds up to more than zero. The weights, here and in `notches.pinch`, are log odds,
rounded from a logistic regression on touching and single kernels, beans and waisted pods.
"""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from sorter.items import Flags, Pixels
from sorter.vision.notches import Cut, Notch, Ring, cut_across, find_notches, pair_notches
from sorter.vision.pieces import Piece, corners, divide
from sorter.vision.sizes_seen import SizesSeen

Contour = NDArray[Any]

_LEAST_AREA_PX = 12
_SOLID = 0.9  # the share of its convex hull that a blob must fill to pass as one item unexamined
_SOLID_IF_LARGE = 0.96
_LARGE = 1.3  # times the typical area
_ENOUGH_SEEN = 16  # items; with fewer, a picture is split twice, first to learn its sizes
_LEARNT_A_CALL = 6
_LEAST_PINCH = -8.0  # no other evidence makes up for less
_SHARP_TURN = 1.3  # radians
_ROUNDS = 4  # of cutting pieces again
_SEAM_WEIGHT = 8.0
_BUMP_WEIGHT = 2.5
_ODD_WHOLE_WEIGHT = 2.0
_ODD_PIECE_WEIGHT = 0.9


class _Blob(NamedTuple):
    rings: list[Ring]  # the outside first
    thickness_px: float


class Splitter:
    """Tells touching items apart. One serves a whole run, and its results depend only on what it has been shown."""

    def __init__(self) -> None:
        self._sizes = SizesSeen()

    def split(self, contours: list[Contour], mask: Pixels, picture: Pixels) -> tuple[list[Contour], Flags]:
        """One contour an item, and which of them are clumps that could not be separated.

        `contours` are outer contours of `mask` (CHAIN_APPROX_SIMPLE), and `picture` is in colour on the same grid.
        """
        new = len(self._sizes) < _ENOUGH_SEEN
        items, clumps = self._split(contours, mask, picture)
        stride = 1 if new else len(items) // _LEARNT_A_CALL + 1
        self._sizes.add(
            cv2.contourArea(items[index])
            for index in range(stride // 2, len(items), stride)
            if index not in clumps and not _at_border(items[index], mask)
        )
        if new and len(items) > 2:
            items, clumps = self._split(contours, mask, picture)
        flags = np.zeros(len(items), bool)
        if clumps:
            flags[list(clumps)] = True
        return items, flags

    def _split(self, contours: list[Contour], mask: Pixels, picture: Pixels) -> tuple[list[Contour], set[int]]:
        items: list[Contour] = []
        clumps = set()
        for contour in contours:
            area_px = cv2.contourArea(contour)
            if self._is_plain(contour, area_px):
                items.append(contour)
                continue
            pieces = self._separate(_rings(contour, mask), area_px, picture, _ROUNDS)
            for ring, clump in pieces:
                if clump:
                    clumps.add(len(items))
                items.append(corners(ring).astype(np.int32) if len(pieces) > 1 else contour)
        return items, clumps

    def _is_plain(self, contour: Contour, area_px: float) -> bool:
        solid = _SOLID_IF_LARGE if area_px > _LARGE * self._sizes.typical_area_px else _SOLID
        return area_px < 2 * _LEAST_AREA_PX or area_px >= solid * cv2.contourArea(cv2.convexHull(contour))

    def _separate(self, rings: list[Ring], area_px: float, picture: Pixels, rounds: int) -> list[tuple[Ring, bool]]:
        """The blob's items, and whether each is a clump."""
        solid_px = -sum(cv2.contourArea(corners(ring), oriented=True) for ring in rings)
        blob = _Blob(rings, 2 * max(solid_px, 1) / sum(cv2.arcLength(corners(ring), True) for ring in rings))
        notches = find_notches(rings, blob.thickness_px)
        pieces: list[Piece] = []
        if notches and rounds:
            pieces = self._cut(blob, pair_notches(notches, blob.thickness_px, _LEAST_PINCH), picture)
            sharpest = max(notches, key=lambda notch: notch.turn * (notch.ring == 0))
            if not pieces and sharpest.turn > _SHARP_TURN and sharpest.ring == 0:
                cut = cut_across(sharpest, rings[0], blob.thickness_px)
                pieces = self._cut(blob, [cut], picture) if cut else []
        if not pieces:
            return [(rings[0], self._is_clump(area_px, notches))]
        items = []
        for ring, piece_px in pieces:
            plain = self._is_plain(corners(ring), piece_px)
            items += [(ring, False)] if plain else self._separate([ring], piece_px, picture, rounds - 1)
        return items

    def _cut(self, blob: _Blob, cuts: list[Cut], picture: Pixels) -> list[Piece]:
        """The pieces that are left when every cut that the evidence does not bear out is undone: none, or several."""
        while cuts:
            pieces, sides = divide(blob.rings, cuts)
            # Two items may touch twice, with a hole between: such cuts stand or fall together.
            borders: dict[tuple[int, int], list[Cut]] = {}
            for cut, (one, other) in zip(cuts, sides, strict=True):
                if one != other:
                    borders.setdefault((min(one, other), max(one, other)), []).append(cut)
            odds = {
                (one, other): self._odds(along[0], pieces[one].area_px, pieces[other].area_px, blob, picture)
                for (one, other), along in borders.items()
            }
            joined: set[int] = set()
            for pair in sorted(odds, key=odds.__getitem__):
                if odds[pair] <= 0 and joined.isdisjoint(pair):
                    joined.update(pair)
                    del borders[pair]
            kept = [cut for along in borders.values() for cut in along]
            if len(kept) == len(cuts):
                pieces = [piece for piece in pieces if piece.area_px > 0]
                outside_cut = any(0 in (cut.first.ring, cut.second.ring) for cut in cuts)
                return pieces if outside_cut and len(pieces) > 1 else []
            cuts = sorted(kept, key=lambda cut: -cut.pinch)
        return []

    def _odds(self, cut: Cut, one_px: float, other_px: float, blob: _Blob, picture: Pixels) -> float:
        one_px, other_px = abs(one_px), abs(other_px)
        smaller_px = min(one_px, other_px)
        if smaller_px < _LEAST_AREA_PX:
            return -math.inf
        rarity = self._sizes.rarity
        # A sprout or a stalk has a narrow neck too, but is small beside the blob's thickness.
        odds = cut.pinch + _BUMP_WEIGHT * min(math.log(smaller_px / (math.pi * blob.thickness_px**2)), 0)
        odds += _ODD_WHOLE_WEIGHT * rarity(one_px + other_px) - _ODD_PIECE_WEIGHT * (rarity(one_px) + rarity(other_px))
        if -_SEAM_WEIGHT / 2 < odds <= 0:
            odds += _SEAM_WEIGHT * _seam(cut, picture, blob.thickness_px)
        return odds

    def _is_clump(self, area_px: float, notches: list[Notch]) -> bool:
        sharp = sum(notch.turn > _SHARP_TURN for notch in notches)
        if len(self._sizes) < 3:
            return sharp >= 4
        return sharp >= 1 and area_px > 1.6 * self._sizes.typical_area_px and self._sizes.rarity(area_px) > 1.5


def _rings(contour: Contour, mask: Pixels) -> list[Ring]:
    """The blob's outside and its holes, pixel by pixel."""
    left, top, width, height = cv2.boundingRect(contour)
    own = np.zeros((height, width), np.uint8)
    cv2.drawContours(own, [contour], 0, (255,), cv2.FILLED, offset=(-left, -top))
    own &= mask[top : top + height, left : left + width]
    traced, tree = cv2.findContours(own, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE, offset=(left, top))
    if len(traced) > 1:
        parents = tree[0, :, 3].tolist()
        outside = max((n for n, parent in enumerate(parents) if parent < 0), key=lambda n: cv2.contourArea(traced[n]))
        traced = [traced[outside], *(ring for ring, parent in zip(traced, parents, strict=True) if parent == outside)]
    return [ring.astype(np.float32).view(np.complex64).ravel() for ring in traced]


def _seam(cut: Cut, picture: Pixels, thickness_px: float) -> float:
    """How much darker the picture is along a cut than on both sides of it, as a share."""
    start, chord = cut.first.point, cut.second.point - cut.first.point
    if not chord:
        return 0
    aside = 0.3 * thickness_px
    points = start + chord * (
        np.array([0.3, 0.5, 0.7]) + 1j / abs(chord) * np.array([[-aside], [-1], [0], [1], [aside]])
    )
    sampled = cv2.remap(picture, corners(points.astype(np.complex64)), None, cv2.INTER_NEAREST)  # type: ignore[call-overload]
    # Green and red only, since the commonest belts are blue or black.
    one_side, *along, other_side = sampled[..., 1:].reshape(5, -1).sum(axis=1).tolist()
    return max(1 - float(min(along) + 1) / float(min(one_side, other_side) + 1), 0)


def _at_border(contour: Contour, mask: Pixels) -> bool:
    left, top, width, height = cv2.boundingRect(contour)
    return not (left > 0 and top > 0 and left + width < mask.shape[1] and top + height < mask.shape[0])
