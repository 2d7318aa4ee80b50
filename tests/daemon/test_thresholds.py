"""Proposed thresholds and sorting to grade, through the daemon's real parts."""

import pytest

from sorter.config.tuning import Ladder, TunedThresholds
from sorter.errors import CodedError
from sorter.grading import to_grade
from sorter.records.lots import recent_events
from tests.daemon.in_process import Bench
from tests.daemon.test_daemon import replayed_alike
from tests.daemon.test_states import pictures  # noqa: F401
from tests.records.checked_lots import product_of
from tests.records.scored_feeds import kernel_product
from tests.teaching.samples import write_colour_model

RAISED = TunedThresholds(grade_thresholds={"spotted": 0.9}, novelty_threshold=3.5)


def in_force(bench):
    return bench.products.current.grader.product.tuned_thresholds


def test_thresholds_are_recorded_undone_and_kept_until_the_files_own_are_edited(tmp_path, pictures):  # noqa: F811
    with Bench(tmp_path, *pictures, kernel_product()) as bench:
        before, made_for = in_force(bench), bench.products.current.grader.scoring_id
        bench.products.set_sensitivity("spotted", 2, "test")
        with pytest.raises(CodedError, match="Propose again"):
            bench.products.set_thresholds(RAISED, made_for, "test")
        bench.products.undo("test", bench.states.admitting)
        bench.products.set_thresholds(RAISED, made_for, "test")
        bench.products.undo("test", bench.states.admitting)
        assert in_force(bench) == before
        bench.products.set_thresholds(RAISED, made_for, "test")
    assert "threshold of spotted" in str(recent_events(bench.data))
    with Bench(tmp_path, *pictures, kernel_product()) as bench:
        assert in_force(bench) == RAISED
    with Bench(tmp_path, *pictures, kernel_product(defect_threshold=0.6)) as bench:
        assert in_force(bench) == before


def test_sorting_to_grade_replays_exactly_from_mid_run_and_through_a_new_lot(tmp_path, pictures, monkeypatch):  # noqa: F811
    monkeypatch.setattr(to_grade, "BLOCK_ITEMS", 8)
    monkeypatch.setattr(to_grade, "LOOSEN_AFTER_ITEMS", 8)
    monkeypatch.setattr(to_grade, "LOOSEN_BY_RUNGS", 1)
    write_colour_model(tmp_path / "colour.onnx", ("sound", "spotted"))
    grades = [{"name": "sound", "outlet": "accept"}, {"name": "spotted", "outlet": "reject"}]
    product = product_of(
        tmp_path,
        {"max_percent_in_accepted": {"spotted": 100}},
        grades=grades,
        sort_to_grade="spotted",
        defect_threshold=0.65,
    )
    with Bench(tmp_path, *pictures, product) as bench:
        assert "not-to-grade" in bench.warnings
        made_for = bench.products.current.grader.scoring_id
        ladder = Ladder(
            checked_with=made_for,
            leeways={"spotted": {"rises_from": 0, "rises_by_at_most": 5, "falls_from": 0}},
            rungs=[{"level": level / 40, "first_passed": 0.05, "defects_passed": 0} for level in range(20)],
            minor_rejects={"all": 0.1, "good": 0},
            other_rejects={"all": 0, "good": 0},
        )
        bench.products.set_thresholds(TunedThresholds(ladder=ladder), made_for, "test")
        assert "not-to-grade" not in bench.warnings
        bench.start(dry=True)
        bench.run_for(1.5)
        writer = bench.recordings.record(bench.states.run, 2)
        bench.run_for(1)
        bench.products.begin_lot()
        bench.run_for(2)
        for decisions in bench.final:
            bench.records.add(decisions)
        assert writer.done.wait(30)
    moves = [each.move for each in bench.final if each.move]
    assert [move.old for move in moves].count({"spotted": 0.65}) == 2
    assert {item["grade"] for item in replayed_alike(writer.path, tmp_path / "out")} == {"sound", "spotted"}
    live, replayed = (
        [event.detail for event in recent_events(folder) if event.what == "thresholds"]
        for folder in (bench.data, tmp_path / "out")
    )
    assert len(live) == len(moves) and len(replayed) > 4
    assert any(live[first : first + len(replayed)] == replayed for first in range(len(live)))
