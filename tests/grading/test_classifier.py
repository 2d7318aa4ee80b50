import hashlib
import json
import os
import tarfile
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest

from sorter import shipped
from sorter.config.line import Grading
from sorter.daemon.service import take_priority
from sorter.errors import SorterError
from sorter.grading.card import CARD_KEY, CARD_VERSION, known_crops
from sorter.grading.classifier import Classifier
from sorter.grading.sessions import FixedBatches, cpu_session, require_cuda
from tests.teaching.samples import write_colour_model

MODEL = shipped.MODELS / "peanut-pods.onnx"


@pytest.fixture(scope="module")
def classifier():
    return Classifier(MODEL, Grading(threads=1))


@pytest.fixture(scope="module")
def crops(classifier):
    shades = np.random.default_rng(0).uniform(0.3, 1, (150, 1, 1, 3))
    return (known_crops(classifier.card.crop)[0] * shades).astype(np.uint8)


def has_gpu():
    try:
        require_cuda()
    except RuntimeError:
        return False
    return True


def with_card(folder, change):
    model = onnx.load(MODEL)
    card = change(json.loads(model.metadata_props[0].value))
    onnx.helper.set_model_props(model, {} if card is None else {CARD_KEY: json.dumps(card)})
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


@pytest.mark.parametrize("count", [0, 1, 64, 150])
def test_an_answer_does_not_depend_on_its_batch(classifier, crops, count):
    scores, novelty = classifier.run(crops[:count])
    assert scores.shape == (count, 6)
    assert novelty.shape == (count,)
    for index in range(0, count, 21):
        alone = classifier.run(crops[index : index + 1])
        np.testing.assert_allclose(alone[0][0], scores[index], atol=1e-4)
        np.testing.assert_allclose(alone[1][0], novelty[index], atol=1e-2)


def test_fixed_batches_give_the_plain_answers(classifier, crops):
    batches = FixedBatches(cpu_session(MODEL.read_bytes(), 1), classifier.card, "cpu")
    parts = [crops[:64], crops[70:73], crops[80:81], crops[90:94]]
    for part, given in zip(parts, [batches.run(part) for part in parts], strict=True):
        for output, expected in zip(given, classifier.run(part), strict=True):
            np.testing.assert_allclose(output, expected, atol=1e-2)


def test_the_thread_that_drives_a_gpu_is_given_priority(classifier, monkeypatch):
    before, hurried = set(threading.enumerate()), []
    batches = FixedBatches(cpu_session(MODEL.read_bytes(), 1), classifier.card, "cpu")
    (thread,) = set(threading.enumerate()) - before
    monkeypatch.setattr(os, "sched_setscheduler", lambda thread_id, *_: hurried.append(thread_id))
    take_priority()
    assert thread.native_id in hurried
    del batches
    thread.join(10)
    assert not thread.is_alive()


def test_the_digest_is_the_files(classifier):
    assert classifier.digest == hashlib.sha256(MODEL.read_bytes()).hexdigest()


def test_cuda_is_refused_without_a_gpu_and_leaves_int8_on_the_cpu():
    if has_gpu():
        assert Classifier(MODEL, Grading(provider="cuda")).provider == "cpu"
    else:
        with pytest.raises(SorterError, match=r"asks for CUDA.*provider: cpu"):
            Classifier(MODEL, Grading(provider="cuda"))


def test_auto_uses_a_gpu_only_if_there_is_one(tmp_path):
    write_colour_model(tmp_path / "fp32.onnx")
    assert Classifier(tmp_path / "fp32.onnx").provider == ("cuda" if has_gpu() else "cpu")


def test_a_model_of_version_1_is_cropped_and_graded_as_it_was_taught(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "stored" / "first-cards.tar.xz") as archive:
        archive.extract("./model.onnx", tmp_path, filter="data")
    card = Classifier(tmp_path / "model.onnx").card
    assert (card.version, card.crop.rim_px, card.crop.backdrop_bgr, card.second_look_below) == (1, 0, None, 0)


def test_only_close_calls_get_more_looks_and_version_2_gets_two_at_most(classifier, crops, tmp_path):
    crops = crops.copy()
    crops[:, :14] = crops[:, 36:] = 0  # as slim as a pod, so that the model is in doubt
    crops[:, :24, :40] //= 2
    looks = np.array([classifier.run(np.flip(crops, axes).copy())[0] for axes in ((), (1, 2), (1,), (2,))])
    one, two, four = looks[0], looks[:2].mean(axis=0), looks.mean(axis=0)
    close = one.max(axis=1) < (second_below := float(np.quantile(one.max(axis=1), 0.7)))
    closer = close & (two.max(axis=1) < (four_below := float(np.quantile(two[close].max(axis=1), 0.7))))
    twice = np.where(close[:, None], two, one)
    fully = np.where(closer[:, None], four, twice)
    assert min(np.abs(twice - one).max(), np.abs(fully - twice).max()) > 0.01
    for changes, expected in (({"version": 2}, twice), ({"version": 3, "four_looks_below": four_below}, fully)):
        path = with_card(tmp_path, lambda card, changes=changes: card | {"second_look_below": second_below} | changes)
        np.testing.assert_allclose(Classifier(path).run(crops)[0], expected, atol=1e-4)


@pytest.mark.parametrize("content", [b"", b"grades: []", MODEL.read_bytes()[:50_000]], ids=["empty", "text", "cut"])
def test_a_damaged_file_is_refused(tmp_path, content):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(SorterError, match="damaged or is not an ONNX model"):
        Classifier(tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda card: None, "has no card"),
        (lambda card: {"version": CARD_VERSION + 1}, "Update sorter"),
        (lambda card: [], "card .* is damaged"),
        (lambda card: card | {"classes": ["a", "b"]}, "card .* is damaged"),
        (lambda card: {"classes": ["a", "b"], "crop": card["crop"]}, "a score for each"),
        (lambda card: card | {"crop": {"width_px": 24, "height_px": 24}}, "does not run as its card says"),
    ],
)
def test_a_card_that_does_not_fit_is_refused(tmp_path, change, message):
    with pytest.raises(SorterError, match=message):
        Classifier(with_card(tmp_path, change))


def test_damaged_weights_fail_the_known_inputs(tmp_path):
    model = onnx.load(with_card(tmp_path, lambda card: card | {"weights_sha256": None}))
    stem = next(tensor for tensor in model.graph.initializer if len(tensor.dims) == 4)
    stem.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(stem)[::-1], stem.name))
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.raises(SorterError, match="wrong answers to its known inputs"):
        Classifier(tmp_path / "model.onnx")
