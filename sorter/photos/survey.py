"""Where a photo's items are, and its scale."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from sorter.errors import SorterError
from sorter.items import Flags, Floats, Ints, Pixels
from sorter.photos.blanking import blanked
from sorter.photos.coins import find_coins
from sorter.photos.references import Reference, find_cards
from sorter.rows import ScaleSource
from sorter.sizing.measures import perimeters_mm, roundness
from sorter.vision import target
from sorter.vision.outlines import Outlines
from sorter.vision.photo.stills import Found, find_objects
from sorter.vision.scale import Scale
from sorter.vision.shapes import measure

Box = tuple[int, int, int, int]  # left, top, right and bottom, in pixels
_LEAST_SIDE_PX = 8
_LINE_ROUNDNESS = 0.35  # a grain of long rice has about 0.5


@dataclass(frozen=True)
class Search:
    """What the user says of the photos. The scale is a coin's, or else `mm_per_px`, or else the target's."""

    mm_per_px: float | None = None
    coin_mm: float | None = None
    target_mm: float | None = None  # the long side of its pattern, as it came out of the printer
    region: Box | None = None

    def __post_init__(self) -> None:
        if self.mm_per_px is not None and not 1e-6 <= self.mm_per_px <= 1e3:
            raise SorterError(f"--mm-per-px is {self.mm_per_px:g}. Give the width of one pixel in mm, such as 0.14.")
        if self.coin_mm is not None and not 5 <= self.coin_mm <= 200:
            raise SorterError(f"--coin-mm is {self.coin_mm:g}. Give the coin's diameter in mm, from 5 to 200.")
        if self.target_mm is not None and not 40 <= self.target_mm <= 2000:
            raise SorterError(f"--target-mm is {self.target_mm:g}. Give the pattern's long side in mm, such as 240.")


def box_of(sides: Sequence[float]) -> Box:
    if len(sides) == 4 and all(0 <= side < 1e6 for side in sides):
        left, top, right, bottom = (round(side) for side in sides)
        if min(right - left, bottom - top) >= _LEAST_SIDE_PX:
            return left, top, right, bottom
    raise SorterError(
        "--region takes LEFT,TOP,RIGHT,BOTTOM in pixels from the top left, such as 100,50,900,700. "
        f"RIGHT and BOTTOM must be greater than LEFT and TOP, by {_LEAST_SIDE_PX} or more."
    )


class Survey(NamedTuple):
    found: Found  # in the whole photo's pixels
    box: Box  # what was searched
    references: list[Reference]
    scale: Scale | None
    source: ScaleSource | None


def survey(photo: Pixels, search: Search) -> Survey:
    box = _box(photo, search.region)
    references = find_cards(photo, search.target_mm or target.LENGTH_MM)
    found = _find(photo, box, references)
    if search.coin_mm and (coins := _coins(photo, found, references, search.coin_mm, bool(search.region))):
        references = [*coins, *references]
        found = _find(photo, box, references, found.outlines.take(_outside(found.outlines, references)))
    scales = {reference.name: reference.scale for reference in reversed(references)}
    if "coin" in scales:
        return Survey(found, box, references, scales["coin"], "coin")
    if search.mm_per_px:
        return Survey(found, box, references, Scale(search.mm_per_px), "given")
    return Survey(found, box, references, scales.get("target"), "target" if "target" in scales else None)


def as_one_item(photo: Pixels, search: Search) -> Survey:
    """For a model that grades whole pictures."""
    left, top, right, bottom = box = _box(photo, search.region)
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]], np.float64)
    found = Found(Outlines(corners, np.array([0, 4])), np.zeros(1, bool), Outlines.from_contours([]))
    scale = Scale(search.mm_per_px) if search.mm_per_px else None
    return Survey(found, box, [], scale, "given" if scale else None)


def within(photo: Pixels, box: Box) -> Pixels:
    left, top, right, bottom = box
    return np.ascontiguousarray(photo[top:bottom, left:right])


def _box(photo: Pixels, region: Box | None) -> Box:
    height, width = photo.shape[:2]
    left, top, right, bottom = region or (0, 0, width, height)
    if region and min(width - left, height - top) < _LEAST_SIDE_PX:
        raise SorterError(f"It is {width}x{height} pixels, so --region lies outside it.")
    return left, top, min(right, width), min(bottom, height)


def _find(photo: Pixels, box: Box, references: list[Reference], spared: Outlines | None = None) -> Found:
    found = find_objects(within(blanked(photo, references, spared), box))
    items, fines = (replace(each, points_px=each.points_px + box[:2]) for each in (found.outlines, found.fines))
    kept = _outside(items, references)
    return Found(items.take(kept), found.clump[kept], fines.take(_outside(fines, references)))


def _outside(outlines: Outlines, references: list[Reference]) -> Ints:
    """Those that are not a reference's shadow, which is left over from painting it out."""
    if not (references and len(outlines)):
        return np.arange(len(outlines))
    shapes = measure(outlines, Scale(1))
    is_line = roundness(shapes.area_mm2, perimeters_mm(outlines, Scale(1), shapes.area_mm2)) < _LINE_ROUNDNESS
    is_shadow = np.zeros(len(outlines), bool)
    for reference in references:
        is_shadow |= _inside(shapes.centre_px, reference.outline_px)
        if reference.paper_px is not None:  # on a white table, the sheet's edge is all that shows of its margin
            is_shadow |= is_line & _inside(shapes.centre_px, reference.paper_px)
    return np.flatnonzero(~is_shadow)


def _inside(points_px: Floats, polygon_px: Floats) -> Flags:
    polygon = polygon_px.astype(np.float32)
    return np.array([cv2.pointPolygonTest(polygon, point, False) >= 0 for point in points_px.tolist()])


def _coins(photo: Pixels, found: Found, cards: list[Reference], coin_mm: float, is_part: bool) -> list[Reference]:
    """The coin may lie outside the region, unless the rest of the photo is too cluttered to search."""
    coins = find_coins(photo, Outlines.joined([found.outlines, found.fines]), coin_mm)
    if is_part and not coins:
        with suppress(SorterError):
            found = _find(photo, _box(photo, None), cards)
            coins = find_coins(photo, Outlines.joined([found.outlines, found.fines]), coin_mm)
    return coins
