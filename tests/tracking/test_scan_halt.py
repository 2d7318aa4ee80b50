import cv2
import numpy as np
import pytest

from sorter.capture.frame import Frame
from sorter.runtime.runner import Runner
from tests.drawn import CREAM, SCAN, Seed, draw, make_line, make_pipeline, scan, stopped_belt

LINES_PER_S, SLICE_ROWS = SCAN["lines_per_s"], 20


def strip_of(seeds, seconds):
    return np.concatenate([frame.image for frame in scan(seeds, seconds)])


def busy_feed(seconds):
    """Some seed is always on the scan line."""
    return [Seed(15 + 20 * (n % 7), 0.01 + n * 0.004) for n in range(round(seconds / 0.004))]


def first_alarm(strip):
    """The time of the slice that raises it, and the alarm."""
    runner = Runner(make_pipeline(scan([], 0.1), make_line(SCAN)), live=False)
    noise = np.random.default_rng(0).integers(0, 6, strip[: 2 * SLICE_ROWS].shape, np.uint8)
    for number, rows in enumerate(np.split(strip, len(strip) // SLICE_ROWS)):
        image = cv2.add(rows, noise[number % SLICE_ROWS :][:SLICE_ROWS])
        runner.step(frame := Frame(image, number * SLICE_ROWS / LINES_PER_S, number))
        if notice := stopped_belt(runner):
            return frame.time_s, notice
    return None


@pytest.mark.parametrize("braking_s", [0.01, 1])
def test_a_belt_that_comes_to_rest_is_noticed_within_a_second(braking_s):
    pace = np.interp(np.arange(3 * LINES_PER_S) / LINES_PER_S, [0.5, 0.5 + braking_s], [1, 0])
    noticed_s, notice = first_alarm(strip_of(busy_feed(1.1), 1.1)[pace.cumsum().astype(int)])
    assert notice.code == "belt-stopped"
    assert 0.5 + braking_s < noticed_s < 1.5 + braking_s
    assert notice.since_s < 0.5 + braking_s


@pytest.mark.parametrize("lands_s", [0, 0.2])
def test_dirt_and_a_feed_that_runs_out_are_no_stop(lands_s):
    strip = strip_of(busy_feed(0.8), 0.85)
    strip = np.concatenate([strip, draw([], 0, 3 * LINES_PER_S // 2)])
    strip[round(lands_s * LINES_PER_S) :, 300:310] = CREAM
    assert first_alarm(strip) is None


def test_dirt_in_a_gap_of_a_sparse_feed_is_no_stop():
    strip = strip_of([Seed(80, time_s, 30) for time_s in [*np.arange(0.05, 2, 0.05), 2.9]], 3)
    strip[round(1.97 * LINES_PER_S) :, 300:310] = CREAM
    assert first_alarm(strip) is None
