"""Figures of merit from true and predicted classes."""

from statistics import NormalDist
from typing import TypedDict

import numpy as np

from sorter.items import Flags, Ints

_Z = NormalDist().inv_cdf(0.975)
_CURVE_POINTS = 200


class ClassFigures(TypedDict):
    precision: float | None
    recall: float | None
    f1: float | None
    pictures: int


class CurvePoint(TypedDict):
    threshold: float
    good_lost: float
    defects_removed: float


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


def removal_curve(defect_scores: np.ndarray, good: Flags) -> list[CurvePoint]:
    """What ejecting every score above a threshold does, by rising loss. It is empty without both kinds of item."""
    if good.all() or not good.any():
        return []
    of_good, of_defects = np.sort(defect_scores[good]), np.sort(defect_scores[~good])
    # Only a good item's score is worth stopping at. They are taken closely where the loss is small.
    lost = (np.linspace(0, 1, _CURVE_POINTS) ** 2 * (len(of_good) - 1)).round().astype(int)
    thresholds = [*np.unique(of_good[::-1][lost])[::-1].tolist(), -1.0]
    return [
        {
            "threshold": threshold,
            "good_lost": _share_above(of_good, threshold),
            "defects_removed": _share_above(of_defects, threshold),
        }
        for threshold in thresholds
    ]


def _share_above(ascending: np.ndarray, threshold: float) -> float:
    return (len(ascending) - int(ascending.searchsorted(threshold, "right"))) / len(ascending)
