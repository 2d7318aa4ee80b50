"""A product's rules: from class scores and measurements to a grade and an outlet."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sorter.config.product import ACCEPT_NAME, COLOURS, FOREIGN, UNGRADED, Grade, Product
from sorter.errors import SorterError
from sorter.grading.card import Card, Scores
from sorter.grading.operating_point import Thresholds
from sorter.grading.tradeoff import Tradeoff
from sorter.items import ACCEPT, Flags, Floats, Ints, Reason, Rows

NOT_PASSED = -1
_SUSPICIOUS = 0.1  # above this score for the critical classes together, no raised threshold passes an item


class Verdicts(NamedTuple):
    grade: Ints
    confidence: Floats
    reason: Ints


class Rules:
    def __init__(self, product: Product, card: Card | None) -> None:
        self._product, self._card = product, card
        self.grades = (*dict.fromkeys(grade.name for grade in product.grades), FOREIGN, UNGRADED)
        self.foreign, self.ungraded = len(self.grades) - 2, len(self.grades) - 1
        outlet_of = {grade.name: grade.outlet for grade in product.grades}
        self.outlet_names = tuple(outlet_of.get(name, product.fallback) for name in self.grades)

        sold = {grade.name for grade in product.grades if grade.is_saleable}
        self.saleable: Flags = np.array([name in sold for name in self.grades])
        self.saleable_grades = frozenset(map(str.casefold, sold))
        takes = np.array([_classes_of(grade, card) for grade in product.grades])
        self.good_classes: Flags = np.array([grade.is_saleable for grade in product.grades]) @ takes
        self.thresholds = Thresholds.choose(product, card, self.good_classes)
        sensitivities = np.array([grade.sensitivity for grade in product.grades])
        self._weights = np.where(takes.any(axis=0), sensitivities[takes.argmax(axis=0)], 1).astype(np.float32)
        self._defect_weights = self._weights * ~self.good_classes
        # Row 0 weighs the classes for an item that is held to be good, and row 1 for a defect.
        sides = np.array([self._weights * self.good_classes, self._defect_weights])
        self._sides = sides if sides.any(axis=1).all() else np.array([self._weights, self._weights])
        self._novelty_limits = np.where(self.good_classes, self.thresholds.novelty, self.thresholds.novelty_of_defects)

        # Of saleable grades, one that is accepted is the best, and then the first that is listed.
        is_accepted = np.array([outlet.casefold() == ACCEPT_NAME for outlet in self.outlet_names])
        self._rank = np.where(self.saleable, (1 + np.arange(len(self.grades))) * ~is_accepted, len(self.grades))

        first_takers = (
            product.grades[row].name.casefold() if own.any() else ""
            for row, own in zip(takes.argmax(axis=0), takes.T, strict=True)
        )
        self.class_grades = np.array(list(first_takers))  # in folded case
        is_critical = [rule.name.casefold() in product.critical_grades for rule in product.grades]
        self.critical_classes: Flags = (np.array(is_critical) @ takes) & ~self.good_classes
        self._own_thresholds = self.class_thresholds({}) if product.grade_thresholds else None
        self._least_threshold = min([self.thresholds.defect, *product.grade_thresholds.values()])

        # The first rule that fits wins. Those without bands are settled here; the others are applied last to first.
        self._grade_of_class = np.full(takes.shape[1], self.ungraded)
        if card:  # a class of foreign items needs no rule
            self._grade_of_class[[name.casefold() == FOREIGN for name in card.classes]] = self.foreign
        settled = np.zeros(takes.shape[1], bool)
        self._banded: list[tuple[Grade, Flags, int]] = []
        for rule, named in zip(product.grades, takes, strict=True):
            classes = named if named.any() else self.good_classes
            unsettled = classes & ~settled
            if rule.bands.keys() & COLOURS and classes.any() and not unsettled.any():
                raise SorterError(
                    f"Grade {rule.name} would never be given: the first grade that fits wins. Move it up."
                )
            if rule.bands:
                self._banded.insert(0, (rule, unsettled, self.grades.index(rule.name)))
            else:
                self._grade_of_class[unsettled] = self.grades.index(rule.name)
                settled |= classes
        self._reason_of_grade = np.array([Reason.GRADE] * self.foreign + [Reason.NOVEL, Reason.NO_RULE], np.intp)

    def outlets(self, bank_names: Sequence[str]) -> Ints:
        """Each grade's bank, or ACCEPT."""
        banks = {name.casefold(): index for index, name in enumerate(bank_names)} | {ACCEPT_NAME: ACCEPT}
        if missing := [name for name in dict.fromkeys(self.outlet_names) if name.casefold() not in banks]:
            raise SorterError(
                f"Product {self._product.name} uses the outlet {', '.join(missing)}, but the line has no bank of that "
                f"name, only {', '.join(bank_names)}. Add the bank under `ejectors`, or change the product's outlet."
            )
        return np.array([banks[name.casefold()] for name in self.outlet_names])

    def defect_score(self, scores: Scores) -> Scores:
        """The chance that an item is of no saleable class, with each defect's odds multiplied by its sensitivity."""
        return np.asarray((scores @ self._defect_weights) / (scores @ self._weights + 1e-30))

    def badness(self, grade: Ints, scores: Scores) -> Floats:
        """Puts an item's views in order. Among those that condemn it, the most certain is the worst."""
        return np.asarray(2.0 * self._rank[grade] + np.nan_to_num(self.defect_score(scores), nan=1))

    def doubt(self, scores: Scores) -> Scores:
        """The chance that an item is not of its likeliest good class, weighted as its defect score is."""
        weighted = scores * self._weights
        return np.asarray(1 - (weighted * self.good_classes).max(axis=1) / (weighted.sum(axis=1) + 1e-30))

    def least_threshold(self, class_thresholds: Scores | None = None) -> float:
        """An item whose doubt is under this is passed."""
        least = min(self._least_threshold, 1 - self._product.min_confidence)
        return least if class_thresholds is None else min(least, float(class_thresholds.min()))

    def class_thresholds(self, by_grade: Mapping[str, float]) -> Scores:
        """The defect score above which a suspect of each class is ejected, with these in place of the product's."""
        given = {name.casefold(): value for name, value in (*self._product.grade_thresholds.items(), *by_grade.items())}
        return np.array([given.get(grade, self.thresholds.defect) for grade in self.class_grades], np.float32)

    def suspected_class(self, scores: Scores) -> Ints:
        """The defect that each item has, if it has any."""
        return np.asarray((scores * self._sides[1]).argmax(axis=1))

    def may_be_critical(self, scores: Scores) -> Flags:
        is_suspicious = scores @ self.critical_classes > _SUSPICIOUS
        return np.asarray(is_suspicious | self.critical_classes[self.suspected_class(scores)])

    def is_defect(self, scores: Scores, class_thresholds: Scores | None = None) -> Flags:
        """Given several rows of thresholds, it answers for each."""
        score = self.defect_score(scores)
        over_usual = score > self.thresholds.defect
        thresholds = self._own_thresholds if class_thresholds is None else class_thresholds
        if thresholds is None:
            return over_usual
        over_own = score > thresholds[..., self.suspected_class(scores)]
        return np.asarray(over_own | (over_usual & self.may_be_critical(scores)))

    def stays_good(self, scores: Scores) -> Flags:
        """Whether an item would still be of the one good class, were its scores averaged with the worst possible."""
        if np.count_nonzero(self.good_classes) != 1 or self._product.min_confidence:
            return np.zeros(len(scores), bool)
        worst = np.arange(len(self._weights)) == self._defect_weights.argmax()
        return self.defect_score((scores + worst) / 2) < self._least_threshold

    def judge(
        self, scores: Scores, novelty: Scores, measurements: Rows, class_thresholds: Scores | None = None
    ) -> Verdicts:
        """`measurements` are ITEM rows. Without a model, `scores` has one column of ones."""
        chosen = self._choose_class(scores, class_thresholds)
        grade = self._grade_of_class[chosen]
        for rule, classes, number in self._banded:
            fits = classes[chosen]
            for name, band in rule.bands.items():
                if band.min is not None:
                    fits &= measurements[name] >= band.min
                if band.max is not None:
                    fits &= measurements[name] < band.max
            grade[fits] = number
        grade[novelty > self._novelty_limits[chosen]] = self.foreign
        reason = self._reason_of_grade[grade]
        confidence = scores[np.arange(len(scores)), chosen].astype(np.float64)
        top = scores.max(axis=1)
        sure = np.isfinite(top + novelty) & (top >= max(self._product.min_confidence, 1e-6))
        if not sure.all():
            grade[~sure], reason[~sure] = self.ungraded, Reason.UNSURE
            confidence[~np.isfinite(confidence)] = 0
        return Verdicts(grade, confidence, reason)

    def passed_as(self, scores: Scores, novelty: Scores, class_thresholds: Scores | None = None) -> Ints:
        """Each item's good class, or NOT_PASSED, sizes aside."""
        chosen = self._choose_class(scores, class_thresholds)
        ejected = ~self.good_classes[chosen] | (novelty > self.thresholds.novelty)
        ejected |= scores.max(axis=1) < self._product.min_confidence
        return np.where(ejected, NOT_PASSED, chosen)

    def forecast(self, of_classes: Flags | None = None, class_thresholds: Scores | None = None) -> Tradeoff:
        """What these rules would have done to the items that were held out of training, sizes aside."""
        if self._card is None or self._card.held_out is None:
            return Tradeoff(None, None)
        scores, novelty = self._card.held_out.unpack(len(self._card.classes))
        ejected = self.passed_as(scores, novelty, class_thresholds) == NOT_PASSED
        labels = list(self._card.held_out.labels)
        own = slice(None) if of_classes is None else of_classes[labels]
        return Tradeoff.of(ejected[own], self.good_classes[labels][own])

    def _choose_class(self, scores: Scores, class_thresholds: Scores | None = None) -> Ints:
        is_defect = self.is_defect(scores, class_thresholds)
        return np.asarray((scores * self._sides[is_defect.view(np.uint8)]).argmax(axis=1))


def _classes_of(grade: Grade, card: Card | None) -> Flags:
    """Those that it names. A rule that rejects by measurement need name none, and then takes all that are good."""
    if card is None:
        if grade.classes:
            raise SorterError(f"Grade {grade.name} names classes, but the product has no `model`. Add one.")
        return np.ones(1, bool)
    known = [name.casefold() for name in card.classes]
    wanted = [name.casefold() for name in grade.classes or (grade.name,)]
    may_name_none = grade.bands and not grade.classes and not grade.is_saleable
    if not may_name_none and (unknown := [name for name in wanted if name not in known]):
        raise SorterError(
            f"The model has no class {unknown[0]}. Give grade {grade.name} `classes` from: {', '.join(card.classes)}."
        )
    return np.isin(known, wanted)
