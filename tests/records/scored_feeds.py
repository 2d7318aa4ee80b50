"""Feeds with made-up scores for the shipped kernel model, which takes some sound kernels for spotted ones."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from sorter.config.product import Product, load_product
from sorter.grading.grader import Grader
from sorter.grading.operating_point import chance_of
from sorter.grading.tradeoff import Tradeoff
from sorter.items import ITEM, Outcome
from tests.records.checked_lots import check_lot
from tests.records.feeding import decisions_of, recorder_of

DAMAGED = {"groups": {"damaged": ["mouldy", "spotted", "skin-on"]}, "max_percent_in_accepted": {"damaged": 1.5}}
# What each kind is suspected of, and its score's mean and spread as the logarithm of the odds.
_LOOKS = {
    "sound": ("spotted", -2.1, 1.5),
    "spotted": ("spotted", 1.7, 1.5),
    "skin-on": ("skin-on", 3, 1.5),
    "mouldy": ("mouldy", 2, 0.5),
}


@cache
def _shipped():
    return Grader.load(load_product("peanut-kernels"))


def kernel_product(**keys):
    grades = [{"name": name, "outlet": "accept" if name == "sound" else "reject"} for name in _LOOKS]
    usual = {"name": "kernels", "model": _shipped().product.model, "defect_threshold": 0.5, "novelty_threshold": 3}
    return usual | {"grades": grades, "allowed_loss": 0.02} | keys


def kernel_grader(**keys):
    return _shipped().with_rules_of(Product.model_validate(kernel_product(**keys)))


def scores_of(suspects, chances):
    classes = _shipped().classifier.card.classes
    scores = np.zeros((len(suspects), len(classes)), np.float32)
    scores[np.arange(len(scores)), [classes.index(name) for name in suspects]] = chances
    scores[:, classes.index("sound")] = 1 - np.asarray(chances)
    return scores


class ScoredFeed(NamedTuple):
    truth: np.ndarray
    scores: np.ndarray
    novelty: np.ndarray

    @classmethod
    def of(cls, items=6000, seed=0, spotted=0.02, skin_on=0.02, mouldy=0.005):
        """The usual threshold loses 8% of its sound kernels."""
        random = np.random.default_rng(seed)
        kinds = random.choice(4, items, p=[1 - spotted - skin_on - mouldy, spotted, skin_on, mouldy])
        suspects, means, spreads = (np.array(column)[kinds] for column in zip(*_LOOKS.values(), strict=True))
        scores = scores_of(suspects, chance_of(random.normal(means, spreads)))
        return cls(np.array(list(_LOOKS))[kinds], scores, np.zeros(items, np.float32))

    def ejected_by(self, grader):
        grades = grader.rules.judge(self.scores, self.novelty, np.zeros(len(self.truth), ITEM)).grade
        return ~grader.rules.saleable[grades]

    def good_lost(self, ejected):
        return Tradeoff.of(ejected, self.truth == "sound").good_lost

    def defects_accepted(self, ejected):
        return np.mean(self.truth[~ejected] != "sound")

    def sort_and_check(self, folder, grader, pictures=600, crops=None, **columns):
        crops = np.zeros((len(self.truth), 1, 1, 3), np.uint8) if crops is None else crops
        decisions = decisions_of(grader, [0] * len(self.truth), crops=crops)
        items = decisions.items
        if grader.surface.measures:
            grader.enter_surface(items, crops)
        items["seen_s"], items["grade"] = items["id"] / 1000, grader.rules.judge(self.scores, self.novelty, items).grade
        ejected = ~grader.rules.saleable[items["grade"]]
        items["outcome"][ejected] = Outcome.EJECTED
        for name, value in columns.items():
            items[name][ejected] = value
        with recorder_of(folder, grader) as recorder:
            recorder.add(replace(decisions, scores=self.scores, novelty=self.novelty))
            recorder.end_lot()
        if pictures:
            check_lot(folder, {str(row): str(name) for row, name in enumerate(self.truth)}, pictures)
