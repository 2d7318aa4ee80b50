"""Counts, sizes, screen fractions and weights, for each photo and for the lot."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count as endless

import numpy as np

from sorter.errors import SorterError
from sorter.items import Floats
from sorter.rows import SummaryRow
from sorter.sizing.measures import LAB

IN_MM = ("length_mm", "width_mm", "area_mm2", "perimeter_mm")
IN_PX = ("length_px", "width_px", "area_px2", "perimeter_px")
UNSCALED = ("roundness", *LAB)
LOT = "lot"
MAX_SCREENS = 30
_GRAMS_AN_OUNCE = 28.3495
# An ellipsoid holds 2/3 of its outline's area times its depth. A plump seed is about 0.85 of its width deep, and
# weighs about 1.2 mg a mm³.
_GRAMS_PER_AREA_AND_WIDTH = 2 / 3 * 0.85 * 0.0012
_USUAL_SCREENS = 7


@dataclass(frozen=True)
class Specimen:
    """One photo's items, or a recording's. `measures` has those that were seen whole and alone, and NaN if unknown."""

    name: str  # a recording's is empty
    count: int
    measures: dict[str, Floats]
    clumps: int = 0
    fines: int = 0
    grades: Counter[str] = field(default_factory=Counter)
    mm_per_px: float | None = None

    def known(self, measure: str) -> Floats:
        values = self.measures.get(measure, np.empty(0))
        return values[np.isfinite(values)]


@dataclass(frozen=True)
class Weighing:
    """What the user knows of the lot, and the screens to part it by."""

    weight_g: float | None = None
    screens_mm: Sequence[float] | None = None
    grams_per_mm2: float | None = None  # the product's

    def __post_init__(self) -> None:
        if self.weight_g is not None and not 0 < self.weight_g < math.inf:
            raise SorterError(f"--weight-g is {self.weight_g:g}. Give the weight of all the items, in grams.")
        screens = () if self.screens_mm is None else self.screens_mm
        if len(screens) > MAX_SCREENS or not all(0 < size_mm < 1000 for size_mm in screens):
            raise SorterError(f"--screens-mm takes up to {MAX_SCREENS} sizes of hole, such as 6,7.5,9.")


class Summary:
    """Sizes are in mm, or in pixels if nothing has a scale."""

    def __init__(self, parts: Sequence[Specimen], weighing: Weighing) -> None:
        self.parts, self.weighing, self.lot = parts, weighing, _joined(parts)
        self.in_mm = any(part.mm_per_px for part in parts)
        self.sizes = IN_MM if self.in_mm else IN_PX
        self._given_screens_mm = [] if weighing.screens_mm is None else sorted(set(map(float, weighing.screens_mm)))
        self.screens_mm = (self._given_screens_mm or _usual_screens(self.lot.known("width_mm"))) if self.in_mm else []

    @cached_property
    def rows(self) -> list[SummaryRow]:
        """The lot's is the last. A recording has no other."""
        return [self._row(each) for each in (*self.parts, self.lot) if each.name]

    @property
    def doubts(self) -> list[str]:
        doubts = []
        if self.weighing.weight_g and self.lot.clumps:
            doubts.append(
                f"Clumps ({self.lot.clumps}) count as one item each, so the weight of a thousand is too high."
            )
        if self._given_screens_mm and not self.in_mm:
            doubts.append("Screen fractions need a scale. Add --coin-mm or --mm-per-px.")
        return doubts

    def fractions(self, specimen: Specimen) -> dict[float, tuple[float | None, float | None]]:
        """By the largest screen that holds them, or 0 for the pan: the percent of the items, and of their weight."""
        if not self.screens_mm:
            return {}
        held_by = np.searchsorted(self.screens_mm, specimen.known("width_mm"), "right")
        shares = [
            _percent(np.bincount(held_by, weights, len(self.screens_mm) + 1))
            for weights in (None, self._estimates_g(specimen))
        ]
        return dict(zip([0, *self.screens_mm], zip(*shares, strict=True), strict=True))

    def _row(self, specimen: Specimen) -> SummaryRow:
        row: SummaryRow = {"sample": specimen.name, "count": specimen.count}
        row |= {"measured": len(specimen.known(self.sizes[0])), "clumps": specimen.clumps, "fines": specimen.fines}
        for measure in (*self.sizes, *UNSCALED):
            row |= {f"{measure}_{name}": value for name, value in _spread(specimen.known(measure)).items()}
        item_g, source = self._item_g(specimen)
        digits = 4 if source == "weighed" else 3
        row["thousand_kernel_g"] = item_g and float(f"{1000 * item_g:.{digits}g}")
        row["count_per_ounce"] = item_g and float(f"{_GRAMS_AN_OUNCE / item_g:.{digits}g}")
        row["weight"] = source if item_g else None
        for size_mm, (of_count, of_weight) in self.fractions(specimen).items():
            name = f"screen_{size_mm:g}_mm" if size_mm else "pan"
            row |= {f"{name}_count_percent": of_count, f"{name}_weight_percent": of_weight}
        return row | {f"count_{grade}": specimen.grades[grade] for grade in self.lot.grades}

    def _item_g(self, specimen: Specimen) -> tuple[float | None, str]:
        own, of_lot = self._estimates_g(specimen), self._estimates_g(self.lot)
        if not self.weighing.weight_g or not specimen.count:
            return float(own.mean()) if len(own) else None, "estimated"
        weighed_g = self.weighing.weight_g / self.lot.count
        if specimen.count == self.lot.count:
            return weighed_g, "weighed"
        return float(weighed_g * own.mean() / of_lot.mean()) if len(own) else None, "estimated"

    def _estimates_g(self, specimen: Specimen) -> Floats:
        per_mm2 = self.weighing.grams_per_mm2 or _GRAMS_PER_AREA_AND_WIDTH * specimen.known("width_mm")
        return specimen.known("area_mm2") * per_mm2


def _joined(parts: Sequence[Specimen]) -> Specimen:
    names = (*IN_MM, *IN_PX, *UNSCALED)
    measures = {name: np.concatenate([[], *(part.known(name) for part in parts)]) for name in names}
    count, clumps, fines = (sum(getattr(part, name) for part in parts) for name in ("count", "clumps", "fines"))
    grades = Counter(dict(sum((part.grades for part in parts), Counter[str]()).most_common()))
    return Specimen(LOT, count, measures, clumps, fines, grades)


def _spread(values: Floats) -> dict[str, float | None]:
    if not len(values):
        return dict.fromkeys(("mean", "sd", "min", "max"))
    sd = round(float(values.std(ddof=1)), 3) if len(values) > 1 else None
    mean, least, most = (round(float(each), 3) for each in (values.mean(), values.min(), values.max()))
    return {"mean": mean, "sd": sd, "min": least, "max": most}


def _percent(amounts: np.ndarray) -> list[float | None]:
    return [round(float(100 * amount / amounts.sum()), 2) if amounts.any() else None for amount in amounts]


def _usual_screens(widths_mm: Floats) -> list[float]:
    """A few round sizes that part these items."""
    if not len(widths_mm):
        return []
    low_mm, high_mm = np.quantile(widths_mm, (0.01, 0.99))
    steps_mm = (digit * 10.0**power for power in endless(-1) for digit in (1, 2, 5))
    step_mm = next(step for step in steps_mm if high_mm - low_mm <= step * (_USUAL_SCREENS - 1))
    numbers = range(max(int(low_mm / step_mm), 1), max(int(high_mm / step_mm), 1) + 1)
    return [round(number * step_mm, 1) for number in numbers]
