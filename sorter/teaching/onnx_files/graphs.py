"""Adding to an ONNX graph, running it and saving it."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from sorter.config.line import Grading
from sorter.grading.card import CARD_KEY, Card, Scores
from sorter.grading.integrity import weights_checksum
from sorter.grading.looks import Look
from sorter.grading.sessions import INPUT, cpu_session
from sorter.items import Pixels

RAW_OUTPUTS = ("logits", "features")
_AXES_AS_INPUT = 18  # from this opset on, reductions take their axes as an input


class Appender:
    """The names that it makes start with `prefix`."""

    def __init__(self, graph: onnx.GraphProto, prefix: str, opset: int) -> None:
        self._graph, self._prefix, self._opset = graph, prefix, opset

    def add(self, operator: str, *inputs: str | float | np.ndarray, name: str = "", **attributes: Any) -> str:
        """Append a node whose inputs are names or constants, and give its output's name."""
        name = name or f"{self._prefix}.{len(self._graph.node)}"
        if operator.startswith("Reduce") and self._opset >= _AXES_AS_INPUT:
            inputs = (*inputs, np.array(attributes.pop("axes"), np.int64))
        names = [self._named(value, f"{name}.{place}") for place, value in enumerate(inputs)]
        self._graph.node.append(onnx.helper.make_node(operator, names, [name], name, **attributes))
        return name

    def _named(self, value: str | float | np.ndarray, name: str) -> str:
        if isinstance(value, str):
            return value
        is_index = isinstance(value, np.ndarray) and value.dtype == np.int64
        constant = np.asarray(value, np.int64 if is_index else np.float32)
        self._graph.initializer.append(onnx.numpy_helper.from_array(constant, name))
        return name


def opset_of(model: onnx.ModelProto) -> int:
    return max(int(each.version) for each in model.opset_import if each.domain in ("", "ai.onnx"))


def set_outputs(model: onnx.ModelProto, shapes: dict[str, list[str | int]]) -> None:
    del model.graph.output[:]
    for name, shape in shapes.items():
        model.graph.output.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))


def run_graph(model: onnx.ModelProto, crops: Pixels) -> list[np.ndarray]:
    return _run(cpu_session(model.SerializeToString(), Grading().threads), crops)


def look_of(model: onnx.ModelProto) -> Look:
    """For a graph that ends in scores and novelty."""
    session = cpu_session(model.SerializeToString(), Grading().threads)

    def look(crops: Pixels) -> tuple[Scores, Scores]:
        scores, novelty = _run(session, crops)
        return scores, novelty

    return look


def _run(session: Any, crops: Pixels) -> list[np.ndarray]:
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


def save_with_card(model: onnx.ModelProto, card: Card, out: Path) -> Card:
    """Whole or not at all, since a running line may load it at any moment."""
    card = card.model_copy(update={"weights_sha256": weights_checksum(model.SerializeToString())})
    onnx.helper.set_model_props(model, {CARD_KEY: card.model_dump_json()})
    unfinished = out.with_name(f"{out.name}.part")
    unfinished.write_bytes(model.SerializeToString())
    unfinished.replace(out)
    return card
