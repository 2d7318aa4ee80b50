"""A graph around an exported network, which takes our crops and gives logits and features for any number of them."""

import copy

import numpy as np
import onnx
from onnx import TensorProto, helper

from sorter.errors import SorterError
from sorter.grading.card import known_crops
from sorter.grading.sessions import INPUT
from sorter.teaching.importing.exported import Exported, Habits
from sorter.teaching.onnx_files.graphs import RAW_OUTPUTS, Appender, opset_of, run_graph
from sorter.vision.crop import CropSpec

_LEAST_IR_VERSION = 4  # before it, weights must be inputs
_AFTER_THE_HEAD = ("Softmax", "LogSoftmax", "Add", "Cast", "Identity", "Flatten", "Reshape")
_TOLERANCE = 0.01


def wrap(exported: Exported, crop: CropSpec, habits: Habits) -> onnx.ModelProto:
    """Its outputs are RAW_OUTPUTS."""
    crops = known_crops(crop)
    model = _with_our_input(exported.model, crop, habits)
    answer = model.graph.output[0].name
    try:
        [scores] = run_graph(_giving(copy.deepcopy(model), answer), crops[:1])
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise SorterError(
            f"{exported.path} does not run on one picture of {crop.width_px}x{crop.height_px} ({error}). "
            "Check --size, and export it with a batch of 1 or a dynamic batch."
        ) from None
    if scores.ndim != 2 or len(scores) != 1 or not np.isfinite(scores).all():
        raise SorterError(
            f"{exported.path} gives {' x '.join(map(str, scores.shape))} values for one picture, where a classifier "
            "gives one number for each class. Export a classifier, with a batch of 1 or a dynamic batch."
        )

    graph = Appender(model.graph, "raw", opset_of(model))
    features = graph.add("Cast", _head_input(model.graph) or answer, to=TensorProto.FLOAT)
    graph.add("Flatten", features, name=RAW_OUTPUTS[1])
    logits = graph.add("Cast", answer, to=TensorProto.FLOAT)
    if scores.min() >= 0 and abs(scores.sum() - 1) < _TOLERANCE:  # Ultralytics gives probabilities
        logits = graph.add("Log", graph.add("Add", logits, 1e-30))
    graph.add("Identity", logits, name=RAW_OUTPUTS[0])
    _giving(model, *RAW_OUTPUTS)
    return model if _takes_batches(model, crops) else _one_at_a_time(model, crop)


def _with_our_input(source: onnx.ModelProto, crop: CropSpec, habits: Habits) -> onnx.ModelProto:
    network = onnx.compose.add_prefix_graph(source.graph, "imported.")
    taken = network.input[0]
    shape: list[str | int] = ["items", crop.height_px, crop.width_px, 3]
    inputs = [helper.make_tensor_value_info(INPUT, TensorProto.UINT8, shape)]
    whole = helper.make_graph([], "imported", inputs, list(network.output), list(network.initializer))
    graph = Appender(whole, "preparing", opset_of(source))
    planes = graph.add("Transpose", graph.add("Cast", INPUT, to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
    rgb = graph.add("Gather", planes, np.array([2, 1, 0], np.int64), axis=1)
    mean, std = (255.0 * np.reshape(values, (1, 3, 1, 1)) for values in (habits.mean, habits.std))
    normalised = graph.add("Div", graph.add("Sub", rgb, mean), std)
    graph.add("Cast", normalised, to=taken.type.tensor_type.elem_type, name=taken.name)
    whole.node.extend(network.node)
    return helper.make_model(
        whole,
        opset_imports=source.opset_import,
        functions=source.functions,
        ir_version=max(source.ir_version, _LEAST_IR_VERSION),
    )


def _giving(model: onnx.ModelProto, *names: str) -> onnx.ModelProto:
    del model.graph.output[:]
    model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)
    return model


def _head_input(graph: onnx.GraphProto) -> str | None:
    """What the last linear layer is given. It tells more of a strange item than the logits do."""
    makers = {output: node for node in graph.node for output in node.output}
    name = graph.output[0].name
    while (node := makers.get(name)) and (computed := [each for each in node.input if each in makers]):
        name = computed[0]
        if node.op_type in ("Gemm", "MatMul"):
            return str(name)
        if node.op_type not in _AFTER_THE_HEAD:
            break
    return None


def _takes_batches(model: onnx.ModelProto, crops: np.ndarray) -> bool:
    """An export for a batch of one may have that number built into its shapes."""
    try:
        together = run_graph(model, crops)
    except Exception:
        return False
    alone = run_graph(model, crops[-1:])
    return all(
        all_rows.shape == (len(crops), *row.shape[1:]) and np.allclose(all_rows[-1], row[0], _TOLERANCE, _TOLERANCE)
        for all_rows, row in zip(together, alone, strict=True)
    )


def _one_at_a_time(model: onnx.ModelProto, crop: CropSpec) -> onnx.ModelProto:
    """The graph becomes the body of a loop over the crops."""
    whole, opset = model.graph, opset_of(model)
    one_crop = helper.make_tensor_value_info(INPUT, TensorProto.UINT8, [1, crop.height_px, crop.width_px, 3])
    rows = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in RAW_OUTPUTS]
    body = helper.make_graph(list(whole.node), "each", [one_crop], rows, list(whole.initializer))
    onnx.compose.add_prefix_graph(body, "each.", inplace=True)
    del whole.node[:], whole.initializer[:]

    graph = Appender(whole, "loop", opset)
    apart = graph.add("Reshape", INPUT, np.array([-1, 1, crop.height_px, crop.width_px, 3], np.int64))
    stacked = [f"loop.{name}" for name in RAW_OUTPUTS]
    whole.node.append(helper.make_node("Scan", [apart], stacked, "loop", body=body, num_scan_inputs=1))
    for source, name in zip(stacked, RAW_OUTPUTS, strict=True):
        graph.add("Flatten", source, name=name)
    return model
