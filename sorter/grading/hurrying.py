"""What a line may spare itself under a product's rules: the full model, or more looks that would change no outlet."""

import numpy as np

from sorter.config.product import Product
from sorter.grading.card import Card, Scores
from sorter.grading.early_exit import EarlyExit
from sorter.grading.looks import Hurry
from sorter.grading.operating_point import chance_of, log_odds
from sorter.grading.rules import Rules
from sorter.items import Flags


class Hurrying:
    def __init__(self, product: Product, rules: Rules, card: Card) -> None:
        self._product, self._rules, self._card = product, rules, card
        self._usual = self._under(None)
        self._moved: tuple[bytes, Hurry] = b"", self._usual

    def under(self, class_thresholds: Scores | None) -> Hurry:
        """`class_thresholds` are those that sorting to grade has put in place of the product's."""
        if class_thresholds is None:
            return self._usual
        if class_thresholds.tobytes() != self._moved[0]:
            self._moved = class_thresholds.tobytes(), self._under(class_thresholds)
        return self._moved[1]

    def _under(self, class_thresholds: Scores | None) -> Hurry:
        rules, product = self._rules, self._product
        early_exit = EarlyExit(rules, self._card, class_thresholds)
        hurry = Hurry(early_exit.passes if early_exit.pays else None, settles=rules.stays_good)
        margin = self._card.looks_within
        if margin is None or np.count_nonzero(rules.good_classes) != 1 or product.min_confidence:
            return hurry
        thresholds = rules.class_thresholds({}) if class_thresholds is None else class_thresholds
        good_below = float(chance_of(log_odds(rules.least_threshold(class_thresholds)) - margin))
        bad_above = float(chance_of(log_odds(float(thresholds.max())) + margin))
        outlets = {grade.outlet.casefold() for grade in product.grades if not grade.is_saleable}
        if outlets != {product.fallback.casefold()}:  # then it matters which defect an item has
            bad_above = np.inf

        def is_plain(scores: Scores) -> Flags:
            score = rules.defect_score(scores)
            return (score < good_below) | (score > bad_above)

        return hurry._replace(is_plain=is_plain)
