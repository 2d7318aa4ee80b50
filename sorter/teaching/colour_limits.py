"""The usual colour of good items, and the limits on colour that few of them break."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from sorter.capture.pictures import list_pictures
from sorter.config.product import Band, Grade, Product, Rgb
from sorter.errors import SorterError
from sorter.grading.grader import CROP_WITHOUT_MODEL
from sorter.grading.surface import SurfaceMeter
from sorter.teaching.sets.crops import crop_photos
from sorter.teaching.sets.teaching_set import check_mm_per_px, read_manifest
from sorter.vision.item_colour import median_rgb

_LEAST_PICTURES, _MOST_PICTURES = 20, 2000
_LEAST_SPOT_MM2 = 0.5  # where good items have none at all


class ColourLimits(NamedTuple):
    pictures: int
    usual_rgb: Rgb
    lightness: float  # the least
    colour_distance: float  # the most
    spot_mm2: float | None  # the most, if the scale is known


def colour_limits(folder: Path, mm_per_px: float | None, loss: float) -> ColourLimits:
    """From a folder of pictures of one good item each. Each limit by itself rejects the share `loss` of them."""
    check_mm_per_px(mm_per_px)
    if not folder.is_dir():
        raise SorterError(f"There is no folder {folder}. Give one with pictures of one good item each.")
    manifest = read_manifest(folder.resolve().parent)
    mm_per_px = mm_per_px or (manifest.mm_per_px if manifest else None)
    paths = list_pictures(folder)
    parts = list(crop_photos(paths[:: len(paths) // _MOST_PICTURES + 1], CROP_WITHOUT_MODEL, mm_per_px or 1))
    count = sum(len(part.rows) for part in parts)
    if count < _LEAST_PICTURES:
        raise SorterError(
            f"{folder} has {count} readable pictures, and {_LEAST_PICTURES} of one good item each are needed. "
            "`sorter teach` cuts them from trays or recordings."
        )
    crops = np.concatenate([part.crops for part in parts])
    areas_mm2 = np.concatenate([part.measurements["area_mm2"] for part in parts])
    usual_rgb, anything = median_rgb(crops, 0), Band(min=0)
    rule = Grade(name="any", outlet="reject", lightness=anything, colour_distance=anything, spot_mm2=anything)
    measured = SurfaceMeter(Product(grades=(rule,), usual_rgb=usual_rgb), CROP_WITHOUT_MODEL).measure(crops, areas_mm2)

    def limit(name: str, share: float) -> float:
        return round(float(np.quantile(measured[name], share)), 1)

    spot_mm2 = max(limit("spot_mm2", 1 - loss), _LEAST_SPOT_MM2) if mm_per_px else None
    return ColourLimits(count, usual_rgb, limit("lightness", loss), limit("colour_distance", 1 - loss), spot_mm2)
