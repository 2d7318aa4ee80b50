"""From the loss of good product that a product allows to thresholds on the model's scores."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from sorter.config.product import Product
from sorter.grading.card import Card, Scores
from sorter.items import Flags

_NOVELTY_SHARE = 0.25  # of the allowed loss
_LEAST_DEFECT_THRESHOLD = 0.05  # an allowance is not spent on items that are as sure to be good as this
_TOP_CLASS = 0.5


@dataclass(frozen=True)
class Thresholds:
    """An item is ejected above these."""

    defect: float
    novelty: float  # for an item that would be sold
    novelty_of_defects: float  # defects vary more, and a rare one should be counted as what it is

    @classmethod
    def choose(cls, product: Product, card: Card | None, good_classes: Flags) -> Self:
        defect, novelty, novelty_of_defects = product.defect_threshold, np.inf, np.inf
        if card and card.held_out:
            scores, novelties = card.held_out.unpack(len(card.classes))
            good = good_classes[list(card.held_out.labels)]
            share = product.allowed_loss * (1 if good_classes.all() else _NOVELTY_SHARE)
            novelty = _novelty_threshold(novelties[good], share)
            novelty_of_defects = max(novelty, _novelty_threshold(novelties[~good], share))
        if product.novelty_threshold is not None:
            novelty = novelty_of_defects = product.novelty_threshold
        if defect is None and card and card.held_out:
            defect_scores = scores[good] @ ~good_classes
            defect = _defect_threshold(defect_scores, novelties[good] > novelty, product)
        return cls(defect or _TOP_CLASS, novelty, novelty_of_defects)


def _novelty_threshold(novelties: Scores, share: float) -> float:
    """A few held-out items say little about a tail, so it is taken to be at least as long as a normal one."""
    normal = NormalDist().inv_cdf(1 - share)
    return max(normal, float(np.quantile(novelties, 1 - share, method="higher"))) if len(novelties) else normal


def _defect_threshold(defect_scores: Scores, novel: Flags, product: Product) -> float:
    """The lowest at which a new good item's chance of being lost, here or to novelty, is within the allowance."""
    spare = int(product.allowed_loss * (len(novel) + 1)) - 1 - int(novel.sum())
    worst_first = np.sort(defect_scores[~novel])[::-1]
    if not 0 <= spare < len(worst_first):  # too few items to tell, or nothing left to spend
        return _TOP_CLASS
    return min(max(float(worst_first[spare]), _LEAST_DEFECT_THRESHOLD), product.max_defect_threshold)
