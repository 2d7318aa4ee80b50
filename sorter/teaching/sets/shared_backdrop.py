"""Whether a set's backdrop can serve as a reference for the light, and its usual colour."""

import numpy as np

from sorter.items import Floats, Ints
from sorter.vision.backdrop_light import Bgr

_CLIPPED_LEVEL = 250  # such a backdrop is masked, or too bright to show the light
_LEAST_USABLE_SHARE = 0.8  # of a class
_MOST_DIFFERENCE = 0.15  # between two classes' backdrops; more may be another sheet, which would be learnt as the class


def shared_backdrop(backdrops: Floats, labels: Ints) -> Bgr | None:
    """From the colours around some items of each class, which are NaN where they say nothing."""
    usable = np.isfinite(backdrops[:, 0])
    classes = [labels == label for label in np.unique(labels)]
    if any(usable[own].mean() < _LEAST_USABLE_SHARE for own in classes):
        return None
    usual = np.array([np.median(backdrops[own & usable], axis=0) for own in classes])
    if (np.ptp(usual, axis=0) > _MOST_DIFFERENCE * usual.max(axis=0)).any() or usual.max() >= _CLIPPED_LEVEL:
        return None
    blue, green, red = usual.mean(axis=0).round(1).tolist()
    return blue, green, red
