"""Counting, measuring and grading the objects in still photos."""

import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sorter.capture.pictures import read_picture
from sorter.errors import SorterError
from sorter.items import ITEM, Flags, Pixels, Reason
from sorter.photos.measuring import measurements
from sorter.photos.results import GradedPhoto, HeldPhoto, Record
from sorter.photos.survey import Search, Survey, as_one_item, survey, within
from sorter.rows import ScaleSource
from sorter.vision.backdrop_light import backdrops_around, correct_light
from sorter.vision.crop import cut_crops, fit_picture
from sorter.vision.photo.sizes import typical_index
from sorter.vision.scale import Scale
from sorter.vision.shapes import Shapes, measure

if TYPE_CHECKING:  # counting alone should not wait for ONNX Runtime to load
    from sorter.grading.grader import Grader
    from sorter.photos.copies import Copies

_BATCH_PIXELS = 2_000_000  # of crops that are graded at once
_WIDEST_ALONE = 1.7  # times the usual length
_MAX_WORKERS = 4  # each holds a photo in memory


def load_grader(product: str | os.PathLike[str] | None) -> "Grader | None":
    if product is None:
        return None
    from sorter.config.product import load_product
    from sorter.grading.grader import Grader

    return Grader.load(load_product(os.fspath(product)))


class PhotoGrader:
    """A photo's result does not depend on which other photos are graded with it."""

    def __init__(self, grader: "Grader | None", search: Search, copies: "Copies | None" = None) -> None:
        self._grader, self._search, self._copies = grader, search, copies
        self._card = grader.classifier.card if grader and grader.classifier else None

    def grade_all(self, photos: Sequence[Path | HeldPhoto]) -> Iterator[GradedPhoto]:
        """In order. A photo that cannot be read, or whose copy cannot be written, has an `error`."""
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_WORKERS))
        try:
            yield from pool.map(self.grade, photos)
        finally:
            pool.shutdown(cancel_futures=True)

    def grade(self, source: Path | HeldPhoto) -> GradedPhoto:
        path = source.name if isinstance(source, HeldPhoto) else source
        try:
            photo = source.pixels if isinstance(source, HeldPhoto) else read_picture(path)
        except SorterError as error:
            return GradedPhoto(path, error=str(error))
        try:
            seen = (as_one_item if self._card and self._card.crop.whole_picture else survey)(photo, self._search)
        except SorterError as error:
            return GradedPhoto(path, error=f"{path}: {error}")
        if seen.scale is None and (rule := self._rule_on_size()):
            if self._search.coin_mm:
                return GradedPhoto(path, error=f"{rule}, and no coin was found in {path}.")
            raise SorterError(
                f"{rule}, and {path} has no scale. Add --mm-per-px: the length of something in the photo in mm, "
                "divided by its length in pixels. Or lay a coin in each photo, and add --coin-mm."
            )
        result = self._measure_and_judge(path, photo, seen)
        try:
            return replace(result, copy=self._copies.write(path, photo, seen, result.items)) if self._copies else result
        except OSError as error:
            return replace(result, error=f"Cannot write the copy of {path}: {error.strerror}. Choose another --out.")

    def _rule_on_size(self) -> str | None:
        if self._grader is None:
            return None
        product = self._grader.product
        for grade in product.grades:
            if sizes := [name for name in product.needing_scale if name in grade.bands]:
                return f"Grade {grade.name} depends on {sizes[0]}"
        return None

    def _measure_and_judge(self, path: Path, photo: Pixels, seen: Survey) -> GradedPhoto:
        found, scale, source = seen.found, seen.scale, seen.source
        items = measurements(str(path), photo, seen, found.outlines, found.clump)
        fines = measurements(str(path), photo, seen, found.fines, np.zeros(len(found.fines), bool))
        if self._grader and items:
            if scale is None:
                mm_per_px, source = self._guess_scale(measure(found.outlines, Scale(1)), found.clump)
                scale = Scale(mm_per_px) if mm_per_px else None
            for item, verdict in zip(items, self._judge(self._grader, photo, seen, scale or Scale(1)), strict=True):
                item |= verdict
        left_out = list(dict.fromkeys(reference.name for reference in seen.references))
        return GradedPhoto(path, items, scale.mm_per_px if scale else None, source, fines=fines, left_out=left_out)

    def _guess_scale(self, in_px: Shapes, clump: Flags) -> tuple[float | None, ScaleSource | None]:
        """The scale that the model sees the items at, where the photo has none."""
        card = self._card
        if card is None or card.crop.mm_per_px is None:
            return None, None
        taught = card.photo_mm_per_px or card.crop.mm_per_px
        if card.typical_length_mm is None or clump.all():
            return taught, "model"
        lengths_px = in_px.length_mm[~clump]
        typical_px = float(lengths_px[typical_index(in_px.area_mm2[~clump])])
        estimate = card.typical_length_mm / typical_px
        if card.longest_mm and typical_px * taught > card.longest_mm:
            return estimate, "estimated"
        if len(clump) == 1:  # a chip is not enlarged to look whole, and a stalk may be several items long
            fits = in_px.width_mm[0] * taught < _WIDEST_ALONE * card.typical_length_mm
            return (taught, "model") if fits else (estimate, "estimated")
        # One of a few may well be half or twice the usual size; the middle one of many is not.
        plausible = 1.3 + 1.2 / math.sqrt(len(lengths_px))
        return (taught, "model") if 1 / plausible <= estimate / taught <= plausible else (estimate, "estimated")

    def _judge(self, grader: "Grader", photo: Pixels, seen: Survey, scale: Scale) -> Iterator[Record]:
        from sorter.grading.grader import enter_sizes

        found, spec = seen.found, grader.crop
        batch = max(1, _BATCH_PIXELS // (spec.width_px * spec.height_px))
        for start in range(0, len(found.outlines), batch):
            chosen = np.arange(start, min(start + batch, len(found.outlines)))
            outlines = found.outlines.take(chosen)
            shapes = measure(outlines, scale)
            if spec.whole_picture:
                crops = fit_picture(within(photo, seen.box), spec)[None]
            else:
                crops = cut_crops([photo] * len(chosen), outlines, shapes, scale, spec)
            if spec.backdrop_bgr:
                correct_light(crops, backdrops_around([photo] * len(chosen), outlines), spec.backdrop_bgr)
            rows = np.zeros(len(chosen), ITEM)
            enter_sizes(rows, shapes)
            scores, _ = grader.grade(rows, crops)
            clump = found.clump[chosen]
            rows["grade"][clump], rows["reason"][clump] = grader.rules.ungraded, Reason.CLUMP
            for row, own_scores in zip(rows, scores, strict=True):
                yield _verdict(grader, row, own_scores, self._card.classes if self._card else ())


def _verdict(grader: "Grader", row: np.void, scores: np.ndarray, classes: Sequence[str]) -> Record:
    reason = Reason(int(row["reason"]))
    classified = bool(classes) and reason != Reason.CLUMP
    # The rules may choose a defect over a likelier good class. The confidence is the chosen one's score.
    chosen = int(np.abs(scores - row["confidence"]).argmin())
    verdict = {
        "grade": grader.rules.grades[int(row["grade"])],
        "class": classes[int(scores.argmax())] if classified else None,
        "graded_as": classes[chosen] if classified else None,
        "confidence": round(float(row["confidence"]), 4) if classified else None,
        "outlet": grader.rules.outlet_names[int(row["grade"])],
        "reason": reason.label,
    }
    return verdict | {name: round(float(row[name]), 4) for name in grader.surface.measures}
