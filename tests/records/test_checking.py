"""A lot's sample, its answers and bin samples, and what the report makes of them."""

import cv2
import numpy as np
import pytest
import yaml

from sorter.config.records import Records
from sorter.errors import SorterError
from sorter.items import Outcome
from sorter.records.checking.asking import answered_questions, ask, keep_answers
from sorter.records.database import reading
from sorter.records.page import report_html
from sorter.records.report import lot_report
from tests.records.checked_lots import BGR, CONTRACT, check_lot, graded, modelled_grader, printed, product_of, sort_lot
from tests.records.feeding import SMALLEST, decisions_of, figures_of, grader_of, recorder_of, written
from tests.teaching.samples import sorter


def holds(found, percent):
    return found.low <= percent <= found.high


def write_answers(path, answers):
    path.write_text("id,class\n" + "".join(f"{name},{answer}\n" for name, answer in answers.items()))
    return path


def test_an_unchecked_lot_is_undecided_and_says_how_many_to_check(tmp_path):
    sort_lot(tmp_path)
    report = printed("report", "--data", tmp_path)
    assert (report["verdict"], report["more_to_check"]) == ("undecided", 600)
    assert report["accepted_defect_percent"] is report["good_lost_percent"] is None
    assert "its loss is not known" in report["warnings"][0]


def test_the_commands_draw_a_blind_sample_take_answers_and_give_the_exact_bound(tmp_path):
    truth = sort_lot(tmp_path)
    asked = printed("check", "--data", tmp_path, "--count", 600)["ask"]
    assert {key for each in asked for key in each} == {"id", "picture", "seen"}
    assert all(tuple(cv2.imread(each["picture"])[4, 6]) == BGR[truth[str(each["id"])]] for each in asked)
    assert printed("check", "--data", tmp_path, "--count", 600)["ask"] == asked
    printed("check", "--data", tmp_path, "--count", 10)  # asking again for fewer takes nothing back
    answers = write_answers(tmp_path / "answers.csv", {each["id"]: truth[str(each["id"])] for each in asked})
    assert "Lot A: pass" in sorter("check", "--data", tmp_path, "--answers", answers).stdout
    report = printed("report", "A", "--data", tmp_path)
    assert [report["rests_on"][side]["pictures"] for side in ("accepted", "rejected")] == [525, 75]
    # None in 525 of 2,800: 17 defects would give that with a chance of 2.9%, and 18 with one of 2.4%.
    assert report["accepted_defect_percent"] == {"estimate": 0, "low": 0, "high": pytest.approx(17 / 28, abs=1e-4)}
    assert not {each["id"] for each in asked} & {each["id"] for each in printed("check", "--data", tmp_path)["ask"]}


@pytest.mark.parametrize("sensitivity", [0.01, 1, 100])
def test_a_limit_on_the_feed_does_not_move_with_the_sensitivities(tmp_path, sensitivity):
    grader = modelled_grader(tmp_path, {"max_percent": {"mouldy": 2}}, sensitivity)
    report = check_lot(tmp_path, sort_lot(tmp_path, grader, kept=1700, removed=300))
    assert report.lot.ejected == {0.01: 0, 1: 300, 100: 2000}[sensitivity]
    assert report.verdict == "fail"
    assert holds(report.evidence.in_feed(frozenset(["mouldy"]), "count"), 15)
    shown = printed("report", "--data", tmp_path)["in_force"][0]["sensitivities"]
    assert shown == ("" if sensitivity == 1 else f"mouldy {sensitivity}")


def test_false_rejects_are_good_product_lost_and_no_defects(tmp_path):
    grader = modelled_grader(tmp_path, CONTRACT | {"max_good_lost_percent": 2})
    report = check_lot(tmp_path, sort_lot(tmp_path, grader, kept=2820, lost=150, removed=30))
    in_feed = report.evidence.in_feed(frozenset(["mouldy"]), "count")
    assert holds(in_feed, 1) and in_feed.high < 2.5
    assert holds(report.evidence.good_lost("count"), 100 * 150 / 2970)
    assert [check.result for check in report.products[0][1][:2]] == ["pass", "fail"]
    assert "rest on 525 checked pictures for 2,820 items" in report_html(report)


def test_with_every_item_checked_the_figures_are_the_truth_by_count_and_by_weight(tmp_path):
    check_lot(tmp_path, sort_lot(tmp_path, kept=90, missed=10, lost=10, removed=20))
    figures = figures_of(tmp_path, "A")
    for side in ("estimate", "low", "high"):
        assert figures["accepted_defect_percent", "", f"{side}_by_count"] == "10"
        assert figures["accepted_defect_percent", "", f"{side}_by_estimated_weight"] == "5.26316"
        assert figures["good_lost_percent", "", f"{side}_by_count"] == "10"


def test_an_estimate_inside_the_limit_is_no_pass_and_the_number_asked_for_settles_it(tmp_path):
    truth = sort_lot(tmp_path)
    report = check_lot(tmp_path, truth, 100)
    assert (report.verdict, report.evidence.accepted_defects("count").estimate) == ("undecided", 0)
    assert 100 < report.more_to_check <= 200
    assert check_lot(tmp_path, truth, report.more_to_check).verdict == "pass"


def test_answers_can_be_changed_and_go_into_a_teaching_set(tmp_path):
    truth = sort_lot(tmp_path, kept=50, removed=10)
    assert check_lot(tmp_path, truth).verdict == "pass"
    sorter("check", "--data", tmp_path, "--teach", tmp_path / "set")
    changed = next(each.name for each in answered_questions(tmp_path, "A", 0, 60) if each.answer == "sound")
    answers = write_answers(tmp_path / "answers.csv", {changed: "Mouldy"})
    assert printed("check", "--data", tmp_path, "--answers", answers, "--teach", tmp_path / "set")["verdict"] == "fail"
    assert [len(list((tmp_path / "set" / name).iterdir())) for name in ("sound", "mouldy")] == [49, 11]


def test_answers_that_were_picked_by_eye_do_not_pass_a_lot(tmp_path):
    truth = sort_lot(tmp_path, kept=1900, missed=100)
    asked = [each.name for each in ask(tmp_path, "A", 600)]
    kept, left_out = keep_answers(tmp_path, "A", {name: each for name, each in truth.items() if each == "sound"}, "")
    assert (kept, len(left_out) + kept) == (sum(truth[name] == "sound" for name in asked), 1900)
    report = lot_report(tmp_path, "A")
    assert report.verdict == "undecided"
    assert any("were skipped" in warning for warning in report.warnings)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("{0},sound\n{1},moldy", "Did you mean mouldy"),
        ("{0},sound\n{0},mouldy", "line 3: item .* already has the class sound"),
        ("first,sound", "line 2: 'first' is no id"),
        ("99999,sound", "only a random sample counts"),
        ("{0},", "holds no answers"),
    ],
)
def test_a_wrong_file_of_answers_is_refused_whole(tmp_path, rows, message):
    sort_lot(tmp_path, kept=20, removed=5)
    (path := tmp_path / "a.csv").write_text("id,class\n" + rows.format(*(each.name for each in ask(tmp_path, "A", 2))))
    with pytest.raises(SorterError, match=message):
        sorter("check", "--data", tmp_path, "--answers", path)
    assert not answered_questions(tmp_path, "A", 0, 10)


def test_the_sample_is_bounded_and_even_over_a_lot_that_spans_a_restart(tmp_path):
    grader = modelled_grader(tmp_path)
    for start in range(2):
        with recorder_of(tmp_path, grader, None if start else "A", Records(sample_items=400)) as recorder:
            for piece in range(2):
                decisions, _ = graded(grader, kept=1000, removed=0, first_id=1000 * piece)
                decisions.items["seen_s"] += 1000 * (2 * start + piece)
                recorder.add(decisions)
                written(recorder)
    asked = ask(tmp_path, "A", 1000)
    assert len({each.name for each in asked}) == 400  # though ids repeat
    by_quarter = np.histogram([each.seen_at for each in asked], 4)[0]
    assert by_quarter.min() > 75 and by_quarter.max() < 125


def test_a_fast_line_is_sampled_as_evenly_and_at_a_bounded_rate(tmp_path):
    grader = modelled_grader(tmp_path)
    with recorder_of(tmp_path, grader) as recorder:
        for frame in range(50):
            decisions, _ = graded(grader, kept=100, removed=0, first_id=100 * frame)
            decisions.items["seen_s"] = frame / 100
            recorder.add(decisions)
    by_fifth = np.bincount([int(each.name) // 1000 for each in ask(tmp_path, "A", 5000)])
    assert by_fifth.min() > 65 and by_fifth.max() < 135


def test_items_that_came_after_the_check_keep_a_lot_from_passing(tmp_path):
    grader = modelled_grader(tmp_path)
    (clean, truth), (dirty, later_truth) = graded(grader, kept=1000), graded(grader, 900, 100, first_id=5000)
    with recorder_of(tmp_path, grader) as recorder:
        recorder.add(clean)
        written(recorder)
        assert check_lot(tmp_path, truth).verdict == "pass"
        recorder.add(dirty)
    assert lot_report(tmp_path, "A").verdict == "undecided"
    report = check_lot(tmp_path, truth | later_truth)
    assert report.verdict == "fail"
    assert holds(report.evidence.accepted_defects("count"), 5)


def test_items_with_no_picture_may_be_anything(tmp_path):
    grader = modelled_grader(tmp_path, CONTRACT | {"max_escaped_percent": 100})
    decisions, truth = graded(grader, kept=480, removed=10)
    with recorder_of(tmp_path, grader) as recorder:
        recorder.add(decisions)
        recorder.add(decisions_of(grader, [grader.rules.ungraded] * 20, 1000, outcome=Outcome.ESCAPED))
    report = check_lot(tmp_path, truth)
    assert (report.verdict, report.evidence.accepted_defects("count").high) == ("undecided", 4)
    assert "take a bin sample" in report.products[0][1][0].note


def test_a_bin_sample_prevails_over_the_pictures_and_the_report_says_so(tmp_path):
    assert check_lot(tmp_path, sort_lot(tmp_path)).verdict == "pass"
    report = printed("check", "--data", tmp_path, "--bin", "Accept", "--counts", "sound=285, Mouldy=15")
    assert (report["verdict"], report["accepted_defect_percent"]["estimate"]) == ("fail", 5)
    assert "The bin sample prevails" in report["warnings"][0]
    assert printed("check", "--data", tmp_path, "--bin", "accept", "--remove")["verdict"] == "pass"


def test_a_bin_sample_says_nothing_of_what_was_sorted_after_it(tmp_path):
    grader, scoop = modelled_grader(tmp_path), ("check", "--data", tmp_path, "--bin", "accept", "--counts", "sound=300")
    with recorder_of(tmp_path, grader) as recorder:
        recorder.add(graded(grader, kept=500)[0])
        written(recorder)
        assert printed(*scoop)["verdict"] == "pass"
        recorder.add(graded(grader, kept=500, first_id=1000)[0])
    assert lot_report(tmp_path).verdict == "undecided"
    assert printed(*scoop)["verdict"] == "pass"


def test_weighed_samples_of_both_bins_give_both_figures_with_no_picture(tmp_path):
    sort_lot(tmp_path, modelled_grader(tmp_path, grams_per_mm2=0.005), kept=900, removed=100)
    report = printed("check", "--data", tmp_path, "--bin", "accept", "--grams", "sound=250")
    assert (report["verdict"], report["rests_on"]["accepted"]["bin_items"]) == ("pass", 500)
    assert report["good_lost_percent"] is None
    report = printed("check", "--data", tmp_path, "--bin", "reject", "--grams", "sound=5,mouldy=5")
    assert report["good_lost_percent"]["estimate"] == pytest.approx(100 * 50 / 950, abs=0.001)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--bin rework --counts sound=5", "Its bins: accept, reject"),
        ("--bin accept --counts sound=2.5", "a whole number"),
        ("--bin accept --grams sound=2,5", "decimal points"),
        ("--bin accept --grams sound=200", "no `grams_per_mm2`"),
        ("--bin accept --counts sound=0", "is empty"),
        ("--counts sound=5", "Give --bin"),
    ],
)
def test_a_wrong_bin_sample_is_refused(tmp_path, words, message):
    sort_lot(tmp_path, kept=20, removed=5)
    with pytest.raises(SorterError, match=message):
        sorter("check", "--data", tmp_path, *words.split())


def test_a_checked_lot_is_judged_under_another_contract(tmp_path):
    assert check_lot(tmp_path, sort_lot(tmp_path, kept=970, missed=30)).verdict == "fail"
    (loose := tmp_path / "loose.yaml").write_text(
        yaml.safe_dump(product_of(tmp_path, {"max_percent_in_accepted": {"mouldy": 6}}))
    )
    assert printed("report", "--data", tmp_path, "--product", loose)["verdict"] == "pass"


def test_a_full_database_takes_a_new_lots_sample_and_keeps_the_answers_of_old_ones(tmp_path):
    grader, crops = grader_of(), np.random.default_rng(0).integers(256, size=(600, 40, 40, 3), dtype=np.uint8)
    with recorder_of(tmp_path, grader, settings=SMALLEST) as recorder:
        for lot in "ABC":
            recorder.start_lot(lot)
            recorder.add(decisions_of(grader, [0] * 60_000))
            recorder.add(decisions_of(grader, [0, 1] * 300, crops=crops))
            written(recorder)
            keep_answers(tmp_path, lot, {each.name: "good" for each in ask(tmp_path, lot, 80)}, "")
        assert recorder.status()["problem"] is None
    with reading(tmp_path) as database:
        assert database.execute("SELECT total(length(png)) FROM sampled_items").fetchone()[0] < 3e6
    assert lot_report(tmp_path, "A").evidence.checked("pictures", True) == 70
    with pytest.raises(SorterError, match="disk cap has removed its pictures"):
        ask(tmp_path, "A", 10)


def test_a_person_overrules_a_colour_limit_but_not_a_measured_size(tmp_path):
    grades = [
        {"name": "dark", "outlet": "reject", "lightness": {"max": 30}},
        {"name": "short", "outlet": "reject", "length_mm": {"max": 10}},
        {"name": "whole", "outlet": "accept"},
    ]
    grader, crops = grader_of(grades=grades, tolerances={"max_percent": {"dark": 15}}), np.ones((10, 8, 8, 3), np.uint8)
    sorted_as = {"length_mm": [15] * 3 + [8] + [15] * 6, "outcome": [Outcome.EJECTED] * 4 + [Outcome.PASSED] * 6}
    with recorder_of(tmp_path, grader) as recorder:
        recorder.add(decisions_of(grader, [0] * 3 + [1] + [2] * 6, crops=crops, **sorted_as))
    assert lot_report(tmp_path).verdict == "undecided"
    report = check_lot(tmp_path, {str(number): "sound" if number else "dark" for number in range(10)})
    assert (report.verdict, report.evidence.good_lost("count").estimate) == ("pass", 25)
