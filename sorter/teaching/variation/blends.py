"""New items made of two real ones. A student that meets only the real ones learns them, and not its teacher's eye."""

import cv2
import numpy as np

from sorter.items import Pixels
from sorter.vision.crop import item_mask

_SEAM_SHARE = 0.15  # of the length, over which two ends fade into each other
_PATCHES = (3, 5)  # across and along a crop
_MOST_GAIN = 2


def blend(crop: Pixels, other: Pixels, random: np.random.Generator) -> tuple[Pixels, float]:
    """The crop with some of the other's surface: a little all over, one end, or patches. And its share."""
    height, width = crop.shape[:2]
    if (kind := random.random()) < 0.2:
        shares = np.full((1, 1), random.uniform(0, 0.5))
    elif kind < 0.5:
        along = np.linspace(0, 1, width)[None, :: random.choice([-1, 1])]
        shares = 0.5 + (along - random.uniform(0.5, 0.7)) / _SEAM_SHARE
    else:
        shares = 3 * random.standard_normal(_PATCHES)
    shares = cv2.resize(shares.astype(np.float32), (width, height)).clip(0, 1)
    blended = cv2.blendLinear(_laid_over(other, crop, random.uniform(0.5, 1)), crop, shares, 1 - shares)
    return np.asarray(blended, np.uint8), float(shares.mean())


def _laid_over(other: Pixels, crop: Pixels, likeness: float) -> np.ndarray:
    """Stretched to the crop's item, and brought this share of the way to its colour."""
    masks = item_mask(crop), item_mask(other)
    own_box, other_box = (np.array(cv2.boundingRect(mask)).reshape(2, 2) for mask in masks)
    scale = np.maximum(own_box[1], 1) / np.maximum(other_box[1], 1)
    laid = cv2.warpAffine(other, np.c_[np.diag(scale), own_box[0] - scale * other_box[0]], crop.shape[1::-1])
    middle = np.s_[crop.shape[0] * 3 // 8 : crop.shape[0] * 5 // 8, crop.shape[1] // 3 : crop.shape[1] * 2 // 3]
    own_colour, other_colour = (np.array(cv2.mean(each[middle])[:3]) + 1 for each in (crop, laid))
    return cv2.transform(laid, np.diag((own_colour / other_colour).clip(1 / _MOST_GAIN, _MOST_GAIN) ** likeness))
