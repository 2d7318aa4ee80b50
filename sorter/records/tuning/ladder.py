"""Measuring, on checked pictures, what each rung of sorting to grade lets through."""

import numpy as np

from sorter.config.tuning import Ladder, Rejects, Rung
from sorter.grading.grader import Grader
from sorter.grading.to_grade import Rungs
from sorter.items import Floats, Ints
from sorter.records.checking.vocabulary import Grades
from sorter.records.tuning.checked_feed import CheckedFeed
from sorter.records.tuning.leeways import LEVELS, TO_SAVE_MORE, find_leeways
from sorter.records.tuning.suspects import Suspects

LEAST_DEFECTS = 10  # checked, of the grades that the limit is on
_STRICTEST_LEVEL, _LEVEL_STEP = -3, 0.25
_MARGIN = 0.5  # standard errors
_MOST_GOOD_IN_REJECTS = 0.75  # or a small change in the good product would look like a flood of defects


def measure_ladder(feed: CheckedFeed, grader: Grader, suspects: Suspects) -> Ladder | None:
    """None if too few defects were checked to tell. The product's own thresholds hold for its other grades."""
    product, pictured = grader.product, feed.pictured
    limited = frozenset().union(*map(product.tolerances.grades_in, product.limits_sorted_to))
    if np.count_nonzero(feed.are_of(limited)) < LEAST_DEFECTS:
        return None
    minor = set(map(str.casefold, product.sort_to_grade))
    leeways = find_leeways(feed, grader, suspects, TO_SAVE_MORE)
    leeways = {grade: leeway for grade, leeway in leeways.items() if grade.casefold() in minor}
    tops = [each.rises_from + each.rises_by_at_most for each in leeways.values() if each.rises_by_at_most]
    levels = np.arange(_STRICTEST_LEVEL, min(max(tops, default=0), LEVELS[-1]) + _LEVEL_STEP, _LEVEL_STEP).tolist()
    rungs = Rungs(grader.rules, leeways, levels)

    places = rungs.place(pictured.scores, pictured.novelty)
    weights = pictured.weights / pictured.weights.sum()
    shares = np.bincount(places, weights, len(levels) + 2).astype(np.float64).round(6)
    fitted = np.bincount(places, weights * suspects.defect_chance(pictured.scores), len(levels))[: len(levels)].cumsum()
    passed = _defects_passed(feed, grader, limited, rungs, fitted, levels.index(0)).round(6)
    checked_places = rungs.place(feed.checked.scores, feed.checked.novelty)
    minor_rejects, other_rejects = (
        _rejects(feed, grader, checked_places, shares, len(levels) + each) for each in (0, 1)
    )
    return Ladder(
        checked_with=grader.scoring_id,
        leeways=leeways,
        rungs=tuple(
            Rung(level=level, first_passed=share, defects_passed=defects)
            for level, share, defects in zip(levels, shares, passed, strict=False)
        ),
        minor_rejects=minor_rejects,
        other_rejects=other_rejects,
    )


def _defects_passed(
    feed: CheckedFeed, grader: Grader, limited: Grades, rungs: Rungs, fitted: Floats, usual: int
) -> Floats:
    """The check gives the amounts at three rungs, and the fit only the curve between them.

    The margin is for the defects that look sound, of which a check finds few.
    """
    rules, pictured = grader.rules, feed.pictured
    found = []
    for rung in (0, usual, -1):
        estimate = feed.evidence_under(rules, rungs.by_class[rung]).in_accepted(limited, grader.product.tolerances.by)
        accepted = np.average(pictured.accepted_by(rules, rungs.by_class[rung]), weights=pictured.weights)
        found.append(accepted * estimate.estimate / 100 if estimate else 0)
    one_more = feed.checked.weights.max() / feed.checked.weights.sum()
    errors = one_more * np.sqrt(np.array([found[0], found[1], found[1]]) / one_more + 1)
    amounts = np.maximum.accumulate(found + _MARGIN * errors)
    rising = fitted + 1e-9 * np.arange(len(fitted))
    return np.asarray(np.interp(rising, rising[[0, usual, -1]], amounts).clip(max=1))


def _rejects(feed: CheckedFeed, grader: Grader, checked_places: Ints, shares: Floats, place: int) -> Rejects:
    own = feed.checked.weights * (checked_places == place)
    good_share = np.average(feed.are_of(grader.rules.saleable_grades), weights=own) if own.any() else 0
    return Rejects(all=shares[place], good=round(min(good_share, _MOST_GOOD_IN_REJECTS) * shares[place], 6))
