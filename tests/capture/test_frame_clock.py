import json
import time
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sorter.capture.cameras import ClockedCamera
from sorter.capture.frame import Frame
from sorter.capture.frame_clock import clocked, fit_stamps
from sorter.capture.recordings import open_recording
from sorter.config.camera import Camera
from sorter.config.line import Line
from sorter.recording.files import FrameWriter
from sorter.simulation.feed.live import SimulatedBelt, SimulatedFeed
from sorter.simulation.feed.stamps import Stamps
from sorter.simulation.recording import write_frames
from tests.capture.coarse_feeds import BANK, coarse_feed, sort_live, sort_raw, sort_stored

AREA = Camera(kind="area", mm_per_px=1)
PICTURE = np.zeros((16, 16, 3), np.uint8)


def exposures_s(*stretches):
    """Each stretch is a rate and its seconds."""
    return 5000 + np.concatenate([np.full(round(rate * seconds), 1 / rate) for rate, seconds in stretches]).cumsum()


def filmed(true_s, grid_ms=4, jitter_ms=0, seed=0):
    """With 2% dropped: the true times, the stamps and the sequence numbers of the others."""
    rng = np.random.default_rng(seed)
    stamps = Stamps(grid_ms, rng)
    stamps_s = np.array([stamps.stamp_s(time_s) for time_s in true_s]) + rng.normal(0, jitter_ms / 1000, len(true_s))
    kept = np.flatnonzero(rng.random(len(true_s)) >= 0.02)
    return true_s[kept], stamps_s[kept], kept


def frames_at(stamps_s, sequences=None):
    sequences = range(len(stamps_s)) if sequences is None else sequences
    return [Frame(PICTURE, float(time_s), int(number)) for time_s, number in zip(stamps_s, sequences, strict=True)]


def live_s(stamps_s, sequences=None):
    return np.array([frame.time_s for frame in clocked(frames_at(stamps_s, sequences))])


def errors_ms(times_s, true_s):
    return 1000 * np.abs(times_s - true_s)


@pytest.mark.parametrize("numbered", [True, False])
@pytest.mark.parametrize("rate", [29.97, 59.94, 60, 90, 120, 180])
def test_coarse_stamps_give_the_exposure_times(rate, numbered):
    true_s, stamps_s, sequences = filmed(exposures_s((rate, 600 / rate)))
    assert errors_ms(live_s(stamps_s, sequences if numbered else None), true_s)[120:].max() < 0.5
    assert errors_ms(fit_stamps(stamps_s.tolist(), sequences.tolist() if numbered else None), true_s).max() < 0.4


def test_a_fast_camera_is_fitted_though_intervals_do_not_show_its_drops():
    true_s, stamps_s, sequences = filmed(exposures_s((240, 4)))
    assert errors_ms(live_s(stamps_s, sequences), true_s)[120:].max() < 0.4
    assert np.quantile(errors_ms(fit_stamps(stamps_s.tolist()), true_s), 0.9) < 0.3


@pytest.mark.parametrize("rate", [50, 62.5, 125])
def test_a_rate_that_beats_slowly_against_the_grid_is_followed_through_its_slips(rate):
    true_s, stamps_s, sequences = filmed(exposures_s((rate * 1.0004, 60)))  # a slip every 10 s
    assert errors_ms(live_s(stamps_s, sequences), true_s)[len(true_s) // 2 :].max() < 0.8
    assert errors_ms(fit_stamps(stamps_s.tolist(), sequences.tolist()), true_s).max() < 0.4


@pytest.mark.parametrize(("rate", "hidden_ms"), [(62.5, 2), (100, 1)])
@pytest.mark.parametrize("seed", range(4))
def test_the_first_slips_make_no_step_and_no_overshoot(rate, hidden_ms, seed):
    true_s, stamps_s, sequences = filmed(exposures_s((rate * 1.0001, 40)), seed=seed)
    for times_s in (live_s(stamps_s, sequences), fit_stamps(stamps_s.tolist(), sequences.tolist())):
        late_ms = 1000 * (times_s - true_s)[60:]
        assert np.abs(late_ms).max() < 1.15 * hidden_ms and np.abs(np.diff(late_ms)).max() < 0.2


def test_a_crystal_that_warms_is_followed():
    true_s, stamps_s, sequences = filmed(exposures_s(*((60 * (1 + 5e-6 * step), 1) for step in range(60))))
    assert errors_ms(live_s(stamps_s, sequences), true_s)[60:].max() < 0.6
    assert errors_ms(fit_stamps(stamps_s.tolist()), true_s).max() < 0.6


@pytest.mark.parametrize(("grid_ms", "jitter_ms"), [(0, 1), (4, 0.5), (4, 1), (1, 0)])
def test_other_jitter_is_fitted_too(grid_ms, jitter_ms):
    true_s, stamps_s, sequences = filmed(exposures_s((60, 10)), grid_ms, jitter_ms)
    raw_ms = errors_ms(stamps_s, true_s).max()
    assert errors_ms(live_s(stamps_s, sequences), true_s)[120:].max() < 0.6 * raw_ms < 3
    assert errors_ms(fit_stamps(stamps_s.tolist()), true_s).max() < 0.4 * raw_ms


@pytest.mark.parametrize("rate", [30, 45, 61, 90])
def test_a_new_rate_is_taken_up(rate):
    true_s, stamps_s, sequences = filmed(exposures_s((60, 5), (rate, 5)))
    for times_s in (live_s(stamps_s, sequences), fit_stamps(stamps_s.tolist(), sequences.tolist())):
        errors = errors_ms(times_s[-100:], true_s[-100:])
        assert errors.max() < 0.9
    assert np.count_nonzero(errors_ms(times_s, true_s) > 2.1) < 10


def test_a_stamp_that_was_handled_late_falls_on_the_next_frames_and_both_get_their_times():
    true_s, stamps_s, sequences = filmed(exposures_s((120, 4)))
    stamps_s[300] = stamps_s[301]
    for numbers in (sequences.tolist(), None):
        assert errors_ms(fit_stamps(stamps_s.tolist(), numbers), true_s).max() < 0.3
    assert errors_ms(live_s(stamps_s, sequences), true_s)[120:].max() < 0.3


def test_frames_faster_than_the_grid_share_stamps():
    true_s, stamps_s, sequences = filmed(exposures_s((330, 2)))
    assert (np.diff(stamps_s) == 0).any()
    assert errors_ms(fit_stamps(stamps_s.tolist(), sequences.tolist()), true_s).max() < 0.2


def test_a_stale_frame_is_left_out():
    _, stamps_s, sequences = filmed(exposures_s((60, 3)))
    frames = frames_at(stamps_s, sequences)
    repeats = [frames[99], frames[97], Frame(PICTURE, frames[99].time_s, frames[99].sequence + 1)]
    assert [frame.sequence for frame in clocked(frames[:100] + repeats + frames[100:])] == sequences.tolist()


@pytest.mark.parametrize("decimals", [4, 7, 12])
@pytest.mark.parametrize("rate", [25, 29.97, 50, 60, 100, 125, 250])
def test_exact_stamps_come_through_bit_for_bit(rate, decimals):
    stamps_s, _, sequences = filmed(exposures_s((rate, 300 / rate), (40, 2)).round(decimals), grid_ms=0)
    assert fit_stamps(stamps_s.tolist()) == live_s(stamps_s, sequences).tolist() == stamps_s.tolist()


VARYING_MS = {
    "random": np.random.default_rng(0).uniform(8, 12, 1000),
    "whole milliseconds": np.random.default_rng(0).integers(9, 40, 1000),
    "on the grid": np.random.default_rng(0).choice([8, 12, 16, 20], 1000),
    "pulldown": np.tile([100 / 3, 50], 200),
    "pattern": np.tile([8, 12, 10, 15], 200),
    "swelling": 10 + 2 * np.sin(np.arange(1000) / 30),
}


@pytest.mark.parametrize("name", VARYING_MS)
def test_a_rate_that_really_varies_keeps_its_times(name):
    stamps_s = (VARYING_MS[name].cumsum() / 1000).tolist()
    assert fit_stamps(stamps_s) == stamps_s


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from([0, 1, 4, 4.17, 8, 16.67, 17, 500]), st.integers(1, 110)), max_size=6))
def test_times_keep_rising_whatever_the_stamps(runs):
    true_s = np.array([interval_ms / 1000 for interval_ms, count in runs for _ in range(count)]).cumsum()
    _, stamps_s, sequences = filmed(true_s)
    assert (np.diff(live_s(stamps_s, sequences)) > 0).all()
    assert (np.diff(fit_stamps(stamps_s.tolist())) >= np.where(np.diff(stamps_s) > 0, 1e-12, 0)).all()


def test_the_clock_moves_stamps_by_nothing_on_average_so_delays_and_latencies_keep_their_meaning():
    _, stamps_s, sequences = filmed(exposures_s((59.94, 20)))
    assert abs(np.mean(live_s(stamps_s, sequences) - stamps_s)) < 5e-5
    assert abs(np.mean(fit_stamps(stamps_s.tolist()) - stamps_s)) < 5e-5


def test_a_live_camera_is_on_the_clock_and_gives_no_frame_before_its_time():
    true_s, stamps_s, sequences = filmed(exposures_s((60, 3)) - 5002.8 + time.monotonic())

    class Coarse(list):
        settings, real, damaged_frames = None, True, 0

    camera = ClockedCamera(Coarse(frames_at(stamps_s, sequences)), AREA.sensor)
    times_s, given_s = np.array([(frame.time_s, time.monotonic()) for frame in camera]).T
    assert errors_ms(times_s, true_s)[60:].max() < 0.5 and (times_s <= given_s).all()


def test_the_simulated_camera_can_be_coarse_and_drop_frames():
    simulation = {"items": "corn", "items_per_s": 0, "lap_s": 0.1, "dropped": 0.1, "stamp_grid_ms": 4}
    camera = {"kind": "area", "mm_per_px": 2, "frames_per_s": 120, "simulation": simulation}
    line = Line(camera=camera, transport={"speed_m_s": 2}, ejectors=[BANK])
    frames = list(islice(SimulatedFeed(SimulatedBelt(line, Path(), lambda: True), 0), 60))
    late_ms = [1000 * (frame.time_s - frame.sequence / 120) for frame in frames]
    assert frames[-1].sequence > 60 and np.ptp(late_ms[:7]) > 1.5 and np.ptp(late_ms[-15:]) < 0.6


def test_a_folder_is_fitted_from_its_first_frame_and_its_drops_are_counted(tmp_path):
    true_s, stamps_s, sequences = filmed(exposures_s((120, 2)))
    write_frames(frames_at(stamps_s, sequences), tmp_path)
    frames = list(open_recording(tmp_path, AREA))
    assert errors_ms([frame.time_s for frame in frames], true_s).max() < 0.3
    assert [frame.sequence for frame in frames] == (sequences - sequences[0]).tolist()


@pytest.mark.parametrize("inner", ["", "frames"])
@pytest.mark.parametrize("was_sorted", [True, False])
def test_what_the_daemon_sorted_keeps_the_times_that_it_used(tmp_path, was_sorted, inner):
    _, stamps_s, sequences = filmed(exposures_s((60, 2)))
    with FrameWriter(tmp_path) as writer:
        for frame in frames_at(stamps_s, sequences):
            writer.add(frame, hurry=True)
    (tmp_path / "recording.json").write_text(json.dumps({"products": [{"from_frame": 0}] * was_sorted}))
    assert ([frame.time_s for frame in open_recording(tmp_path / inner, AREA)] == stamps_s.tolist()) == was_sorted


@pytest.mark.parametrize("name", ["v.mkv", "v.mp4"])
def test_a_video_with_coarse_stamps_is_fitted(tmp_path, name):
    true_s = np.delete(np.arange(150) / 60, [40, 90])
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream("mpeg4", 60, options={"bf": "2"})
        stream.width, stream.height, stream.codec_context.time_base = 16, 16, Fraction(1, 1000)
        for time_s in true_s:
            frame = av.VideoFrame.from_ndarray(PICTURE, "bgr24")
            frame.pts = 4 * round(time_s / 0.004)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    assert errors_ms([frame.time_s for frame in open_recording(tmp_path / name, AREA)], true_s).max() < 0.5


@pytest.mark.parametrize(("speed_m_s", "rate"), [(0.5, 30), (2, 60), (3, 100)])
def test_shots_hit_and_items_are_counted_live_and_from_a_folder(tmp_path, speed_m_s, rate):
    feed = coarse_feed(speed_m_s, rate, 2)
    for score in (sort_live(feed), sort_stored(feed, tmp_path)):
        assert score.hit_rate >= 0.995 and score.count_error <= 0.002 and score.meant_to_eject > 40
    if speed_m_s == 2:
        assert sort_raw(feed).hit_rate < 0.95
