"""Telling touching items apart. docs/photos.md describes the method."""

import math

import cv2
import numpy as np

from sorter.items import Flags, Pixels
from sorter.vision.outlines import Contour
from sorter.vision.touching.evidence import LEAST_PIECE_PX, Evidence
from sorter.vision.touching.notches import Cut, Notch, Ring, cut_across, find_notches, pair_notches
from sorter.vision.touching.pieces import Piece, as_ring, corners, deepest_dent, divide, solidity, thickness, trace_blob
from sorter.vision.touching.sizes_seen import SizesSeen

# A blob passes as one item, unexamined, if it is this solid, or of a usual size and this compact.
_SOLID, _SOLID_IF_LARGE, _SOLID_IF_HUGE = 0.87, 0.92, 0.96  # share of its convex hull
_COMPACT = 1.5 * 4 * math.pi  # perimeter squared over area
_LARGE, _HUGE, _THREE_ITEMS = 1.3, 1.8, 2.4  # times the typical area
_ENOUGH_SEEN = 16  # items; with fewer, a picture is split twice, first to learn its sizes
_LEARNT_A_CALL = 4
_LEAST_PINCH = -8.0  # no other evidence makes up for less
_CLEAR_PINCH = -2.0
_SHARP_TURN = 1.3  # radians
_CLUMPED = 2.0  # radians of notches, times typical areas: the larger a blob, the blunter its notches may be
_ROUNDS = 5  # of cutting pieces again
_CAREFUL_ROUNDS = 8  # of undoing cuts
_LEAST_THICKNESS_PX = 2.5  # anything thinner is thread or speckle, and has no shape to go by
_THIN_PX, _DENT_PX, _DENT = 4, 1.2, 0.55  # notches cannot be trusted on what is so thin; the last is in thicknesses
_ISLAND = 0.1  # of the median piece's area
_SMALL_HOLE = 1.0  # its perimeter, in thicknesses
# A frame's time is bounded by counting what costs it, not by the clock, so that a replay gives the same result.
_MOST_A_BLOB = 60  # holes or notches, as in a heap of a dozen items or two
_MOST_A_FRAME = 400
_SPILL, _SPILL_SHARE = 50, 0.1  # a blob of this many typical areas, and this share of the frame, is no item
_RAFT = 8  # typical areas
_MOTTLED = 8  # notches to a thickness squared: no heap has so many, and pairing them would take seconds
_RIDDLED = 40  # holes
_SCALLOPED = 1.2  # times the perimeter of its hull; a large enough heap is as solid as one item


class Splitter:
    """Tells touching items apart. One serves a whole run, and its results depend only on what it has been shown."""

    def __init__(self, unhurried: bool = False) -> None:
        """Unless `unhurried`, what is too intricate to examine within a frame's time is a clump."""
        self._most_a_blob = math.inf if unhurried else _MOST_A_BLOB
        self._most_a_call = math.inf if unhurried else _MOST_A_FRAME
        self._unhurried, self._work_left = unhurried, 0.0
        self.sizes = SizesSeen()
        self._typical_px = 0.0  # area; nought until enough items have been seen

    def split(self, contours: list[Contour], mask: Pixels, picture: Pixels) -> tuple[list[Contour], Flags]:
        """One contour an item, and which of them are clumps that could not be separated.

        `contours` are outer contours of `mask` (CHAIN_APPROX_SIMPLE), and `picture` is in colour on the same grid.
        """
        new = len(self.sizes) < _ENOUGH_SEEN
        self._typical_px = 0 if new else self.sizes.typical_area_px
        self._work_left = self._most_a_call
        items, clumps = self._split(contours, mask, picture, _ROUNDS)
        stride = 1 if new else len(items) // _LEARNT_A_CALL + 1
        self.sizes.add(
            cv2.contourArea(items[index])
            for index in range(stride // 2, len(items), stride)
            if index not in clumps and not at_border(items[index], mask)
        )
        if new and len(items) > 2 and self._work_left >= self._most_a_call / 2:
            items, clumps = self._split(contours, mask, picture, _ROUNDS)
        # A raft can be as smooth as one item. Its size is still learnt, in case the product itself has become larger.
        raft_px = _RAFT * self._typical_px if self._typical_px and not self._unhurried else math.inf
        flags = np.array(list(map(cv2.contourArea, items))) > raft_px
        if clumps:
            flags[list(clumps)] = True
        return items, flags

    def _split(
        self, contours: list[Contour], mask: Pixels, picture: Pixels, rounds: int
    ) -> tuple[list[Contour], set[int]]:
        items: list[Contour] = []
        clumps: set[int] = set()
        large_px, huge_px = _LARGE * self._typical_px, _HUGE * self._typical_px
        spill_px = (
            math.inf if self._unhurried or not huge_px else max(_SPILL * self._typical_px, _SPILL_SHARE * mask.size)
        )
        for contour in contours:
            area_px = cv2.contourArea(contour)
            if area_px > spill_px:
                clumps.add(len(items))
                items.append(contour)
                continue
            if area_px < large_px:
                plain = cv2.arcLength(contour, True) ** 2 < _COMPACT * area_px or solidity(contour, area_px) > _SOLID
            else:
                plain = solidity(contour, area_px) > (_SOLID_IF_LARGE if area_px < huge_px else _SOLID_IF_HUGE)
                plain = plain and not (self._unhurried and _may_be_heap(contour, mask))
            if plain or area_px < 2 * LEAST_PIECE_PX:
                items.append(contour)
                continue
            separated = self._separate(contour, area_px, mask, picture) if self._work_left > 0 else None
            pieces, notches = separated or ([], [])
            if pieces and rounds:
                parts, their_clumps = self._split(pieces, mask, picture, rounds - 1)
                clumps.update(len(items) + index for index in their_clumps)
                items += parts
                continue
            if pieces or separated is None or self._is_clump(contour, area_px, notches):
                clumps.add(len(items))
            items.append(contour)
        return items, clumps

    def _separate(
        self, contour: Contour, area_px: float, mask: Pixels, picture: Pixels
    ) -> tuple[list[Contour], list[Notch]] | None:
        """The blob's pieces, none or several, and its notches. None if there is no time for it."""
        outside, holes, islands = trace_blob(contour, mask)
        if not self._afford(1 + len(holes) + len(islands)):
            return None
        thickness_px = thickness(contour, holes)
        # Small holes are gaps where three items meet; in a blob too small for three they are dark spots.
        if holes and not (self.sizes.is_oversize(area_px) and area_px > _THREE_ITEMS * self.sizes.typical_area_px):
            holes = [hole for hole in holes if len(hole) > _SMALL_HOLE * thickness_px]
            thickness_px = thickness(contour, holes)
        if thickness_px < _LEAST_THICKNESS_PX:
            return [], []
        rings = [as_ring(edge) for edge in (outside, *holes)]
        notches = find_notches(rings, thickness_px)
        if not self._afford(len(notches)) or len(notches) * min(thickness_px**2 / area_px, 0.02) > _MOTTLED:
            return None
        pieces = _best_pieces(rings, notches, Evidence(self.sizes, picture, thickness_px)) if notches else []
        outlines: list[Contour] = [corners(piece.ring).astype(np.int32) for piece in pieces]
        if pieces and islands:  # an item may lie free inside a ring of others
            least_px = _ISLAND * float(np.median([piece.area_px for piece in pieces]))
            for island in islands:
                if cv2.contourArea(island) > least_px:
                    point = island[0, 0].tolist()
                    if all(cv2.pointPolygonTest(outline, point, False) < 0 for outline in outlines):
                        outlines.append(island)
        return outlines, notches

    def _afford(self, work: int) -> bool:
        self._work_left -= min(work, self._most_a_blob)
        return work <= self._most_a_blob

    def _is_clump(self, contour: Contour, area_px: float, notches: list[Notch]) -> bool:
        thickness_px = thickness(contour, [])
        thin = thickness_px < _THIN_PX and not self._unhurried
        if thin and deepest_dent(contour) > max(_DENT_PX, _DENT * thickness_px):
            return True
        turns = [notch.turn for notch in notches if notch.ring == 0]
        if len(self.sizes) < 3:  # with no sizes to go by, only what is plainly a heap
            return sum(turn > _SHARP_TURN for turn in turns) >= 4 and solidity(contour, area_px) < 0.75
        return self.sizes.is_oversize(area_px) and sum(turns) * area_px > _CLUMPED * self.sizes.typical_area_px


def at_border(contour: Contour, mask: Pixels) -> bool:
    left, top, width, height = cv2.boundingRect(contour)
    return not (left > 0 and top > 0 and left + width < mask.shape[1] and top + height < mask.shape[0])


def _may_be_heap(contour: Contour, mask: Pixels) -> bool:
    scalloped = cv2.arcLength(contour, True) > _SCALLOPED * cv2.arcLength(cv2.convexHull(contour), True)
    return scalloped or len(trace_blob(contour, mask)[1]) > _RIDDLED


def _best_pieces(rings: list[Ring], notches: list[Notch], evidence: Evidence) -> list[Piece]:
    cuts = pair_notches(notches, evidence.thickness_px, _LEAST_PINCH)
    # Doubtful cuts wait until the clear ones have made the blob smaller and simpler.
    clear = [cut for cut in cuts if cut.pinch > _CLEAR_PINCH]
    pieces = _cut(rings, clear, evidence)
    if not pieces and len(clear) < len(cuts):
        pieces = _cut(rings, cuts, evidence)
    if not pieces:
        sharpest = max(notches, key=lambda notch: notch.turn * (notch.ring == 0))
        if sharpest.ring == 0 and sharpest.turn > _SHARP_TURN:
            pieces = _cut(rings, cut_across(sharpest, rings[0], evidence.thickness_px), evidence)
    return pieces


def _cut(rings: list[Ring], cuts: list[Cut], evidence: Evidence) -> list[Piece]:
    """The pieces that are left when every cut that the evidence does not bear out is undone: none, or several."""
    careful_rounds = _CAREFUL_ROUNDS
    while cuts:
        careful_rounds -= 1
        pieces, sides = divide(rings, cuts)
        # Two items may touch twice, with a hole between: such cuts stand or fall together.
        borders: dict[tuple[int, int], list[Cut]] = {}
        for cut, (one, other) in zip(cuts, sides, strict=True):
            if one != other:
                borders.setdefault((min(one, other), max(one, other)), []).append(cut)
        odds = [
            (evidence.odds(along, pieces[one], pieces[other]), one, other) for (one, other), along in borders.items()
        ]
        joined: set[int] = set()
        for log_odds, one, other in sorted(odds):
            # A joined piece is weighed again, but not for ever: mottling joins one scrap a round.
            if log_odds <= 0 and (careful_rounds < 0 or joined.isdisjoint((one, other))):
                joined.update((one, other))
                del borders[one, other]
        kept = [cut for along in borders.values() for cut in along]
        if len(kept) == len(cuts):
            pieces = [piece for piece in pieces if piece.area_px > 0]
            outside_cut = any(0 in (cut.first.ring, cut.second.ring) for cut in cuts)
            return pieces if outside_cut and len(pieces) > 1 else []
        cuts = kept
    return []
