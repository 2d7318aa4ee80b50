"""Exports are built by hand here, with the inputs, outputs and metadata that each library writes."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from scipy.special import softmax

from sorter.config.product import load_product
from sorter.errors import SorterError
from sorter.grading.classifier import Classifier
from tests.teaching.samples import GREEN, RED, save, seed_photo, sorter, write_classes

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PLAIN = (0, 0, 0), (1, 1, 1)
NAMES = {"stride": "32", "names": "{0: 'mouldy', 1: 'sound'}"}
ULTRALYTICS = NAMES | {"author": "Ultralytics", "task": "classify", "imgsz": "[32, 32]"}
WEIGHTS = np.array([[4, -4], [-4, 4], [0.5, 0]], np.float32)  # red is the first class, and green the second
CROPS = np.stack(
    [seed_photo(n, colour, axes_px=(14, 9), size_px=(32, 32)) for n, colour in enumerate([RED, GREEN] * 3)]
)


def export(path, *, batch="batch", side=32, opset=17, said=None, half=False, weights=WEIGHTS):
    """A linear layer on the mean colour. For a fixed batch, that number is built into its shapes."""
    kind, numbers = (TensorProto.FLOAT16, np.float16) if half else (TensorProto.FLOAT, np.float32)
    nodes = [
        helper.make_node("GlobalAveragePool", ["images"], ["pooled"]),
        helper.make_node("Reshape", ["pooled", "shape"], ["features"]),
        helper.make_node("MatMul", ["features", "weights"], ["logits"]),
        helper.make_node("Softmax" if said and "author" in said else "Identity", ["logits"], ["scores"]),
    ]
    constants = {"weights": weights.astype(numbers), "shape": np.array([batch if batch != "batch" else -1, 3])}
    graph = helper.make_graph(
        nodes,
        "net",
        [helper.make_tensor_value_info("images", kind, [batch, 3, side, side])],
        [helper.make_tensor_value_info("scores", kind, [batch, weights.shape[1]])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
    helper.set_model_props(model, said or {})
    onnx.save(model, path)
    return path


def imported(source, *arguments):
    result = sorter("import", source, "--out", source.with_name("ours.onnx"), *arguments)
    assert result.exit_code == 0, result.output
    return Classifier(source.with_name("ours.onnx")), result


@pytest.mark.parametrize(
    ("kind", "arguments", "levels"),
    [
        ({}, ["--classes", "mouldy, sound"], IMAGENET),
        ({"batch": 1, "opset": 20}, ["--classes", "mouldy,sound"], IMAGENET),
        (
            {"side": "any"},
            ["--classes", "mouldy,sound", "--size", "32", "--mean", "0.5", "--std", ".5,.5,.5"],
            (0.5, 0.5),
        ),
        ({"batch": 1, "opset": 12, "said": ULTRALYTICS}, [], PLAIN),
        ({"side": "any", "said": ULTRALYTICS, "half": True}, ["--classes", "sound,mouldy"], PLAIN),
        ({"said": NAMES}, [], IMAGENET),  # YOLOv5
    ],
)
def test_an_imported_model_gives_the_probabilities_of_its_own_library(tmp_path, kind, arguments, levels):
    classifier, _ = imported(export(tmp_path / "theirs.onnx", **kind), *arguments)
    colours = (CROPS[..., ::-1].mean(axis=(1, 2)) / 255 - levels[0]) / levels[1]
    assert classifier.card.classes == ("mouldy", "sound")
    assert classifier.run(CROPS)[0] == pytest.approx(softmax(colours @ WEIGHTS, axis=1), abs=0.002)


@pytest.mark.parametrize("kind", [{}, {"batch": 1, "opset": 20}])
def test_labelled_pictures_give_accuracy_an_operating_point_and_novelty(tmp_path, kind):
    folder = write_classes(tmp_path / "labelled", 19)
    for number in range(2):
        save(seed_photo(90 + number, GREEN), folder / "mouldy" / f"misfiled{number}.png")
    source = export(tmp_path / "theirs.onnx", **kind)
    classifier, result = imported(source, "--classes", "mouldy,sound", "--pictures", folder)
    assert "Accuracy on 40 held-out pictures: 95.0%" in result.stdout
    assert classifier.card.held_out and "loses" in result.stdout and "will not arm" not in result.stdout

    colours = {"a": GREEN, "b": RED, "c": (220, 60, 60)}
    photos = [save(seed_photo(200, colour), tmp_path / f"{name}.png") for name, colour in colours.items()]
    report = json.loads(sorter("grade", *photos, "--product", tmp_path / "ours.yaml", "--json").stdout)
    assert [item["grade"] for item in report["items"]] == ["sound", "mouldy", "foreign-matter"]


def test_classes_in_the_wrong_order_are_pointed_out(tmp_path):
    arguments = "--classes", "sound,mouldy", "--pictures", write_classes(tmp_path / "labelled", 5)
    _, result = imported(export(tmp_path / "theirs.onnx"), *arguments)
    assert "With --classes mouldy,sound the accuracy is 100.0%" in result.stderr


def test_a_model_that_goes_by_the_background_is_pointed_out_and_can_have_whole_pictures(tmp_path):
    for number in range(12):
        name, ground = ("sound", GREEN) if number % 2 else ("mouldy", RED)
        save(seed_photo(number, (230, 230, 230), ground, (20, 12)), tmp_path / "labelled" / name / f"{number}.png")
    arguments = export(tmp_path / "theirs.onnx"), "--classes", "mouldy,sound", "--pictures", tmp_path / "labelled"
    assert "On the whole pictures its accuracy is 100.0%" in imported(*arguments)[1].stderr
    assert imported(*arguments, "--whole-picture")[0].card.scores["validation"]["accuracy"] == 1


def test_a_thousand_classes_come_from_a_file_and_make_a_product(tmp_path):
    (tmp_path / "names.txt").write_text("\r\n".join(f"花生, {n}" for n in range(1000)) + "\r\n\r\n", "utf-8-sig")
    source = export(tmp_path / "theirs.onnx", weights=np.ones((3, 1000)))
    classifier, _ = imported(source, "--classes", tmp_path / "names.txt", "--good", "花生, 0")
    assert len(classifier.card.classes) == 1000
    assert [grade.outlet for grade in load_product(tmp_path / "ours.yaml").grades] == ["accept", "reject"]


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ({}, [], "does not name its classes"),
        ({}, ["--classes", "a,b,c"], "has 2 outputs, and 3 classes"),
        ({}, ["--classes", "a,A"], "Two classes"),
        ({}, ["--classes", "a,b", "--size", "64"], "only pictures of 32x32"),
        ({}, ["--classes", "a,b", "--mean", "123.7,116.3,103.5"], "from 0 to 1"),
        ({}, ["--classes", "a,b", "--std", "0"], "--std is 0"),
        ({"side": "any"}, ["--classes", "a,b"], "Give --size"),
        ({"side": "any"}, ["--classes", "a,b", "--size", "9000"], "1,024 pixels"),
        ({"batch": 8}, ["--classes", "a,b"], "batch of 1"),
        ({"said": ULTRALYTICS | {"task": "detect"}}, [], "Export a classifier"),
    ],
)
def test_what_does_not_fit_is_refused_and_nothing_is_written(tmp_path, kind, arguments, message):
    source = export(tmp_path / "theirs.onnx", **kind)
    with pytest.raises(SorterError, match=message):
        imported(source, *arguments)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 a torch checkpoint"])
def test_a_file_that_is_not_onnx_is_refused(tmp_path, content):
    (tmp_path / "best.pt").write_bytes(content)
    with pytest.raises(SorterError, match="Export"):
        imported(tmp_path / "best.pt", "--classes", "a,b")
