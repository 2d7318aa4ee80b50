"""Live cameras: a loopback stream, pylon's emulator, a looped recording, and a stand-in for V4L2's driver."""

import time
from itertools import islice, pairwise
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sorter.capture import usb
from sorter.capture.live import StampClock
from sorter.capture.recordings import open_recording
from sorter.config.line import Line
from sorter.daemon.camera import ReconnectingCamera
from sorter.errors import SorterError
from sorter.recording.filming import film
from sorter.runtime.devices import open_camera
from sorter.runtime.machine import load_machine
from tests.daemon.rig import LINE, StreamedCamera, merged

EMULATED = "genicam:0815-0000"


def line_with(**camera):
    return Line.model_validate(merged(LINE, {"camera": camera}))


@pytest.fixture(autouse=True)
def emulator(monkeypatch):
    monkeypatch.setenv("PYLON_CAMEMU", "1")


def test_a_stream_is_recorded_without_its_password_and_plays_round_again(tmp_path, capfd):
    with StreamedCamera(line_with()) as stream:
        source = stream.url.replace("://", "://admin:s3cret@") + "?key=s3cret"
        (tmp_path / "line.yaml").write_text(yaml.safe_dump(merged(LINE, {"camera": {"source": source}})))
        manifest = film(load_machine(tmp_path / "line.yaml"), tmp_path / "film", 0.3)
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


def test_genicam_locks_its_settings_and_gives_colour(tmp_path):
    picture = np.full((240, 320, 3), (200, 90, 30), np.uint8)
    cv2.imwrite(str(tmp_path / "belt.png"), picture)
    features = {"TestImageSelector": "Off", "ImageFileMode": "On", "ImageFilename": str(tmp_path)}
    line = line_with(source=EMULATED, pixel_format="RGB8Packed", exposure_ms=0.5, gain=3, features=features)
    with open_camera(line) as camera:
        frames = list(islice(camera, 3))
    assert (camera.settings["exposure_ms"], camera.settings["identity"]) == (0.5, EMULATED)
    assert np.array_equal(frames[-1].image, picture)
    assert all(a.time_s < b.time_s and b.sequence == a.sequence + 1 for a, b in pairwise(frames))


def test_a_genicam_line_camera_sends_frames_of_5_ms():
    line = line_with(source=EMULATED, kind="line", lines_per_s=4000, frames_per_s=None, height_px=None)
    with open_camera(line) as camera:
        assert next(iter(camera)).image.shape == (20, 320, 3)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"source": "genicam:0815-0099"}, "No cameras answer"),
        ({"width_px": 9000}, "Max = 4096"),
        ({"pixel_format": "Sepia"}, "Sepia"),
        ({"white_balance": [1.5, 1, 2]}, "no setting for white_balance"),
        ({"features": {"Nonsense": "1"}}, "no feature `Nonsense`"),
    ],
)
def test_what_a_genicam_camera_cannot_do_is_named(settings, said):
    with pytest.raises(SorterError, match=said):
        open_camera(line_with(**{"source": EMULATED} | settings))


class Webcam:
    """As OpenCV's V4L2 backend is known to behave: it ignores modes, and controls reset when streaming starts."""

    exposure_at_power_up = 156

    def __init__(self, *_):
        self.values, self.reads = {cv2.CAP_PROP_FPS: 40.0, cv2.CAP_PROP_FOURCC: cv2.VideoWriter.fourcc(*"YUYV")}, 0
        self.began_s = time.monotonic() - 2

    def isOpened(self):
        return True

    def release(self):
        pass

    def get(self, key):
        return float(self.values.get(key, -1))

    def set(self, key, value):
        if key in self.values and key not in (cv2.CAP_PROP_FPS, cv2.CAP_PROP_FOURCC):
            self.values[key] = value

    def read(self):
        if not self.reads:
            self.values |= {cv2.CAP_PROP_AUTO_EXPOSURE: 3, cv2.CAP_PROP_EXPOSURE: Webcam.exposure_at_power_up}
        self.reads += 3 if self.reads == 7 else 1
        self.values[cv2.CAP_PROP_POS_MSEC] = 1000 * self.began_s + 25 * self.reads
        return self.reads < 12, np.zeros((240, 320, 3), np.uint8)


@pytest.fixture
def webcam(monkeypatch, tmp_path):
    (tmp_path / "by-id").mkdir()
    (name := tmp_path / "by-id" / "usb-Acme_Eye_42-video-index0").symlink_to("/dev/video77")
    monkeypatch.setattr(usb, "NAMES", tmp_path)
    monkeypatch.setattr(cv2, "VideoCapture", Webcam)
    return str(name)


def test_a_usb_camera_has_a_stable_name_locked_controls_and_the_drivers_times(webcam):
    assert usb.list_usb_cameras() == [(webcam, "usb-Acme Eye 42")]
    with open_camera(line_with(source="77", exposure_ms=0.5)) as camera:
        frames = list(islice(camera, 4))
    assert (camera.settings["identity"], camera.settings["exposure_ms"]) == (webcam, 0.5)
    assert [frame.sequence for frame in frames] == [0, 1, 4, 5]
    assert frames[1].time_s - frames[0].time_s == pytest.approx(0.025)
    with pytest.raises(SorterError, match=r"pixel_format is YUYV, not MJPG; frames_per_s is 40\.0, not 60"):
        open_camera(line_with(source="77", pixel_format="MJPG", frames_per_s=60))


def test_a_replugged_camera_is_given_the_settings_that_it_had(webcam, monkeypatch, tmp_path):
    Path(webcam).unlink()  # the name is not under /dev
    camera = ReconnectingCamera(line_with(source="77"), tmp_path, lambda: True)
    frames = iter(camera)
    first = next(frames)
    monkeypatch.setattr(Webcam, "exposure_at_power_up", 300)
    later = next(frame for frame in frames if camera.losses)
    assert camera.settings["exposure_ms"] == 15.6 and later.sequence > first.sequence


@given(st.lists(st.floats(0, 0.05), min_size=2, max_size=40), st.floats(-1e5, 1e5))
def test_a_cameras_clock_is_followed_by_its_quickest_frame(delays_s, offset_s):
    clock = StampClock()
    for number, delay_s in enumerate(delays_s):
        error_s = clock.place(offset_s + number / 100, number / 100 + delay_s) - number / 100
        assert min(delays_s[: number + 1]) - 1e-9 <= error_s <= min(delays_s[: number + 1]) + 1e-4
