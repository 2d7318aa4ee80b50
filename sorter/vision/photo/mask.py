"""Which pixels of a photo are not its backdrop.

What differs plainly, and not as a shadow would, is an item. What is faint or grey is one only within a sharp edge.
"""

import cv2
import numpy as np

from sorter.items import Pixels
from sorter.vision.levels import above, distance, fainter, greatest_channel, unlikeness
from sorter.vision.photo.backdrop import Backdrop
from sorter.vision.photo.faint import within_edges
from sorter.vision.photo.patches import fill_faces, mend_patches
from sorter.vision.photo.streaks import clear_strips
from sorter.vision.thresholds import otsu

_FAINTEST = 7  # grey levels
_LEAST_CONTRAST = 16
_AMPLE_CONTRAST = 30  # what differs by this much is an object, however much more its neighbours differ
_DEEPEST_SHADOW = 0.45  # of the background's brightness
_SHADOW_TINT = 0.3  # of its depth: an item throws some of its own colour into its shadow
_CONTACT_SHADOW = 0.45  # of the pale item's contrast
_PALE, _BRIGHT = 70, 110  # grey levels above the backdrop
_EDGE, _GAP = 0.4, 0.3  # of the contrast nearby
_MARGIN_PX = 4
_SQUARE = np.ones((3, 3), np.uint8)
_BODY = np.ones((7, 7), np.uint8)
_BESIDE = np.ones((27, 27), np.uint8)
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


def mask_objects(picture: Pixels, backdrop: Backdrop) -> Pixels:
    calm = np.asarray(cv2.blur(picture, (3, 3)), np.uint8)
    contrast = unlikeness(calm, backdrop.picture)
    if backdrop.field is not None:
        contrast &= backdrop.field
    faint = max(_FAINTEST, 4 * backdrop.stray)
    plain = max(_LEAST_CONTRAST, 5 * backdrop.stray, min(otsu(contrast) / 2, _AMPLE_CONTRAST))
    whole = above(contrast, faint)
    clear_strips(whole, backdrop.field)
    left, top, width, height = cv2.boundingRect(whole)
    if not width:
        return whole
    rows = np.s_[max(top - _MARGIN_PX, 0) : top + height + _MARGIN_PX]
    used = rows, np.s_[max(left - _MARGIN_PX, 0) : left + width + _MARGIN_PX]
    calm, ground = calm[used], backdrop.picture[used]
    lighter, darker = greatest_channel(cv2.subtract(calm, ground)), greatest_channel(cv2.subtract(ground, calm))
    offset = np.maximum(lighter, darker)
    differs = whole[used] & ~_contact_shadow(lighter, darker)
    sure = differs & above(contrast[used], plain) & ~_may_be_shadow(calm, ground, plain)
    edged = sure | within_edges(differs, sure, calm, offset, faint)
    mask = sure | _without_wisps(edged, sure, lighter)
    mask = _trimmed(mask, sure, picture[used], ground)
    mend_patches(mask, whole[used], sure, above(lighter, _PALE) & ~above(darker, 0), offset)
    fill_faces(mask, sure)
    whole[used] = mask
    return whole


def _may_be_shadow(picture: Pixels, ground: Pixels, threshold: float) -> Pixels:
    """What is the backdrop, dimmed. So is a grey stone on white."""
    brightness, full = greatest_channel(picture), greatest_channel(ground)
    light = np.maximum(cv2.divide(brightness, full, scale=255), np.full_like(full, 255 * _DEEPEST_SHADOW))
    dimmed = np.asarray(cv2.multiply(ground, cv2.merge([light] * 3), scale=1 / 255), np.uint8)
    tint = cv2.convertScaleAbs(cv2.subtract(full, brightness), alpha=_SHADOW_TINT)
    return ~above(cv2.subtract(unlikeness(picture, dimmed), tint), threshold / 2)


def _contact_shadow(lighter: Pixels, darker: Pixels) -> Pixels:
    """Right beside a pale item a shadow may have a hard edge, as from a flash, and any hue. But it is faint there."""
    pale = cv2.dilate(cv2.erode(lighter, _BODY), _BESIDE)  # a highlight on a dark bean has no body
    return fainter(lighter, darker, 0.5) & fainter(darker, pale, _CONTACT_SHADOW) & above(pale, _PALE)


def _without_wisps(edged: Pixels, sure: Pixels, lighter: Pixels) -> Pixels:
    """Glow and JPEG's ringing make faint edges around a bright item, but enclose nothing thick."""
    faint = edged & ~sure
    thick = cv2.dilate(cv2.morphologyEx(faint, cv2.MORPH_OPEN, _BODY), _DISC)
    beside_bright = cv2.dilate(above(cv2.erode(lighter, _SQUARE), _BRIGHT), _BODY, iterations=3)
    wisps = faint & np.asarray(cv2.subtract(beside_bright, thick), np.uint8)
    return np.asarray(cv2.morphologyEx(edged & ~wisps, cv2.MORPH_OPEN, _DISC), np.uint8)


def _trimmed(mask: Pixels, sure: Pixels, picture: Pixels, ground: Pixels) -> Pixels:
    """An edge lies about halfway up to the item's own contrast, which for most items is well above the threshold."""
    contrast = distance(picture, ground)
    most, least = cv2.dilate(contrast, _DISC), cv2.erode(contrast, _DISC)
    below_edge = fainter(cv2.subtract(contrast, least), cv2.subtract(most, least), _EDGE)
    mask = mask & ~(below_edge & ~np.asarray(cv2.erode(mask, _DISC), np.uint8))
    mask = np.asarray(cv2.morphologyEx(mask, cv2.MORPH_OPEN, _CROSS), np.uint8)
    # The smallest gaps between items were blurred shut. They are opened as holes, which leave outlines alone.
    gaps = np.asarray(cv2.erode(mask, _SQUARE), np.uint8) & sure & fainter(unlikeness(picture, ground), most, _GAP)
    return mask & ~gaps
