"""A replay's items as a lab wants them: each one's sizes, shape and colour, and their summary."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sorter.grading.unknown_product import unknown_product_advice
from sorter.items import Floats, Reason
from sorter.pipeline import Pipeline
from sorter.rows import ReplayItem
from sorter.runtime.runner import Step
from sorter.sizing.measures import COLOUR_CROP, LAB, colours, perimeters_mm, roundness
from sorter.sizing.results import ReplayResults
from sorter.sizing.summary import IN_MM, UNSCALED, Specimen, Summary, Weighing
from sorter.vision.shapes import measure

MEASURED_COLUMNS = ("id", "seen_s", "x_mm", *IN_MM, *UNSCALED, "clump", "at_edge")
GRADED_COLUMNS = ("grade", "confidence", "outlet", "reason")
_DECIMALS = {"seen_s": 6, "confidence": 4, "roundness": 3, "area_mm2": 1} | dict.fromkeys(LAB, 1)


class SizeCollector:
    """It keeps only numbers, so a long recording needs little memory."""

    def __init__(self, pipeline: Pipeline, with_grades: bool) -> None:
        self._pipeline, self.with_grades = pipeline, with_grades
        self.columns = (*MEASURED_COLUMNS, *GRADED_COLUMNS) if with_grades else MEASURED_COLUMNS
        self._whole: list[Floats] = []  # a column for each of IN_MM and UNSCALED

    def add(self, step: Step) -> list[tuple[Any, ...]]:
        """Gives a row for each item that the step settled."""
        if step.decided is None or step.settled is None:
            return []
        view, settled, items = self._pipeline.view, step.settled, step.decided.items
        firsts, reasons = np.arange(len(items)), settled.reason
        found: dict[str, Any] = {name: items[name] for name in ("id", "seen_s", *IN_MM[:3], "confidence")}
        found["x_mm"] = settled.motion.position_mm[:, 0]
        found["perimeter_mm"] = perimeters_mm(settled.outlines.take(firsts), view.scale, items["area_mm2"])
        found["roundness"] = roundness(items["area_mm2"], found["perimeter_mm"])
        crops = view.crops(settled, measure(settled.outlines, view.scale), firsts, COLOUR_CROP)
        found |= zip(LAB, colours(crops).T, strict=True)
        self._whole.append(np.column_stack([found[name] for name in (*IN_MM, *UNSCALED)])[reasons == Reason.GRADE])

        cells = {name: values.round(_DECIMALS.get(name, 2)).tolist() for name, values in found.items()}
        cells |= {"clump": (reasons == Reason.CLUMP).tolist(), "at_edge": (reasons == Reason.NEVER_WHOLE).tolist()}
        cells["grade"] = [step.decided.grades[grade] for grade in items["grade"].tolist()]
        cells["outlet"] = [self._pipeline.grader.rules.outlet_names[grade] for grade in items["grade"].tolist()]
        cells["reason"] = [Reason(reason).label for reason in items["reason"].tolist()]
        return list(zip(*(cells[name] for name in self.columns), strict=True))

    def results(
        self,
        name: str,
        played: dict[str, Any],
        notes: Sequence[str],
        weighing: Weighing,
        items: Sequence[ReplayItem] = (),
    ) -> ReplayResults:
        """`played` is the playback's own summary."""
        names = (*IN_MM, *UNSCALED)
        table = np.concatenate([np.empty((0, len(names))), *self._whole])
        specimen = Specimen(
            "",
            played["items"],
            dict(zip(names, table.T, strict=True)),
            clumps=played["reasons"].get(Reason.CLUMP.label, 0),
            fines=played["fines"]["count"],
            grades=Counter(played["grades"] if self.with_grades and not product_advice(played) else {}),
            mm_per_px=self._pipeline.line.camera.mm_per_px,
        )
        summary = Summary([specimen], replace(weighing, grams_per_mm2=self._pipeline.grader.product.grams_per_mm2))
        doubts = [*notes, *_doubts(played), *summary.doubts]
        return ReplayResults(name, list(items), doubts, summary, self.columns, played["notices"])


def product_advice(played: dict[str, Any]) -> str | None:
    reasons = played["reasons"]
    unseen = sum(reasons.get(each.label, 0) for each in (Reason.CLUMP, Reason.NEVER_WHOLE, Reason.NO_TIME))
    return unknown_product_advice(played["product"], reasons.get(Reason.NOVEL.label, 0), played["items"] - unseen)


def _doubts(played: dict[str, Any]) -> list[str]:
    """What a reader of the summary should know."""
    doubts = [advice] if (advice := product_advice(played)) else []
    firsts: dict[str, str] = {}
    for notice in played["notices"]:
        firsts.setdefault(notice["code"], f"At {notice['time_s']:.2f} s: {notice['cause']}")
    doubts += firsts.values()
    if played["blocked_frames"]:
        doubts.append(f"{played['blocked_frames']} frames were mostly covered, so items in them may be missing.")
    return doubts
