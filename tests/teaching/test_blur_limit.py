"""A model that goes by fine detail stands less blur than one that goes by coarse."""

import numpy as np
import onnx

from sorter.grading.card import Card
from sorter.grading.classifier import Classifier
from sorter.shipped import MODELS
from sorter.teaching.onnx_files.blur_limit import measure_blur_limit
from sorter.teaching.onnx_files.graphs import Appender, set_outputs
from sorter.teaching.recipe import Augmentation, Recipe
from sorter.teaching.variation.augment import Augmenter
from sorter.teaching.variation.blur import blurred, defocus
from sorter.vision.crop import CropSpec

SIDE_PX = 32


def spotted(spot_px):
    crops, labels = np.full((40, SIDE_PX, SIDE_PX, 3), 200, np.uint8), np.arange(40) % 2
    crops[labels == 1, 12 : 12 + spot_px, 12 : 12 + spot_px] = 20
    return crops, labels


def darkest_pixel_model():
    """It calls an item spotted if any of it is under 120."""
    crops = onnx.helper.make_tensor_value_info("crops", onnx.TensorProto.UINT8, ["items", SIDE_PX, SIDE_PX, 3])
    graph = onnx.helper.make_graph([], "darkest", [crops], [])
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8)
    add = Appender(model.graph, "darkest", 17).add
    darkest = add("ReduceMin", add("Flatten", add("Cast", "crops", to=onnx.TensorProto.FLOAT)), axes=[1])
    add("Softmax", add("Gemm", darkest, np.array([[1.0, 0]]), np.array([0.0, 120])), name="scores")
    add("Mul", add("ReduceMin", darkest, axes=[1], keepdims=0), 0, name="novelty")
    set_outputs(model, {"scores": ["items", 2], "novelty": ["items"]})
    return model


def test_the_limit_is_the_blur_at_which_the_defects_begin_to_pass():
    card = Card(classes=("sound", "spotted"), crop=CropSpec(width_px=SIDE_PX, height_px=SIDE_PX))
    fine, coarse = (measure_blur_limit(darkest_pixel_model(), card, *spotted(spot_px)) for spot_px in (2, 5))
    # A square keeps 80 of its 180 levels up to a sigma of 0.52 of its side, and a smear of 2.25 sides.
    assert 0.85 < fine.defocus_px < 1.04 and 2.2 < coarse.defocus_px < 2.6
    assert 3.4 < fine.motion_px < 4.5 and 9 < coarse.motion_px < 11.3


def test_blurring_lets_none_of_the_mask_into_the_item():
    crop = np.zeros((SIDE_PX, SIDE_PX, 3), np.uint8)
    crop[8:20, 8:20] = 200
    assert np.array_equal(blurred(crop, defocus(2)), crop)


def test_training_shows_its_share_of_crops_far_out_of_focus():
    crops = spotted(2)[0][1::2].repeat(10, axis=0)
    shown = Augmenter(Recipe(augment=Augmentation(blurred=0.3)), np.random.default_rng(0)).roughened(crops)
    assert 0.2 < np.mean(shown.min(axis=(1, 2, 3)) > 30) < 0.4


def test_the_shipped_models_say_how_much_blur_they_stand():
    assert Classifier(MODELS / "peanut-kernels.onnx").card.blur_limit
