import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter.config.product import FOREIGN, UNGRADED, Product
from sorter.errors import SorterError
from sorter.grading.card import Answers, Card
from sorter.grading.rules import Rules
from sorter.items import ACCEPT, ITEM, Reason
from sorter.vision.crop import CropSpec

CLASSES = ("sound", "mouldy", "spotted")


def answers(count, seed, separation=2.5):
    """Scores and novelty of a middling model, with the true classes."""
    random = np.random.default_rng(seed)
    labels = np.arange(count) % 3
    odds = np.exp(1.5 * (separation * np.eye(3)[labels] + random.standard_normal((count, 3))))
    return (odds / odds.sum(1, keepdims=True)).astype(np.float32), random.standard_normal(count, np.float32), labels


def rules_for(held_out=None, sensitivity=1, **changes):
    grades = [
        {"name": "sound", "outlet": "accept"},
        {"name": "mouldy", "outlet": "reject", "sensitivity": sensitivity},
        {"name": "spotted", "outlet": "reject"},
    ]
    card = Card(classes=CLASSES, crop=CropSpec(width_px=8, height_px=8), held_out=held_out and Answers.of(*held_out))
    return Rules(Product.model_validate({"grades": grades, **changes}), card)


def grades_of(rules, scores, novelty=0.0, **measurements):
    scores = np.atleast_2d(np.asarray(scores, np.float32))
    items = np.zeros(len(scores), ITEM)
    for name, values in measurements.items():
        items[name] = values
    verdicts = rules.judge(scores, np.zeros(len(scores), np.float32) + novelty, items)
    return np.array(rules.grades)[verdicts.grade]


@pytest.mark.parametrize("allowed", [0.02, 0.03, 0.1])
def test_new_good_items_are_lost_at_about_the_allowed_rate(allowed):
    rules = rules_for(answers(6000, seed=1), allowed_loss=allowed)
    scores, novelty, labels = answers(60_000, seed=2)
    ejected = grades_of(rules, scores, novelty) != "sound"
    assert ejected[labels == 0].mean() == pytest.approx(allowed, rel=0.3)
    assert rules.forecast().good_lost <= allowed
    assert rules.forecast().defects_removed == pytest.approx(ejected[labels > 0].mean(), abs=0.02)


def test_a_sure_model_does_not_spend_the_allowance():
    assert rules_for(answers(3000, seed=1, separation=9)).forecast().good_lost < 0.015


def test_no_allowance_passes_what_is_almost_surely_a_defect():
    rules = rules_for(answers(3000, seed=1, separation=0.2), allowed_loss=0.01)
    assert grades_of(rules, [0.04, 0.9, 0.06]) == ["mouldy"]
    assert rules.forecast().good_lost > 0.01


def test_a_product_may_raise_that_limit():
    rules = rules_for(answers(3000, seed=1, separation=0.2), allowed_loss=0.01, max_defect_threshold=0.98)
    assert grades_of(rules, [[0.04, 0.9, 0.06], [0.01, 0.9, 0.09]]).tolist() == ["sound", "mouldy"]


def test_too_few_held_out_items_give_even_odds():
    assert rules_for(answers(30, seed=1)).thresholds.defect == 0.5


def test_sensitivity_removes_more_of_its_own_defect():
    scores, novelty, labels = answers(30_000, seed=2)
    usual, keen = (grades_of(rules_for(answers(3000, 1), each), scores, novelty) != "sound" for each in (1, 10))
    gained = [keen[labels == label].mean() - usual[labels == label].mean() for label in range(3)]
    assert not (usual & ~keen).any()
    assert gained[1] > gained[2] >= 0


def test_doubt_spread_over_several_defects_adds_up():
    assert grades_of(rules_for(), [0.4, 0.25, 0.35]) == ["spotted"]


def test_thresholds_can_be_set_by_hand():
    rules = rules_for(answers(3000, seed=1), defect_threshold=0.2, novelty_threshold=1)
    assert grades_of(rules, [[0.85, 0.1, 0.05], [0.75, 0.2, 0.05]]).tolist() == ["sound", "mouldy"]
    assert grades_of(rules, [1, 0, 0], 1.1) == [FOREIGN]


def test_what_is_novel_goes_to_the_fallback():
    rules = rules_for(answers(3000, seed=1), fallback="stones")
    verdicts = rules.judge(np.eye(3, dtype=np.float32)[[0, 0]], np.array([1, 9], np.float32), np.zeros(2, ITEM))
    assert verdicts.reason.tolist() == [Reason.GRADE, Reason.NOVEL]
    assert rules.outlets(["reject", "Stones"])[verdicts.grade].tolist() == [ACCEPT, 1]


@pytest.mark.filterwarnings("ignore:invalid value")
@given(st.integers(0, 3), st.sampled_from([np.nan, np.inf]))
def test_an_answer_that_is_not_a_number_never_passes(place, value):
    row = np.array([[1, 0, 0, 0]], np.float32)
    row[0, place] = value
    rules = rules_for(answers(300, seed=1))
    verdicts = rules.judge(row[:, :3], row[:, 3], np.zeros(1, ITEM))
    assert (verdicts.grade[0], verdicts.reason[0]) == (rules.ungraded, Reason.UNSURE)
    assert np.isfinite(verdicts.confidence[0])


def test_low_confidence_goes_to_the_fallback():
    rules = rules_for(min_confidence=0.7)
    assert grades_of(rules, [[0.6, 0.2, 0.2], [0.8, 0.1, 0.1]]).tolist() == [UNGRADED, "sound"]


def test_the_first_rule_that_fits_wins_and_what_fits_none_is_ungraded():
    rules = rules_for(
        grades=[
            {"name": "jumbo", "classes": "Sound", "outlet": "accept", "length_mm": {"min": 20}},
            {"name": "long", "classes": ["sound", "spotted"], "outlet": "reject", "length_mm": {"min": 15, "max": 30}},
            {"name": "spotted", "outlet": "reject"},
            {"name": "never", "classes": "spotted", "outlet": "accept", "length_mm": {"max": 15}, "saleable": False},
        ]
    )
    scores = np.eye(3)[[0, 0, 0, 0, 2, 2, 1]]
    grades = grades_of(rules, scores, length_mm=[20, 19.9, 14, np.nan, 25, 10, 25])
    assert grades.tolist() == ["jumbo", "long", UNGRADED, UNGRADED, "long", "spotted", UNGRADED]


def test_an_unknown_class_or_bank_is_named():
    with pytest.raises(SorterError, match=r"no class moldy.*sound, mouldy, spotted"):
        rules_for(grades=[{"name": "moldy", "outlet": "reject"}])
    with pytest.raises(SorterError, match=r"outlet reject.*only waste"):
        rules_for().outlets(["waste"])


@pytest.mark.parametrize("fallback", ["accept", "Second"])
def test_the_fallback_is_never_sold(fallback):
    with pytest.raises(ValueError, match="fallback"):
        rules_for(grades=[{"name": "sound", "outlet": "second", "saleable": True}], fallback=fallback)


@pytest.mark.parametrize("sensitivity", [0.3, 1, 3])
def test_no_further_look_could_change_the_grade_of_an_item_that_stays_good(sensitivity):
    rules, scores = rules_for(sensitivity=sensitivity, defect_threshold=0.9), answers(3000, seed=3, separation=0.5)[0]
    always_sound = np.all([grades_of(rules, (scores + further) / 2) == "sound" for further in np.eye(3)], axis=0)
    assert 0.1 < always_sound.mean() < 0.9
    np.testing.assert_array_equal(rules.stays_good(scores), always_sound)
    assert not rules_for(defect_threshold=0.9, min_confidence=0.5).stays_good(scores).any()
