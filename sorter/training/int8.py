"""An int8 version of an exported network, and whether it is worth having."""

import copy
import logging
import tempfile
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.numpy_helper import from_array, to_array
from onnxruntime import quantization

from sorter.grading.sessions import INPUT
from sorter.items import Ints, Pixels
from sorter.teaching.onnx_files.graphs import run_graph, time_an_item_ms

_RANGE_CROPS = 256
_MOST_TIME = 0.9  # of fp32's
_NOISE_SIGMAS = 2
_LEAST_AGREEMENT = 0.95
_WEIGHT_LEVELS = 64  # either side of zero
_FOLD = 2  # columns of the first layer's output that are worked out at once


def quantise(model: onnx.ModelProto, crops: Pixels) -> onnx.ModelProto:
    """The convolutions in int8, with ranges from the crops."""
    spaced = crops[:: max(1, len(crops) // _RANGE_CROPS)][:_RANGE_CROPS].copy()
    spaced[0, 0, :2] = [[0], [255]]  # so that the input's range is that of a pixel
    batches = ({INPUT: spaced[start : start + 8]} for start in range(0, len(spaced), 8))

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> dict[str, Any] | None:
            return next(batches, None)

    logging.disable(logging.WARNING)  # its advice on preprocessing, which the exporter has done
    try:
        with tempfile.TemporaryDirectory() as folder:
            source, result = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
            onnx.save(_with_rounded_weights(model, spaced), source)
            quantization.quantize_static(
                source,
                result,
                Reader(),
                quant_format=quantization.QuantFormat.QOperator,
                op_types_to_quantize=["Conv", "Relu", "Clip", "Add", "MaxPool", "GlobalAveragePool"],
                per_channel=True,
                reduce_range=True,  # 7-bit weights cannot saturate on a CPU without VNNI
                activation_type=quantization.QuantType.QUInt8,
                weight_type=quantization.QuantType.QInt8,
            )
            quantised = onnx.load(result)
    finally:
        logging.disable(logging.NOTSET)
    _read_pixels_directly(quantised.graph, *crops.shape[1:3])
    _drop_round_trip(quantised.graph)
    return quantised


def _with_rounded_weights(original: onnx.ModelProto, crops: Pixels) -> onnx.ModelProto:
    """Weights on the grid that int8 will put them on, and biases that make up for the mean error of that."""
    model = copy.deepcopy(original)
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    convolutions = [node for node in model.graph.node if node.op_type == "Conv" and len(node.input) == 3]
    seen = _tensors(model, {node.input[0] for node in convolutions}, crops)
    for node in convolutions:
        weights, bias = (to_array(constants[name]) for name in node.input[1:])
        step = np.abs(weights).max(axis=(1, 2, 3), keepdims=True) / _WEIGHT_LEVELS + 1e-20
        rounded = np.round(weights / step) * step
        means = seen[node.input[0]].mean(axis=(0, 2, 3)).reshape(-1, weights.shape[1], 1, 1)
        error = ((rounded - weights) * means.repeat(len(weights) // len(means), axis=0)).sum(axis=(1, 2, 3))
        for name, values in zip(node.input[1:], (rounded, bias - error), strict=True):
            constants[name].CopyFrom(from_array(values, name))
    return model


def _tensors(model: onnx.ModelProto, names: set[str], crops: Pixels) -> dict[str, np.ndarray]:
    probe = copy.deepcopy(model)
    probe.graph.output.extend(onnx.helper.make_empty_tensor_value_info(name) for name in sorted(names))
    outputs = run_graph(probe, crops[:: max(1, len(crops) // 64)])
    return {output.name: values for output, values in zip(probe.graph.output, outputs, strict=True)}


def _read_pixels_directly(graph: onnx.GraphProto, height_px: int, width_px: int) -> None:
    """Let a first layer that halves raw pixels read the crop itself, several columns at a time.

    Three channels are too few for the fast kernels, which made this layer a third of the whole. Seen as a narrower
    picture with more channels, which needs no copy, the crop gives exactly the same sums.
    """
    constants = {tensor.name: tensor for tensor in graph.initializer}
    if [node.op_type for node in graph.node[:4]] != ["Transpose", "Cast", "QuantizeLinear", "QLinearConv"]:
        return
    stem = graph.node[3]
    settings = {each.name: list(each.ints) for each in stem.attribute}
    layout = [settings[key] for key in ("kernel_shape", "strides", "pads")]
    is_raw = [to_array(constants[name]).item() for name in stem.input[1:3]] == [1, 0]
    if not is_raw or layout != [[3, 3], [2, 2], [1, 1, 1, 1]] or width_px % (2 * _FOLD):
        return
    weights = to_array(constants[stem.input[3]])
    # Output column k of a fold reads pixels 2k - 1 to 2k + 1 of it, so the first reaches into the fold before.
    wide = np.zeros((_FOLD, len(weights), 3, 3, 4 * _FOLD), weights.dtype)
    for column in range(_FOLD):
        wide[column, ..., 2 * (_FOLD + column) - 1 :][..., :3] = weights
    folded = wide.reshape(-1, 3, 3, 2, 2 * _FOLD).transpose(0, 4, 1, 2, 3).reshape(-1, 6 * _FOLD, 3, 2)
    constants[stem.input[3]].CopyFrom(from_array(folded, stem.input[3]))
    for name in (stem.input[4], stem.input[5], stem.input[8]):  # scales, zero points and biases
        constants[name].CopyFrom(from_array(np.tile(to_array(constants[name]), _FOLD), name))
    graph.initializer.append(from_array(np.array([0, height_px, -1, 6 * _FOLD]), "stem.folded_shape"))
    graph.initializer.append(from_array(np.array([0, 0, width_px // 2, len(weights)]), "stem.shape"))
    node = onnx.helper.make_node
    nodes = [
        node("Reshape", [INPUT, "stem.folded_shape"], ["stem.0"]),
        node("Transpose", ["stem.0"], ["stem.1"], perm=[0, 3, 1, 2]),
        node("QLinearConv", ["stem.1", *stem.input[1:]], ["stem.2"], strides=[2, 1], pads=[1, 1, 1, 0]),
        node("Transpose", ["stem.2"], ["stem.3"], perm=[0, 2, 3, 1]),
        node("Reshape", ["stem.3", "stem.shape"], ["stem.4"]),
        node("Transpose", ["stem.4"], stem.output, perm=[0, 3, 1, 2]),
        *graph.node[4:],
    ]
    graph.ClearField("node")
    graph.node.extend(nodes)


def _drop_round_trip(graph: onnx.GraphProto) -> None:
    """Pixels that are made floats, only to be rounded to the same bytes, are taken as they are."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for cast, rounding in pairwise(graph.node):
        if (cast.op_type, rounding.op_type) != ("Cast", "QuantizeLinear") or rounding.input[0] != cast.output[0]:
            continue
        is_raw = [to_array(constants[name]).item() for name in rounding.input[1:3]] == [1, 0]
        if is_raw and sum(cast.output[0] in node.input for node in graph.node) == 1:
            rounding.CopyFrom(onnx.helper.make_node("Identity", cast.input, rounding.output))
            graph.node.remove(cast)
        return


def int8_pays(fp32: onnx.ModelProto, int8: onnx.ModelProto, crops: Pixels, labels: Ints) -> bool:
    exact, rounded = (run_graph(model, crops)[0].argmax(axis=1) for model in (fp32, int8))
    spoilt, mended = ((exact == labels) & (rounded != labels)).sum(), ((exact != labels) & (rounded == labels)).sum()
    # Rounding tips some close calls either way. McNemar's test says whether more go wrong than chance explains.
    if spoilt - mended > _NOISE_SIGMAS * (spoilt + mended) ** 0.5 or (exact == rounded).mean() < _LEAST_AGREEMENT:
        return False
    return time_an_item_ms(int8, crops) < _MOST_TIME * time_an_item_ms(fp32, crops)
