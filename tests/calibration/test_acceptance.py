"""What makes a model trusted on a machine, and what ends that trust."""

import os

import pytest
import yaml
from typer.testing import CliRunner

from sorter.calibration.finding import Finding
from sorter.calibration.rig import Recorded
from sorter.calibration.session import Session
from sorter.cli.app import app
from sorter.config.product import load_product
from sorter.grading.grader import Grader
from sorter.runtime.machine import load_machine
from sorter.runtime.trust import model_reason
from sorter.simulation.produce import render_sprites, write_class_folders
from sorter.teaching.sets.teaching_set import MANIFEST_NAME, SetManifest
from tests.daemon.in_process import REAL_LINE


def sorter(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """A model that was taught on the machine's own pictures, and further pictures from that machine."""
    folder = tmp_path_factory.mktemp("machine")
    (folder / "line.yaml").write_text(yaml.safe_dump(REAL_LINE))
    manifest = SetManifest(mm_per_px=0.14, machine=load_machine(folder / "line.yaml").identity)
    for name, seed in (("taught", 1), ("later", 2)):
        write_class_folders(render_sprites("kernels", 60, seed, labels=("sound", "mouldy")), folder / name, seed)
        (folder / name / MANIFEST_NAME).write_text(manifest.model_dump_json())
    sorter("train", folder / "taught", "--out", folder / "own.onnx", "--recipe", "wheat-svm")
    return folder


@pytest.fixture
def folder(taught):
    for revision in taught.glob("line.calibration/*.json"):
        revision.unlink()
    return taught


def try_on(folder, pictures):
    options = "--line", folder / "line.yaml", "--product", folder / "own.yaml", "--from", folder / pictures
    sorter("calibrate", "sensitivity", *options, "--yes")


def is_trusted(folder):
    return model_reason(load_machine(folder / "line.yaml"), Grader.load(load_product(folder / "own.yaml"))) is None


def calibrate_anew(folder, step):
    Session(folder / "line.yaml", Recorded([]), operator=None).save(step, Finding([]))


def test_a_model_taught_here_must_pass_on_pictures_that_it_was_not_taught_on(folder):
    assert not is_trusted(folder)
    try_on(folder, "taught")
    assert not is_trusted(folder)
    try_on(folder, "later")
    assert is_trusted(folder)


@pytest.mark.parametrize(
    ("step", "lapses"), [("camera", 1), ("scale", 1), ("background", 1), ("colour", 1), ("ejectors", 0), ("weight", 0)]
)
def test_acceptance_lapses_when_the_pictures_may_have_changed(folder, step, lapses):
    try_on(folder, "later")
    calibrate_anew(folder, step)
    assert is_trusted(folder) != lapses


def test_pictures_from_before_a_calibration_do_not_bring_acceptance_back(folder):
    for picture in folder.glob("later/*/*.png"):
        os.utime(picture, (1e9, 1e9))
    calibrate_anew(folder, "colour")
    try_on(folder, "later")
    assert not is_trusted(folder)
