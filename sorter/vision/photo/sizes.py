"""Telling items from fines and dust, by their size beside the typical item's."""

import math
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np

from sorter.items import Flags, Floats, Pixels
from sorter.vision.outlines import Contour
from sorter.vision.touching.pieces import solidity
from sorter.vision.touching.splitter import at_border

_FINES, _DUST = 0.15, 0.01  # of the typical item's area
_NEVER_DUST = 2e-4  # of the photo
_SLIVER = 0.2  # of the median item's area
_LONG_CONTACT = 2.5  # typical items
_LONGEST_KERNEL, _KERNEL_SOLIDITY = 4, 0.85
_LEAST_KERNEL_SHARE = 0.25  # of the small things' area
_FEW_KERNELS, _SEVERAL_KERNELS = 2, 5
_ALIKE = 1.6  # the upper quartile of areas over the lower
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
    dust = areas < min(_DUST * typical_px, max(_NEVER_DUST * mask.size, 100))
    small = areas < _FINES * typical_px
    whole = areas[inner & ~small]
    sliver = ~inner & (areas < (_SLIVER * np.median(whole) if len(whole) else 0))
    for index in np.flatnonzero(~inner).tolist() if len(whole) else []:
        sliver[index] |= _is_surroundings(contours[index], mask, typical_px)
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
    but_tools = counted[: len(counted) - min(len(counted) // _SEEDS_A_TOOL, _MOST_PROPS)]
    typical_px = float(but_tools[typical_index(but_tools)])
    large = [contour for contour, area_px in zip(contours, areas, strict=True) if _FINES * area_px > typical_px]
    kernels = [cv2.contourArea(contour) for contour in large if _may_be_kernel(contour)]
    return float(np.median(kernels)) if _outweigh_crumbs(kernels, counted[counted < typical_px * 3]) else typical_px


def _may_be_kernel(contour: Contour) -> bool:
    width_px, length_px = sorted(cv2.minAreaRect(contour)[1])
    plump = length_px < _LONGEST_KERNEL * width_px and solidity(contour, cv2.contourArea(contour)) > _KERNEL_SOLIDITY
    return plump and not _is_made(contour)


def _outweigh_crumbs(kernels: list[float], small: Floats) -> bool:
    """Whether a few large things are the product, among many crumbs. Small seeds are alike in size; crumbs are not."""
    if not kernels or sum(kernels) < _LEAST_KERNEL_SHARE * small.sum():
        return False
    low, high = np.quantile(small, [0.25, 0.75])
    return len(kernels) >= (_FEW_KERNELS if high > _ALIKE * low else _SEVERAL_KERNELS)


def _is_surroundings(contour: Contour, mask: Pixels, typical_px: float) -> bool:
    """The table beside the sheet shows as a strip or a wedge, which lies along the border for longer than any item."""
    corners = contour[:, 0]
    sides = np.hstack([corners == 0, corners == np.subtract(mask.shape[::-1], 1)])
    along = (sides & np.roll(sides, 1, axis=0)).any(axis=1)
    contact_px = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1)[along].sum()
    return bool(contact_px > max(_LONG_CONTACT * math.sqrt(typical_px), 0.7 * max(cv2.minAreaRect(contour)[1])))


def _is_made(contour: Contour) -> bool:
    circle_px = math.pi * cv2.minEnclosingCircle(contour)[1] ** 2
    rectangle_px = math.prod(cv2.minAreaRect(contour)[1])
    return cv2.contourArea(contour) > min(_DISC * circle_px, _RECTANGLE * rectangle_px)
