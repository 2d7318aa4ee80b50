"""From a trained network to an ONNX graph that gives the same answers, and to an int8 one where that pays."""

import io
import logging
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from torch import nn

from sorter.errors import SorterError
from sorter.grading.sessions import INPUT, cpu_session
from sorter.items import Ints, Pixels

RAW_OUTPUTS = ("logits", "features", "strangeness")
_OPSET = 17
_CHECKED_CROPS = 8
_TOLERANCE = 0.005  # of the largest output
_INT8_RANGE_CROPS = 256
_INT8_MOST_TIME = 0.9  # of fp32's
_INT8_MOST_LOSS = 0.005  # of accuracy; less than this is noise on any validation set
_INT8_LEAST_AGREEMENT = 0.96


def export_network(network: nn.Module, crops: Pixels) -> onnx.ModelProto:
    """Checked against torch on some of the crops."""
    sample = np.ascontiguousarray(crops[:: max(1, len(crops) // _CHECKED_CROPS)][:_CHECKED_CROPS])
    network.eval()
    with torch.no_grad():
        expected = network(torch.from_numpy(sample))
    names, file = list(RAW_OUTPUTS[: len(expected)]), io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # this exporter is deprecated, but takes a tenth of its successor's time
        torch.onnx.export(
            network,
            (torch.from_numpy(sample[:1]),),
            file,  # type: ignore[arg-type]
            input_names=[INPUT],
            output_names=names,
            dynamic_axes={name: {0: "items"} for name in (INPUT, *names)},
            opset_version=_OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(file.getvalue())
    for name, wanted, given in zip(names, expected, run_graph(model, sample), strict=True):
        if not np.allclose(given, wanted.numpy(), 0, _TOLERANCE * max(1, wanted.abs().max().item())):
            raise SorterError(f"The exported network's {name} differ from torch's. Use another network.")
    return model


def run_graph(model: onnx.ModelProto, crops: Pixels) -> list[np.ndarray]:
    session = cpu_session(model.SerializeToString(), torch.get_num_threads())
    batches = [session.run(None, {INPUT: crops[start : start + 16]}) for start in range(0, len(crops), 16)]
    return [np.concatenate(output) for output in zip(*batches, strict=True)]


def quantise(model: onnx.ModelProto, crops: Pixels) -> onnx.ModelProto:
    """The convolutions in int8, with ranges from the crops."""
    spaced = crops[:: max(1, len(crops) // _INT8_RANGE_CROPS)][:_INT8_RANGE_CROPS].copy()
    spaced[0, 0, :2] = [[0], [255]]  # so that the input's range is that of a pixel
    batches = ({INPUT: spaced[start : start + 8]} for start in range(0, len(spaced), 8))

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> dict[str, Any] | None:
            return next(batches, None)

    logging.disable(logging.WARNING)  # its advice on preprocessing, which the exporter has done
    try:
        with tempfile.TemporaryDirectory() as folder:
            source, result = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
            onnx.save(model, source)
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
    _skip_float_pixels(quantised.graph)
    return quantised


def _skip_float_pixels(graph: onnx.GraphProto) -> None:
    """Pixels that are cast to float only to be quantised back to themselves go straight on."""
    casts = {node.output[0]: node for node in graph.node if node.op_type == "Cast"}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "QuantizeLinear" and node.input[0] in casts:
            cast = casts[node.input[0]]
            scale, zero = (onnx.numpy_helper.to_array(constants[name]) for name in node.input[1:])
            if scale == 1 and zero == 0:
                node.CopyFrom(onnx.helper.make_node("Identity", cast.input, node.output))
                graph.node.remove(cast)
            return


def int8_pays(fp32: onnx.ModelProto, int8: onnx.ModelProto, crops: Pixels, labels: Ints) -> bool:
    exact, rounded = (run_graph(model, crops)[0].argmax(axis=1) for model in (fp32, int8))
    loss = (exact == labels).mean() - (rounded == labels).mean()
    if loss > _INT8_MOST_LOSS or (exact == rounded).mean() < _INT8_LEAST_AGREEMENT:
        return False
    return time_an_item_ms(int8, crops) < _INT8_MOST_TIME * time_an_item_ms(fp32, crops)


def time_an_item_ms(model: onnx.ModelProto, crops: Pixels) -> float:
    """The best of a few batches, on one thread."""
    session, batch = cpu_session(model.SerializeToString(), 1), crops[:20]
    times_s: list[float] = []
    while len(times_s) < 20 and sum(times_s) < 0.5:
        started_s = time.perf_counter()
        session.run(None, {INPUT: batch})
        times_s.append(time.perf_counter() - started_s)
    return 1000 * min(times_s) / len(batch)
