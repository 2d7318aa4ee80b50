import json

import cv2
import numpy as np
import pytest
from serial.tools.list_ports_common import ListPortInfo
from typer.testing import CliRunner

from benchmarks.calibration_coins import scale_errors
from sorter.calibration.live_rig import LiveRig
from sorter.cli.app import app
from sorter.errors import SorterError
from sorter.runtime.devices import hold_devices
from sorter.runtime.machine import load_machine
from tests.calibration.benches import LINE

LIVE_LINE = """\
camera: {kind: area, mm_per_px: 0.5, frames_per_s: 20, source: simulator, simulation: {items: kernels, items_per_s: 5}}
transport: {speed_m_s: 0.5}
board: {port: virtual, heartbeat_ms: 5000}
grading: {budget_ms: 300}
ejectors:
  - {name: reject, distance_mm: 400, first_nozzle_mm: 15, pitch_mm: 30, nozzles: 3}
"""


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


def sorter(*words, typed=None):
    return CliRunner().invoke(app, [str(word) for word in words], input=typed, catch_exceptions=False)


def report(*words):
    return json.loads(sorter(*words, "--json").stdout)


@pytest.fixture
def coin_photo(tmp_path):
    photo = np.full((300, 400, 3), 30, np.uint8)
    cv2.circle(photo, (150, 150), 50, (200, 200, 200), cv2.FILLED)
    cv2.ellipse(photo, (300, 150), (30, 45), 0, 0, 360, (180, 200, 220), cv2.FILLED)
    cv2.imwrite("coin.png", photo)
    (tmp_path / "line.yaml").write_text(LINE)
    return "coin.png"


def test_a_result_is_saved_only_when_told_to(coin_photo):
    words = "calibrate", "scale", "--photo", coin_photo, "--coin-mm", "25"
    assert report(*words)["mm_per_px"] == pytest.approx(0.25, rel=0.01)
    sorter(*words, typed="leave\n")
    assert load_machine("line.yaml").line.camera.mm_per_px == 0.3
    assert "Type one of" in sorter(*words, typed="what\nSAVE\n").stdout
    assert load_machine("line.yaml").line.camera.mm_per_px == pytest.approx(0.25, rel=0.01)


def test_a_bad_result_fails_and_is_not_saved(coin_photo):
    ran = sorter("calibrate", "scale", "--photo", coin_photo, "--yes")
    assert ran.exit_code == 1 and "target is not in the picture" in ran.stdout
    assert load_machine("line.yaml").calibration_identity is None


def test_a_misspelt_answer_is_refused(coin_photo):
    with pytest.raises(SorterError, match="target_m`"):
        sorter("calibrate", "scale", "--photo", coin_photo, "--set", "target_m=230", "--yes")


def test_practice_takes_wrong_answers():
    answers = ["7", "", "", "sideways", "line", "", "wide", "200", "", "", "accept", "", "0", "26", "200", "250", ""]
    ran = sorter("calibrate", "start", "--simulate", 1, typed="\n".join(answers) + "\n")
    assert ran.exit_code == 0 and ran.stdout.count("Type a") == 4 and "Saved in" in ran.stdout


def test_valves_fire_through_a_real_port_only_with_the_go_ahead(tmp_path):
    (tmp_path / "line.yaml").write_text(LIVE_LINE)
    with pytest.raises(SorterError, match="Nothing was fired"):
        sorter("calibrate", "ejectors", "--yes")
    assert "switched all 3 valves" in report("calibrate", "ejectors", "--fire")["checks"][0]["text"]


def test_doctor_notices_a_changed_light(tmp_path):
    (tmp_path / "line.yaml").write_text(LIVE_LINE)
    (tmp_path / "sizes.yaml").write_text("grades: [{name: any, outlet: accept}]")
    cv2.imwrite("belt.png", np.full((480, 180, 3), 90, np.uint8))
    assert report("calibrate", "background", "--photo", "belt.png", "--yes")["saved"]
    found = report("doctor", "--product", "sizes.yaml")
    assert not found["good"] and "darker" in found["checks"]["light"][-1]["text"]
    assert [each["level"] for each in found["checks"]["link"] + found["checks"]["model"]][1:] == ["good"] * 2
    assert found["timing_margin_ms"] == pytest.approx(446, abs=30) and "max_items_per_s" in found


def test_devices_in_use_are_left_alone(tmp_path):
    (tmp_path / "line.yaml").write_text(LIVE_LINE)
    with hold_devices(load_machine("line.yaml").line, tmp_path / "line.yaml"):
        with pytest.raises(SorterError, match="daemon"):
            sorter("calibrate", "background")
        assert "daemon" in report("doctor")["checks"]["devices"][0]["text"]


def test_real_belt(shared_data):
    found = report("calibrate", "background", "--line", "line-scan", "--recording", shared_data / "peanut-belt")
    assert found["good"] and 50 < found["items"] < 110 and found["speckle"] < 0.002
    assert found["light_falloff"] > 0.5 and not found["dark_items_vanish"]


def test_real_chart(shared_data):
    found = report("calibrate", "colour", "--photo", shared_data / "peanut-pods" / "pods-on-black.jpg")
    assert found["patches"] == 24 and found["error_after"] < min(found["error_before"], 7)


def test_real_coins(shared_data):
    errors, imagined = scale_errors(shared_data / "beans-touching")
    assert len(errors) == 17 and max(map(abs, errors.values())) < 0.02 and not imagined


def test_real_motion(shared_data):
    found = report("calibrate", "motion", "--recording", shared_data / "rice-video" / "conveyor.mp4")
    assert found["good"] and found["direction"] == "down"


def test_the_target_makes_its_folder_and_replaces_only_a_pdf(tmp_path):
    (tmp_path / "line.yaml").write_text(LINE)
    with pytest.raises(SorterError, match=r"ends in \.pdf"):
        sorter("calibrate", "target", "--out", "line.yaml")
    assert (tmp_path / "line.yaml").read_text() == LINE
    sorter("calibrate", "target", "--out", "print/target.pdf")
    assert (tmp_path / "print/target.pdf").read_bytes().startswith(b"%PDF")


def test_a_built_in_serial_port_is_not_offered_as_the_board(tmp_path, monkeypatch):
    built_in, board = ListPortInfo("ttyS0"), ListPortInfo("ttyACM0")
    board.vid = 0x2341
    monkeypatch.setattr("sorter.calibration.live_rig.comports", lambda: [built_in, board])
    assert [address for address, _ in LiveRig(tmp_path / "line.yaml").ports()] == ["ttyACM0"]
