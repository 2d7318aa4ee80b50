from dataclasses import replace

import numpy as np
import pytest

from sorter.capture.frame import Frame
from sorter.errors import SorterError
from sorter.vision import thresholds
from sorter.vision.belt.background import Background
from sorter.vision.belt.learning import learn_background, learn_from_recording
from sorter.vision.belt.segmenter import Segmenter, trace
from tests.drawn import BLACK, BLUE, SCAN, Seed, draw, film, make_line, make_pipeline, scan, sort, stream

MOULD = (38, 42, 46)


def roughened(frames):
    """With grooves, light that falls to half across the belt, and noise."""
    rng, across = np.random.default_rng(0), np.arange(320)[:, None]
    light = (1 - across / 640) * (1 + 0.1 * np.sin(across / 3))
    return [
        replace(
            frame, image=np.clip(frame.image * light + rng.normal(0, 1, frame.image.shape), 0, 255).astype(np.uint8)
        )
        for frame in frames
    ]


@pytest.mark.parametrize("belt", [BLACK, BLUE, (60, 150, 40), (250, 250, 250)], ids=["black", "blue", "green", "white"])
def test_black_and_pale_items_are_both_found(belt):
    seeds = [seed._replace(colour=MOULD) if number % 4 == 0 else seed for number, seed in enumerate(stream())]
    items, _ = sort(roughened(film(seeds, belt=belt)))
    assert items["x_mm"] == pytest.approx([seed.across_mm for seed in seeds], abs=1)


def test_translucent_grains_on_a_coloured_backlight_are_found():
    items, _ = sort(film(stream(colour=(255, 150, 0)), belt=(255, 220, 0)))
    assert len(items) == 20


def test_a_lane_that_is_mostly_full_is_not_taken_for_belt():
    lane = [Seed(80, 0.007 * number, length_mm=12) for number in range(60)]
    background = learn_background(scan([seed._replace(length_mm=9.5) for seed in lane]), make_line(SCAN))
    assert np.abs(background.colour.astype(int) - BLACK).max() <= 4


def test_slow_drift_and_dirt_become_background():
    line, dirt = make_line(), [Seed(80, -0.03)]
    segmenter = Segmenter(line, learn_background(film([]), line))
    blobs = []
    for number in range(320):
        picture = draw(dirt, 0, belt=(14 + number // 16,) * 3)
        blobs.append(len(trace(segmenter.segment(picture, number / 15)[1])))
    assert blobs[0] == 1
    assert not any(blobs[120:])
    assert segmenter.colour[0, 0, 0] >= 32


@pytest.mark.parametrize(("before", "after"), [(100, 85), (100, 115), (30, 45)])
@pytest.mark.parametrize(("shoot", "camera"), [(film, {}), (scan, SCAN)])
def test_a_step_in_the_light_costs_no_item(before, after, shoot, camera):
    early, late = (shoot(stream(), belt=(level,) * 3) for level in (before, after))
    half = len(early) // 2
    items, _ = sort(early[:half] + late[half:], pipeline=make_pipeline(early, make_line(camera)))
    assert items["x_mm"] == pytest.approx([seed.across_mm for seed in stream()], abs=1)


def test_items_on_a_belt_that_stands_at_first_are_not_learned():
    frames = [Frame(draw(stream(), max(number - 30, 8) * 0.0125), number * 0.0125, number) for number in range(62)]
    assert np.abs(learn_from_recording(frames, make_line()).colour.astype(int) - BLACK).max() <= 8


def test_a_stored_background_comes_back_whole(tmp_path):
    learned = learn_background(film(stream(), belt=BLUE), make_line())
    learned.save(tmp_path / "b.npz")
    np.testing.assert_equal(vars(Background.load(tmp_path / "b.npz")), vars(learned))
    (tmp_path / "b.npz").write_bytes((tmp_path / "b.npz").read_bytes()[:200])
    with pytest.raises(SorterError, match="missing or damaged"):
        Background.load(tmp_path / "b.npz")


def test_a_frame_of_another_size_is_refused():
    with pytest.raises(SorterError, match="320x200, but the background is 320x300"):
        sort([*film([]), Frame(draw([], 0, rows=200), 1, 99)])


@pytest.mark.parametrize("method", [thresholds.otsu, thresholds.iterative])
def test_a_threshold_parts_two_populations(method):
    rng = np.random.default_rng(0)
    belt, items = rng.normal(40, 10, 9000).clip(0).astype(np.uint8), rng.normal(180, 12, 1000).astype(np.uint8)
    assert belt.max() <= method(np.concatenate([belt, items])) < items.min()
    assert method(np.full(9, 7, np.uint8)) <= 7


@pytest.mark.parametrize("setting", ["auto", "otsu", "iterative", 60])
def test_sizes_are_right_with_each_threshold(setting):
    items, _ = sort(film(stream()), make_line(vision={"threshold": setting}))
    assert (items["length_mm"].mean(), items["width_mm"].mean()) == pytest.approx((12, 8), abs=0.4)
    assert items["area_mm2"].mean() == pytest.approx(np.pi * 24, rel=0.06)
