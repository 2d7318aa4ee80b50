"""Drawn photos whose truth is known."""

import cv2
import numpy as np

CREAM = (150, 200, 225)
_FINE = 16  # shapes are placed to a sixteenth of a pixel


def ellipses(size, shapes):
    """How much of each pixel is covered by ellipses of (x, y, length, width, degrees)."""
    cover = np.zeros(size[::-1], np.uint8)
    for x, y, length, width, degrees in shapes:
        centre = round((x - 0.5) * _FINE), round((y - 0.5) * _FINE)
        axes = round((length - 1) / 2 * _FINE), round((width - 1) / 2 * _FINE)
        cv2.ellipse(cover, centre, axes, degrees, 0, 360, 255, cv2.FILLED, cv2.LINE_8, 4)
    return cv2.GaussianBlur(cover, (0, 0), 0.7).astype(np.float32)[..., None] / 255


def photograph(shapes, ground=(25, 25, 25), colours=CREAM, size=(480, 360), vignette=0.0, shadow=0.0):
    picture = np.full((*size[::-1], 3), ground, np.float32)
    if shadow:
        picture *= 1 - shadow * cv2.GaussianBlur(np.roll(ellipses(size, shapes), (6, 6), (0, 1)), (0, 0), 5)[..., None]
    colours = np.broadcast_to(colours, (len(shapes), 3))
    for colour in np.unique(colours, axis=0):
        alike = [shape for shape, own in zip(shapes, colours, strict=True) if (own == colour).all()]
        picture += (colour.astype(np.float32) - picture) * ellipses(size, alike)
    across, down = np.linspace(-1, 1, size[0]), np.linspace(-1, 1, size[1])[:, None]
    picture *= 1 - vignette * (across**2 + down**2)[..., None] / 2
    return np.clip(picture + np.random.default_rng(0).normal(0, 2, picture.shape), 0, 255).astype(np.uint8)
