"""Figures of merit from true and predicted classes."""

from statistics import NormalDist
from typing import Any, TypedDict

import numpy as np

from sorter.items import Ints

_Z = NormalDist().inv_cdf(0.975)


class ClassFigures(TypedDict):
    precision: float | None
    recall: float | None
    f1: float | None
    pictures: int


def accuracy_interval(accuracy: float, trials: int) -> tuple[float, float]:
    """Wilson's 95% interval, which stays honest at 0, at 1 and for few trials."""
    widening = _Z**2 / trials
    centre = (accuracy + widening / 2) / (1 + widening)
    half = (widening * accuracy * (1 - accuracy) + widening**2 / 4) ** 0.5 / (1 + widening)
    return max(min(centre - half, accuracy), 0), min(max(centre + half, accuracy), 1)


def confusion_matrix(truth: Ints, predicted: Ints, class_count: int) -> Ints:
    """A row for each true class, and a column for each predicted one."""
    return np.bincount(truth * class_count + predicted, minlength=class_count**2).reshape(class_count, class_count)


def class_figures(confusion: Ints) -> list[ClassFigures]:
    """A figure that would divide by zero is None."""
    totals = zip(confusion.diagonal().tolist(), confusion.sum(0).tolist(), confusion.sum(1).tolist(), strict=True)
    return [
        {
            "precision": right / called if called else None,
            "recall": right / present if present else None,
            "f1": 2 * right / (called + present) if present else None,
            "pictures": present,
        }
        for right, called, present in totals
    ]


def validation_figures(predicted: Ints, labels: Ints, classes: tuple[str, ...]) -> dict[str, Any]:
    """As a model's card keeps them."""
    right = predicted == labels
    recall = {classes[label]: round(float(right[labels == label].mean()), 4) for label in np.unique(labels)}
    return {"crops": len(labels), "accuracy": round(float(right.mean()), 4), "recall": recall}
