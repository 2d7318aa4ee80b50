"""A model whose weights were damaged on disk is refused, with or without a checksum in its card."""

import json

import numpy as np
import onnx
import pytest

from sorter import shipped
from sorter.config.line import Grading
from sorter.errors import SorterError
from sorter.grading.card import CARD_KEY
from sorter.grading.classifier import Classifier
from sorter.grading.integrity import weights_are_whole, weights_checksum

SHIPPED = sorted(shipped.MODELS.glob("*.onnx"))


def load(content, folder):
    (folder / "model.onnx").write_bytes(content)
    return Classifier(folder / "model.onnx", Grading(threads=1, provider="cpu"))


def as_a_users_own(path, **fields):
    model = onnx.load(path)
    card = json.loads(model.metadata_props[0].value) | {"notes": "mine", "weights_sha256": None} | fields
    onnx.helper.set_model_props(model, {CARD_KEY: json.dumps(card)})
    return model.SerializeToString()


def with_zeros(content, start, count=4096):
    return content[:start] + bytes(count) + content[start + count :]


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_4_kb_of_zeros_never_pass_even_with_no_checksum(path, tmp_path):
    content = as_a_users_own(path)
    load(content, tmp_path)
    for start in np.random.default_rng(0).integers(len(content) - 4096, size=40).tolist():
        with pytest.raises(SorterError, match="damaged"):
            load(with_zeros(content, start), tmp_path)


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_one_wrong_bit_is_found_in_a_shipped_model_and_by_a_cards_checksum(path, tmp_path):
    weights = max((tensor.raw_data for tensor in onnx.load(path).graph.initializer), key=len)
    for content in (path.read_bytes(), as_a_users_own(path, weights_sha256=weights_checksum(path.read_bytes()))):
        load(content, tmp_path)
        damaged = bytearray(content)
        damaged[content.index(weights) + 400] ^= 1
        with pytest.raises(SorterError, match="not as they were saved"):
            load(damaged, tmp_path)


def test_the_zeros_of_dead_channels_and_of_whole_tensors_are_no_damage():
    weights = np.ones((8, 512, 3, 3), np.int8)
    weights[2:4] = weights[1, -1, -1] = 0
    tensors = [
        onnx.numpy_helper.from_array(weights, "weights"),
        onnx.numpy_helper.from_array(np.zeros(2048, np.float32), "bias"),
        onnx.helper.make_tensor("zero points", onnx.TensorProto.INT8, [4096], [0] * 4096),
    ]
    content = onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [], tensors)).SerializeToString()
    assert weights_are_whole(content, "", None)
    assert not weights_are_whole(with_zeros(content, 5 * 4608), "", None)
