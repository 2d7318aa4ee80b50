"""Automatic thresholds on a one-channel picture. Values above the threshold are objects."""

import cv2
import numpy as np

from sorter.items import Floats, Pixels


def otsu(values: Pixels) -> int:
    return int(cv2.threshold(values.reshape(1, -1), 0, 255, cv2.THRESH_BINARY | cv2.THRESH_OTSU)[0])


def histogram(values: Pixels) -> Floats:
    return np.asarray(cv2.calcHist([values.reshape(1, -1)], [0], None, [256], [0, 256]), np.float64).ravel()


def iterative(values: Pixels) -> int:
    """Intermeans: move the threshold to halfway between the means of its two sides until it stays."""
    counts = histogram(values)
    below, below_sum = counts.cumsum(), (counts * np.arange(256)).cumsum()
    threshold = (int(values.min()) + int(values.max())) // 2
    while below[threshold] < below[-1]:
        dark = below_sum[threshold] / below[threshold]
        bright = (below_sum[-1] - below_sum[threshold]) / (below[-1] - below[threshold])
        previous, threshold = threshold, int((dark + bright) / 2)
        if threshold == previous:
            break
    return threshold
