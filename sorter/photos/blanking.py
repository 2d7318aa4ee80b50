"""Painting references over with the background, so that they cannot sway what counts as background, item or dust."""

import cv2
import numpy as np

from sorter.items import Flags, Floats, Pixels
from sorter.photos.references import Reference, shrunk
from sorter.vision.outlines import Outlines

_SKETCH_SIDE_PX = 160
_PAPER_SIDE_PX = 800
_NEAR, _PAPERS_EDGE = (cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)) for side in (13, 9))
_LEAST_STRAY = 8  # grey levels
_ROUNDS = 3
_SIGMAS_PX = (2, 6, 18, 54)
_SQUARE = np.ones((3, 3), np.uint8)


def blanked(photo: Pixels, references: list[Reference], spared: Outlines | None = None) -> Pixels:
    """`spared` are items that may touch one."""
    if not references:
        return photo
    covered = _filled(photo, [reference.outline_px for reference in references])
    for reference in references:
        if reference.paper_px is not None:
            covered |= _paper(photo, reference.outline_px, reference.paper_px)
    ground = _ground_under(photo, covered)
    for corners_px in spared.split(spared.points_px) if spared else ():
        cv2.fillPoly(covered, [corners_px.astype(np.int32)], (0,))
    return np.asarray(cv2.copyTo(ground, covered, photo.copy()), np.uint8)


def _filled(picture: Pixels, polygons_px: list[Floats]) -> Pixels:
    mask = np.zeros(picture.shape[:2], np.uint8)
    for polygon in polygons_px:
        cv2.fillConvexPoly(mask, polygon.astype(np.int32), (255,))
    return mask


def _paper(photo: Pixels, printed_px: Floats, reach_px: Floats) -> Pixels:
    """The blank margin, as wide as it really is: a sheet may be trimmed, with seeds lying where the rest would be."""
    small, zoom = shrunk(photo, _PAPER_SIDE_PX)
    printed, reach = (_filled(small, [polygon / zoom]) > 0 for polygon in (printed_px, reach_px))
    beyond = ~reach if np.mean(~reach) > 0.05 else ~printed
    if not beyond.any():
        return np.zeros(photo.shape[:2], np.uint8)
    white, ground = np.quantile(small[printed], 0.8, axis=0), np.median(small[beyond], axis=0)
    papery = np.linalg.norm(small - white, axis=2) < np.linalg.norm(small - ground, axis=2)
    parts = cv2.connectedComponents((printed | (reach & papery)).view(np.uint8))[1]
    sheet = cv2.dilate((parts == parts[printed][0]) * np.uint8(255), _PAPERS_EDGE)
    return np.asarray(cv2.resize(sheet, photo.shape[1::-1], interpolation=cv2.INTER_NEAREST), np.uint8)


def _ground_under(photo: Pixels, covered: Pixels) -> Pixels:
    """Continued from what lies around, but for any items there."""
    sketch = shrunk(photo, _SKETCH_SIDE_PX)[0]
    touched = cv2.resize(covered, sketch.shape[1::-1], interpolation=cv2.INTER_AREA)
    hidden = cv2.dilate(touched, _SQUARE) > 0
    around = (cv2.dilate(hidden.view(np.uint8), _NEAR) > 0) & ~hidden
    if not around.any():
        return np.zeros_like(photo)
    ground = np.median(sketch[around], axis=0)
    for _ in range(_ROUNDS):  # each follows uneven light a little further
        strays = np.abs(sketch - ground).max(axis=2)
        items = around & (strays > max(_LEAST_STRAY, 3 * np.median(strays[around])))
        ground = _spread(sketch, around & (cv2.dilate(items.view(np.uint8), _SQUARE) == 0))
    return np.asarray(cv2.resize(ground.round().astype(np.uint8), photo.shape[1::-1]), np.uint8)


def _spread(sketch: Pixels, known: Flags) -> np.ndarray:
    """The known pixels, blurred over the rest. Each scale fills what the finer ones could not reach."""
    weighed = np.dstack([sketch * known[..., None], known]).astype(np.float32)
    sums = np.sum([cv2.GaussianBlur(weighed, (0, 0), sigma_px) / sigma_px**3 for sigma_px in _SIGMAS_PX], axis=0)
    return np.asarray(sums[..., :3] / np.maximum(sums[..., 3:], 1e-20))
