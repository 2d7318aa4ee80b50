"""What an exported classifier says about itself, and what its library's habits say."""

import ast
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import onnx

from sorter.errors import SorterError
from sorter.grading.card import CARD_KEY
from sorter.grading.classifier import MAX_MODEL_BYTES

Triple = tuple[float, float, float]
_PIXEL_TYPES = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16)


class Habits(NamedTuple):
    """How a library prepares a picture. `mean` and `std` are of red, green and blue, each from 0 to 1."""

    library: str
    mean: Triple
    std: Triple
    centre_share: float


_IMAGENET: tuple[Triple, Triple] = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# The first two write no metadata, so they cannot be told apart. YOLOv5 writes `stride` and `names`, and no `author`.
_TORCH = Habits("timm or torchvision", *_IMAGENET, 0.875)
_YOLO_V5 = Habits("YOLOv5", *_IMAGENET, 1)
_ULTRALYTICS = Habits("Ultralytics", (0, 0, 0), (1, 1, 1), 1)


@dataclass(frozen=True)
class Exported:
    path: Path
    model: onnx.ModelProto  # with one input, of items x RGB x rows x columns
    habits: Habits
    classes: tuple[str, ...]  # empty if it does not name them
    size_px: tuple[int, int] | None  # width and height
    size_is_fixed: bool
    licence: str

    @classmethod
    def read(cls, path: Path) -> Self:
        model = _load(path)
        said = {entry.key: entry.value for entry in model.metadata_props}
        if CARD_KEY in said:
            raise SorterError(f"{path} has a card already, so it needs no import. Name it in a product file.")
        if said.get("task", "classify") != "classify":
            raise SorterError(f"{path} is a model for the task `{said['task']}`. Export a classifier, such as a -cls.")
        _, _, height_px, width_px = _input_shape(model, path)
        fixed = bool(height_px and width_px)
        match _literal(said.get("imgsz")):
            case [int(rows), int(columns)] if not fixed:
                height_px, width_px = rows, columns
        names = _literal(said.get("names"))
        listed = list(names.values()) if isinstance(names, dict) else names if isinstance(names, list) else []
        size_px = (width_px, height_px) if width_px and height_px else None
        return cls(path, model, _habits(said), tuple(map(str, listed)), size_px, fixed, said.get("license", ""))


def _load(path: Path) -> onnx.ModelProto:
    if path.stat().st_size >= MAX_MODEL_BYTES:
        raise SorterError(f"{path} is over 2 GB, too large for an ONNX model. Check the path.")
    try:
        model = onnx.load(path, format="protobuf")
    except Exception as error:  # protobuf's and ONNX's errors have no common base
        raise SorterError(
            f"{path} cannot be read as an ONNX model ({error}). Export it to ONNX, and keep any .data file beside it."
        ) from None
    # Older exports list their weights as inputs too.
    weights = {each.name for each in model.graph.initializer}
    inputs = [each for each in model.graph.input if each.name not in weights]
    del model.graph.input[:]
    model.graph.input.extend(inputs)
    return model


def _input_shape(model: onnx.ModelProto, path: Path) -> list[int]:
    """0 for a side that is left open."""
    tensors = [each.type.tensor_type for each in model.graph.input]
    shapes = [[max(side.dim_value, 0) for side in tensor.shape.dim] for tensor in tensors]
    match shapes:
        case [[_, 3, _, _]] if tensors[0].elem_type in _PIXEL_TYPES and model.graph.output:
            return shapes[0]
    takes = " and ".join(" x ".join(str(side or "any") for side in shape) for shape in shapes) or "nothing"
    raise SorterError(
        f"{path} takes {takes}, where a classifier takes floats of items x 3 x rows x columns. "
        "Export one from timm, torchvision or Ultralytics."
    )


def _habits(said: dict[str, str]) -> Habits:
    if said.get("author") == "Ultralytics":
        return _ULTRALYTICS
    return _YOLO_V5 if {"stride", "names"} <= set(said) else _TORCH


def _literal(text: str | None) -> Any:
    try:
        return ast.literal_eval(text or "None")
    except (ValueError, SyntaxError, TypeError, RecursionError):
        return None
