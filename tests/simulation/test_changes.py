from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree
from typer.testing import CliRunner

from sorter.cli.app import app
from sorter.simulation.change import BeltClock, Change
from sorter.simulation.feed import Feed
from sorter.simulation.recording import read_truth
from tests.simulation.machines import small_line, white_oval
from tests.simulation.test_feed import OVALS, PLAIN, blobs

SCAN = {"kind": "line", "lines_per_s": 2000}


def feed_of(camera=None, scene=PLAIN, **change):
    return Feed(small_line(camera), OVALS, replace(scene, change=Change(0.3, **change)), 1, empty_s=0)


def strip(feed):
    return np.vstack([frame.image for frame in feed])


@pytest.mark.parametrize("ramp_s", [0, 2])
@pytest.mark.parametrize("faster", [-0.5, 0.12])
def test_belt_time_is_the_distance_run_and_turns_back_into_time(ramp_s, faster):
    clock, times_s = BeltClock(1, ramp_s, faster), np.arange(0, 5, 0.001)
    assert clock.belt_s(times_s) == pytest.approx(np.cumsum(clock.rate(times_s)) / 1000, abs=0.002)
    assert clock.time_s(clock.belt_s(times_s)) == pytest.approx(times_s)


def test_items_on_a_faster_belt_show_where_the_truth_has_them_plus_the_knock():
    feed, checked = feed_of(speed=0.2, knock_mm=3, ramp_s=0.4), 0
    for frame in feed:
        x_mm, y_mm = feed.truth().where(frame.time_s)
        places = np.column_stack((x_mm + 3 * feed.scene.change.progress(frame.time_s), y_mm)) / 0.5
        for place in places[((places > 20) & (places < (180, 140))).all(axis=1)]:
            assert KDTree(blobs(frame.image)[0]).query(place)[0] < 0.2
            checked += 1
    assert checked > 80
    assert feed.truth().passing(200)[1][-1] - feed.truth().passing(0)[1][-1] == pytest.approx(0.2 / 1.2, rel=0.04)


def test_a_faster_belt_shortens_the_items_of_a_line_scan():
    feed = feed_of(SCAN, replace(PLAIN, speed_scatter=0), speed=0.25)
    centres, areas = blobs(strip(feed))
    assert np.sort(centres[:, 1] - 0.5) / 2000 == pytest.approx(feed.truth().passing(0)[1], abs=2e-4)
    assert areas[-1] == pytest.approx(areas[0] / 1.25, rel=0.02)


def test_blur_runs_on_across_the_frames_of_a_line_scan():
    sharp, blurred = (strip(feed_of(SCAN, defocus_mm=sigma_mm))[700:].astype(int) for sigma_mm in (0, 1))
    assert np.abs(cv2.GaussianBlur(sharp.astype(np.uint8), (13, 13), 2) - blurred)[10:-10].max() <= 2


def test_warmth_ramps_on_the_belt_and_the_guides():
    feed = feed_of(scene=replace(PLAIN, belt="blue", guides_mm=5, items_per_s=0), warmth=0.2, ramp_s=0.4)
    before, half, full = (feed.picture(number).astype(float) for number in (10, 50, 90))
    assert before[0, 0].tolist() == [140, 142, 145]
    assert (half / before).mean(axis=(0, 1)) == pytest.approx((0.9, 1, 1.1), abs=0.01)
    assert (full / before).mean(axis=(0, 1)) == pytest.approx((0.8, 1, 1.2), abs=0.01)


def test_marks_travel_with_the_belt():
    feed = feed_of(scene=replace(PLAIN, belt="blue", belt_marks=0.1, items_per_s=0), speed=0.5)
    for number, moved_px in ((10, 20), (50, 30)):
        first, second = (feed.picture(each).astype(int) for each in (number, number + 1))
        assert np.abs(second[moved_px:] - first[:-moved_px]).max() <= 2 < np.abs(second - first).max()


def test_frames_repeat_or_thin_out_under_unbroken_numbers():
    frames = list(feed_of(scene=replace(PLAIN, noise=1), repeated=0.3))
    same = [b.time_s for a, b in pairwise(frames) if np.array_equal(a.image, b.image)]
    assert 15 < len(same) < 40
    assert min(same) >= 0.3
    thinned = list(feed_of(frame_rate=0.25))
    assert [frame.sequence for frame in thinned] == list(range(len(thinned)))
    assert thinned[-1].time_s - thinned[-2].time_s == pytest.approx(0.04)


def test_strays_come_between_the_same_items_and_prerendering_changes_nothing():
    steady = feed_of(SCAN).prerender()
    change = Change(0.3, plastic_per_s=5, grit_per_s=5)
    feed = steady.with_change(change)
    items = feed.truth().items
    stray = items["label"] >= 2
    assert feed.truth().labels == ("sound", "mouldy", "plastic", "grit")
    assert np.array_equal(items[~stray], steady.truth().items)
    assert stray.sum() > 3
    assert items["enters_s"][stray].min() >= 0.3
    assert len(blobs(strip(feed))[0]) == len(items)
    assert np.array_equal(strip(feed), strip(feed_of(SCAN, plastic_per_s=5, grit_per_s=5)))


def test_another_product_takes_the_places():
    truth = feed_of(product=[white_oval("small")]).truth()
    assert np.array_equal(truth.items["label"] == 2, truth.items["enters_s"] > 0.3)


def test_the_command_stores_the_belts_change_with_the_truth(tmp_path):
    options = ["--seconds", "0.2", "--items", "corn", "--change-at-s", "0.1", "--speed-change", "0.5"]
    assert CliRunner().invoke(app, ["simulate", str(tmp_path / "run"), *options]).exit_code == 0
    assert read_truth(tmp_path / "run").clock == (0.1, 0, 0.5)


def test_a_new_product_is_drawn_from_its_whole_list():
    product = [replace(OVALS[0], label=label) for label in ("early", "late") for _ in range(5000)]
    truth = feed_of(product=product).truth()
    assert {"early", "late"} <= {truth.labels[label] for label in truth.items["label"]}
