"""How far two pictures are apart, in grey levels."""

import cv2
import numpy as np
from cv2.typing import MatLike

from sorter.items import Pixels

_HUE_GAIN = 2.5


def distance(picture: Pixels, other: Pixels) -> Pixels:
    """The difference in the channel that differs most."""
    return greatest_channel(cv2.absdiff(picture, other))


def unlikeness(picture: Pixels, other: Pixels) -> Pixels:
    """Like `distance`, but hue counts for more, since uneven light does not change it: dull green on grey shows."""
    return with_hue(distance(picture, other), cv2.absdiff(as_ycrcb(picture), as_ycrcb(other)))


def as_ycrcb(picture: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2YCrCb), np.uint8)


def with_hue(levels: Pixels, ycrcb_levels: MatLike) -> Pixels:
    _, red, blue = cv2.split(ycrcb_levels)
    return np.asarray(cv2.max(levels, cv2.convertScaleAbs(cv2.max(red, blue), alpha=_HUE_GAIN)), np.uint8)


def greatest_channel(picture: MatLike) -> Pixels:
    blue, green, red = cv2.split(picture)
    return np.asarray(cv2.max(cv2.max(blue, green), red), np.uint8)


def above(levels: MatLike, threshold: float) -> Pixels:
    """A mask."""
    return np.asarray(cv2.threshold(levels, threshold, 255, cv2.THRESH_BINARY)[1], np.uint8)


def fainter(levels: MatLike, than: MatLike, share: float) -> Pixels:
    """A mask of where the levels are under this share of the others."""
    return np.asarray(cv2.compare(levels, cv2.convertScaleAbs(than, alpha=share), cv2.CMP_LT), np.uint8)
