"""The bounds against closed forms, and against lots whose truth is known."""

import numpy as np
import pytest
from scipy.stats import beta

from sorter.records.checking.bounds import Findings, Weights, share_in, share_of


def findings(items, found, checked, is_drawn=True):
    return Findings(items, items, Weights.alike(found), Weights.alike(checked - found), Weights(), is_drawn)


@pytest.mark.parametrize("is_drawn", [True, False], ids=["pictures", "bin sample"])
@pytest.mark.parametrize("found", [0, 3, 60])
def test_a_sample_of_a_very_large_lot_has_clopper_and_pearsons_bounds(found, is_drawn):
    estimate = share_of([findings(10**8, found, 525, is_drawn)])
    highs = 100 * beta.ppf([0.95, 0.975], found + 1, 525 - found)
    assert [estimate.at_most, estimate.high] == pytest.approx(highs, rel=0.03)
    assert estimate.low == pytest.approx(100 * beta.ppf(0.025, found, 526 - found) if found else 0, rel=0.05)


def test_figures_from_both_sides_hold_the_truth_where_defects_are_rare():
    random, held = np.random.default_rng(0), []
    for _ in range(60):
        missed, lost = random.integers(0, 40), random.integers(0, 300)
        accepted = findings(9000, random.hypergeometric(missed, 9000 - missed, 525), 525)
        rejects = findings(400, random.hypergeometric(400 - lost, lost, 75), 75)
        in_feed, good_lost = share_of([accepted, rejects]), share_in([rejects.opposite()], [accepted.opposite()])
        held.append(in_feed.low <= 100 * (missed + 400 - lost) / 9400 <= in_feed.high)
        held.append(good_lost.low <= 100 * lost / (lost + 9000 - missed) <= good_lost.high)
        assert in_feed.high - in_feed.low < 2.5 and good_lost.high - good_lost.low < 1.1
    assert np.mean(held) >= 0.93
