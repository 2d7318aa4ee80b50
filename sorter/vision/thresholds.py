"""Automatic thresholds on a one-channel picture. Values above the threshold are objects."""

import cv2
import numpy as np

from sorter.items import Pixels


def otsu(values: Pixels) -> int:
    return int(cv2.threshold(values.reshape(1, -1), 0, 255, cv2.THRESH_BINARY | cv2.THRESH_OTSU)[0])


def iterative(values: Pixels) -> int:
    """Intermeans: move the threshold to halfway between the means of its two sides until it stays."""
    counts = np.bincount(values.ravel(), minlength=256)
    below, below_sum = counts.cumsum(), (counts * np.arange(256)).cumsum()
    threshold = (int(values.min()) + int(values.max())) // 2
    while below[threshold] < below[-1]:
        dark = below_sum[threshold] / below[threshold]
        bright = (below_sum[-1] - below_sum[threshold]) / (below[-1] - below[threshold])
        previous, threshold = threshold, int((dark + bright) / 2)
        if threshold == previous:
            break
    return threshold
