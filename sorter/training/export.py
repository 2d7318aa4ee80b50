"""From a trained network to an ONNX graph that gives the same answers."""

import io
import warnings

import numpy as np
import onnx
import torch
from torch import nn

from sorter.errors import SorterError
from sorter.grading.sessions import INPUT
from sorter.items import Pixels
from sorter.teaching.onnx_files.graphs import RAW_OUTPUTS, run_graph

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
