"""What each release stored opens whole. make_samples.py made the archives, each with its own release."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from sorter.cli.app import app
from sorter.config.product import load_product
from sorter.daemon.products import Products
from sorter.grading.classifier import Classifier
from sorter.records.recorder import Recorder
from sorter.runtime.machine import load_machine
from sorter.teaching.sets.dataset import load_dataset
from tests.pinned.test_replay_tables import assert_same_tables

CARD_VERSIONS = {"first-cards": 1, "0.1.0": 2, "0.4.0": 3}


def sorter(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture(scope="module", params=CARD_VERSIONS)
def stored(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored") / request.param
    with tarfile.open(Path(__file__).with_name(f"{request.param}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize("name", ["area", "scan"])
def test_a_recording_from_mid_run_replays_as_the_line_ran_it(stored, name, tmp_path):
    sorter("replay", stored / name, "--out", tmp_path)
    live = stored / name / "live"
    assert len((live / "items.csv").read_text().splitlines()) > 5
    assert_same_tables(tmp_path, live / "items.csv", live / "shots.csv")


@pytest.mark.parametrize("lot", ["area", "scan"])
def test_a_lot_keeps_every_item_and_figure(stored, lot, tmp_path):
    sorter("report", lot, "--items", "--data", stored / "data", "--out", tmp_path)
    items = f"lot-{lot}.items.csv"
    assert (tmp_path / items).read_text("utf-8-sig") == (stored / "reports" / items).read_text()

    def figures(path):
        """Rows that are named by a time depend on the time zone."""
        rows = path.read_text("utf-8-sig").splitlines()
        return {row for row in rows if row.startswith(("grade,", "total,", "reason,", "length,", "width,"))}

    before = figures(stored / "reports" / f"lot-{lot}.csv")
    assert len(before) > 50
    assert before <= figures(tmp_path / f"lot-{lot}.csv")


def test_a_calibration_keeps_its_values_and_its_background(stored):
    now = json.loads(sorter("calibrate", "diff", "--line", stored / "line.yaml", "--to", 0, "--json"))
    assert now == json.loads((stored / "calibration.json").read_text())
    machine = load_machine(stored / "line.yaml")
    with np.load(stored / "line.calibration" / machine.calibration.background) as arrays:
        for name in set(arrays.files) - {"version"}:
            assert np.array_equal(getattr(machine.background, name), arrays[name])


def test_a_model_gives_the_same_answers_on_its_teaching_set(stored):
    assert Classifier(stored / "model.onnx").card.version == CARD_VERSIONS[stored.name]
    before = json.loads((stored / "evaluation.json").read_text())
    now = json.loads(sorter("evaluate", stored / "model.yaml", stored / "set", "--json"))
    for key in ("classes", "confusion", "pictures", "seen_in_teaching", "mm_per_px", "operating_point"):
        assert now[key] == before[key]
    dataset = load_dataset(stored / "set")
    assert (len(dataset), dataset.photo_mm_per_px, dataset.simulated) == (28, 0.6, True)


def test_the_operators_sensitivities_are_kept(stored):
    machine = load_machine(stored / "line.yaml")
    with Recorder(stored / "data", machine.line.records) as records:
        products = Products(machine, machine.line.grading, str(stored / "model.yaml"), records, stored / "data")
    assert [grade.sensitivity for grade in load_product(stored / "model.yaml").grades] == [1, 1]
    assert [grade.sensitivity for grade in products.current.grader.product.grades] == [1, 2]
