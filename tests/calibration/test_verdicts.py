"""A step does not call good what it could not have measured."""

import json

import cv2
import numpy as np
import pytest
import yaml
from typer.testing import CliRunner

from sorter.calibration.live_rig import LiveRig
from sorter.calibration.operator import Given
from sorter.calibration.rig import Recorded
from sorter.calibration.session import Session
from sorter.cli.app import app
from sorter.errors import SorterError
from sorter.runtime.devices import hold_devices
from sorter.runtime.machine import load_machine
from tests.calibration.benches import Unseeing, problems, run
from tests.drawn import SCAN, Seed, draw, film, make_line, scan, stream


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


def recorded(folder, images):
    folder.mkdir()
    for number, image in enumerate(images):
        cv2.imwrite(str(folder / f"{number}.bmp"), image)
    return folder


def write_line(path, line):
    path.write_text(yaml.safe_dump(line.model_dump(mode="json", exclude_defaults=True)))
    return path


def calibrate(*words):
    return json.loads(CliRunner().invoke(app, ["calibrate", *map(str, words), "--json"], catch_exceptions=False).stdout)


def scattered(count, seconds, seed=0):
    places = np.random.default_rng(seed).uniform((10, 0), (150, seconds), (count, 2))
    return [Seed(*place) for place in places]


def test_motion_knows_line_scan_footage_without_a_line_file(tmp_path):
    footage = recorded(tmp_path / "scan", [frame.image for frame in scan(scattered(200, 1.5), 1.5, rows=300)])
    result = calibrate("motion", "--recording", footage)
    assert not result["good"] and "line-scan camera" in problems(result)


def test_motion_makes_nothing_of_frames_that_have_no_item_in_common(tmp_path):
    footage = recorded(tmp_path / "chance", [draw(scattered(10, 0.07, seed), 0.07) for seed in range(30)])
    result = calibrate("motion", "--recording", footage)
    assert not result["good"] and "found again" in problems(result)


def test_sensitivity_claims_no_removal_on_unlabelled_footage(tmp_path):
    footage = recorded(tmp_path / "feed", [frame.image for frame in film(stream())])
    line = write_line(tmp_path / "line.yaml", make_line({"frames_per_s": 80}))
    result = calibrate("sensitivity", "--line", line, "--product", "peanut-kernels", "--from", footage, "--yes")
    assert [each["level"] for each in result["checks"]] == ["bad"] and not result["saved"]
    assert result["items"] == 20 and "defects_removed" not in result


def test_again_reads_a_corrected_line_file(tmp_path):
    footage = recorded(tmp_path / "feed", [frame.image for frame in film(stream())])
    path = write_line(tmp_path / "line.yaml", make_line({"frames_per_s": 40}))
    edits = [lambda: path.write_text("camera: ["), lambda: write_line(path, make_line({"frames_per_s": 80}))]

    class Correcting(Unseeing):
        def show(self, finding, picture_file):
            super().show(finding, picture_file)
            if edits:
                edits.pop(0)()

    terminal = Correcting()
    operator = Given({"next": ["again", "again", "save"]}, terminal, person=False)
    assert run(Session(path, Recorded([footage]), operator), "motion")["saved"]
    assert "line.yaml" in terminal.said.getvalue().partition("BAD")[2]
    assert load_machine(path).line.transport.speed_m_s == pytest.approx(2, rel=0.01)


def test_a_corrected_port_is_taken_and_the_wrong_one_let_go(tmp_path):
    wrong, right = (make_line(SCAN, board={"port": str(tmp_path / name)}) for name in ("wrong", "right"))
    with LiveRig(tmp_path / "line.yaml") as rig:
        rig.hold(wrong)
        rig.hold(right)
        with hold_devices(wrong, tmp_path / "other.yaml"), pytest.raises(SorterError, match="has the board"):
            hold_devices(right, tmp_path / "third.yaml").__enter__()


@pytest.mark.parametrize("starts", [True, False])
def test_background_never_saves_product_that_lies_still(tmp_path, starts):
    moving = [frame.image for frame in film(stream(40, gap_s=0.009), 0.5)[8:]]
    footage = recorded(tmp_path / "feed", moving[:1] * 24 + moving * starts)
    line = write_line(tmp_path / "line.yaml", make_line({"frames_per_s": 80}))
    result = calibrate("background", "--line", line, "--recording", footage, "--yes")
    assert result["saved"] == starts
    if starts:
        assert load_machine(line).background.colour.max() < 25
    else:
        assert "lie still" in problems(result)
