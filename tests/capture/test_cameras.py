"""Network cameras on loopback, a looped recording, and a camera's own clock."""

import socket
import time
from contextlib import closing
from itertools import islice, pairwise

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sorter.capture.live import StampClock
from sorter.capture.recordings import open_recording
from sorter.capture.stream import StreamCamera
from sorter.config.camera import Camera
from sorter.config.line import Line
from sorter.errors import SorterError
from sorter.recording.filming import film
from sorter.runtime.devices import open_camera
from sorter.runtime.machine import load_machine
from tests.capture import fake_rtsp
from tests.daemon.rig import LINE, StreamedCamera, merged


def line_with(**camera):
    return Line.model_validate(merged(LINE, {"camera": camera}))


def test_a_stream_is_recorded_without_its_password_and_plays_round_again(tmp_path, capfd):
    with StreamedCamera(line_with()) as stream:
        source = stream.url.replace("://", "://admin:s3cret@") + "?key=s3cret"
        (tmp_path / "line.yaml").write_text(yaml.safe_dump(merged(LINE, {"camera": {"source": source}})))
        manifest = film(load_machine(tmp_path / "line.yaml"), tmp_path / "film", 0.3, None)
        with pytest.raises(SorterError, match="width_px is 320, not 640"):
            open_camera(line_with(source=source, width_px=640))
        with pytest.raises(SorterError, match="no setting for exposure_ms"):
            open_camera(line_with(source=source, exposure_ms=1))
    with pytest.raises(SorterError, match="No pictures") as refusal:
        open_camera(line_with(source=source))
    assert "s3cret" not in f"{refusal.value}{capfd.readouterr()}{(tmp_path / 'film/recording.json').read_text()}"

    stored = list(open_recording(tmp_path / "film", manifest.line.camera))
    with open_camera(line_with(source="recording:film"), tmp_path) as looped:
        frames = list(islice(looped, 2 * len(stored)))
    assert all(np.array_equal(a.image, b.image) for a, b in zip(frames, stored + stored, strict=True))
    assert all(a.time_s < b.time_s <= time.monotonic() for a, b in pairwise(frames))


def rtsp_camera(url):
    return StreamCamera(Camera(kind="area", mm_per_px=0.3, source=url, frames_per_s=fake_rtsp.FRAMES_PER_S))


def test_a_stream_with_keyframes_10_s_apart_opens():
    with fake_rtsp.streaming(keyframes_apart_s=10) as server, closing(rtsp_camera(server.url)) as camera:
        frames = list(islice(camera, 20))
    assert frames[0].image[60, 80] == pytest.approx(fake_rtsp.COLOUR, abs=5) and not camera.damaged_frames
    assert np.median(np.diff([frame.time_s for frame in frames])) == pytest.approx(0.05, abs=0.002)


def test_a_damaged_frame_and_those_built_on_it_are_dropped_and_counted():
    with fake_rtsp.streaming(keyframes_apart_s=0.5) as server, closing(rtsp_camera(server.url)) as camera:
        server.garble_next_keyframe = True
        frames = list(islice(camera, 15))
    assert frames[-1].sequence - frames[0].sequence - 14 >= camera.damaged_frames == 10


def test_a_stream_without_keyframes_says_so(monkeypatch):
    monkeypatch.setattr("sorter.capture.stream._KEYFRAME_S", 0.3)
    with fake_rtsp.streaming(keyframes_apart_s=5) as server, pytest.raises(SorterError, match="keyframe"):
        rtsp_camera(server.url)


def test_a_stream_that_falls_silent_is_given_up_in_seconds():
    with fake_rtsp.streaming(keyframes_apart_s=0.5) as server, closing(rtsp_camera(server.url)) as camera:
        server.silent, began_s = True, time.monotonic()
        with pytest.raises(SorterError, match="No pictures"):
            list(camera)
    assert time.monotonic() - began_s < 5


@pytest.mark.parametrize("listening", [False, True])
def test_a_dead_address_fails_in_seconds(listening):
    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        if listening:
            mute.listen()
        began_s = time.monotonic()
        with pytest.raises(SorterError, match="No pictures") as refusal:
            rtsp_camera(f"rtsp://admin:s3cret@127.0.0.1:{mute.getsockname()[1]}/video")
    assert time.monotonic() - began_s < 5 and "s3cret" not in str(refusal.value)


@given(st.lists(st.floats(0, 0.05), min_size=2, max_size=40), st.floats(-1e5, 1e5))
def test_a_cameras_clock_is_followed_by_its_quickest_frame(delays_s, offset_s):
    clock = StampClock()
    for number, delay_s in enumerate(delays_s):
        error_s = clock.place(offset_s + number / 100, number / 100 + delay_s) - number / 100
        assert min(delays_s[: number + 1]) - 1e-9 <= error_s <= min(delays_s[: number + 1]) + 1e-4
