"""From a trained network to an ONNX graph that gives the same answers."""

import io
import time
import warnings

import numpy as np
import onnx
import torch
from torch import nn

from sorter.errors import SorterError
from sorter.grading.sessions import INPUT, cpu_session
from sorter.items import Pixels

RAW_OUTPUTS = ("logits", "features")
_OPSET = 17
_CHECKED_CROPS = 8
_TOLERANCE = 0.005  # of the largest output


def export_network(network: nn.Module, crops: Pixels) -> onnx.ModelProto:
    """Checked against torch on some of the crops."""
    sample = np.ascontiguousarray(crops[:: max(1, len(crops) // _CHECKED_CROPS)][:_CHECKED_CROPS])
    network.eval()
    with torch.no_grad():
        expected = network(torch.from_numpy(sample))
    names, file = list(RAW_OUTPUTS), io.BytesIO()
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


def time_an_item_ms(model: onnx.ModelProto, crops: Pixels) -> float:
    """The best of a few batches, on one thread."""
    session, batch = cpu_session(model.SerializeToString(), 1), crops[:20]
    times_s: list[float] = []
    while len(times_s) < 20 and sum(times_s) < 0.5:
        started_s = time.perf_counter()
        session.run(None, {INPUT: batch})
        times_s.append(time.perf_counter() - started_s)
    return 1000 * min(times_s) / len(batch)
