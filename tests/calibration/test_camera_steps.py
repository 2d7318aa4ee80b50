"""The start and camera steps, through the real drivers."""

import os
import stat

import cv2
import numpy as np
import pytest

from sorter.calibration.camera import Steadiness, steadiness_checks
from sorter.calibration.live_rig import LiveRig
from sorter.calibration.operator import Given, Task
from sorter.calibration.rig import Recorded
from sorter.calibration.session import Session
from sorter.capture.usb import list_usb_cameras
from sorter.config.line import load_line
from sorter.errors import SorterError
from tests.calibration.benches import LINE, Unseeing, problems, run, unattended
from tests.capture import fake_rtsp
from tests.capture.fake_genicam import SOURCE, FakeSensor
from tests.capture.fake_v4l2 import plugged_in

MACHINE = {"port": "none", "view_mm": 150, "speed_m_s": 0.3, "nozzles": 8, "span_mm": 140, "distance_mm": 400}
QUICK_MODE = "width_px: 320, height_px: 240, frames_per_s: 120"


@pytest.fixture(autouse=True)
def _no_search_of_the_network(monkeypatch):
    monkeypatch.setattr("sorter.calibration.live_rig.list_cameras", list_usb_cameras)


class AtTheCamera(Given):
    """Holds the card and the target under a stand-in camera."""

    def __init__(self, device, brightness, **answers):
        self.display, self._device, self._brightness = Unseeing(), device, brightness
        super().__init__({key: [str(value)] for key, value in answers.items()}, self.display, person=False)

    def do(self, task, text):
        squares = np.indices((12, 16)).sum(axis=0) % 2 if task is Task.STILL_TARGET else np.ones((12, 16))
        self._device.scene = self._brightness * (0.1 + 0.9 * squares)[..., None].repeat(3, axis=2)


def camera_step(folder, device, brightness, more=""):
    camera = f"{QUICK_MODE}, source: {device.source}{more}"
    (folder / "line.yaml").write_text(LINE.replace("frames_per_s: 30", camera).replace("m_s: 1", "m_s: 0.1"))
    with LiveRig(folder / "line.yaml") as rig:
        return run(Session(folder / "line.yaml", rig, AtTheCamera(device, brightness)), "camera")


def test_start_and_camera_pass_with_a_5_ms_shortest_exposure_and_damaged_frames(tmp_path):
    with plugged_in(shortest_exposure_ms=5) as device, LiveRig(tmp_path / "line.yaml") as rig:
        device.damage = lambda number: "flagged" if number % 50 == 7 else None
        operator = AtTheCamera(device, 0.94, camera=1, **MACHINE)
        session = Session(tmp_path / "line.yaml", rig, operator)
        assert run(session, "start")["saved"]
        result = run(session, "camera")
    listed = operator.display.said.getvalue()
    assert "1280x720 YUYV at 9 frames/s" in listed and "H264" not in listed
    typed = load_line(tmp_path / "line.yaml").camera
    assert (typed.width_px, typed.height_px, typed.pixel_format, typed.frames_per_s) == (800, 600, "MJPG", 60)
    assert result["good"] and result["saved"], problems(result)
    assert session.line.camera.exposure_ms == 5 and result["flicker"] < 0.001
    assert result["dropped"] > 0.015 and "lost or damaged" in problems(result)


def test_another_mode_can_be_chosen(tmp_path):
    with plugged_in() as device, LiveRig(tmp_path / "line.yaml") as rig:
        session = Session(tmp_path / "line.yaml", rig, unattended(camera=device.source, mode=3, **MACHINE))
        assert run(session, "start")["saved"]
    assert (session.line.camera.width_px, session.line.camera.frames_per_s) == (320, 120)


@pytest.mark.parametrize("shortest_ms", [0.1, 0.3, 5])
def test_a_light_too_bright_for_the_shortest_exposure_is_a_finding(tmp_path, shortest_ms):
    with plugged_in(shortest_exposure_ms=shortest_ms) as device:
        result = camera_step(tmp_path, device, brightness=7 / shortest_ms)
    assert result["exposure_ms"] == shortest_ms and "Dim the light" in problems(result)


def test_a_typed_exposure_and_a_white_balance_that_the_camera_lacks_give_way_to_its_nearest(tmp_path):
    with plugged_in() as device:
        device.light_kelvin = 2900
        result = camera_step(tmp_path, device, brightness=0.85, more=", exposure_ms: 0.5")
    assert result["exposure_ms"] == 5 and result["cast"] == pytest.approx(1 - 2900 / 3200, abs=0.02)


def test_a_mode_that_the_camera_lacks_does_not_give_way(tmp_path):
    with plugged_in(modes={"YUYV": {(320, 240): (30,)}}) as device, pytest.raises(SorterError, match="frames_per_s is"):
        camera_step(tmp_path, device, brightness=0.9, more=", exposure_ms: 0.5")


@pytest.mark.parametrize(
    ("camera", "dropped", "level"),
    [("kind: area", 0.02, "warning"), ("kind: area", 0.06, "bad"), ("kind: line, lines_per_s: 30", 0.02, "bad")],
)
def test_how_many_lost_frames_are_too_many(tmp_path, camera, dropped, level):
    (tmp_path / "line.yaml").write_text(LINE.replace("kind: area", camera))
    checks = steadiness_checks(Steadiness(30, dropped, 0), load_line(tmp_path / "line.yaml"), {})
    assert [each.level for each in checks] == ["good", level, "good"]


def test_a_line_file_with_a_streams_address_is_never_readable_by_others(tmp_path, monkeypatch):
    modes, sync = [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: modes.append(os.fstat(file).st_mode) or sync(file))
    umask = os.umask(0)
    try:
        with fake_rtsp.streaming(keyframes_apart_s=0.5) as server, LiveRig(tmp_path / "line.yaml") as rig:
            operator = unattended(camera=server.url.replace("://", "://admin:s3cret@"), **MACHINE)
            assert run(Session(tmp_path / "line.yaml", rig, operator), "start")["saved"]
    finally:
        os.umask(umask)
    assert "s3cret" in (tmp_path / "line.yaml").read_text()
    assert {stat.S_IMODE(mode) for mode in (modes[0], (tmp_path / "line.yaml").stat().st_mode)} == {0o600}


@pytest.mark.parametrize(("answers", "guessed"), [({}, True), ({"lines_per_s": 5000}, False)])
def test_start_from_a_recording_says_that_it_will_not_arm_and_marks_a_guessed_rate(tmp_path, answers, guessed):
    cv2.imwrite(str(tmp_path / "belt.png"), np.zeros((40, 400, 3), np.uint8))
    operator = unattended(kind="line", **MACHINE | answers)
    result = run(Session(tmp_path / "line.yaml", Recorded([tmp_path / "belt.png"]), operator), "start")
    assert result["saved"] and "will not arm a real board" in problems(result)
    assert ("is a guess" in problems(result)) == guessed
    assert ("lines_per_s: 5000  # A GUESS" in (tmp_path / "line.yaml").read_text()) == guessed


def test_a_genicam_cameras_shortest_exposure_is_a_finding_too(tmp_path, monkeypatch):
    FakeSensor(monkeypatch.setattr).draw = lambda stamp_s: np.full((240, 320), 255, np.uint8)
    camera = f"width_px: 320, height_px: 240, source: '{SOURCE}', pixel_format: BayerRG8, exposure_ms: 0.02"
    (tmp_path / "line.yaml").write_text(LINE.replace("frames_per_s: 30", camera))
    with LiveRig(tmp_path / "line.yaml") as rig:
        result = run(Session(tmp_path / "line.yaml", rig, unattended()), "camera")
    assert result["exposure_ms"] == 0.01 and "Dim the light" in problems(result)
