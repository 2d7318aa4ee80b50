"""Scoring a model or a product on class folders."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.grading.tradeoff import Tradeoff, removal_curve
from sorter.grading.unknown_product import unknown_product_advice
from sorter.items import Flags, Ints, Reason, Rows
from sorter.teaching.evaluation.metrics import accuracy_interval, class_figures, confusion_matrix
from sorter.teaching.sets import duplicates
from sorter.teaching.sets.class_folders import some_of
from sorter.teaching.sets.dataset import Dataset, Progress, load_dataset

REPORT_VERSION = 1
MAX_DOUBTFUL = 48
_BATCH_PX = 4_000_000

Evaluation = dict[str, Any]


@dataclass(frozen=True)
class _Answers:
    """One entry a picture."""

    classes: list[str]  # those that can be predicted, then the folders that are none of them
    truth: Ints
    scores: np.ndarray  # a column for each class that can be predicted
    items: Rows  # ITEM, graded by the product's rules
    of_model: bool  # if not, the classes are the product's grades


def load_for(grader: Grader, folder: Path, mm_per_px: float | None, progress: Progress | None = None) -> Dataset:
    """The folder's pictures, cropped as this grader wants them."""
    card = grader.classifier.card if grader.classifier else None
    dataset = load_dataset(folder, grader.crop, mm_per_px, progress, "test", card.photo_mm_per_px if card else None)
    if (sizes := grader.product.needing_scale) and dataset.photo_mm_per_px is None:
        raise SorterError(f"The product grades by {sizes[0]}, and the photos' scale is not known. Give --mm-per-px.")
    return dataset


def taught_on(grader: Grader, dataset: Dataset) -> Flags:
    """Which pictures are copies of the model's own teaching set."""
    digests = grader.classifier.card.data.get("digests", "") if grader.classifier else ""
    return duplicates.among(dataset.fingerprints, digests)


def evaluate(grader: Grader, dataset: Dataset) -> Evaluation:
    """`accuracy` is that of the top class, before thresholds and novelty, over every picture that could be read."""
    answers = _ask(grader, dataset)
    predicted = answers.scores.argmax(axis=1)
    right = predicted == answers.truth
    confusion = confusion_matrix(answers.truth, predicted, len(answers.classes))
    by_class = class_figures(confusion)
    present = [figures for figures in by_class if figures["pictures"]]
    item_count = int(dataset.items.max()) + 1
    card = grader.classifier.card if grader.classifier else None
    taught = taught_on(grader, dataset)
    return {
        "version": REPORT_VERSION,
        "name": grader.product.name,
        "folder": str(dataset.folder).encode(errors="replace").decode(),
        "accuracy": float(right.mean()),
        # Views of one item are not independent trials.
        "accuracy_interval": accuracy_interval(float(right.mean()), item_count),
        "accuracy_of": "top class" if answers.of_model else "grade",
        "pictures": len(dataset),
        "unreadable": len(dataset.unreadable),
        "seen_in_teaching": int(taught.sum()),
        "mm_per_px": dataset.photo_mm_per_px,
        "simulated": dataset.simulated or bool(card and card.simulated),
        "precision": float(np.mean([figures["precision"] or 0 for figures in present])),
        "recall": float(np.mean([figures["recall"] or 0 for figures in present])),
        "f1": float(np.mean([figures["f1"] or 0 for figures in present])),
        "classes": answers.classes,
        "by_class": dict(zip(answers.classes, by_class, strict=True)),
        "confusion": confusion.tolist(),
        **_sorting(grader, answers),
        "views": _views(dataset, answers, right),
        "likeliest_wrong_labels": _doubtful(dataset, answers),
        "warnings": [*dataset.warnings, *_warnings(grader, dataset, answers, taught)],
    }


def _ask(grader: Grader, dataset: Dataset) -> _Answers:
    items, batch = dataset.measurements.copy(), max(_BATCH_PX // (grader.crop.width_px * grader.crop.height_px), 1)
    parts = [slice(start, start + batch) for start in range(0, len(dataset), batch)]
    scores = np.concatenate([grader.grade(items[part], dataset.crops[part])[0] for part in parts])
    folders = {name.casefold() for name in dataset.classes}
    classes = grader.classifier.card.classes if grader.classifier else ()
    of_model = any(name.casefold() in folders for name in classes)
    if not of_model:  # the folders may be grades that rules on measurements give
        if not any(name.casefold() in folders for name in grader.rules.grades):
            raise SorterError(
                f"None of the folders in {dataset.folder} ({', '.join(dataset.classes[:8])}) is named as a class of "
                f"{grader.product.name} ({', '.join(classes or grader.rules.grades)}). Check the path, or rename them."
            )
        classes = grader.rules.grades
        scores = np.eye(len(classes), dtype=np.float32)[items["grade"]]
    names = {name.casefold(): name for name in classes}
    names |= {name.casefold(): name for name in dataset.classes if name.casefold() not in names}
    numbers = np.array([list(names).index(name.casefold()) for name in dataset.classes])
    return _Answers(list(names.values()), numbers[dataset.labels], scores, items, of_model)


def _sorting(grader: Grader, answers: _Answers) -> Evaluation:
    """What the product's thresholds, novelty and rules do to these items, and what other thresholds would."""
    saleable = grader.rules.saleable
    good_classes = np.zeros(len(answers.classes), bool)
    good_classes[: answers.scores.shape[1]] = grader.rules.good_classes if answers.of_model else saleable
    good, removed = good_classes[answers.truth], ~saleable[answers.items["grade"]]
    novel = answers.items["reason"] == Reason.NOVEL
    curve = removal_curve(grader.rules.defect_score(answers.scores), good) if answers.of_model else {}
    members = {name: answers.truth == number for number, name in enumerate(answers.classes)}
    sells = bool(saleable.any())  # if not, all would count as defects, and all as removed
    return {
        "good_classes": [name for name, is_good in zip(answers.classes, good_classes, strict=True) if is_good],
        "operating_point": {
            "allowed_loss": grader.product.allowed_loss,
            **(Tradeoff.of(removed, good) if sells else Tradeoff(None, None))._asdict(),
            "removed_by_class": {name: _share(removed[own]) if sells else None for name, own in members.items()},
            "foreign_by_class": {name: _share(novel[own]) for name, own in members.items()},
        },
        "curve": [{"threshold": threshold} | point._asdict() for threshold, point in curve.items()],
    }


def _views(dataset: Dataset, answers: _Answers, right: Flags) -> Evaluation | None:
    names = sorted(set(dataset.views) - {""})
    if not names:
        return None
    first_views = np.unique(dataset.items, return_index=True)[1]
    summed = np.zeros((len(first_views), answers.scores.shape[1]))
    np.add.at(summed, dataset.items, answers.scores)
    fused = summed.argmax(axis=1) == answers.truth[first_views]
    views = np.array(dataset.views)
    return {
        "items": len(fused),
        "fused_accuracy": _share(fused),
        "fused_accuracy_interval": accuracy_interval(float(fused.mean()), len(fused)),
        "accuracy_by_view": {name: _share(right[views == name]) for name in names},
    }


def _doubtful(dataset: Dataset, answers: _Answers) -> list[Evaluation]:
    """Where the model most surely contradicts the folder."""
    scores, truth = answers.scores, answers.truth
    rows = np.flatnonzero((truth < scores.shape[1]) & (scores.argmax(axis=1) != truth))
    margins = scores[rows].max(axis=1) - scores[rows, truth[rows]]
    return [
        {
            "file": dataset.name_of(row),
            "label": answers.classes[truth[row]],
            "predicted": answers.classes[scores[row].argmax()],
            "confidence": round(float(scores[row].max()), 4),
            "label_confidence": round(float(scores[row, truth[row]]), 4),
        }
        for row in rows[np.argsort(-margins, kind="stable")][:MAX_DOUBTFUL]
    ]


def _warnings(grader: Grader, dataset: Dataset, answers: _Answers, taught: Flags) -> list[str]:
    warnings = []
    if unknown := answers.classes[answers.scores.shape[1] :]:
        warnings.append(f"Not taught, so counted as wrong and as defects: {', '.join(unknown)}.")
    if not grader.rules.saleable.any():
        warnings.append(
            "Which class is good product? To see what would be lost and removed, name it with --good, or give it "
            "`outlet: accept` in a product file."
        )
    novel = int(np.count_nonzero(answers.items["reason"] == Reason.NOVEL))
    if advice := unknown_product_advice(grader.product.name, novel, len(dataset)):
        warnings.append(advice)
    if taught.any():
        named = some_of([dataset.paths[row] for row in np.flatnonzero(taught)], dataset.folder)
        warnings.append(f"Duplicates of pictures that the model was taught on, which flatter it: {named}.")
    card = grader.classifier.card if grader.classifier else None
    if card and card.crop.mm_per_px and card.typical_length_mm:
        length_mm = float(np.median(dataset.measurements["length_mm"]))
        if not 2 / 3 < length_mm / card.typical_length_mm < 3 / 2:
            warnings.append(
                f"At {dataset.photo_mm_per_px:g} mm a pixel these items are {length_mm:.3g} mm long, and the model "
                f"was taught on {card.typical_length_mm:.3g} mm. If that is not their size, give --mm-per-px."
            )
    return warnings


def _share(flags: Flags) -> float | None:
    return float(flags.mean()) if len(flags) else None
