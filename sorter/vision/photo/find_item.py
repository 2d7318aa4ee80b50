"""Finding the item in a photo of one item on a plain background of any colour."""

import math

import cv2
import numpy as np

from sorter.items import Pixels
from sorter.vision.levels import greatest_channel
from sorter.vision.outlines import Contour
from sorter.vision.thresholds import otsu

_WORKING_SIDE_PX = 400  # larger photos are traced on a coarser grid
_FLAT_LEVELS = 6  # how far a masked or evenly lit background strays from its colour, JPEG ringing aside
_MIN_CONTRAST_LEVELS = 16
_MIN_AREA_PX = 12
_LEVELS_PER_SIGMA = 12
_MIN_SIGMAS = 3
_OPENING = np.ones((3, 3), np.uint8)


def find_item(picture: Pixels) -> Contour | None:
    """The outline of the largest object of a BGR or BGRA picture. It may touch the border."""
    found = find_largest(picture)
    return found[0] if found else None


def find_largest(picture: Pixels) -> list[Contour]:
    """The largest object, then any others of at least half its area."""
    step = math.ceil(max(picture.shape[:2]) / _WORKING_SIDE_PX)
    if step > 1:
        size = (max(picture.shape[1] // step, 1), max(picture.shape[0] // step, 1))
        small = np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), np.uint8)
    else:
        small = picture
    contours, _ = cv2.findContours(_object_mask(small), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(contour) for contour in contours]
    least = max(_MIN_AREA_PX, max(areas, default=0) / 2)
    found = [contours[index] for index in np.argsort(areas)[::-1] if areas[index] >= least]
    if step == 1:
        return found
    stretch = np.divide(picture.shape[1::-1], small.shape[1::-1])
    return [((contour + 0.5) * stretch).astype(np.int32) for contour in found]


def _object_mask(picture: Pixels) -> np.ndarray:
    if picture.shape[2] == 4:
        opaque = (picture[..., 3] > 127).view(np.uint8)
        if not opaque.all():
            return opaque
        picture = np.ascontiguousarray(picture[..., :3])
    border = np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
    colour = _flat_colour(picture, border)
    if colour is None:
        distance = _distance_from_uneven(picture, border)
        threshold = max(_MIN_SIGMAS * _LEVELS_PER_SIGMA, 0.7 * otsu(distance))
    else:
        distance = greatest_channel(cv2.absdiff(picture, np.array([*colour, 0], np.float64)))
        # Well under Otsu's level, which would put an item's dark parts with a dark background.
        threshold = max(_MIN_CONTRAST_LEVELS, 0.35 * otsu(distance))
    return cv2.morphologyEx((distance > threshold).view(np.uint8), cv2.MORPH_OPEN, _OPENING)


def _flat_colour(picture: Pixels, border: Pixels) -> Pixels | None:
    """The background's colour, if it has just one. In a tight crop only the corners may show it."""
    corners = picture[[0, 0, -1, -1], [0, -1, 0, -1]]
    blue, green, red = np.abs(border.T[:, None] - corners.T[..., None].astype(np.int16))
    shares = (np.maximum(np.maximum(blue, green), red) <= _FLAT_LEVELS).mean(axis=1)
    if shares.max() > 0.9:
        return np.asarray(corners[shares.argmax()])
    # Masking programs fill with black, white or a pure colour, which a photographed backdrop hardly ever is.
    pure = (np.minimum(corners, 255 - corners) <= _FLAT_LEVELS).all(axis=1)
    if pure.sum() >= 2 or (pure & (shares > 0.25)).any():
        return np.asarray(corners[(shares * pure).argmax()])
    return None


def _distance_from_uneven(picture: Pixels, border: Pixels) -> Pixels:
    """Mahalanobis distance from the border's colours, which forgives the grain and shading that the border shows."""
    samples = border.astype(np.float64)
    rows, columns = np.maximum(np.array(picture.shape[:2]) // 12, 1)
    ends = [(down, across) for down in (np.s_[:rows], np.s_[-rows:]) for across in (np.s_[:columns], np.s_[-columns:])]
    centre = np.median([cv2.mean(picture[end])[:3] for end in ends], axis=0)
    spread = np.zeros((3, 3))
    for _ in range(3):  # each round leaves out more of an item that reaches the border
        shading = np.outer(centre, centre) * 0.06**2
        whiten = np.linalg.inv(np.linalg.cholesky(spread + shading + np.eye(3) * 1.5**2))
        sigmas = np.linalg.norm((samples - centre) @ whiten.T, axis=1)
        kept = samples[sigmas <= max(4, np.quantile(sigmas, 0.25))]
        centre, spread = kept.mean(axis=0), np.cov(kept.T, bias=True)
    whiten *= _LEVELS_PER_SIGMA
    white = cv2.transform(cv2.blur(picture, (3, 3)).astype(np.float32), np.column_stack([whiten, -whiten @ centre]))
    return np.asarray(cv2.convertScaleAbs(cv2.sqrt(cv2.transform(white * white, np.ones((1, 3))))), np.uint8)
