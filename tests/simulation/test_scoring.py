import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter.items import ACCEPT, ITEM, SHOT
from sorter.simulation.feed.truth import TRUE_ITEM, Truth
from sorter.simulation.scoring import Valves, landing_bins, score
from tests.simulation.machines import small_line

LINE = small_line()  # 1 m/s; banks at 200 and 300 mm with 12 nozzles at 4.2, 12.6, ...; lags of 2 and 3 ms


def truth_of(*items):
    rows = np.zeros(len(items), TRUE_ITEM)
    rows["x_mm"], rows["enters_s"], rows["label"] = np.reshape(items, (-1, 3)).T
    rows["speed_mm_s"] = 1000
    return Truth(rows, ("sound", "mouldy"), 0.0)


def valves_of(*pulses):
    channel, open_s, close_s = np.reshape(pulses, (-1, 3)).T
    return Valves(channel.astype(int), open_s, close_s)


def reports_of(*items):
    rows = np.zeros(len(items), ITEM)
    rows["x_mm"], rows["arrives_s"], rows["outlet"] = np.reshape(items, (-1, 3)).T
    return rows


@pytest.mark.parametrize(
    ("x_mm", "pulse", "bin_"),
    [
        (18.5, (1, 1.19, 1.21), 0),
        (18.7, (1, 1.19, 1.21), ACCEPT),  # 6.1 mm from the nozzle
        (12.6, (1, 1.1979, 1.21), 0),
        (12.6, (1, 1.1981, 1.21), ACCEPT),  # switched in time, but the air is late
        (12.6, (1, 1.19, 1.1971), 0),  # switched off, but air still flows
        (12.6, (1, 1.19, 1.1969), ACCEPT),
        (12.6, (13, 1.29, 1.31), 1),
        (105, (12, 1.19, 1.21), ACCEPT),  # beyond the first bank's last nozzle lies no channel of the second's
    ],
)
def test_air_must_flow_near_the_centre_as_it_passes(x_mm, pulse, bin_):
    assert landing_bins(truth_of((x_mm, 1, 0)), LINE, valves_of(pulse)).tolist() == [bin_]


@given(st.integers(0, 10_000))
def test_landing_agrees_with_trying_every_pulse(seed):
    rng = np.random.default_rng(seed)
    items = [(rng.uniform(-10, 110), rng.uniform(0, 0.2), 0) for _ in range(30)]
    pulses = [(rng.integers(24), start, start + rng.uniform(0, 0.1)) for start in rng.uniform(0.1, 0.5, 40)]

    def first_bank(x_mm, enters_s):
        banks = [
            channel // 12
            for channel, open_s, close_s in pulses
            if abs(4.2 + channel % 12 * 8.4 - x_mm) <= 6
            and open_s + 0.002 <= enters_s + (0.2, 0.3)[channel // 12] <= close_s + 0.003
        ]
        return min(banks, default=ACCEPT)

    landed = landing_bins(truth_of(*items), LINE, valves_of(*pulses))
    assert landed.tolist() == [first_bank(x_mm, enters_s) for x_mm, enters_s, _ in items]


@pytest.mark.parametrize("origin_s", [0, 3e6])
def test_every_measure_on_a_run_worked_by_hand(origin_s):
    truth = truth_of((12, 1, 1), (17, 1.004, 0), (50, 2, 1), (50, 3, 1), (50, 4, 0), (50, 5, 1))
    reported = reports_of(
        (12, 1.2, 0),  # hit, along with the sound one beside it
        (17, 1.204, ACCEPT),
        (50, 2.2, 0),  # escaped; the one at 3 s is never reported
        (50, 4.2, ACCEPT),
        (51, 4.201, ACCEPT),  # a duplicate
        (50, 5.3, 1),  # blown by the wrong bank first
    )
    reported["arrives_s"] += origin_s
    valves = valves_of(*[(c, origin_s + t - 0.01, origin_s + t + 0.01) for c, t in [(1, 1.2), (5, 5.2), (17, 5.3)]])
    assert score(truth, LINE, valves, reported, origin_s=origin_s).summary() == {
        "items": 6,
        "missed": 1,
        "extra": 1,
        "count_error": 2 / 6,
        "meant_to_eject": 3,
        "hits": 1,
        "hit_rate": 1 / 3,
        "accepted_blown": 1 / 2,
        "defects_removed": 2 / 4,
        "good_lost": 1 / 2,
        "confusion": {
            "sound": {"reject": 1, "small": 0, "accept": 1},
            "mouldy": {"reject": 2, "small": 0, "accept": 2},
        },
    }


def test_a_shot_aimed_at_nothing_is_a_miss():
    result = score(truth_of((12, 1, 1)), LINE, valves_of((1, 1.29, 1.31)), reports_of((12, 1.3, 0)))
    assert (result.hit_rate, result.missed, result.extra) == (0, 1, 1)


def test_two_reports_nearest_to_one_of_a_pair_share_the_pair():
    reported = reports_of((23, 1.2, ACCEPT), (19, 1.2, ACCEPT))
    assert score(truth_of((20, 1, 0), (28, 1, 0)), LINE, valves_of(), reported).report.tolist() == [1, 0]


def test_an_empty_run_has_no_rates():
    summary = score(truth_of(), LINE, valves_of(), reports_of()).summary()
    assert json.loads(json.dumps(summary, allow_nan=False))["hit_rate"] is None


def test_shots_open_each_of_their_channels():
    valves = Valves.from_shots(np.array([(0, 3, 2, 1.0, 1.5), (1, 9, 1, 2.0, 2.5)], SHOT))
    assert [column.tolist() for column in valves] == [[3, 4, 9], [1, 1, 2], [1.5, 1.5, 2.5]]
