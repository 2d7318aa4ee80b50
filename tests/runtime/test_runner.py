from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter.items import SHOT_RESULT, Outcome, Reason, ShotResult
from sorter.runtime.deadline import Deadline
from sorter.runtime.latency import LatencyHistogram
from sorter.runtime.outcomes import Outcomes
from sorter.runtime.runner import Runner
from tests.drawn import film, make_pipeline, sort, stream

FRAMES = film(stream(length_mm=20))


def run_live(age_s, dry=False):
    """On a virtual clock, with each frame `age_s(frame)` old when its turn comes."""
    now_s = 0.0
    runner = Runner(make_pipeline(FRAMES), live=True, clock=lambda: now_s)
    runner.dry, steps = dry, []
    for frame in FRAMES:
        now_s = frame.time_s + age_s(frame)
        steps.append(runner.step(frame))
    return runner, steps, np.concatenate([each.items for step in steps for each in step.final])


def test_what_misses_its_deadline_goes_to_the_fallback_and_replays_the_same():
    runner, steps, items = run_live(lambda frame: 0.03 if 10 <= frame.sequence < 15 else 0.004)
    late = (items["seen_s"] > 0.124) & (items["seen_s"] < 0.187)
    assert late.sum() == 5
    assert set(items[late][["reason", "outcome"]].tolist()) == {(Reason.NO_TIME, Outcome.EJECTED)}
    assert set(items[~late][["reason", "outcome"]].tolist()) == {(Reason.GRADE, Outcome.PASSED)}
    assert runner.latency.percentiles_ms()["p50"] == pytest.approx(4, abs=0.06)
    assert runner.latency.percentiles_ms()["p99"] == pytest.approx(30, abs=0.06)
    assert sort([step.frame for step in steps])[0].tobytes() == np.sort(items, order="arrives_s").tobytes()


def test_an_item_that_is_past_its_bank_has_escaped():
    runner, _, _ = run_live(lambda frame: 0.5)
    assert runner.tally.summary()["outcomes"] == {"passed": 0, "ejected": 0, "escaped": 20}


def test_a_dry_run_counts_nothing_as_ejected():
    runner, _, _ = run_live(lambda frame: 0.03, dry=True)
    assert runner.tally.summary()["reasons"] == {"dry-run": 20}


def test_only_as_many_are_graded_as_there_is_time_for():
    deadline = Deadline(0.02)
    deadline.learn(6, 0.01)
    deadline.learn(6, 5.0)  # a stall
    assert deadline.conditions(0.002, 10, None).grade_limit is None
    assert deadline.conditions(0.008, 10, None).grade_limit == 6
    assert deadline.conditions(0.03, 10, None).grade_limit == 0


def test_further_looks_are_shed_before_items_and_come_back():
    deadline = Deadline(0.02)
    deadline.learn(16, 0.016)
    for _ in range(10):
        deadline.learn(16, 0.008, one_look=True)
    found = [deadline.conditions(age_s, 16, None) for age_s in (0.002, 0.01, 0.016)]
    assert [(each.one_look, each.grade_limit) for each in found] == [(False, None), (True, None), (True, 5)]
    for _ in range(100):
        deadline.learn(16, 0.008, one_look=True)
    assert not deadline.conditions(0.01, 16, None).one_look


@pytest.mark.parametrize(("stage", "code"), [("conclude", "model-too-slow"), ("sight", "too-late")])
def test_a_slow_model_is_named_as_the_cause_and_a_slow_pc_is_not_blamed_on_it(stage, code):
    frames, now_s = film(stream(100, gap_s=0.024), 2.4), 0.0
    pipeline = make_pipeline(frames)
    work = getattr(pipeline, stage)

    def slowly(*given):
        nonlocal now_s
        now_s += 0.2 if stage == "conclude" else 0.03
        return work(*given)

    setattr(pipeline, stage, slowly)
    runner = Runner(pipeline, live=True, clock=lambda: now_s)
    for frame in frames:
        now_s = frame.time_s
        runner.step(frame)
    assert {notice.code for notice in runner.monitors.notices} & {"model-too-slow", "too-late"} == {code}


def test_a_slow_first_batch_does_not_stop_grading_for_long():
    deadline = Deadline(0.02)
    deadline.learn(1, 0.1)
    limits = [deadline.conditions(0.012, 1, None).grade_limit for _ in range(10)]
    assert (limits[0], limits[-1]) == (0, None)


SMALL = film(stream(10, gap_s=0.005), 0.2)
PIPELINE = make_pipeline(SMALL)
DECISIONS = [each for frame in SMALL if (each := PIPELINE.process(frame))]


@given(st.permutations(range(10)), st.lists(st.sampled_from(ShotResult), min_size=10, max_size=10))
def test_every_item_gets_one_outcome_in_whatever_order_the_board_answers(order, results):
    outcomes, final = Outcomes(), []
    for decisions in DECISIONS:
        outcomes.expect(replace(decisions, items=decisions.items.copy()), sent=True)
    for item_id in order:
        final += outcomes.release(np.array([(item_id, results[item_id])], SHOT_RESULT))
    expected = {
        ShotResult.FIRED: (Outcome.EJECTED, Reason.GRADE),
        ShotResult.REFUSED: (Outcome.ESCAPED, Reason.REFUSED),
        ShotResult.UNCONFIRMED: (Outcome.ESCAPED, Reason.UNCONFIRMED),
    }
    items = np.concatenate([each.items for each in final])
    assert items[["id", "outcome", "reason"]].tolist() == [(n, *expected[result]) for n, result in enumerate(results)]


@given(st.lists(st.floats(0, 0.9), min_size=1))
def test_a_latency_percentile_never_flatters(latencies_s):
    histogram = LatencyHistogram()
    histogram.add(np.array(latencies_s))
    exact_ms = 1000 * np.quantile(latencies_s, 0.99, method="inverted_cdf")
    assert exact_ms - 0.001 <= histogram.percentiles_ms()["p99"] <= exact_ms + 0.051


def test_a_recent_latency_of_over_a_second_is_not_taken_for_the_worst_ever():
    histogram = LatencyHistogram()
    histogram.add(np.array([30.0]))
    before = histogram.counts.copy()
    histogram.add(np.full(100, 1.5))
    histogram.counts -= before
    assert 1500 <= histogram.percentiles_ms()["p99"] <= 1515
