"""A speck on the window, in a lane so busy that it seldom shows."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from sorter.items import Reason
from tests.drawn import Seed, draw, film, make_line, make_pipeline, sort

LINE = make_line({"frames_per_s": 120}, {"speed_m_s": 1.2})
ROWS = 224


@cache
def busy_lane():
    rng = np.random.default_rng(1)
    times_s = 0.1 + np.cumsum(rng.uniform(0.0127, 0.0167, 40))
    seeds = [Seed(rng.normal(40, 1), time_s, rng.uniform(10, 13), speed_mm_s=1200) for time_s in times_s]
    return seeds, film(seeds, 0.85, 1 / 120, rows=ROWS)


def with_speck(frames, across_mm, along_mm, size_mm):
    speck = draw([Seed(across_mm, -along_mm / 2000, size_mm, size_mm, colour=(120, 130, 140))], 0, rows=ROWS)
    return [replace(frame, image=np.where(speck[..., 2:] > 60, speck, frame.image)) for frame in frames]


@pytest.mark.parametrize("speck", [(38, 97, 5.7), (41, 64, 3.7), (42, 19, 7.6), (44, 108, 7.7)])
@pytest.mark.parametrize("lands", [False, True], ids=["in the background", "landing"])
def test_it_neither_misaims_the_lane_nor_keeps_being_counted(speck, lands):
    seeds, frames = busy_lane()
    empty = film([], rows=ROWS)
    pipeline = make_pipeline(empty if lands else with_speck(empty, *speck), LINE)
    items, _ = sort(frames[: 30 * lands] + with_speck(frames[30 * lands :], *speck), pipeline=pipeline)
    assert len(items) <= len(seeds) + 2 * lands
    assert np.count_nonzero(items["reason"] != Reason.GRADE) <= 2 * lands
    across_mm, arrives_s = np.array([(seed.across_mm, seed.arrives_s()) for seed in seeds]).T[..., None]
    off_mm = np.hypot(items["x_mm"] - across_mm, (items["arrives_s"] - arrives_s) * 1200).min(axis=1)
    assert np.count_nonzero(off_mm > 6) <= 2 * lands  # before it is known for what it is
    assert abs(pipeline.view.tracker.flow.acceleration_mm_s2) < 50
