"""A product's rules: from class scores and measurements to a grade and an outlet."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sorter.config.product import ACCEPT_NAME, FOREIGN, UNGRADED, Grade, Product
from sorter.errors import SorterError
from sorter.grading.card import Card
from sorter.grading.classifier import Scores
from sorter.items import ACCEPT, Floats, Ints, Reason, Rows


class Verdicts(NamedTuple):
    grade: Ints
    confidence: Floats
    reason: Ints


class Rules:
    def __init__(self, product: Product, card: Card | None) -> None:
        self._product = product
        self.grades = (*dict.fromkeys(grade.name for grade in product.grades), FOREIGN, UNGRADED)
        self.ungraded = len(self.grades) - 1
        outlet_of = {grade.name: grade.outlet for grade in product.grades}
        self.outlet_names = tuple(outlet_of.get(name, product.fallback) for name in self.grades)
        self._takes_class = [_classes_of(grade, card) for grade in product.grades]

    def outlets(self, bank_names: Sequence[str]) -> Ints:
        """Each grade's bank, or ACCEPT."""
        banks = {name.casefold(): index for index, name in enumerate(bank_names)} | {ACCEPT_NAME: ACCEPT}
        if missing := [name for name in dict.fromkeys(self.outlet_names) if name.casefold() not in banks]:
            raise SorterError(
                f"Product {self._product.name} uses the outlet {', '.join(missing)}, but the line has no bank of that "
                f"name, only {', '.join(bank_names)}. Add the bank under `ejectors`, or change the product's outlet."
            )
        return np.array([banks[name.casefold()] for name in self.outlet_names])

    def judge(self, scores: Scores, novelty: Scores, measurements: Rows) -> Verdicts:
        """`measurements` are ITEM rows. Without a model, `scores` has one column of ones."""
        chosen, confidence = scores.argmax(axis=1), scores.max(axis=1).astype(np.float64)
        grade = np.full(len(scores), self.ungraded)
        for rule, takes_class in zip(self._product.grades[::-1], self._takes_class[::-1], strict=True):
            fits = takes_class[chosen]
            for name, band in rule.bands.items():
                if band.min is not None:
                    fits &= measurements[name] >= band.min
                if band.max is not None:
                    fits &= measurements[name] < band.max
            grade[fits] = self.grades.index(rule.name)
        reason = np.where(grade == self.ungraded, Reason.NO_RULE, Reason.GRADE)
        unsure = ~(confidence >= self._product.min_confidence)
        grade[unsure], reason[unsure] = self.ungraded, Reason.UNSURE
        return Verdicts(grade, confidence, reason)


def _classes_of(grade: Grade, card: Card | None) -> np.ndarray:
    if card is None:
        if grade.classes:
            raise SorterError(f"Grade {grade.name} names classes, but the product has no `model`. Add one.")
        return np.ones(1, bool)
    known = [name.casefold() for name in card.classes]
    wanted = [name.casefold() for name in grade.classes or (grade.name,)]
    if unknown := [name for name in wanted if name not in known]:
        raise SorterError(
            f"The model has no class {unknown[0]}. Give grade {grade.name} `classes` from: {', '.join(card.classes)}."
        )
    return np.isin(known, wanted)
