"""From an exported classifier to a model file. Labelled pictures give it calibrated scores, novelty and thresholds."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from scipy.optimize import linear_sum_assignment

from sorter.errors import SorterError
from sorter.grading.card import Answers, Card, known_crops
from sorter.grading.sessions import OUTPUTS
from sorter.items import Ints
from sorter.teaching.evaluation.metrics import accuracy_interval, confusion_matrix, validation_figures
from sorter.teaching.importing.exported import Exported, Habits
from sorter.teaching.importing.wrapping import wrap
from sorter.teaching.onnx_files.blur_limit import measure_blur_limit
from sorter.teaching.onnx_files.graphs import (
    RAW_OUTPUTS,
    Appender,
    opset_of,
    run_graph,
    save_with_card,
    set_outputs,
    time_an_item_ms,
)
from sorter.teaching.onnx_files.scoring import add_scoring
from sorter.teaching.sets.dataset import Dataset, Progress, load_dataset
from sorter.teaching.sets.splits import split
from sorter.teaching.variation.strangers import make_strangers
from sorter.vision.crop import CropSpec

_THRESHOLD_SHARE = 0.6  # of the pictures; novelty is fitted to the rest
_MAX_STRANGERS = 300
_CLEARLY_BETTER = 0.1  # in accuracy


@dataclass(frozen=True)
class Imported:
    card: Card
    warnings: list[str] = field(default_factory=list)


def import_model(
    exported: Exported,
    classes: tuple[str, ...],
    crop: CropSpec,
    habits: Habits,
    out: Path,
    pictures: Path | None = None,
    progress: Progress | None = None,
) -> Imported:
    model, known = wrap(exported, crop, habits), known_crops(crop)
    if (count := run_graph(model, known[:1])[0].shape[1]) != len(classes):
        raise SorterError(
            f"{exported.path} has {count:,} outputs, and {len(classes):,} classes are named. "
            "Give --classes, with a name for each output, in their order."
        )
    card = Card(
        classes=classes,
        crop=crop,
        imported_from=habits.library,
        credit=exported.licence,
        recipe={"mean": habits.mean, "std": habits.std},
    )
    warnings: list[str] = []
    if pictures is None:
        _add_plain_scores(model, count)
    else:
        dataset = _as_classes(load_dataset(pictures, crop, None, progress, "test"), classes)
        outputs = run_graph(model, dataset.crops)
        predicted = outputs[0].argmax(axis=1)
        warnings = [*dataset.warnings, *_order_warnings(dataset, predicted)]
        if not crop.whole_picture:
            warnings += _framing_warnings(model, dataset, predicted, habits)
        figures = validation_figures(predicted, dataset.labels, classes)
        figures["interval"] = accuracy_interval(figures["accuracy"], int(dataset.items.max()) + 1)
        card = card.model_copy(
            update={"held_out": _calibrate(model, dataset, outputs), "scores": {"validation": figures}}
        )
        card = card.model_copy(update={"blur_limit": measure_blur_limit(model, card, dataset.crops, dataset.labels)})
    scores: dict[str, Any] = card.scores | {"time_an_item_ms": round(time_an_item_ms(model, known), 4)}
    card = card.model_copy(update={"scores": scores, "known": Answers.of(*run_graph(model, known))})
    out.parent.mkdir(parents=True, exist_ok=True)
    return Imported(save_with_card(model, card, out), warnings)


def _add_plain_scores(model: onnx.ModelProto, class_count: int) -> None:
    """The network's own probabilities. With nothing to compare it with, no item is novel."""
    graph = Appender(model.graph, "scoring", opset_of(model))
    scores = graph.add("Softmax", RAW_OUTPUTS[0], name=OUTPUTS[0])
    graph.add("Mul", graph.add("ReduceMax", scores, axes=[1], keepdims=0), 0, name=OUTPUTS[1])
    set_outputs(model, {OUTPUTS[0]: ["items", class_count], OUTPUTS[1]: ["items"]})


def _calibrate(model: onnx.ModelProto, dataset: Dataset, outputs: list[np.ndarray]) -> Answers:
    """Add the scores and novelty, and give the answers that a product's thresholds come from."""
    present, numbers = np.unique(dataset.labels, return_inverse=True)
    names = tuple(dataset.classes[label] for label in present)
    fitting, held = split(replace(dataset, classes=names, labels=numbers), _THRESHOLD_SHARE)
    strangers = None
    if not dataset.crop.whole_picture:
        random = np.random.default_rng(0)
        originals = dataset.crops[random.permutation(fitting)[:_MAX_STRANGERS]]
        strangers = run_graph(model, make_strangers(originals, random, blemishes=False))[1]
    taught, held_out = (([output[rows] for output in outputs], dataset.labels[rows]) for rows in (fitting, held))
    add_scoring(model, taught, held_out, strangers, balance=1)
    scores, novelty = run_graph(model, dataset.crops[held])
    return Answers.of(scores, novelty, dataset.labels[held])


def _as_classes(dataset: Dataset, classes: tuple[str, ...]) -> Dataset:
    """With the model's classes in place of its folders."""
    numbers = {name.casefold(): number for number, name in enumerate(classes)}
    if unknown := [name for name in dataset.classes if name.casefold() not in numbers]:
        raise SorterError(
            f"The folder {unknown[0]} in {dataset.folder} is not a class of the model ({', '.join(classes[:12])}). "
            "Rename or remove it, or correct --classes."
        )
    labels = np.array([numbers[name.casefold()] for name in dataset.classes])[dataset.labels]
    return replace(dataset, classes=classes, labels=labels)


def _order_warnings(dataset: Dataset, predicted: Ints) -> list[str]:
    confusion = confusion_matrix(dataset.labels, predicted, len(dataset.classes))
    outputs, classes = linear_sum_assignment(confusion.T, maximize=True)
    reordered = confusion[classes, outputs].sum() / len(dataset)
    if reordered < max(np.mean(predicted == dataset.labels) + 2 * _CLEARLY_BETTER, 0.6):
        return []
    order = ",".join(dataset.classes[number] for number in classes)
    return [f"The classes seem to be in the wrong order. With --classes {order} the accuracy is {reordered:.1%}."]


def _framing_warnings(model: onnx.ModelProto, dataset: Dataset, predicted: Ints, habits: Habits) -> list[str]:
    """A network that was trained on photos as they came may not know the same items cut out on black."""
    accuracy = np.mean(predicted == dataset.labels)
    if accuracy > 1 - _CLEARLY_BETTER:
        return []
    crop = dataset.crop.model_copy(update={"whole_picture": True, "centre_share": habits.centre_share})
    whole = _as_classes(load_dataset(dataset.folder, crop, side="test"), dataset.classes)
    as_whole = np.mean(run_graph(model, whole.crops)[0].argmax(axis=1) == whole.labels)
    if as_whole < accuracy + _CLEARLY_BETTER:
        return []
    return [
        f"On the whole pictures its accuracy is {as_whole:.1%}, so it misses their background or framing. For photos "
        "of one item each, add --whole-picture. For a line or a tray, use `sorter train` on these pictures."
    ]
