import numpy as np
import pytest

from sorter.capture.frame import Frame
from sorter.runtime.runner import Runner
from tests.drawn import Seed, draw, film, make_pipeline, stopped_belt

PERIOD_S = 0.0125


def mixed_seeds(seconds, gap_s=0.01, lanes=7):
    lengths_mm = np.random.default_rng(0).uniform(9, 16, round(seconds / gap_s))
    return [Seed(15 + 20 * (n % lanes), 0.1 + n * gap_s, length_mm) for n, length_mm in enumerate(lengths_mm)]


def first_alarm(scenes):
    """The time of the frame that raises it, and the alarm."""
    runner = Runner(make_pipeline(film([], 0.1)), live=False)
    for number, image in enumerate(scenes):
        runner.step(Frame(image, number * PERIOD_S, number))
        if notice := stopped_belt(runner):
            return number * PERIOD_S, notice
    return None


@pytest.mark.parametrize("braking_s", [0.01, 0.5, 2])
def test_a_belt_that_comes_to_rest_is_noticed_within_half_a_second(braking_s):
    times_s, seeds = np.arange(0, 2 + braking_s, PERIOD_S), mixed_seeds(3)
    pace = np.interp(times_s, [1, 1 + braking_s], [1, 0])
    noticed_s, notice = first_alarm(draw(seeds, belt_s) for belt_s in pace.cumsum() * PERIOD_S)
    assert notice.code == "belt-stopped"
    assert 0.9 + braking_s < noticed_s < 1.5 + braking_s
    assert notice.since_s < 1.05 + braking_s


def test_a_feed_that_runs_out_past_dirt_is_no_stop():
    specks = [Seed(155, -40 * n, 6, 5, speed_mm_s=1) for n in (1, 2, 3)]
    seeds = mixed_seeds(0.8)
    assert first_alarm(draw([*seeds, *specks], time_s) for time_s in np.arange(0, 2, PERIOD_S)) is None


def test_a_feeder_with_pockets_is_no_stop():
    """Whenever the watch looks, other seeds lie in just the same places."""
    seeds = mixed_seeds(2, gap_s=PERIOD_S, lanes=1)
    assert first_alarm(draw(seeds, time_s) for time_s in np.arange(0, 2, PERIOD_S)) is None


@pytest.mark.parametrize("braking_s", [0.01, 0.4])
def test_one_item_that_comes_to_rest_in_a_sparse_feed_is_a_stop(braking_s):
    times_s, seeds = np.arange(0, 4.5, PERIOD_S), mixed_seeds(3, gap_s=0.2)
    at_rest_s = 1.15  # of the belt's time: the sixth seed is then 100 mm into the view
    pace = np.interp(times_s, [at_rest_s - braking_s / 2, at_rest_s + braking_s / 2], [1, 0])
    noticed_s, notice = first_alarm(draw(seeds, belt_s) for belt_s in pace.cumsum() * PERIOD_S)
    assert noticed_s < 3.5 and notice.since_s < at_rest_s + braking_s


def test_a_speck_that_lands_in_a_sparse_feed_is_no_stop():
    seeds, speck = mixed_seeds(1, gap_s=0.2), Seed(155, -60, 6, 5, speed_mm_s=1)
    scenes = (draw([*seeds, speck] if time_s > 0.5 else seeds, time_s) for time_s in np.arange(0, 4, PERIOD_S))
    assert first_alarm(scenes) is None
