"""The backdrop beside an item as a reference for the light that fell on it."""

from collections.abc import Sequence

import cv2
import numpy as np

from sorter.items import Flags, Floats, Pixels
from sorter.vision.outlines import Outlines

Bgr = tuple[float, float, float]

_LEAST_LEVEL = 64  # a darker channel shows more of the item's glow and the camera's black level than of the light
_POINTS_A_RING = 16
_RINGS = np.array([1.15, 1.4, 1.7])  # the outline, enlarged by these
_LEAST_SAMPLES = 8
_BARE_RANKS = (0.45, 0.8)  # by brightness: below are shadows, and beyond both ends neighbours
_MOST_GAIN = 2
_MOST_TINT = 1.6  # one channel's gain over another's; beyond this it is another backdrop, not another lamp


def backdrops_around(images: Sequence[Pixels], outlines: Outlines) -> Floats:
    """The backdrop's colour around each item, from its own entry of `images`. NaN where it says nothing."""
    steps = np.arange(_POINTS_A_RING) * outlines.corner_counts[:, None] // _POINTS_A_RING
    corners = outlines.points_px[outlines.bounds[:-1, None] + steps]
    centres = np.mean(outlines.ranges(outlines.points_px), axis=0)[:, None]
    rings = np.concatenate([centres + (corners - centres) * ring for ring in _RINGS], axis=1)
    colours = np.empty((len(outlines), 3))
    for index, (image, points) in enumerate(zip(images, np.floor(rings).astype(np.intp), strict=True)):
        columns, rows = points[((points >= 0) & (points < image.shape[1::-1])).all(axis=1)].T
        colours[index] = backdrop_colour(image[rows, columns])
    return colours


def backdrop_colour(samples: Pixels) -> Floats:
    """From a row of pixels beside an item. NaN for a backdrop that is dark or strongly coloured."""
    if len(samples) < _LEAST_SAMPLES:
        return np.full(3, np.nan)
    first, last = (int(rank * len(samples)) for rank in _BARE_RANKS)
    colour: Floats = samples[samples.sum(axis=1).argsort(kind="stable")[first:last]].mean(axis=0)
    return colour if colour.min() >= _LEAST_LEVEL else np.full(3, np.nan)


def same_backdrop(backdrops: Floats, reference: Bgr) -> Flags:
    """Whether each could be the reference in another light."""
    gains = np.divide(reference, np.maximum(backdrops, 1))
    least, most = gains.min(axis=1), gains.max(axis=1)
    return np.asarray((most <= _MOST_GAIN) & (least >= 1 / _MOST_GAIN) & (most <= _MOST_TINT * least))


def light_gains(backdrops: Floats, reference: Bgr) -> Floats:
    """What brings each backdrop to the reference. 1 where it says nothing, or is another backdrop."""
    return np.where(same_backdrop(backdrops, reference)[:, None], np.divide(reference, np.maximum(backdrops, 1)), 1)


def correct_light(crops: Pixels, backdrops: Floats, reference: Bgr) -> None:
    """In place: each crop as it would look in the light that gives its backdrop the reference's colour."""
    for crop, gains in zip(crops, light_gains(backdrops, reference), strict=True):
        cv2.transform(crop, np.diag(gains), crop)
