"""Counting, measuring and grading the objects in still photos."""

import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sorter.capture.pictures import read_picture
from sorter.errors import SorterError
from sorter.items import ITEM, Flags, Pixels, Reason
from sorter.photos.results import GradedPhoto, Record, ScaleSource
from sorter.vision.crop import cut_crops, fit_picture
from sorter.vision.outlines import Outlines
from sorter.vision.photo.sizes import typical_index
from sorter.vision.photo.stills import Found, find_objects
from sorter.vision.scale import Scale
from sorter.vision.shapes import Shapes, measure

if TYPE_CHECKING:  # counting alone should not wait for ONNX Runtime to load
    from sorter.grading.grader import Grader
    from sorter.photos.copies import Copies

_BATCH_PIXELS = 2_000_000  # of crops that are graded at once
_WIDEST_ALONE = 1.7  # times the usual length
_MAX_WORKERS = 4  # each holds a photo in memory


class PhotoGrader:
    """A photo's result does not depend on which other photos are graded with it."""

    def __init__(self, grader: "Grader | None", mm_per_px: float | None, copies: "Copies | None" = None) -> None:
        if mm_per_px is not None and not 1e-6 <= mm_per_px <= 1e3:
            raise SorterError(f"--mm-per-px is {mm_per_px:g}. Give the width of one pixel in mm, such as 0.14.")
        if grader and mm_per_px is None:
            for grade in grader.product.grades:
                if sizes := [name for name in grader.product.needing_scale if name in grade.bands]:
                    raise SorterError(
                        f"Grade {grade.name} depends on {sizes[0]}, and a photo has no scale. Add --mm-per-px: "
                        "the length of something in the photo in mm, divided by its length in pixels."
                    )
        self._grader, self._mm_per_px, self._copies = grader, mm_per_px, copies
        self._card = grader.classifier.card if grader and grader.classifier else None

    def grade_all(self, paths: Sequence[Path]) -> Iterator[GradedPhoto]:
        """In order. A photo that cannot be read, or whose copy cannot be written, has an `error`."""
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_WORKERS))
        try:
            yield from pool.map(self.grade, paths)
        finally:
            pool.shutdown(cancel_futures=True)

    def grade(self, path: Path) -> GradedPhoto:
        try:
            photo = read_picture(path)
        except SorterError as error:
            return GradedPhoto(path, error=str(error))
        try:
            found = _whole(photo) if self._card and self._card.crop.whole_picture else find_objects(photo)
        except SorterError as error:
            return GradedPhoto(path, error=f"{path}: {error}")
        items: list[Record] = []
        mm_per_px = self._mm_per_px
        source: ScaleSource | None = "given" if mm_per_px else None
        if len(found.outlines):
            in_px = measure(found.outlines, Scale(1))
            mm_per_px, source = self._scale(in_px, found.clump)
            items = _measurements(path, found, in_px, self._mm_per_px, photo)
            if self._grader:
                for item, verdict in zip(items, self._judge(self._grader, photo, found, mm_per_px), strict=True):
                    item |= verdict
        fines = self._measure_fines(path, photo, found.fines)
        try:
            copy = self._copies.write(path, photo, found.outlines, items) if self._copies else None
        except OSError as error:
            problem = f"Cannot write the copy of {path}: {error.strerror}. Choose another --out."
            return GradedPhoto(path, items, mm_per_px, source, error=problem, fines=fines)
        return GradedPhoto(path, items, mm_per_px, source, copy, fines=fines)

    def _measure_fines(self, path: Path, photo: Pixels, fines: Outlines) -> list[Record]:
        if not len(fines):
            return []
        alone = Found(fines, np.zeros(len(fines), bool), fines)
        return _measurements(path, alone, measure(fines, Scale(1)), self._mm_per_px, photo)

    def _scale(self, in_px: Shapes, clump: Flags) -> tuple[float | None, ScaleSource | None]:
        """The scale that the model sees the items at."""
        card = self._card
        if self._mm_per_px:
            return self._mm_per_px, "given"
        if card is None or card.crop.mm_per_px is None:
            return None, None
        taught = card.photo_mm_per_px or card.crop.mm_per_px
        if card.typical_length_mm is None or clump.all():
            return taught, "model"
        lengths_px = in_px.length_mm[~clump]
        estimate = card.typical_length_mm / float(lengths_px[typical_index(in_px.area_mm2[~clump])])
        if len(clump) == 1:  # a chip is not enlarged to look whole, and a stalk may be several items long
            fits = in_px.width_mm[0] * taught < _WIDEST_ALONE * card.typical_length_mm
            return (taught, "model") if fits else (estimate, "estimated")
        # One of a few may well be half or twice the usual size; the middle one of many is not.
        plausible = 1.3 + 1.2 / math.sqrt(len(lengths_px))
        return (taught, "model") if 1 / plausible <= estimate / taught <= plausible else (estimate, "estimated")

    def _judge(self, grader: "Grader", photo: Pixels, found: Found, mm_per_px: float | None) -> Iterator[Record]:
        from sorter.grading.grader import enter_sizes

        scale, spec = Scale(mm_per_px or 1), grader.crop
        batch = max(1, _BATCH_PIXELS // (spec.width_px * spec.height_px))
        for start in range(0, len(found.outlines), batch):
            chosen = np.arange(start, min(start + batch, len(found.outlines)))
            outlines = found.outlines.take(chosen)
            shapes = measure(outlines, scale)
            if spec.whole_picture:
                crops = fit_picture(photo, spec)[None]
            else:
                crops = cut_crops([photo] * len(chosen), outlines, shapes, scale, spec)
            rows = np.zeros(len(chosen), ITEM)
            enter_sizes(rows, shapes)
            scores, _ = grader.grade(rows, crops)
            clump = found.clump[chosen]
            rows["grade"][clump], rows["reason"][clump] = grader.rules.ungraded, Reason.CLUMP
            for row, own_scores in zip(rows, scores, strict=True):
                yield _verdict(grader, row, own_scores, self._card.classes if self._card else ())


def _whole(photo: Pixels) -> Found:
    rows, columns = photo.shape[:2]
    corners = np.array([[0, 0], [columns, 0], [columns, rows], [0, rows]], np.float64)
    return Found(Outlines(corners, np.array([0, 4])), np.zeros(1, bool), Outlines.from_contours([]))


def _measurements(path: Path, found: Found, in_px: Shapes, mm_per_px: float | None, photo: Pixels) -> list[Record]:
    low, high = found.outlines.ranges(found.outlines.points_px)
    margin_px = 4 * found.outlines.inset_px
    columns: dict[str, Any] = {
        "x_px": in_px.centre_px[:, 0].round(1),
        "y_px": in_px.centre_px[:, 1].round(1),
        "length_px": in_px.length_mm.round(1),
        "width_px": in_px.width_mm.round(1),
        "area_px2": in_px.area_mm2.round(1),
    }
    for name, power in (("length_mm", 1), ("width_mm", 1), ("area_mm2", 2)):
        sizes_px = getattr(in_px, name)
        columns[name] = (sizes_px * mm_per_px**power).round(3) if mm_per_px else np.full(len(sizes_px), None)
    columns["clump"] = found.clump
    columns["at_edge"] = ((low < margin_px) | (photo.shape[1::-1] - high < margin_px)).any(axis=1)
    rows = zip(*(values.tolist() for values in columns.values()), strict=True)
    return [
        {"file": str(path), "number": number} | dict(zip(columns, row, strict=True))
        for number, row in enumerate(rows, 1)
    ]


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
