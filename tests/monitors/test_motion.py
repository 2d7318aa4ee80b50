"""Changes of speed and frame rate in mid-run, under the default limits."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from sorter.capture.frame import Conditions, Frame
from sorter.capture.slices import sliced
from sorter.config.line import Line
from sorter.runtime.playback import Playback
from sorter.simulation.change import Change
from sorter.simulation.feed import Feed
from sorter.simulation.produce import render_sprites
from sorter.simulation.scene import Scene
from sorter.simulation.scoring import Valves, score
from sorter.tracking.stretch import Stretch
from sorter.vision.outlines import Outlines
from sorter.vision.scale import Scale
from tests.drawn import make_line, make_pipeline

AREA = make_line({"frames_per_s": 60}, {"speed_m_s": 1.2, "speed_scatter": 0.005})
SCAN = make_line({"kind": "line", "lines_per_s": 2400}, {"speed_m_s": 1.2, "speed_scatter": 0.005})
ALL_OUT = {"grades": [{"name": "any", "outlet": "reject"}]}
CHANGE_S = 1


@cache
def kernels():
    return render_sprites("kernels", 12, seed=3, labels=["sound"])


def feed_of(line, seconds=3, items_per_s=60, belt_marks=0, **change):
    size_px = (320, 240) if line.sensor.shows_speed else (320, 48)
    scene = Scene(
        size_px, items_per_s=items_per_s, belt_marks=belt_marks, change=Change(**{"start_s": CHANGE_S} | change)
    )
    return Feed(line, kernels(), scene, seconds)


def played(frames, line):
    """The alarms by code, and the final decisions."""
    frames = list(frames)
    playback, alarms, final = Playback(frames, make_pipeline(frames, line, ALL_OUT)), {}, []
    for step in playback:
        final += step.final
        for notice in playback.runner.monitors.notices:
            if notice.level == "alarm":
                alarms.setdefault(notice.code, notice)
    return alarms, final


def scored(feed, final):
    items, shots = (np.concatenate([getattr(each, part) for each in final]) for part in ("items", "shots"))
    return score(feed.truth(), feed.line, Valves.from_shots(shots), items)


def with_encoder(frames, speed_m_s):
    return [replace(frame, conditions=Conditions(speed_m_s=speed_m_s(frame.time_s))) for frame in frames]


@pytest.mark.parametrize("codec_levels", [0, 12])
def test_repeated_frames_are_counted_and_hit_as_if_steady(codec_levels):
    feed, rng = feed_of(AREA, repeated=0.14), np.random.default_rng(0)
    noise = rng.integers(0, codec_levels + 1, (260, 320, 3), np.uint8)
    frames = [replace(frame, image=cv2.add(frame.image, noise[frame.sequence % 20 :][:240])) for frame in feed]
    alarms, final = played(frames, AREA)
    result = scored(feed, final)
    assert not alarms and result.count_error == 0 and result.hit_rate == 1


def test_a_line_cameras_repeated_frames_are_lost_ones():
    feed = feed_of(SCAN, 4, 200, repeated=0.05)
    alarms, final = played(feed, SCAN)
    assert next(iter(alarms)) == "frames-lost" and alarms["frames-lost"].since_s > CHANGE_S - 0.3
    whole = sum(len(each.graded) for each in final)
    assert whole < len(feed.truth())


def test_a_frozen_line_camera_is_noticed_though_its_frames_are_sliced():
    frames = list(feed_of(SCAN, 1, 200))[:40]
    frozen = [Frame(frames[-1].image, n * 0.02, n) for n in range(40, 60)]
    assert len(list(sliced(frames[:1], SCAN.sensor))) > 1
    assert "camera-frozen" in played([*frames, *frozen], SCAN)[0]


def test_slow_motion_is_an_alarm_about_the_speed():
    frames = list(feed_of(make_line({"frames_per_s": 240}, {"speed_m_s": 1.2}), 0.8))
    alarms, _ = played([Frame(frame.image, frame.sequence / 60, frame.sequence) for frame in frames], AREA)
    assert next(iter(alarms)) == "wrong-speed" and alarms["wrong-speed"].parameters["percent"] <= 50


@pytest.mark.parametrize(("prediction", "faster", "alarmed"), [("own", 0.12, 0), ("fixed", 0.03, 1), ("fixed", 0, 0)])
def test_an_area_camera_follows_a_faster_belt_unless_its_timing_is_fixed(prediction, faster, alarmed):
    line = AREA.model_copy(update={"transport": AREA.transport.model_copy(update={"prediction": prediction})})
    feed = feed_of(line, speed=faster)
    alarms, final = played(feed, line)
    assert list(alarms) == ["wrong-speed"] * alarmed
    assert alarmed or scored(feed, final).hit_rate > 0.9  # what was past the camera at the step is missed


@pytest.mark.parametrize(
    ("faster", "encoder"), [(0.03, None), (-0.1, None), (0.03, "slips"), (0.03, "true"), (0, None)]
)
def test_a_belts_marks_show_a_speed_that_the_shots_do_not_follow(faster, encoder):
    frames = feed_of(SCAN, 6.5, belt_marks=0.06, speed=faster, start_s=4)
    if encoder:
        frames = with_encoder(frames, lambda time_s: 1.2 * (1 + faster * (encoder == "true" and time_s > 4)))
    alarms, _ = played(frames, SCAN)
    if not faster or encoder == "true":
        assert not alarms
    else:
        assert list(alarms) == ["wrong-speed"] and alarms["wrong-speed"].since_s < 4
        assert (alarms["wrong-speed"].parameters["percent"] > 100) == (faster > 0)


def stretch_error_after(seed, faster=0.0, size=1.0, slimmer=1.0, aligned=False):
    """Ellipses as varied as real kernels. Gives how many items after the change the error came, if it did."""
    rng, stretch = np.random.default_rng(seed), Stretch(Scale(0.1, 0.1), 0.02, cautious=False)
    circle = np.exp(2j * np.pi * np.arange(16) / 16)
    for block in range(-5, 30):
        changed = block >= 0
        radius = 55 * rng.lognormal(0, 0.1, (100, 1)) * size**changed
        aspect = np.exp(0.21 * rng.lognormal(0, 0.4, (100, 1)) * slimmer**changed)
        turn = np.exp(1j * rng.uniform(-1, 1, (100, 1)) * (0.5 if aligned else np.pi))
        points = radius * (circle.real / aspect + 1j * circle.imag * aspect) * turn
        points_px = np.column_stack((points.real.ravel(), points.imag.ravel() / (1 + faster * changed)))
        for half, time_s in zip(np.split(points_px, 2), (block, block + 0.6), strict=True):
            stretch.add(Outlines(half, np.arange(0, 801, 16), 0), time_s)
        if stretch.error:
            assert (stretch.error.ratio > 1) == (faster > 0) and stretch.error.since_s <= 0
            return 100 * (block + 1)
    return None


@pytest.mark.parametrize("faster", [0.06, -0.06, 0.12])
def test_the_items_stretch_shows_a_change_of_speed_in_about_a_thousand(faster):
    items = [stretch_error_after(seed, faster) for seed in range(9)]
    assert all(items) and np.median(items) <= 1000


@pytest.mark.parametrize(
    "change", [{}, {"size": 0.97}, {"size": 0.7}, {"slimmer": 1.5}, {"slimmer": 1.5, "aligned": 1}]
)
def test_other_product_is_no_change_of_speed(change):
    assert not any(stretch_error_after(seed, **change) for seed in range(9))


@pytest.mark.parametrize(
    ("line", "share", "alarmed"), [(AREA, 0.25, 1), (AREA, 0.5, 1), (AREA, 0.8, 0), (SCAN, 0.5, 1)]
)
def test_a_frame_rate_that_falls_in_mid_run(line, share, alarmed):
    alarms, _ = played(feed_of(line, frame_rate=share), line)
    assert list(alarms)[:1] == ["frame-rate"] * alarmed
    assert not alarmed or alarms["frame-rate"].since_s <= CHANGE_S


@pytest.mark.parametrize("triggered", [False, True])
def test_rows_that_the_belt_triggers_must_keep_their_rate(triggered):
    features = {"TriggerSelector": "LineStart", "TriggerMode": "On"} if triggered else {}
    line = Line.model_validate(SCAN.model_dump() | {"camera": SCAN.camera.model_dump() | {"features": features}})
    frames = [replace(frame, time_s=frame.time_s / 1.04) for frame in feed_of(SCAN, 1.5)]
    assert list(played(frames, line)[0]) == ["frame-rate"] * triggered
    assert (Scale.of_line(line, 1.5) == Scale.of_line(line)) == triggered


@pytest.mark.parametrize(("line", "items_per_s", "alarmed"), [(SCAN, 60, 1), (SCAN, 0, 0), (AREA, 60, 0)])
def test_a_line_camera_stops_if_items_come_while_the_encoder_stands(line, items_per_s, alarmed):
    alarms, _ = played(with_encoder(feed_of(line, 1.5, items_per_s), lambda _: 0), line)
    assert list(alarms) == ["encoder-silent"] * alarmed
