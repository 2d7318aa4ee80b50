import json

import cv2
import numpy as np
import pytest
import torch
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from sorter.training.features import FEATURE_NAMES, measure_features
from sorter.training.measured import fit_measured
from tests.teaching.samples import GREEN, RED, save, seed_photo, sorter, write_classes


def features_of(crop):
    return dict(zip(FEATURE_NAMES, measure_features(torch.from_numpy(crop[None]))[0].tolist(), strict=True))


def test_the_features_of_a_plain_oval_are_its_known_ones():
    found = features_of(cv2.ellipse(np.zeros((64, 96, 3), np.uint8), (48, 32), (40, 20), 0, 0, 360, (51, 102, 204), -1))
    assert len(found) == 28
    assert [found[f"mean of {name}"] for name in ("blue", "red", "saturation")] == pytest.approx([0.2, 0.8, 0.75], 1e-3)
    sizes = np.exp([found[name] for name in ("area", "perimeter", "length", "width", "elongation")])
    assert sizes == pytest.approx([np.pi * 40.5 * 20.5, 197, 81, 41, 2], rel=0.07)
    assert found["rectangularity"] == pytest.approx(np.pi / 4, abs=0.04)
    assert found["lopsidedness"] == pytest.approx(0, abs=0.01)
    assert found["homogeneity at 1 px"] == pytest.approx(1)


def test_texture_tells_grain_from_shading():
    shaded = np.linspace(40, 240, 48).astype(np.uint8)[:, None].repeat(3, axis=1)[None].repeat(32, axis=0)
    grainy = np.random.default_rng(0).permutation(shaded.reshape(-1, 3)).reshape(shaded.shape)
    smooth, rough = features_of(shaded), features_of(grainy)
    assert (smooth["correlation at 1 px"], rough["correlation at 1 px"]) == pytest.approx((1, 0), abs=0.08)
    assert smooth["entropy"] == pytest.approx(rough["entropy"])


def test_an_empty_crop_has_finite_features():
    assert np.isfinite(list(features_of(np.zeros((16, 16, 3), np.uint8)).values())).all()


@pytest.mark.parametrize(
    ("kind", "reference"),
    [
        ("knn", KNeighborsClassifier(7, weights=lambda distances: (distances**2 + 0.1) ** -0.5)),
        ("svm", SVC(C=3, gamma=1 / 28)),
    ],
)
def test_they_answer_as_scikit_learn_does(kind, reference):
    crops = np.stack([seed_photo(number, size_px=(64, 40), angle_deg=0) for number in range(120)])
    labels = np.random.default_rng(0).integers(2, size=80)
    logits, features = fit_measured(kind, crops[:80], labels, 2)(torch.from_numpy(crops))
    expected = reference.fit(features[:80].numpy(), labels).predict(features[80:].numpy())
    assert set(expected) == {0, 1}
    assert logits[80:].argmax(1).tolist() == expected.tolist()


@pytest.mark.parametrize(("kind", "colours"), [("knn", {}), ("svm", {}), ("svm", {"mouldy": RED})])
def test_they_train_export_and_grade(tmp_path, kind, colours):
    folder, model = write_classes(tmp_path / "set", 20, **colours), tmp_path / "model.onnx"
    sorter("train", folder, "--recipe", f"wheat-{kind}", "--out", model)
    tray = save(np.hstack([seed_photo(90, RED), seed_photo(91, GREEN)]), tmp_path / "tray.png")
    items = json.loads(sorter("grade", tray, "--product", model.with_suffix(".yaml"), "--json").stdout)["items"]
    red, green = sorted(items, key=lambda item: item["x_px"])
    assert red["class"] == "mouldy"
    assert green["grade"] == "foreign-matter" if colours else green["class"] == "sound"
