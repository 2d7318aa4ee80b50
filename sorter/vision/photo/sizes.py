"""Telling items from fines and dust, by their size beside the typical item's."""

import math
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np

from sorter.items import Flags, Floats, Pixels
from sorter.vision.outlines import Contour
from sorter.vision.touching.splitter import at_border

_FINES, _DUST = 0.15, 0.01  # of the typical item's area
_NEVER_DUST = 0.012  # of the photo, across
_SLIVER = 0.2  # of the median item's area
_MOST_PROPS = 3
_SEEDS_A_TOOL = 16  # of so many objects the largest may be anything
_DISC, _RECTANGLE = 0.87, 0.92  # of the least circle or rectangle around it


class BySize(NamedTuple):
    items: Flags
    fines: Flags


def sort_by_size(contours: list[Contour], clump: Flags, mask: Pixels) -> BySize:
    """What is neither is dust, or the tip of something that lies nearly all outside the photo."""
    if not contours:
        return BySize(clump, clump)
    areas = np.array([cv2.contourArea(contour) for contour in contours])
    inner = np.array([not at_border(contour, mask) for contour in contours])
    typical_px = _typical_area(contours, areas, inner & ~clump)
    dust = areas < min(_DUST * typical_px, max((_NEVER_DUST * max(mask.shape)) ** 2, 100))
    small = areas < _FINES * typical_px
    whole = areas[inner & ~small]
    sliver = ~inner & (areas < (_SLIVER * np.median(whole) if len(whole) else 0))
    return BySize(~small & ~sliver, small & ~dust & inner)


def typical_index(areas: Floats) -> int:
    """The object that the median object pixel belongs to, which crumbs hardly change."""
    order = areas.argsort()
    return int(order[areas[order].cumsum().searchsorted(areas.sum() / 2)])


def find_props(contours: list[Contour], areas: Floats) -> list[int]:
    """Which of the few largest objects are coins, labels or rulers, by their shape. Never all of the objects."""
    largest = np.argsort(-areas)[: min(_MOST_PROPS, len(areas) - 1)].tolist()
    return [index for index in largest if _is_made(contours[index])]


def _typical_area(contours: list[Contour], areas: Floats, seen_alone: Flags) -> float:
    """Seeds are no fines for lying beside a coin, a tool or a heap."""
    if areas[seen_alone].sum() > areas.sum() / 50:  # or only crumbs are clear of an item that fills the photo
        contours, areas = list(compress(contours, seen_alone)), areas[seen_alone]
    counted = np.sort(np.delete(areas, find_props(contours, areas)))
    counted = counted[: len(counted) - min(len(counted) // _SEEDS_A_TOOL, _MOST_PROPS)]
    return float(counted[typical_index(counted)])


def _is_made(contour: Contour) -> bool:
    circle_px = math.pi * cv2.minEnclosingCircle(contour)[1] ** 2
    rectangle_px = math.prod(cv2.minAreaRect(contour)[1])
    return cv2.contourArea(contour) > min(_DISC * circle_px, _RECTANGLE * rectangle_px)
