"""Made-up foreign items. Shown beside the real ones, they teach a network to notice what its classes have in common."""

import cv2
import numpy as np

from sorter.items import Pixels
from sorter.vision.crop import item_mask

_LEAST_COLOUR_CHANGE = 0.3  # of the ratio of two channels, as a logarithm; well beyond a change of lamp


def make_strangers(crops: Pixels, random: np.random.Generator, blemishes: bool) -> Pixels:
    """One from each crop. With `blemishes`, for when no defect was taught, half are the item itself with a mark."""
    strangers = np.empty_like(crops)
    for index, crop in enumerate(crops):
        if blemishes and random.random() < 0.5:
            strangers[index] = _blemished(crop, random)
            continue
        changed: np.ndarray = crop
        changes = (_recoloured, _resurfaced, _reshaped)
        for change in sorted(set(random.choice(3, 2, p=[0.45, 0.35, 0.2])[: random.integers(1, 3)])):
            changed = changes[change](changed, random)
        strangers[index] = changed
    return strangers


def _recoloured(crop: np.ndarray, random: np.random.Generator) -> np.ndarray:
    gains = random.standard_normal(3)
    gains = (gains - gains.max()) / np.ptp(gains) * random.uniform(_LEAST_COLOUR_CHANGE, 1.2)
    return cv2.transform(crop, np.diag(np.exp(gains) * random.uniform(0.6, 1.15)))


def _resurfaced(crop: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The item's outline around another material: any colour, domed or flat, plain, grainy or streaked."""
    height, width = crop.shape[:2]
    mask = item_mask(crop)
    colour = random.uniform(50, 235) * np.exp(random.normal(0, random.choice([0.03, 0.15, 0.4]), 3))
    depth = cv2.distanceTransform(mask, cv2.DIST_L2, 3).clip(0, height)
    surface = 1 - random.uniform(0, 0.7) * (1 - depth / max(depth.max(), 1)) ** 2
    for _ in range(2):
        grain = random.standard_normal(np.exp(random.uniform(0.7, np.log([height, width]))).astype(int), np.float32)
        surface *= 1 + random.uniform(0, 0.2) * cv2.resize(grain, (width, height), interpolation=cv2.INTER_CUBIC)
    return cv2.copyTo((surface[:, :, None] * colour).clip(1, 255).astype(np.uint8), mask)


def _reshaped(crop: np.ndarray, random: np.random.Generator) -> np.ndarray:
    height, width = crop.shape[:2]
    centre = np.array([width, height]) / 2
    sliver, crumb, lump = (random.uniform(0.8, 2), random.uniform(0.15, 0.4)), random.uniform(0.25, 0.45, 2), (2, 2.5)
    stretch = np.array([sliver, crumb, lump][random.integers(3)])
    changed = cv2.warpAffine(crop, np.column_stack([np.diag(stretch), centre * (1 - stretch)]), (width, height))
    if stretch.min() < 1:
        return changed
    corners = centre + centre.max() * random.uniform(-1, 1, (random.integers(6, 14), 2))
    outline = cv2.convexHull(corners.astype(np.int32))
    return cv2.copyTo(changed, cv2.fillConvexPoly(np.zeros((height, width), np.uint8), outline, (255,)))


def _blemished(crop: np.ndarray, random: np.random.Generator) -> np.ndarray:
    rows, columns = np.nonzero(item_mask(crop))
    if not len(rows):
        return crop
    mark = np.zeros(crop.shape[:2], np.float32)
    count = random.choice([1, 1, 2, 6])
    for place in random.integers(len(rows), size=count):
        radii = np.sqrt(len(rows) / count) * random.uniform(0.06, 0.3, 2) + 1
        centre = int(columns[place]), int(rows[place])
        cv2.ellipse(mark, centre, radii.astype(int).tolist(), random.uniform(0, 180), 0, 360, (1,), cv2.FILLED)
    stain = random.choice([random.uniform(0.25, 0.75), 1.4], p=[0.8, 0.2]) * np.exp(random.normal(0, 0.15, 3))
    softened = cv2.GaussianBlur(mark, (0, 0), random.uniform(0.5, 2))[:, :, None]
    return np.asarray((crop * (1 + softened * (stain - 1))).clip(0, 255), np.uint8)
