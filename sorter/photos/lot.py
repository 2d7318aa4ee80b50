"""Some graded photos taken together."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from sorter.grading.unknown_product import unknown_product_advice
from sorter.items import Reason
from sorter.photos.results import GradedPhoto
from sorter.photos.survey import Search
from sorter.rows import PhotoItem, PhotoRow
from sorter.sizing.results import PhotoResults
from sorter.sizing.summary import IN_MM, IN_PX, UNSCALED, Specimen, Summary, Weighing

if TYPE_CHECKING:
    from sorter.grading.grader import Grader

_COLUMNS = ("file", "number", "x_px", "y_px", *IN_PX, *IN_MM, *UNSCALED, "clump", "at_edge")
_SCALE_NOTES = {
    "model": "taken to be at the scale of the photos that the model was taught on",
    "estimated": "scaled so that the middle item has the usual length, so a grade that depends on size is a guess",
}


def lot_of(photos: Sequence[GradedPhoto], grader: "Grader | None", search: Search, weighing: Weighing) -> PhotoResults:
    items = [item for photo in photos for item in photo.items]
    advice = None
    if grader:
        reasons = Counter(item["reason"] for item in items if not item["clump"])
        advice = unknown_product_advice(grader.product.name, reasons[Reason.NOVEL.label], reasons.total())
        weighing = replace(weighing, grams_per_mm2=grader.product.grams_per_mm2)
    parts = [_specimen(photo, with_grades=not advice) for photo in photos if photo.items or not photo.error]
    summary = Summary(parts, weighing)
    warnings = [advice] if advice else []
    warnings += [*_scale_warnings(photos, search), *_count_warnings(photos, weighing), *summary.doubts]
    if grader and grader.classifier and grader.classifier.card.simulated:
        warnings.append("This product's model was taught on rendered items only, not on real ones.")
    return PhotoResults(
        _name_of([photo.path for photo in photos]),
        cast(list[PhotoItem], items),
        warnings,
        summary,
        _COLUMNS,
        cast(list[PhotoItem], [fine for photo in photos for fine in photo.fines]),
        [_row(photo) for photo in photos],
    )


def _name_of(paths: Sequence[Path]) -> str:
    """The only photo's, or that of the nearest folder that holds them all."""
    holders = (each for each in (paths[0], *paths[0].parents) if all(path.is_relative_to(each) for path in paths))
    return next(holders, Path()).name or f"{len(paths):,} photos"


def _row(photo: GradedPhoto) -> PhotoRow:
    return {
        "file": str(photo.path),
        "count": len(photo.items),
        "fines": len(photo.fines),
        "mm_per_px": photo.mm_per_px,
        "scale": photo.scale_source,
        "left_out": ", ".join(photo.left_out),
        "copy": str(photo.copy) if photo.copy else None,
        "error": photo.error,
    }


def _specimen(photo: GradedPhoto, with_grades: bool) -> Specimen:
    """A photo's only item is measured even if it touches the border, as it does in a tight crop."""
    items = photo.items
    whole = [item for item in items if not item["clump"] and (len(items) == 1 or not item["at_edge"])]
    return Specimen(
        str(photo.path),
        len(items),
        {name: np.array([item[name] for item in whole], np.float64) for name in (*IN_MM, *IN_PX, *UNSCALED)},
        clumps=sum(item["clump"] for item in items),
        fines=len(photo.fines),
        grades=Counter(item["grade"] for item in items if with_grades and "grade" in item),
        mm_per_px=photo.mm_per_px if photo.is_in_mm else None,
    )


def _scale_warnings(photos: Sequence[GradedPhoto], search: Search) -> Iterator[str]:
    read = [photo for photo in photos if not photo.error]
    unscaled = [photo for photo in read if not photo.is_in_mm]
    counted_only = "so their items are counted, but have no size in mm"
    if search.coin_mm and (coinless := [photo for photo in read if photo.scale_source != "coin"]):
        yield (
            f"No coin was found in {len(coinless)} of {len(photos)} photos"
            + (f", {counted_only}" if unscaled else "")
            + f": {_some(coinless)}. The coin must lie whole and apart from the items, seen from straight above."
        )
    elif unscaled and (search.target_mm or len(unscaled) < len(read)):
        yield f"No target was found in {len(unscaled)} of {len(photos)} photos, {counted_only}: {_some(unscaled)}."
    for source, note in _SCALE_NOTES.items():
        if count := sum(photo.scale_source == source for photo in photos):
            yield f"Without --mm-per-px, {count} of {len(photos)} photos: {note}."


def _count_warnings(photos: Sequence[GradedPhoto], weighing: Weighing) -> Iterator[str]:
    if failed := [photo for photo in photos if photo.error and not photo.items]:
        too_heavy = " So the weight of a thousand is too high." if weighing.weight_g else ""
        yield f"Left out of the summary, as they could not be counted: {_some(failed)}.{too_heavy}"


def _some(photos: Sequence[GradedPhoto]) -> str:
    named = ", ".join(photo.path.name for photo in photos[:3])
    return named if len(photos) <= 3 else f"{named} and {len(photos) - 3:,} more"
