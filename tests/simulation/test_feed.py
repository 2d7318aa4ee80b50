import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

from sorter.config.line import load_line
from sorter.errors import SorterError
from sorter.simulation.feed import Feed
from sorter.simulation.scene import Scene
from tests.simulation.machines import small_line, white_oval

OVALS = [white_oval(), white_oval("mouldy")]
PLAIN = Scene(size_px=(200, 160), items_per_s=30, spacing_mm=30, belt="black", uneven_light=0, noise=0)
WILD = replace(PLAIN, speed_scatter=0.02, drift=0.01, spin_deg_s=900, bouncing=0.5, exposure_ms=1)


def blobs(image):
    """Centres (column and row, with a pixel's centre at +0.5) and areas in pixels."""
    cover = np.where(image[..., 1] > 22, (image[..., 1] - 18.0) / 237, 0)
    labels, count = ndimage.label(cover > 0)
    numbers = np.arange(1, count + 1)
    centres = np.array(ndimage.center_of_mass(cover, labels, numbers)).reshape(-1, 2)[:, ::-1] + 0.5
    return centres, ndimage.sum_labels(cover, labels, numbers)


@pytest.mark.parametrize("direction", ["down", "up", "left", "right"])
def test_items_are_drawn_where_the_truth_has_them(direction):
    line = small_line({"delay_ms": 7}, direction=direction, acceleration_m_s2=4)
    feed, checked = Feed(line, OVALS, WILD, 0.4, empty_s=0), 0
    for frame in feed:
        assert frame.image.shape == (160, 200, 3)
        x, y = (mm / 0.5 for mm in feed.truth().where(frame.time_s - 0.007))
        places = np.transpose({"down": (x, y), "up": (x, 160 - y), "right": (y, x), "left": (200 - y, x)}[direction])
        centres, areas = blobs(frame.image)
        for place in places[((places > 20) & (places < (180, 140))).all(axis=1)]:
            gap_px, nearest = KDTree(centres).query(place)
            assert gap_px < 0.15
            assert areas[nearest] * 0.25 == pytest.approx(OVALS[0].area_mm2, rel=0.02)
            checked += 1
    assert checked > 30


def test_line_scan_frames_join_into_a_strip_whose_rows_are_times():
    line = small_line({"kind": "line", "lines_per_s": 3000})
    feed = Feed(line, OVALS, replace(PLAIN, size_px=(200, 50), speed_scatter=0.03), 0.9, lap_s=0.3).prerender()
    frames, true = list(feed), feed.truth().items
    assert frames[7].time_s == pytest.approx(7 * 50 / 3000)
    centres, areas = blobs(np.vstack([frame.image for frame in frames]))
    order = np.argsort(centres[:, 1])
    assert centres[order, 0] * 0.5 == pytest.approx(true["x_mm"], abs=0.05)
    assert (centres[order, 1] - 0.5) / 3000 == pytest.approx(true["enters_s"], abs=5e-5)
    assert areas[order] * 0.5 * true["speed_mm_s"] / 3000 == pytest.approx(OVALS[0].area_mm2, rel=0.02)


@pytest.mark.parametrize("seconds", [0.05, 0.73, 0.9])
def test_a_loop_shows_what_fresh_frames_of_the_whole_truth_would(seconds):
    feed = Feed(small_line(), OVALS, WILD, seconds, lap_s=0.3, empty_s=0.05).prerender()
    frames = list(feed)
    for frame in frames:
        fresh = feed._camera.develop(feed._camera.paint(feed.truth(), frame.time_s), 0)
        assert np.abs(fresh.astype(int) - frame.image).max() <= 8
    assert all(frame.image.max() < 30 for frame in frames[:5] + frames[-5:])
    assert all(again.image is frame.image for again, frame in zip(feed, frames, strict=True))


def test_an_endless_loop_reuses_one_lap():
    feed = Feed(small_line(), OVALS, PLAIN, math.inf, lap_s=0.2).prerender()
    frames = list(itertools.islice(feed, 2000))
    assert len({id(frame.image) for frame in frames}) < 45
    assert len(feed.truth(until_s=feed.first_item_s + 100)) == 3000


def test_the_reference_feed_keeps_its_rate_mix_and_spacing_across_laps():
    line = load_line("reference")
    truth = Feed(line, OVALS, Scene(mix={"sound": 9, "mouldy": 1}), 4, lap_s=2).truth()
    assert np.bincount(truth.items["label"]).tolist() == [7200, 800]
    assert not KDTree(np.c_[truth.items["x_mm"], truth.items["enters_s"] * 3000]).query_pairs(20.999)
    assert np.std(truth.items["speed_mm_s"]) == pytest.approx(3000 * line.transport.speed_scatter, rel=0.1)


def test_touching_pairs_make_one_blob_and_barely_overlap():
    line = small_line({"kind": "line", "lines_per_s": 2000})
    feed = Feed(line, OVALS, replace(PLAIN, touching=0.4, items_per_s=25), 4)
    _, areas = blobs(np.vstack([frame.image for frame in feed]))
    assert feed.truth().items["touching"].sum() == 40
    assert np.sort(areas) * 0.25 / OVALS[0].area_mm2 == pytest.approx([1] * 60 + [2] * 20, abs=0.05)


def test_bursts_triple_the_rate_and_keep_the_mean():
    feed = Feed(load_line("reference"), OVALS, Scene(items_per_s=600, burst_factor=3), 5)
    tenths = np.histogram((feed.truth().items["enters_s"] - feed.first_item_s) % 1, 10, (0, 1))[0] / 0.5
    assert tenths.mean() == 600
    assert tenths.max() == pytest.approx(1800, rel=0.1)


def test_dropped_frames_leave_gaps_in_the_sequence():
    frames = list(Feed(small_line(), [], replace(PLAIN, items_per_s=0, dropped=0.2), 3))
    assert len(frames) / (frames[-1].sequence + 1) == pytest.approx(0.8, abs=0.06)
    assert [frame.time_s for frame in frames] == pytest.approx([frame.sequence / 100 for frame in frames])


def test_light_falls_off_and_noise_changes_from_frame_to_frame():
    feed = Feed(small_line(), [], Scene(size_px=(200, 160), items_per_s=0, uneven_light=0.5, noise=3), 1)
    first, second = (feed.picture(number).astype(float) for number in (0, 1))
    assert first[:, -10:].mean() < 0.7 * first[:, 60:90].mean()
    assert np.std(first - second) == pytest.approx(3 * math.sqrt(2), rel=0.05)


def test_passing_is_the_inverse_of_where():
    truth = Feed(small_line(acceleration_m_s2=-1), OVALS, WILD, 2).truth()
    for distance_mm in (5, 30, 300):
        assert truth.where(truth.passing(distance_mm)[1])[1] == pytest.approx(distance_mm)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"items_per_s": 500}, "do not fit 30 mm apart"),
        ({"mix": {"odd": 1}}, "no `odd`"),
        ({"size_px": (20, 160)}, "10 mm wide"),
    ],
)
def test_an_impossible_feed_is_explained(change, message):
    with pytest.raises(SorterError, match=message):
        Feed(small_line(), OVALS, replace(PLAIN, **change), 1)
