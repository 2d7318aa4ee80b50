"""Thresholds from checked pictures, judged on a fresh stretch of the same feed."""

import numpy as np
import pytest
import yaml

from sorter.config.product import load_product
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.items import Outcome, Reason
from sorter.records.checking.bin_samples import BinSample, add_bin_sample
from sorter.runtime.proposals import lot_proposal
from tests.records.checked_lots import printed
from tests.records.scored_feeds import DAMAGED, ScoredFeed, kernel_grader, kernel_product, scores_of
from tests.teaching.samples import sorter

FRESH = ScoredFeed.of(40_000, seed=9)


def proposed(folder, hold=None):
    proposal = lot_proposal(folder, None)[1]
    return proposal, proposal.grader.with_thresholds(proposal.chosen(hold).thresholds)


def test_the_written_product_keeps_both_limits_at_the_price_that_was_shown(tmp_path):
    limits = {"max_percent_in_accepted": {"damaged": 1.5, "foreign-matter": 0.1}}
    grader = kernel_grader(tolerances=DAMAGED | limits)
    (feed := ScoredFeed.of()).sort_and_check(tmp_path, grader)
    shown = printed("tune", "--data", tmp_path, "--out", tmp_path / "tuned.yaml")
    (option,) = shown["options"]
    assert (shown["finding"], shown["now"]["good_lost_percent"]["met"]) == ("met", False)
    tuned = Grader.load(load_product(tmp_path / "tuned.yaml"))
    ejected, price = FRESH.ejected_by(tuned), option["good_lost_percent"]
    assert FRESH.good_lost(FRESH.ejected_by(grader)) > 0.07
    assert 0.005 < FRESH.good_lost(ejected) < 0.03 and FRESH.defects_accepted(ejected) < 0.015
    assert price["low"] < 100 * feed.good_lost(feed.ejected_by(tuned)) < price["high"]
    assert option["held_out_critical_passed_percent"] > shown["now"]["held_out_critical_passed_percent"]
    assert option["too_tight_to_show"] == ["foreign-matter"]
    assert [name for name, value in option["thresholds"].items() if value != 0.5] == ["spotted"]


def test_where_both_cannot_be_met_it_says_so_and_the_operator_chooses(tmp_path):
    feed, fresh = (ScoredFeed.of(items, seed, spotted=0.25) for items, seed in ((3000, 0), (40_000, 1)))
    feed.sort_and_check(tmp_path, kernel_grader(tolerances=DAMAGED | {"max_good_lost_percent": 1.5}))
    assert "Both limits cannot be met in one pass" in sorter("tune", "--data", tmp_path).stdout
    proposal = lot_proposal(tmp_path, None)[1]
    with pytest.raises(SorterError, match="--hold defects or --hold loss"):
        proposal.chosen(None)
    by_defects, by_loss = (
        fresh.ejected_by(proposal.grader.with_thresholds(proposal.chosen(hold).thresholds))
        for hold in ("defects", "loss")
    )
    assert fresh.defects_accepted(by_defects) < 0.02 < 0.03 < fresh.defects_accepted(by_loss)
    assert fresh.good_lost(by_loss) < 0.02 < 0.05 < fresh.good_lost(by_defects)


def test_a_threshold_stops_short_of_checked_mould_that_the_model_takes_for_another_grade(tmp_path):
    feed = ScoredFeed.of(mouldy=0.03)
    mouldy = feed.truth == "mouldy"
    feed.scores[mouldy] = scores_of(["spotted"], [0.6])
    feed.sort_and_check(tmp_path, kernel_grader())
    proposal, tuned = proposed(tmp_path)
    assert proposal.finding == "out-of-reach" and feed.ejected_by(tuned)[mouldy].all()
    assert 0.5 < tuned.product.grade_thresholds["spotted"] < 0.6


@pytest.mark.parametrize(("foreign_novelty", "least", "most"), [(9, 3.5, 4), (3.3, 3, 3.3)])
def test_loss_to_novelty_is_mended_only_below_checked_foreign_matter(tmp_path, foreign_novelty, least, most):
    feed = ScoredFeed.of()
    feed = feed._replace(truth=feed.truth.astype("U20"))
    feed.novelty[::20] = np.linspace(3, 4, 300)
    feed.truth[1::50], feed.novelty[1::50] = "foreign-matter", foreign_novelty
    feed.sort_and_check(tmp_path, kernel_grader())
    assert least < proposed(tmp_path)[1].product.novelty_threshold < most


def test_a_dry_run_can_be_tuned_from_and_colour_limits_are_in_the_price(tmp_path):
    dark = {"name": "dark", "outlet": "reject", "classes": "sound", "lightness": {"max": 30}}
    grader = kernel_grader(grades=[dark, *kernel_product()["grades"]], allowed_loss=0.1)
    feed, crops = ScoredFeed.of(600), np.full((600, 48, 96, 3), 200, np.uint8)
    crops[::4] = 30
    feed.sort_and_check(tmp_path, grader, crops=crops, outcome=Outcome.ESCAPED, reason=Reason.DRY_RUN)
    ejected = feed.ejected_by(kernel_grader()) | (np.arange(600) % 4 == 0)
    assert proposed(tmp_path)[0].now.good_lost.found.estimate == pytest.approx(100 * feed.good_lost(ejected), abs=0.01)


def test_it_sorts_to_grade_only_on_enough_evidence_that_the_bin_does_not_belie(tmp_path):
    grader = kernel_grader(tolerances=DAMAGED, sort_to_grade="spotted")
    ScoredFeed.of(2000, spotted=0.001, skin_on=0, mouldy=0).sort_and_check(tmp_path / "clean", grader, 200)
    ScoredFeed.of(2000).sort_and_check(tmp_path, grader)
    assert proposed(tmp_path / "clean")[1].lacks_evidence
    sorter("tune", "--data", tmp_path, "--out", tmp_path / "tuned.yaml")
    assert not Grader.load(load_product(tmp_path / "tuned.yaml")).lacks_evidence
    add_bin_sample(tmp_path, "A", BinSample("accept", "counts", [("sound", 950), ("spotted", 50)]), "test")
    proposal, tuned = proposed(tmp_path, "defects")
    assert proposal.bin_found_more and tuned.lacks_evidence


def test_what_cannot_be_done_is_refused_with_its_cause(tmp_path):
    feed, grader = ScoredFeed.of(500), kernel_grader()
    feed.sort_and_check(tmp_path / "unchecked", grader, pictures=0)
    with pytest.raises(SorterError, match=r"0 checked pictures.*sorter check"):
        sorter("tune", "--data", tmp_path / "unchecked")
    feed.sort_and_check(tmp_path, grader, 200)
    (own := tmp_path / "own.yaml").write_text(yaml.safe_dump(kernel_product()))
    for options, cause in (
        (["--apply"], "No daemon is running"),
        (["--out", own], "there already"),
        (["--product", "peanut-pods"], "another model"),
        (["--product", "corn-sizes"], "by size alone"),
    ):
        with pytest.raises(SorterError, match=cause):
            sorter("tune", "--data", tmp_path, *options)
    assert yaml.safe_load(own.read_text()) == kernel_product()
