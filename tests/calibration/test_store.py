import json
import os

import pytest
from typer.testing import CliRunner

from sorter.calibration.finding import Finding
from sorter.calibration.optics import plain_optics
from sorter.calibration.rig import Recorded
from sorter.calibration.session import Session
from sorter.cli.app import app
from sorter.errors import SorterError
from sorter.runtime.machine import load_machine
from tests.calibration.benches import LINE, unattended


@pytest.fixture
def line_file(tmp_path):
    (tmp_path / "line.yaml").write_text(LINE)
    return tmp_path / "line.yaml"


def save(line_file, step, values, **readings):
    session = Session(line_file, Recorded([]), unattended())
    session.readings = readings
    session.save(step, Finding([], values=values))


def books(line_file, *words):
    ran = CliRunner().invoke(app, ["calibrate", *words, "--line", str(line_file), "--json"], catch_exceptions=False)
    return json.loads(ran.stdout)


def test_measurements_overlay_the_line_file_without_touching_it(line_file):
    line_file.write_text(typed := LINE + "web: {password: open-sesame}\n")
    before = load_machine(line_file)
    save(line_file, "ejectors", {"camera.delay_ms": 31.5, "ejectors.reject.dwell_ms": 2})
    machine = load_machine(line_file)
    assert (machine.line.camera.delay_ms, machine.line.ejectors[0].dwell_ms) == (31.5, 2)
    assert machine.line.web == before.line.web and line_file.read_text() == typed
    assert (
        machine.identity == before.identity and before.calibration_identity is None is not machine.calibration_identity
    )


def test_a_later_edit_by_hand_wins_and_is_announced(line_file):
    save(line_file, "scale", {"camera.mm_per_px": 0.31, "optics": plain_optics(0.31).model_dump(mode="json")})
    save(line_file, "motion", {"transport.speed_m_s": 1.1})
    line_file.write_text(LINE.replace("0.3,", "0.5,"))
    machine = load_machine(line_file)
    assert (machine.line.camera.mm_per_px, machine.line.optics, machine.line.transport.speed_m_s) == (0.5, None, 1.1)
    assert "camera.mm_per_px" in machine.overruled[0]


def test_a_renamed_bank_is_announced(line_file):
    save(line_file, "ejectors", {"ejectors.reject.distance_mm": 390})
    line_file.write_text(LINE.replace("reject", "waste"))
    assert "`reject`" in load_machine(line_file).overruled[0]


def test_other_camera_settings_and_a_new_scale_are_noticed(line_file):
    save(line_file, "scale", {"camera.mm_per_px": 0.31}, width_px=640, exposure_ms=1.0)
    save(line_file, "background", {}, width_px=640, exposure_ms=1.0)
    save(line_file, "motion", {"transport.speed_m_s": 1.1})
    machine = load_machine(line_file)
    assert not machine.misfits({"width_px": 640, "exposure_ms": 1.001})
    assert ["background" in text for text in machine.misfits({"exposure_ms": 2.0})] == [True]
    assert len(machine.misfits({"width_px": 1280})) == 2
    save(line_file, "scale", {"camera.mm_per_px": 0.32})
    assert load_machine(line_file).misfits()[0].step == "motion"


def test_history_diff_and_rollback(line_file):
    for speed in (1.1, 1.2):
        save(line_file, "motion", {"transport.speed_m_s": speed})
    assert books(line_file, "diff")["changes"] == {"transport.speed_m_s": [1.1, 1.2]}
    books(line_file, "rollback")
    assert load_machine(line_file).line.transport.speed_m_s == 1.1
    books(line_file, "rollback", "--to", "0")
    assert load_machine(line_file).line.transport.speed_m_s == 1
    changes = [each["change"] for each in books(line_file, "history")["revisions"]]
    assert changes == ["motion", "motion", "rollback to 1", "rollback to 0"]


def test_an_interrupted_save_leaves_the_last_one(line_file, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    save(line_file, "motion", {"transport.speed_m_s": 1.1})
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save(line_file, "motion", {"transport.speed_m_s": 1.2})
    assert load_machine(line_file).line.transport.speed_m_s == 1.1


@pytest.mark.parametrize(("content", "message"), [('{"version": 1, "val', "damaged"), ('{"version": 2}', "newer")])
def test_an_unreadable_revision_is_refused_and_can_be_rolled_back(line_file, content, message):
    save(line_file, "motion", {"transport.speed_m_s": 1.1})
    (line_file.with_suffix(".calibration") / "0002.json").write_text(content)
    with pytest.raises(SorterError, match=message):
        load_machine(line_file)
    books(line_file, "rollback")
    assert load_machine(line_file).line.transport.speed_m_s == 1.1
