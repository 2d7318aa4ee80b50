"""The one segmenter of photos: a backdrop, a mask, and the blobs in it."""

from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np

from sorter.items import Flags, Pixels
from sorter.vision.levels import distance
from sorter.vision.outlines import Contour
from sorter.vision.photo.backdrop import estimate_backdrop
from sorter.vision.photo.mask import mask_objects
from sorter.vision.photo.masked import given_mask
from sorter.vision.photo.sizes import find_props, typical_index
from sorter.vision.photo.streaks import add_streaks
from sorter.vision.touching.pieces import solidity

_CROP_SIDE_PX = 400
_DUST_AREA_PX = 10
_DUST_SHARE_OF_PHOTO = 8e-6
_FAINT = 0.35  # of the typical object's contrast
_STAIN_AREA, _STAIN_SOLIDITY = 0.1, 0.8  # what is faint is a stain if it is also small or ragged


class Segmented(NamedTuple):
    picture: Pixels  # BGR, at the size that was asked for
    contrast: Pixels
    mask: Pixels
    contours: list[Contour]  # the mask's blobs, but for dust and stains
    specks: int  # every blob
    stray: float  # how far bare background strays from its estimate, in grey levels


def segment(photo: Pixels, step: int) -> Segmented:
    """Of a BGR or BGRA photo, made `step` times smaller."""
    picture = photo
    if step > 1:
        size = (max(photo.shape[1] // step, 1), max(photo.shape[0] // step, 1))
        picture = np.asarray(cv2.resize(photo, size, interpolation=cv2.INTER_AREA), np.uint8)
    given = given_mask(picture)
    picture = np.ascontiguousarray(picture[..., :3])
    close_crop = max(picture.shape) <= _CROP_SIDE_PX
    if given and (close_crop or estimate_backdrop(picture).field is None):  # unlit margins can be as black as a fill
        (mask, contrast), stray = given, 0.0
    else:
        backdrop = estimate_backdrop(picture)
        if not close_crop:
            add_streaks(backdrop.picture, picture)
        contrast = distance(picture, backdrop.picture)
        mask, stray = mask_objects(picture, backdrop), backdrop.stray
    blobs = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    least_px = max(_DUST_SHARE_OF_PHOTO * mask.size, _DUST_AREA_PX)
    contours = [blob for blob in blobs if cv2.contourArea(blob) >= least_px]
    if len(contours) > 1:
        contours = list(compress(contours, ~_are_stains(contours, contrast)))
    return Segmented(picture, contrast, mask, contours, len(blobs), stray)


def _are_stains(contours: list[Contour], contrast: Pixels) -> Flags:
    """A mouldy kernel on black or a dark bean beside a coin is faint too, but it has the size and shape of an item."""
    areas = np.array([cv2.contourArea(contour) for contour in contours])
    strengths = np.array([_mean_within(contour, contrast) for contour in contours])
    weights = areas * strengths
    weights[find_props(contours, areas)] = 0
    typical = typical_index(weights)
    ragged = np.array([solidity(*each) < _STAIN_SOLIDITY for each in zip(contours, areas.tolist(), strict=True)])
    small = areas < _STAIN_AREA * areas[typical]
    return np.asarray((strengths < _FAINT * strengths[typical]) & (small | (ragged & (areas < areas[typical] / 4))))


def _mean_within(contour: Contour, values: Pixels) -> float:
    left, top, width, height = cv2.boundingRect(contour)
    own = cv2.fillPoly(np.zeros((height, width), np.uint8), [contour], (255,), offset=(-left, -top))
    return float(cv2.mean(values[top : top + height, left : left + width], own)[0])
