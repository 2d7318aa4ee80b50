"""Good product lost against defects removed. Every such figure comes from here."""

from typing import NamedTuple

import numpy as np

from sorter.items import Flags, Floats

_CURVE_POINTS = 200


class Tradeoff(NamedTuple):
    """Shares of the good items and of the defects. None where there are no such items."""

    good_lost: float | None
    defects_removed: float | None

    @classmethod
    def of(cls, removed: Flags, good: Flags, weights: Floats | None = None) -> "Tradeoff":
        """In a sample, each item stands for `weights` others."""
        sides = [side * (1 if weights is None else weights) for side in (good, ~good)]
        return cls(*(float(np.average(removed, weights=side)) if side.any() else None for side in sides))


def removal_curve(defect_scores: np.ndarray, good: Flags) -> dict[float, Tradeoff]:
    """What ejecting every score above a threshold does, by rising loss. It is empty without both kinds of item."""
    if good.all() or not good.any():
        return {}
    # Only a good item's score is worth stopping at. They are taken closely where the loss is small.
    worst_first = np.sort(defect_scores[good])[::-1]
    lost = (np.linspace(0, 1, _CURVE_POINTS) ** 2 * (len(worst_first) - 1)).round().astype(int)
    thresholds = [*np.unique(worst_first[lost])[::-1].tolist(), -1.0]
    return {threshold: Tradeoff.of(defect_scores > threshold, good) for threshold in thresholds}
