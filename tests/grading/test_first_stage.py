"""The shipped kernel model's first stage, and what else a line spares itself."""

from dataclasses import replace

import numpy as np
import pytest

from sorter.capture.frame import Conditions
from sorter.capture.recordings import open_recording
from sorter.config.line import Grading, load_line
from sorter.config.product import load_product
from sorter.errors import SorterError
from sorter.grading.card import MADE_UP
from sorter.grading.classifier import Classifier
from sorter.grading.early_exit import EarlyExit
from sorter.grading.grader import Grader
from sorter.grading.looks import Hurry
from sorter.grading.rules import NOT_PASSED
from sorter.items import ITEM
from sorter.recording.files import FrameWriter
from sorter.simulation.produce import render_sprites, write_class_folders
from sorter.teaching.sets.dataset import load_dataset
from tests.drawn import film, stream


@pytest.fixture(scope="module")
def grader():
    return Grader.load(load_product("peanut-kernels"), Grading(threads=1))


def changed(grader, sensitivities=None, **changes):
    raised = sensitivities or {}
    grades = (
        each.model_copy(update={"sensitivity": raised.get(each.name, each.sensitivity)})
        for each in grader.product.grades
    )
    return grader.with_rules_of(grader.product.model_copy(update=changes | {"grades": tuple(grades)}))


def rendered_crops(kind, count, grader, folder):
    write_class_folders(render_sprites(kind, count, seed=31, mm_per_px=0.28), folder)
    return load_dataset(folder, grader.crop, 0.28).crops


def leaves_early(grader, crops):
    return grader.hurrying.under(None).passes(*grader.classifier.glance(crops))


@pytest.mark.parametrize(
    "changes",
    [{}, {"defect_threshold": 0.6}, {"sensitivities": {"spotted": 5}}, {"grade_thresholds": {"mouldy": 0.3}}],
    ids=str,
)
def test_under_any_rules_no_held_out_mould_and_hardly_another_reject_leaves_early(grader, changes):
    rules, card = changed(grader, **changes).rules, grader.classifier.card
    stage = card.first_stage
    leaves = EarlyExit(rules, card).passes(*stage.held_out.unpack(len(card.classes)))
    rejected = rules.passed_as(*stage.full_held_out.unpack(len(card.classes))) == NOT_PASSED
    labels = np.array(stage.held_out.labels)
    assert leaves.any() and not leaves[rejected & (labels == card.classes.index("mouldy"))].any()
    assert leaves[rejected & (labels == MADE_UP)].mean() <= 0.0015
    assert leaves[rejected & (labels != MADE_UP)].mean() <= 0.001


@pytest.mark.parametrize(
    "changes",
    [{"defect_threshold": 0.05}, {"sensitivities": {"mouldy": 100, "spotted": 100}}, {"novelty_threshold": 0}],
    ids=str,
)
def test_strict_rules_bypass_it(grader, changes):
    assert grader.hurrying.under(None).passes
    assert changed(grader, **changes).hurrying.under(None).passes is None


def test_it_follows_the_thresholds_of_sorting_to_grade(grader):
    strict, usual = (grader.rules.class_thresholds(moved) for moved in ({"spotted": 0.05}, {}))
    assert [grader.hurrying.under(each).passes is None for each in (strict, usual, strict)] == [True, False, True]


def test_foreign_matter_does_not_leave_by_it(grader, tmp_path):
    assert not leaves_early(grader, rendered_crops("foreign", 25, grader, tmp_path)).any()


def test_real_sound_kernels_leave_early_and_mouldy_ones_do_not(grader, shared_data):
    dataset = load_dataset(shared_data / "peanut-kernels" / "test", grader.crop, 0.14)
    leaves, labels = leaves_early(grader, dataset.crops), np.array(dataset.classes)[dataset.labels]
    assert leaves[labels == "sound"].mean() > 0.6
    assert not leaves[labels == "mouldy"].any()
    full, hurried = np.zeros((2, len(labels)), ITEM)
    grader.grade(full, dataset.crops)
    grader.judge(hurried, dataset.crops, grader.score(dataset.crops, grader.hurry()))
    sold = grader.rules.saleable
    assert (sold[full["grade"]] != sold[hurried["grade"]]).mean() <= 0.005


@pytest.mark.parametrize("part", ["onnx", "held_out"])
def test_a_damaged_first_stage_is_refused(grader, part, tmp_path):
    content = bytearray(grader.classifier.content)
    at = content.index(f'"{part}":'.encode(), content.index(b'"first_stage":')) + 2000
    content[at] = ord("A" if content[at] != ord("A") else "B")
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(SorterError, match="damaged"):
        Classifier(tmp_path / "model.onnx")


def test_with_no_time_a_close_call_gets_one_look_and_a_recording_says_so(grader, tmp_path):
    crops = rendered_crops("kernels", 10, grader, tmp_path / "items")
    crops = crops // 2 + crops[::-1] // 2  # blends of two grades are close calls
    once = grader.score(crops, Hurry(one_look=True))[0]
    close = once.max(axis=1) < grader.classifier.card.second_look_below
    assert close.any() and ((grader.score(crops)[0] != once).any(axis=1) == close).all()

    conditions = [Conditions(0.004, one_look=shed) for shed in (False, True)]
    with FrameWriter(tmp_path / "recording") as writer:
        for frame, each in zip(film(stream(), 0.1), conditions, strict=False):
            writer.add(replace(frame, conditions=each), hurry=True)
    frames = open_recording(tmp_path / "recording", load_line("reference").camera)
    assert [frame.conditions for frame in frames] == conditions
