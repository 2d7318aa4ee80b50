"""Distilling a first stage from a finished model."""

import numpy as np
import onnx
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from sorter.config.line import Grading  # noqa: E402
from sorter.config.product import Grade, Product  # noqa: E402
from sorter.grading.classifier import Classifier  # noqa: E402
from sorter.grading.grader import Grader  # noqa: E402
from sorter.teaching.onnx_files.graphs import save_with_card  # noqa: E402
from sorter.teaching.recipe import Recipe  # noqa: E402
from sorter.training import first_stage  # noqa: E402
from sorter.training.batches import Examples  # noqa: E402
from tests.teaching.samples import GREEN, RED, seed_photo, write_colour_model  # noqa: E402


def seeds(count, first, colours=(GREEN, RED)):
    labels = np.arange(count) % len(colours)
    crops = [
        seed_photo(first + number, colours[label], axes_px=(18, 10), size_px=(48, 32), angle_deg=0)
        for number, label in enumerate(labels)
    ]
    return Examples(np.array(crops), labels, np.arange(count))


def distilled(path, monkeypatch, held_out=100, steps=60):
    """The model that goes by colour is quicker than any first stage, so it is given a real one's time."""
    torch.set_num_threads(1)
    model, card = onnx.load(write_colour_model(path)), Classifier(path).card
    monkeypatch.setattr(first_stage, "time_an_item_ms", lambda timed, _: 0.1 if timed is model else 0.01)
    examples = seeds(100, 0), seeds(held_out, 1000)
    stage = first_stage.make_first_stage(
        model, card, Recipe(first_stage_steps=steps), examples, ["sound"], 0, lambda *_: None
    )
    return save_with_card(model, card.model_copy(update={"first_stage": stage}), path).first_stage


def test_it_passes_good_items_and_neither_defects_nor_what_is_foreign(tmp_path, monkeypatch):
    assert distilled(tmp_path / "model.onnx", monkeypatch)
    grades = Grade(name="sound", outlet="accept"), Grade(name="mouldy", outlet="reject")
    grader = Grader.load(Product(model=str(tmp_path / "model.onnx"), grades=grades), Grading(threads=1))
    unseen = seeds(150, 2000, (GREEN, RED, (220, 120, 60)))
    left = (grader.score(unseen.crops, grader.hurry())[0] != grader.score(unseen.crops)[0]).any(axis=1)
    assert left[unseen.labels == 0].mean() > 0.7
    assert not left[unseen.labels != 0].any()


@pytest.mark.parametrize("lack", [{"steps": 2}, {"held_out": 40}], ids=["passes too few", "too few to tell"])
def test_none_is_kept_unless_it_is_shown_to_pay(tmp_path, monkeypatch, lack):
    assert distilled(tmp_path / "model.onnx", monkeypatch, **lack) is None
