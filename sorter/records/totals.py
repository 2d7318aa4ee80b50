"""One product's figures within a lot, read from the tables of totals."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from sorter.config.product import Product
from sorter.config.tolerances import Tolerances
from sorter.items import Ints
from sorter.records.batches import COARSE_STEP_TENTHS, FINE_BELOW_TENTHS
from sorter.records.checking.vocabulary import Vocabulary
from sorter.records.checking.weighing import ProductEvidence

GRAMS_PER_OUNCE = 28.349523125
_MAX_BARS = 70


@dataclass
class Amount:
    items: int = 0
    area_mm2: float = 0
    outcomes: Counter[str] = field(default_factory=Counter)

    @classmethod
    def sum_of(cls, amounts: Iterable["Amount"]) -> Self:
        total = cls()
        for amount in amounts:
            total.items += amount.items
            total.area_mm2 += amount.area_mm2
            total.outcomes += amount.outcomes
        return total


class Histogram(NamedTuple):
    edges_mm: list[float]
    items: dict[str, Ints]  # by grade


@dataclass
class ProductTotals:
    name: str
    tolerances: Tolerances
    grams_per_mm2: float | None
    is_opinion: bool  # without a model or colour rules, a grade is a measurement of every item
    checked: ProductEvidence
    grades: dict[str, Amount] = field(default_factory=dict)
    outlets: dict[str, list[str]] = field(default_factory=dict)  # by grade; several if the product was edited
    saleable: Amount = field(default_factory=Amount)
    unsaleable_grades: set[str] = field(default_factory=set)
    reasons: Counter[tuple[str, str]] = field(default_factory=Counter)  # by outcome and reason
    size_counts: dict[str, Counter[tuple[str, int]]] = field(default_factory=dict)  # by grade and tenths of a mm

    @property
    def sizes(self) -> dict[str, Histogram]:
        """Of length and width."""
        return {size: _histogram(counts, self.grades) for size, counts in self.size_counts.items() if counts}

    @property
    def total(self) -> Amount:
        return Amount.sum_of(self.grades.values())

    def count_percent(self, amount: Amount) -> float | None:
        return 100 * amount.items / whole if (whole := sum(grade.items for grade in self.grades.values())) else None

    def weight_percent(self, amount: Amount) -> float | None:
        """Weight is taken to be in proportion to area, so a share needs no `grams_per_mm2`."""
        whole_mm2 = sum(grade.area_mm2 for grade in self.grades.values())
        return 100 * amount.area_mm2 / whole_mm2 if whole_mm2 else None

    def weight_kg(self, amount: Amount) -> float | None:
        return amount.area_mm2 * self.grams_per_mm2 / 1000 if self.grams_per_mm2 else None

    def count_per_ounce(self, amount: Amount) -> float | None:
        return amount.items * GRAMS_PER_OUNCE / (1000 * kg) if (kg := self.weight_kg(amount)) else None


def read_totals(
    database: sqlite3.Connection, setups: Sequence[sqlite3.Row], judge: Product | None, checked: ProductEvidence
) -> ProductTotals:
    """`setups` are one product's, oldest first. The last one's tolerances and weight apply, or else `judge`'s."""
    settings = json.loads(setups[-1]["product_settings"])
    tolerances = judge.tolerances if judge else Tolerances.model_validate(settings["tolerances"])
    totals = ProductTotals(
        name=setups[-1]["product"],
        tolerances=tolerances,
        grams_per_mm2=(judge and judge.grams_per_mm2) or settings["grams_per_mm2"],
        is_opinion=any(Vocabulary(setup).is_opinion for setup in setups),
        checked=checked,
        size_counts={"length": Counter(), "width": Counter()},
    )
    for setup in reversed(setups):
        grades = json.loads(setup["grades"])
        saleable = {name for name, _, is_saleable in grades if is_saleable}
        for name, outlet, is_saleable in grades:
            totals.grades.setdefault(name, Amount())
            totals.outlets[name] = list(dict.fromkeys([*totals.outlets.get(name, []), outlet]))
            totals.unsaleable_grades |= set() if is_saleable else {name}
        for _, name, outcome, reason, items, area in database.execute(
            "SELECT * FROM counts WHERE setup = ?", (setup["id"],)
        ):
            amount = Amount(items, area, Counter({outcome: items}))
            totals.grades[name] = Amount.sum_of((totals.grades[name], amount))
            totals.reasons[outcome, reason] += items
            if name in saleable:
                totals.saleable = Amount.sum_of((totals.saleable, amount))
        for _, is_width, number, tenths, items in database.execute(
            "SELECT * FROM sizes WHERE setup = ?", (setup["id"],)
        ):
            totals.size_counts["width" if is_width else "length"][grades[number][0], tenths] += items
    return totals


def _histogram(counts: Counter[tuple[str, int]], grades: Iterable[str]) -> Histogram:
    """Bars as narrow as the stored steps allow. A few huge items share the last, which then has no upper edge."""
    tenths, items = np.array([size for _, size in counts]), np.array([*counts.values()])
    lowest, highest = int(tenths.min()), int(np.quantile(tenths, 0.999, weights=items, method="inverted_cdf"))
    steps = [
        step
        for step in (1, 2, 5, 10, 20, 50, 100, 200)
        if highest < FINE_BELOW_TENTHS or step % COARSE_STEP_TENTHS == 0
    ]
    step = next(step for step in steps if (highest - lowest) // step < _MAX_BARS)
    first, last = lowest // step, highest // step
    edges_mm = [bar * step / 10 for bar in range(first, last + 2)]
    if tenths.max() // step > last:
        edges_mm.append(np.inf)
    bars = {grade: np.zeros(len(edges_mm) - 1, np.intp) for grade in grades}
    for (grade, size), count in counts.items():
        bars[grade][min(size // step, last + 1) - first] += count
    return Histogram(edges_mm, {grade: bar for grade, bar in bars.items() if bar.any()})
