"""Which items the first stage may pass by itself, under a product's own rules.

The card keeps both stages' answers on the same held-out and made-up items. The exit is opened only as far as those show
that the full model would have passed the same items.
"""

import numpy as np

from sorter.grading.card import MADE_UP, Card, Scores
from sorter.grading.rules import NOT_PASSED, Rules
from sorter.items import Flags

_MOST_MISSED = 0.001  # of the held-out items that the full model rejects; on another day it is several times that
_MOST_MADE_UP = 0.0015  # some come out much like the good item that they were made from
_MOST_DOUBT = 0.5  # of the lowest defect threshold
_CRITICAL_MARGIN = 0.8  # times the doubt of the best-disguised mould
_MOST_NOVELTY, _NOVELTY_MARGIN = 2.0, 1.0
_LEAST_GAIN = 1.5  # the time that it saves on good product, over its own


class EarlyExit:
    """`share` of the held-out good items leave by it."""

    def __init__(self, rules: Rules, card: Card, class_thresholds: Scores | None = None) -> None:
        self._rules, self._doubt_below, self.share, self.pays = rules, 0.0, 0.0, False
        self._novelty_below = min(_MOST_NOVELTY, rules.thresholds.novelty - _NOVELTY_MARGIN)
        if not (stage := card.first_stage):
            return
        scores, novelty = stage.held_out.unpack(len(card.classes))
        labels = np.array(stage.held_out.labels)
        by_full = rules.passed_as(*stage.full_held_out.unpack(len(card.classes)), class_thresholds)
        self._doubt_below = _MOST_DOUBT * rules.least_threshold(class_thresholds)
        doubt = rules.doubt(scores)
        missed = self.passes(scores, novelty) & (rules.passed_as(scores, novelty, class_thresholds) != by_full)

        def widest(among: Flags, share_missed: float) -> float:
            allowed = int(share_missed * np.count_nonzero(among & (by_full == NOT_PASSED)))
            return float(np.sort(doubt[missed & among])[allowed:].min(initial=1))

        is_real = labels != MADE_UP
        is_critical = is_real & rules.critical_classes[labels] & (by_full == NOT_PASSED)
        self._doubt_below = min(
            self._doubt_below,
            widest(is_real, _MOST_MISSED),
            widest(~is_real, _MOST_MADE_UP),
            widest(is_critical, 0) * _CRITICAL_MARGIN,
        )
        is_good = is_real & rules.good_classes[labels]
        self.share = float(self.passes(scores, novelty)[is_good].mean()) if is_good.any() else 0.0
        self.pays = self.share > _LEAST_GAIN * stage.time_share

    def passes(self, scores: Scores, novelty: Scores) -> Flags:
        """By the first stage's answers."""
        return np.asarray((self._rules.doubt(scores) < self._doubt_below) & (novelty < self._novelty_below))
