"""Crops that come with their mask, as transparency or as a fill of one colour, and so have no backdrop to estimate.

Models' cards know the pictures that they were taught on by their outlines' boxes, so these outlines must not move.
"""

import cv2
import numpy as np

from sorter.items import Flags, Pixels
from sorter.vision.levels import greatest_channel
from sorter.vision.thresholds import otsu

_RINGING_LEVELS = 6  # how far JPEG makes a fill stray, but for right beside the item
_LEAST_CONTRAST = 16
_MOST_FAINT = 0.03  # of the item's area; more is a shadow, or markings nearly as dark as the ground
_LEAST_SPAN = 0.2  # of the crop's shorter side
_SQUARE = np.ones((3, 3), np.uint8)
_BESIDE = np.ones((5, 5), np.uint8)


def given_mask(picture: Pixels) -> tuple[Pixels, Pixels] | None:
    """A BGR or BGRA picture's mask, and its contrast with the fill. None for a photograph."""
    if picture.shape[2] == 4 and picture[..., 3].min() <= 127:
        opaque = (picture[..., 3] > 127) * np.uint8(255)
        return opaque, opaque
    colours = np.ascontiguousarray(picture[..., :3])
    fill = _fill_colour(colours)
    if fill is None:
        return None
    contrast = greatest_channel(cv2.absdiff(colours, np.array([*fill, 0], np.float64)))
    # Well under Otsu's level, which would put an item's dark parts with a dark fill.
    differs = (contrast > max(_LEAST_CONTRAST, 0.35 * otsu(contrast))) * np.uint8(255)
    mask = np.asarray(cv2.morphologyEx(differs, cv2.MORPH_OPEN, _SQUARE), np.uint8)
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if max((max(cv2.boundingRect(each)[2:]) for each in contours), default=0) < _LEAST_SPAN * min(mask.shape):
        return None
    filled = cv2.drawContours(np.zeros_like(mask), contours, -1, (255,), cv2.FILLED)
    around = contrast[cv2.dilate(cv2.max(filled, differs), _BESIDE) == 0]
    noisy = not _is_pure(fill) and np.count_nonzero(around > 1) > around.size / 2
    faint = np.count_nonzero(around > _RINGING_LEVELS) > _MOST_FAINT * cv2.countNonZero(filled)
    return None if noisy or faint else (mask, contrast)


def _is_pure(colours: Pixels) -> Flags:
    """Masking programs fill with black, white or a pure colour, which a photographed backdrop hardly ever is."""
    return np.asarray((np.minimum(colours, 255 - colours) <= _RINGING_LEVELS).all(axis=-1))


def _fill_colour(picture: Pixels) -> Pixels | None:
    """In a tight crop only the corners may show it."""
    border = np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
    corners = picture[[0, 0, -1, -1], [0, -1, 0, -1]]
    blue, green, red = np.abs(border.T[:, None] - corners.T[..., None].astype(np.int16))
    shares = (np.maximum(np.maximum(blue, green), red) <= _RINGING_LEVELS).mean(axis=1)
    if shares.max() > 0.9:
        return np.asarray(corners[shares.argmax()])
    pure = _is_pure(corners)
    if pure.sum() >= 2 or (pure & (shares > 0.25)).any():
        return np.asarray(corners[(shares * pure).argmax()])
    return None
