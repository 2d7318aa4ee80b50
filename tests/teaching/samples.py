"""Drawn seeds, class folders of them, and a model small enough to predict by hand."""

import cv2
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from typer.testing import CliRunner

from sorter.cli.app import app
from sorter.grading.card import CARD_KEY, Card
from sorter.vision.crop import CropSpec

GREEN, RED, BLUE = (60, 200, 60), (60, 60, 200), (255, 0, 0)
CROP = CropSpec(width_px=48, height_px=32, mm_per_px=0.5)


def seed_photo(number=0, colour=GREEN, background=(0, 0, 0), axes_px=(30, 16), size_px=(100, 80), angle_deg=None):
    """One mottled oval. Each number gives another."""
    random = np.random.default_rng(number)
    mask = np.zeros(size_px[::-1], np.uint8)
    angle_deg = random.uniform(0, 180) if angle_deg is None else angle_deg
    cv2.ellipse(mask, (size_px[0] // 2, size_px[1] // 2), axes_px, angle_deg, 0, 360, 1, -1)
    mottle = cv2.resize(random.uniform(0.85, 1.15, (8, 8)), size_px)[..., None]
    return np.where(mask[..., None], mottle * colour, background).clip(0, 255).astype(np.uint8)


def save(picture, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture[..., ::-1]).save(path, **options)
    return path


def write_classes(folder, count=10, first=0, name="{label}_{number}.png", **colours):
    """Keywords are the classes and their colours."""
    number = first
    for label, colour in (colours or {"sound": GREEN, "mouldy": RED}).items():
        for _ in range(count):
            save(seed_photo(number, colour), folder / label / name.format(label=label, number=number))
            number += 1
    return folder


def write_colour_model(path, classes=("sound", "mouldy"), **card):
    """It gives the first class to what is more green than red, and the second to the rest."""
    weights = np.array([[0, 0], [0.1, 0], [0, 0.1]], np.float32)
    nodes = [
        helper.make_node("Cast", ["crops"], ["pixels"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMean", ["pixels"], ["colour"], axes=[1, 2], keepdims=0),
        helper.make_node("MatMul", ["colour", "weights"], ["logits"]),
        helper.make_node("Softmax", ["logits"], ["scores"]),
        helper.make_node("ReduceMin", ["scores"], ["novelty"], axes=[1], keepdims=0),
    ]
    graph = helper.make_graph(
        nodes,
        "colour",
        [helper.make_tensor_value_info("crops", TensorProto.UINT8, ["items", CROP.height_px, CROP.width_px, 3])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("scores", "novelty")],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    fields = {"classes": classes, "crop": CROP, "photo_mm_per_px": 0.25} | card
    helper.set_model_props(model, {CARD_KEY: Card(**fields).model_dump_json()})
    onnx.save(model, path)
    return path


def sorter(*arguments):
    """Run a command. A SorterError is raised, not printed."""
    return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)
