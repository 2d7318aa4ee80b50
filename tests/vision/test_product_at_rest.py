"""Product that lies on a standing belt is not belt, however long it lies there."""

from dataclasses import replace

import numpy as np
import pytest

from sorter.capture.frame import Frame
from sorter.items import Reason
from sorter.vision.belt.learning import learn_background
from tests.drawn import BLACK, BLUE, SCAN, Seed, draw, film, make_line, make_pipeline, scan, sort, stream

BELTS = pytest.mark.parametrize("belt", [BLACK, BLUE], ids=["black", "blue"])
SEEDS = stream(30, gap_s=0.009)
LYING_S = 0.1


def retimed(images, period_s):
    return [Frame(image, number * period_s, number) for number, image in enumerate(images)]


def standing_start(belt, frames, seeds=SEEDS):
    moving = [frame.image for frame in film(seeds, belt=belt)[round(LYING_S / 0.0125) :]]
    return retimed(moving[:1] * frames + moving, 0.0125)


def standing_scan(belt, frames):
    """Two items lie on the scan line."""
    moving = [frame.image for frame in scan([Seed(57, 0), Seed(94, 0), *SEEDS], belt=belt)]
    return retimed([moving[0][:1].repeat(100, axis=0)] * frames + moving, 0.025)


def assert_all_graded(items, seeds):
    whole = items[items["reason"] == Reason.GRADE]
    assert np.sort(whole["x_mm"]) == pytest.approx(sorted(seed.across_mm for seed in seeds), abs=1.5)
    assert whole["length_mm"] == pytest.approx(12, abs=1)


@BELTS
@pytest.mark.parametrize("standing", [24, 40], ids=["most of the learning", "all of it"])
def test_an_area_camera_does_not_learn_it(belt, standing):
    frames = standing_start(belt, standing)
    assert np.abs(learn_background(frames, make_line()).colour.astype(int) - belt).max() <= 8
    items, _ = sort(frames)
    coming = [seed for seed in SEEDS if seed.enters_s > LYING_S - 0.06]
    assert len(items) <= len(coming) + 2
    assert_all_graded(items[items["arrives_s"] > items["arrives_s"][-len(coming)] - 1e-6], coming)


@BELTS
@pytest.mark.parametrize("calibrated", [False, True])
def test_a_line_camera_neither_learns_it_nor_keeps_counting_it(belt, calibrated):
    frames = standing_scan(belt, 20)
    assert np.abs(learn_background(frames, make_line(SCAN)).colour.astype(int) - belt).max() <= 8
    items, _ = sort(frames, pipeline=make_pipeline(scan([], belt=belt) if calibrated else frames, make_line(SCAN)))
    assert len(items) == len(SEEDS) + 2
    assert_all_graded(items[2:], SEEDS)


@BELTS
def test_what_the_running_line_took_in_is_let_go_when_the_belt_starts(belt):
    pipeline = make_pipeline(film([], belt=belt))
    lying, segmenter = draw(SEEDS, LYING_S, belt=belt), pipeline.view.segmenter
    for number in range(100):
        mask = segmenter.segment(lying, number / 15)[1]
    assert not mask.any()
    moved = draw(SEEDS, LYING_S + 0.004, belt=belt)
    fresh = make_pipeline(film([], belt=belt)).view.segmenter.mask_of(moved)
    assert np.count_nonzero(segmenter.segment(moved, 7)[1] != fresh) < 0.05 * np.count_nonzero(fresh)


@pytest.mark.parametrize(("shoot", "camera"), [(film, {}), (scan, SCAN)], ids=["area", "scan"])
@pytest.mark.parametrize("learned_from", [[], stream(12)], ids=["an empty belt", "running product"])
def test_a_part_of_the_machine_is_still_no_item(shoot, camera, learned_from):
    def with_a_part(frames):
        for frame in frames:
            frame.image[slice(None) if camera else slice(100, 120), 288:300] = 150
        return frames

    pipeline = make_pipeline(with_a_part(shoot(learned_from)), make_line(camera))
    assert_all_graded(items := sort(with_a_part(shoot(stream(12))), pipeline=pipeline)[0], stream(12))
    assert len(items) == 12
    assert (pipeline.view.reference.colour.max() == 150) == bool(learned_from)


def test_a_lane_that_is_hardly_ever_bare_is_not_learned():
    lane = [Seed(80, 0.0062 * number, width_mm=10) for number in range(-15, 70)]
    frames = [replace(frame, time_s=1.07 * frame.time_s) for frame in film(lane, period_s=0.0117)]
    assert np.abs(learn_background(frames, make_line()).colour.astype(int) - BLACK).max() <= 20
