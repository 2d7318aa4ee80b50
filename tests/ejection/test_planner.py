import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter.ejection.planner import Planner, check_timing
from sorter.ejection.pulses import merge, pulses_of
from sorter.errors import SorterError
from sorter.items import ACCEPT, ITEM, SHOT, Outcome, Reason
from sorter.tracking.settled import Motion
from tests.drawn import BANK, make_line


def plan(places_mm, outlets, line=None, now_s=0.0, size_mm=(8, 12), sd_mm_s=0.0, reason=Reason.GRADE):
    """Items at (across, along) at time 0, moving at 2 m/s."""
    count = len(places_mm)
    items = np.zeros(count, ITEM)
    items["id"], items["outlet"], items["reason"] = np.arange(count), outlets, reason
    pairs = [np.tile(np.array(pair, float), (count, 1)) for pair in ((0, 2000), (sd_mm_s,) * 2, np.divide(size_mm, 2))]
    motion = Motion(np.zeros(count), np.array(places_mm, float), *pairs, 0.0)
    return items, Planner(line or make_line()).plan(items, motion, np.full(count, now_s))


@given(st.floats(0, 160), st.floats(0, 150), st.floats(0, 8), st.floats(0, 8), st.floats(-5, 20))
def test_air_flows_from_the_nearest_nozzle_as_the_centre_passes(across, along, open_lag, close_lag, delay):
    line = make_line({"delay_ms": delay}, bank={"open_lag_ms": open_lag, "close_lag_ms": close_lag})
    items, (shot,) = plan([(across, along)], 0, line)
    passes_s = (400 - along) / 2000 - delay / 1000
    assert items["arrives_s"][0] == pytest.approx(passes_s)
    assert shot["open_s"] + open_lag / 1000 < passes_s < shot["close_s"] + close_lag / 1000
    assert shot["close_s"] - shot["open_s"] > 0.00099
    nozzles = np.arange(shot["channels"]) + shot["first_channel"]
    assert np.abs(4 + 8 * nozzles - across).min() <= 4.001
    assert 0 <= nozzles[0] <= nozzles[-1] < 20


def test_size_and_doubt_both_widen_and_lengthen_a_shot():
    small, large, unsure = (plan([(84, 0)], 0, **how)[1][0] for how in ({}, {"size_mm": (40, 40)}, {"sd_mm_s": 20}))
    for shot in (large, unsure):
        assert shot["channels"] > small["channels"]
        assert shot["open_s"] < small["open_s"] < small["close_s"] < shot["close_s"]


def test_a_clump_gets_air_from_end_to_end():
    (shot,) = plan([(84, 0), (100, 0)], [0, ACCEPT], size_mm=(34, 40), reason=Reason.CLUMP)[1]
    assert (shot["channels"], shot["open_s"], shot["close_s"]) == pytest.approx((5, 0.19, 0.21))


def test_each_grade_is_timed_to_its_own_bank():
    line = make_line(ejectors=[BANK, BANK | {"name": "second", "distance_mm": 500}])
    items, shots = plan([(20, 0), (60, 0), (100, 0)], [1, ACCEPT, 0], line)
    assert items["arrives_s"] == pytest.approx([0.25, 0.2, 0.2])
    assert shots[["item_id", "first_channel"]].tolist() == [(0, 22), (2, 12)]


def test_a_mirrored_bank_counts_from_the_right():
    (shot,) = plan([(8, 0)], 0, make_line(bank={"mirrored": True}))[1]
    assert (shot["first_channel"], shot["channels"]) == (18, 2)


def test_a_shot_that_cannot_land_is_not_fired_and_its_item_has_escaped():
    items, shots = plan([(20, 100), (60, 0), (175, 0)], 0, now_s=0.149)
    assert items["outcome"].tolist() == [Outcome.ESCAPED, Outcome.EJECTED, Outcome.ESCAPED]
    assert items["reason"].tolist() == [Reason.TOO_LATE, Reason.GRADE, Reason.NO_NOZZLE]
    assert shots["item_id"].tolist() == [1]


def test_a_shot_spares_a_good_neighbour_but_never_at_the_cost_of_a_miss():
    options = {"size_mm": (36, 40), "sd_mm_s": 2}
    (alone,) = plan([(84, 50)], 0, **options)[1]
    (behind,) = plan([(84, 50), (84, 59)], [0, ACCEPT], **options)[1]
    (beside,) = plan([(84, 50), (95, 50)], [0, ACCEPT], **options)[1]
    (on_top,) = plan([(84, 50), (85, 51)], [0, ACCEPT], **options)[1]
    assert alone["open_s"] < (400 - 59) / 2000 < behind["open_s"] < 0.175
    assert (alone["channels"], beside["channels"], beside["first_channel"]) == (3, 2, 9)
    assert on_top == alone


def test_nozzles_too_near_are_refused_with_the_distance_that_would_do():
    with pytest.raises(SorterError, match=r"`reject` are too near.*at least 48"):
        check_timing(make_line(bank={"distance_mm": 30}))
    check_timing(make_line(bank={"distance_mm": 49}))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 3), st.integers(0, 40), st.integers(1, 9)), max_size=20))
def test_merged_pulses_are_the_union_and_do_not_overlap(rows):
    shots = np.array([(0, first, count, start, start + length) for first, count, start, length in rows], SHOT)
    asked = {
        (c, t) for first, count, at, length in rows for c in range(first, first + count) for t in range(at, at + length)
    }
    merged = merge(pulses_of(shots)).tolist()
    assert sorted((c, t) for c, start, end in merged for t in range(int(start), int(end))) == sorted(asked)
    assert not {(c, start) for c, start, _ in merged} & {(c, end) for c, _, end in merged}
