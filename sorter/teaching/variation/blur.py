"""Crops as a lens out of focus, or a long exposure, would give them."""

import math

import cv2
import numpy as np

from sorter.items import Floats, Pixels
from sorter.vision.crop import item_mask


def defocus(sigma_px: float) -> Floats:
    column = cv2.getGaussianKernel(2 * math.ceil(3 * sigma_px) + 1, sigma_px)
    return np.asarray(column @ column.T, np.float64)


def streak(length_px: float, angle: float) -> Floats:
    reach = math.ceil(length_px / 2 + 0.5)
    rows, columns = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    offsets = (columns + 1j * rows) * np.exp(1j * angle)
    kernel = (length_px / 2 + 0.5 - np.abs(offsets.real)).clip(0, 1) * (1 - np.abs(offsets.imag)).clip(0)
    return np.asarray(kernel / kernel.sum())


def blurred(crop: Pixels, kernel: Floats) -> Pixels:
    """Within its mask. The line blurs before it masks, so none of the black around the item gets in."""
    mask = item_mask(crop)
    levels = cv2.filter2D(crop, cv2.CV_32F, kernel)
    cover = np.maximum(cv2.filter2D(mask, cv2.CV_32F, kernel / 255), 1e-3)
    return np.asarray(cv2.copyTo(cv2.convertScaleAbs(levels / cover[..., None]), mask), np.uint8)
