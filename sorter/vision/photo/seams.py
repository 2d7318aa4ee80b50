"""Splitting a photo's heaps, where the gaps between items may be too narrow or blurred to show the background."""

from collections import defaultdict
from itertools import compress

import cv2
import numpy as np

from sorter.items import Flags, Pixels
from sorter.vision.outlines import Contour
from sorter.vision.photo.ovals import Oval, split_into_ovals, usual_oval
from sorter.vision.photo.segment import Segmented
from sorter.vision.touching.pieces import solidity, thickness, trace_blob
from sorter.vision.touching.splitter import Splitter

_DEPTHS = (0.5, 0.65, 0.8)  # a seam's contrast with the background, as a share of that on both sides of it
_WELL_FORMED = 0.92  # of its convex hull
_WIDEST_SEAM = 0.4  # in items' thicknesses, to each side
_HEAP_HOLES = 8
_TWO_OVALS, _SMOOTH = 1.4, 0.95
_MOTTLING = 5  # seams mostly join the gaps that there are; what multiplies them so is the items' own pattern
_SQUARE = np.ones((3, 3), np.uint8)

Parts = list[tuple[Contour, bool]]  # each with whether it is a clump


def split_heaps(seen: Segmented) -> tuple[list[Contour], Flags]:
    """A heap that splits badly is tried again with ever fainter seams opened, and its best split is kept."""
    picture, contrast, mask, contours = seen.picture, seen.contrast, seen.mask, seen.contours
    blobs = np.asarray(cv2.connectedComponents(mask)[1])

    def split(through: Pixels) -> dict[int, Parts]:
        parts = defaultdict(list)
        for piece, clump in zip(*Splitter(unhurried=True).split(contours, through, picture), strict=True):
            parts[int(blobs[piece[0, 0, 1], piece[0, 0, 0]])].append((piece, bool(clump)))
        return parts

    best = split(mask)
    doubtful = [blob for blob, parts in best.items() if _is_badly_split(parts, mask)]
    if doubtful:
        thickness_px = np.median([thickness(piece, []) for parts in best.values() for piece, _ in parts])
        side = 2 * int(np.clip(_WIDEST_SEAM * thickness_px, 2, 12)) + 1
        sides = cv2.morphologyEx(contrast, cv2.MORPH_CLOSE, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)))
        filled = cv2.drawContours(np.zeros_like(mask), contours, -1, (255,), cv2.FILLED)
        inner = (cv2.erode(filled, _SQUARE) > 0) & np.isin(blobs, doubtful)
        most_edges = _MOTTLING * (_count_edges(mask) + sum(map(len, best.values())))
        for depth in _DEPTHS:
            opened = mask * ~(inner & (contrast < cv2.convertScaleAbs(sides, alpha=depth)))
            if _count_edges(opened) > most_edges:
                break
            again = split(opened)
            for blob in doubtful:
                # The mottling of one item also gives pieces, but ragged ones.
                half_px = sum(cv2.contourArea(piece) for piece, _ in again[blob]) / 2
                to_beat_px = min(_ill_formed_px(best[blob]), half_px) if len(best[blob]) > 1 else half_px
                neater = _ill_formed_px(again[blob]) < to_beat_px
                if neater and len(again[blob]) >= len(best[blob]):
                    best[blob] = again[blob]
            if not any(_is_badly_split(best[blob], mask) for blob in doubtful):
                break
    usual = usual_oval([piece for parts in best.values() for piece, clump in parts if not clump])
    if usual:
        best = {blob: _with_ovals(parts, seen, usual) for blob, parts in best.items()}
    chosen = [part for parts in best.values() for part in parts]
    return [piece for piece, _ in chosen], np.array([clump for _, clump in chosen], bool)


def _with_ovals(parts: Parts, seen: Segmented, usual: Oval) -> Parts:
    odd = [clump or not usual.describes(piece) for piece, clump in parts]
    pieces = [piece for piece, _ in compress(parts, odd)]
    area_px = sum(map(cv2.contourArea, pieces))
    if len(pieces) < 2 and (area_px < _TWO_OVALS * usual.area_px or solidity(pieces[0], area_px) > _SMOOTH):
        return parts
    ovals = split_into_ovals(pieces, seen.picture, usual)
    if not ovals:
        return parts
    return [part for part, is_odd in zip(parts, odd, strict=True) if not is_odd] + [(oval, False) for oval in ovals]


def _count_edges(mask: Pixels) -> int:
    return len(cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0])


def _is_badly_split(parts: Parts, mask: Pixels) -> bool:
    if len(parts) > 1:
        return _ill_formed_px(parts) > 0
    piece, clump = parts[0]
    return clump or len(trace_blob(piece, mask)[1]) >= _HEAP_HOLES


def _ill_formed_px(parts: Parts) -> float:
    sized = ((piece, clump, cv2.contourArea(piece)) for piece, clump in parts)
    return sum(area_px for piece, clump, area_px in sized if clump or solidity(piece, area_px) < _WELL_FORMED)
