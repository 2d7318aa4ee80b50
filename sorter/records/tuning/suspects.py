"""How likely an item is to be a defect, by its score and the grade that it is suspected of: a logistic fit.

A few dozen checked defects cannot place a threshold for each grade by themselves. The fit lets the grades share them.
"""

import numpy as np

from sorter.grading.card import Scores
from sorter.grading.operating_point import chance_of, log_odds
from sorter.grading.rules import Rules
from sorter.items import Flags, Floats
from sorter.records.tuning.checked_feed import CheckedFeed

_GRADE_SPREAD = 1.5  # how far grades are expected to differ, in the logarithm of the odds
_LEAST_SLOPE = 0.5


class Suspects:
    def __init__(self, feed: CheckedFeed, rules: Rules) -> None:
        from scipy.optimize import minimize  # slow to load

        self._rules = rules
        self.grades = [grade for grade in dict.fromkeys(rules.class_grades[~rules.good_classes].tolist()) if grade]
        features, good = self._features(feed.checked.scores), feed.are_of(rules.saleable_grades)
        penalties = np.array([0.01, 0.1, *[_GRADE_SPREAD**-2] * len(self.grades)])

        def cost(weights: Floats) -> tuple[float, Floats]:
            odds = features @ weights
            misfit = np.logaddexp(0, np.where(good, odds, -odds)).sum()
            return misfit + penalties @ weights**2 / 2, features.T @ (chance_of(odds) - ~good) + penalties * weights

        self._weights = minimize(cost, np.zeros(len(penalties)), jac=True, method="L-BFGS-B").x

    @property
    def offsets(self) -> Floats:
        """How much higher an item of each grade must score, to be as likely a defect."""
        return np.asarray(-self._weights[2:] / max(self._weights[1], _LEAST_SLOPE))

    def over_usual(self, scores: Scores) -> Floats:
        """How far each item is above the product's threshold, in the logarithm of the odds."""
        return np.nan_to_num(log_odds(self._rules.defect_score(scores)) - log_odds(self._rules.thresholds.defect))

    def by_grade(self, scores: Scores) -> Flags:
        """Items x grades."""
        suspected = self._rules.class_grades[self._rules.suspected_class(scores)]
        return np.asarray(suspected[:, None] == np.array(self.grades, str))

    def defect_chance(self, scores: Scores) -> Floats:
        return chance_of(self._features(scores) @ self._weights)

    def _features(self, scores: Scores) -> Floats:
        return np.column_stack([np.ones(len(scores)), self.over_usual(scores), self.by_grade(scores)])
