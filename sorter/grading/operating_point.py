"""From the loss of good product that a product allows to thresholds on the model's scores."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from sorter.config.product import Product
from sorter.config.tuning import Leeway
from sorter.grading.card import Card, Scores
from sorter.items import Flags, Floats

NOVELTY_SHARE = 0.25  # of the allowed loss
_LEAST_DEFECT_THRESHOLD = 0.05  # an allowance is not spent on items that are as sure to be good as this
_TOP_CLASS = 0.5
_SUREST = 1e-6  # float32 scores say no more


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
            share = product.share_a_view(product.allowed_loss) * (1 if good_classes.all() else NOVELTY_SHARE)
            novelty = _novelty_threshold(novelties[good], share)
            novelty_of_defects = max(novelty, _novelty_threshold(novelties[~good], share))
        if product.novelty_threshold is not None:
            novelty = novelty_of_defects = product.novelty_threshold
        if defect is None and card and card.held_out:
            defect_scores = scores[good] @ ~good_classes
            defect = _defect_threshold(defect_scores, novelties[good] > novelty, product)
        return cls(defect or _TOP_CLASS, novelty, novelty_of_defects)


def log_odds(scores: Scores | float) -> Floats:
    chance = np.clip(np.asarray(scores, np.float64), _SUREST, 1 - _SUREST)
    return np.asarray(np.log(chance / (1 - chance)))


def chance_of(odds: Floats) -> Floats:
    """The reverse of `log_odds`."""
    return np.asarray(np.exp(-np.logaddexp(0, -odds)))


def thresholds_at(level: float, leeways: Mapping[str, Leeway], usual: float) -> dict[str, float]:
    """By grade. At level 0 each is `usual`; a higher level lets more through, and a lower one less."""
    thresholds = {}
    for grade, leeway in leeways.items():
        rise = min(max(level - leeway.rises_from, 0), leeway.rises_by_at_most)
        shift = rise + min(level - leeway.falls_from, 0)
        moved = round(float(chance_of(log_odds(usual) + shift)), 6)
        thresholds[grade] = min(max(moved, min(_LEAST_DEFECT_THRESHOLD, usual)), 1 - _SUREST) if shift else usual
    return thresholds


def _novelty_threshold(novelties: Scores, share: float) -> float:
    """A few held-out items say little about a tail, so it is taken to be at least as long as a normal one."""
    normal = NormalDist().inv_cdf(1 - share)
    return max(normal, float(np.quantile(novelties, 1 - share, method="higher"))) if len(novelties) else normal


def _defect_threshold(defect_scores: Scores, novel: Flags, product: Product) -> float:
    """The lowest at which a new good item's chance of being lost, here or to novelty, is within the allowance."""
    spare = int(product.share_a_view(product.allowed_loss) * (len(novel) + 1)) - 1 - int(novel.sum())
    worst_first = np.sort(defect_scores[~novel])[::-1]
    if not 0 <= spare < len(worst_first):  # too few items to tell, or nothing left to spend
        return _TOP_CLASS
    highest = 1 - product.share_a_view(1 - product.max_defect_threshold)
    return min(max(float(worst_first[spare]), _LEAST_DEFECT_THRESHOLD), highest)
