"""Which grades' thresholds move first, and how far they may rise: only where checked pictures show good product."""

from typing import NamedTuple

import numpy as np

from sorter.config.tuning import Leeway
from sorter.grading.grader import Grader
from sorter.grading.operating_point import NOVELTY_SHARE
from sorter.records.tuning.checked_feed import CheckedFeed
from sorter.records.tuning.suspects import Suspects

# Steps in the logarithm of a threshold's odds, the strictest first. The far ones are for models that are very sure.
LEVELS = (-6, -5, -4, *np.arange(-3, 4, 0.125).tolist(), 4, 4.5, 5, 5.5, 6, 7, 8, 9, 10, 12, 14)

_BEFORE_FIRST_CRITICAL = 0.05
_MOST_HEAD_START = 2.0
_MOST_NOVELTY, _LEAST_NOVEL_GOOD = 5.0, 3


class Grounds(NamedTuple):
    """What the check must have found among a grade's rejects for its threshold to rise."""

    least_good: int
    least_good_share: float
    good_saved: float  # the share of the good ones that the highest threshold passes, if there can be mould
    beyond_last_good: float  # the next good item may score a little worse than any that was checked


TO_KEEP_A_LIMIT = Grounds(1, 0, 1, 0.5)
TO_SAVE_MORE = Grounds(2, 1 / 3, 0.9, 0)  # mould may be taken for any grade, so a small saving is not worth a rise


def find_leeways(feed: CheckedFeed, grader: Grader, suspects: Suspects, grounds: Grounds) -> dict[str, Leeway]:
    """For each defect that the model knows, by its grade."""
    rules, checked, offsets = grader.rules, feed.checked, suspects.offsets
    over_usual = suspects.over_usual(checked.scores)
    good, critical = feed.are_of(rules.saleable_grades), feed.are_of(grader.product.critical_grades)
    movable = (over_usual > 0) & ~rules.may_be_critical(checked.scores) & (checked.novelty <= rules.thresholds.novelty)
    most_rise = np.zeros(len(offsets))
    for column, own in enumerate(suspects.by_grade(checked.scores).T & movable):
        if (own & good).sum() < grounds.least_good:
            continue
        last_good = np.quantile(over_usual[own & good], grounds.good_saved if rules.critical_classes.any() else 1)
        before_critical = over_usual[own & critical].min(initial=np.inf) - _BEFORE_FIRST_CRITICAL
        rise = min(last_good + grounds.beyond_last_good, before_critical)
        passed = good[own & (over_usual <= rise)]
        if passed.any() and passed.mean() >= grounds.least_good_share:
            most_rise[column] = rise
    names = {name.casefold(): name for name in rules.grades}
    rises_from = np.clip(max(offsets[most_rise > 0], default=0) - offsets, 0, _MOST_HEAD_START).round(3)
    falls_from = np.clip(min(offsets, default=0) - offsets, -_MOST_HEAD_START, 0).round(3)
    return {
        names[grade]: Leeway(rises_from=rises, rises_by_at_most=most, falls_from=falls)
        for grade, rises, most, falls in zip(suspects.grades, rises_from, most_rise.round(3), falls_from, strict=True)
    }


def raised_novelty_threshold(feed: CheckedFeed, grader: Grader, most_lost: float) -> float | None:
    """Where novelty takes more than its share of the loss. It stays below every checked defect that novelty caught."""
    rules, checked = grader.rules, feed.checked
    good = feed.are_of(rules.saleable_grades)
    novel = checked.novelty > rules.thresholds.novelty
    rows = (good & novel).nonzero()[0]
    rows = rows[np.argsort(-checked.novelty[rows])]
    share = most_lost * (1 if rules.good_classes.all() else NOVELTY_SHARE)
    too_many = rows[np.cumsum(checked.weights[rows]) > share * checked.weights[good].sum()]
    if len(too_many) < _LEAST_NOVEL_GOOD:
        return None
    needs_novelty = novel & ~good & (~rules.is_defect(checked.scores) | feed.are_of(grader.product.critical_grades))
    before_defects = float(checked.novelty[needs_novelty].min(initial=np.inf)) - _BEFORE_FIRST_CRITICAL
    raised = round(min(float(checked.novelty[too_many[0]]) + 0.01, before_defects, _MOST_NOVELTY), 2)
    return raised if raised > rules.thresholds.novelty else None
