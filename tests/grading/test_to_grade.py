"""Sorting to grade, on a ladder that comes from a checked lot."""

import numpy as np
import pytest
from pydantic import ValidationError

from sorter.grading.to_grade import ToGrade
from sorter.items import ITEM
from sorter.runtime.proposals import lot_proposal
from tests.records.scored_feeds import DAMAGED, ScoredFeed, kernel_grader, kernel_product, scores_of

ASKED = {"tolerances": DAMAGED, "sort_to_grade": ["spotted", "skin-on"]}


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checked")
    ScoredFeed.of(spotted=0.04, skin_on=0).sort_and_check(folder, kernel_grader(**ASKED), 2000)
    proposal = lot_proposal(folder, None)[1]
    return proposal.grader.with_thresholds(proposal.chosen("defects").thresholds)


def stepping(*shares):
    stretches = [ScoredFeed.of(15_000, seed, spotted=share, skin_on=0) for seed, share in enumerate(shares, 1)]
    return ScoredFeed(*map(np.concatenate, zip(*stretches, strict=True)))


def sorted_to_grade(grader, feed, to_grade=None):
    """Gives what was ejected, and the moves."""
    to_grade, items, moves = to_grade or ToGrade.of(grader), np.zeros(len(feed.truth), ITEM), []
    for first in range(0, len(items), 130):
        own, scores, novelty = (each[first : first + 130] for each in (items, feed.scores, feed.novelty))
        own["grade"] = grader.rules.judge(scores, novelty, own, to_grade.class_thresholds).grade
        moves.append(to_grade.observe(own, scores, novelty))
    return ~grader.rules.saleable[items["grade"]], list(filter(None, moves))


def test_a_stepping_feed_stays_within_its_limit_for_far_less_loss_than_a_fixed_threshold(tuned):
    feed, worst = stepping(0.02, 0.08, 0.02), stepping(0.08)
    fixed = (kernel_grader(defect_threshold=threshold) for threshold in np.arange(0.95, 0.1, -0.01))
    safe = next(each for each in fixed if worst.defects_accepted(worst.ejected_by(each)) <= 0.015)
    ejected, moves = sorted_to_grade(tuned, feed)
    assert feed.defects_accepted(ejected) <= 0.015
    assert feed.good_lost(ejected) < 0.65 * feed.good_lost(feed.ejected_by(safe))
    assert ejected[feed.truth == "mouldy"].all()
    assert 3 < len(moves) < 90


def test_a_feed_far_worse_than_the_checked_one_is_sorted_harder_than_the_product_says(tuned):
    feed = stepping(0.2)
    ejected, moves = sorted_to_grade(tuned, feed)
    assert feed.defects_accepted(ejected) <= 0.015 < feed.defects_accepted(feed.ejected_by(kernel_grader()))
    assert min(move.new.get("spotted", 1) for move in moves) >= 0.05


def test_restored_in_mid_lot_it_makes_the_same_moves(tuned):
    running, restored = ToGrade.of(tuned), ToGrade.of(tuned)
    sorted_to_grade(tuned, stepping(0.02), running)
    restored.restore(running.state())
    (ejected, moves), again = (sorted_to_grade(tuned, stepping(0.1), each) for each in (running, restored))
    assert moves and moves == again[1] and np.array_equal(ejected, again[0])


def test_it_does_not_start_without_a_check_of_these_very_settings(tuned):
    grades = kernel_product()["grades"]
    grades[1]["sensitivity"] = 0.1
    changed = kernel_grader(**ASKED, grades=grades).with_thresholds(tuned.product.tuned_thresholds)
    assert ToGrade.of(kernel_grader(**ASKED)) is None and ToGrade.of(changed) is None


def test_no_threshold_passes_what_may_be_mould_or_foreign():
    grader = kernel_grader(grade_thresholds=dict.fromkeys(("spotted", "mouldy", "skin-on"), 0.999), critical="skin-on")
    scores = scores_of(["spotted", "mouldy", "skin-on", "spotted", "spotted"], [0.9, 0.6, 0.6, 0.9, 0.9])
    scores[3] = 0.8 * scores[3] + 0.2 * scores_of(["mouldy"], [1])[0]
    feed = ScoredFeed(np.zeros(5), scores, np.array([0, 0, 0, 0, 4], np.float32))
    assert feed.ejected_by(grader).tolist() == [False, True, True, True, True]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"sort_to_grade": "Mouldy"}, "never let through"),
        ({"sort_to_grade": "foreign-matter"}, "never let through"),
        ({"sort_to_grade": "spotted", "critical": "SPOTTED"}, "never let through"),
        ({"sort_to_grade": "true"}, "takes a list of: spotted"),
        ({"sort_to_grade": "spotted", "tolerances": {}}, "no limit to sort to"),
        ({"grade_thresholds": {"sound": 0.9}}, "no defect's grade"),
    ],
)
def test_a_product_file_that_asks_for_the_wrong_thing_is_refused(keys, cause):
    with pytest.raises(ValidationError, match=cause):
        kernel_grader(**{"tolerances": DAMAGED} | keys)
