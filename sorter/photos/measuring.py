"""Each object's place, sizes, shape and colour."""

from typing import Any

import numpy as np

from sorter.items import Flags, Pixels
from sorter.photos.results import Record
from sorter.photos.survey import Survey
from sorter.sizing.measures import LAB, colours_in, perimeters_mm, roundness
from sorter.sizing.summary import IN_MM, IN_PX
from sorter.vision.outlines import Outlines
from sorter.vision.scale import Scale
from sorter.vision.shapes import measure


def measurements(name: str, photo: Pixels, seen: Survey, outlines: Outlines, clump: Flags) -> list[Record]:
    if not len(outlines):
        return []
    in_px = _sizes(outlines, Scale(1))
    in_mm = _sizes(outlines, seen.scale) if seen.scale else None
    centres_px = measure(outlines, Scale(1)).centre_px.round(1)
    low, high = outlines.ranges(outlines.points_px)
    margin_px = 4 * outlines.inset_px
    columns: dict[str, Any] = {"x_px": centres_px[:, 0], "y_px": centres_px[:, 1]}
    columns |= zip(IN_PX, in_px.round(1), strict=True)
    columns |= zip(IN_MM, np.full(in_px.shape, None) if in_mm is None else in_mm.round(3), strict=True)
    *_, areas, perimeters = in_px if in_mm is None else in_mm
    columns["roundness"] = roundness(areas, perimeters).round(3)
    columns |= zip(LAB, colours_in(photo, outlines).T.round(1), strict=True)
    columns["clump"] = clump
    columns["at_edge"] = ((low - seen.box[:2] < margin_px) | (seen.box[2:] - high < margin_px)).any(axis=1)
    rows = zip(*(values.tolist() for values in columns.values()), strict=True)
    return [
        {"file": name, "number": number} | dict(zip(columns, row, strict=True)) for number, row in enumerate(rows, 1)
    ]


def _sizes(outlines: Outlines, scale: Scale) -> np.ndarray:
    """A row for each of IN_MM."""
    shapes = measure(outlines, scale)
    return np.array(
        [shapes.length_mm, shapes.width_mm, shapes.area_mm2, perimeters_mm(outlines, scale, shapes.area_mm2)]
    )
