"""Brightening or dimming a crop without staining its highlights."""

from collections.abc import Sequence

import cv2
import numpy as np

from sorter.items import Pixels

_CLIPPED_LEVEL = 250
_STAINS_BELOW = 0.95  # a gain
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_BLUE, _GREEN, _RED = range(3)


def scale_channels(crop: Pixels, gains: Sequence[float]) -> None:
    """In place. Where blue or red was clipped, it keeps the lead over green that it has around that patch.

    Plain dimming would leave such a patch flat and off colour, which hides defects and looks like a stain.
    """
    dimmed = {each: cv2.extractChannel(crop, each) for each in (_BLUE, _RED) if gains[each] < _STAINS_BELOW}
    if min(gains) == max(gains):
        cv2.convertScaleAbs(crop, crop, gains[0])  # several times quicker
    else:
        cv2.transform(crop, np.diag(gains), crop)
    for channel, seen in dimmed.items():
        clipped = cv2.threshold(seen, _CLIPPED_LEVEL - 1, 255, cv2.THRESH_BINARY)[1]
        if cv2.countNonZero(clipped):
            around = cv2.mean(crop, cv2.subtract(cv2.dilate(clipped, _NEIGHBOURS), clipped))
            likely = cv2.add(cv2.extractChannel(crop, _GREEN), np.array([around[channel] - around[_GREEN]]))
            cv2.insertChannel(cv2.max(cv2.extractChannel(crop, channel), cv2.copyTo(likely, clipped)), crop, channel)
