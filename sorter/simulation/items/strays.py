"""Foreign matter that is hard to see: plastic of nearly the belt's colour, and grit."""

import cv2
import numpy as np

from sorter.simulation.items.sprite import Sprite

PLASTIC, GRIT = "plastic", "grit"
_SHAPES = 12
_SIDE_PX = 64
_GRIT_GREYS = (70, 170)


def plastic(size_mm: float, bgr: tuple[int, int, int], rng: np.random.Generator) -> list[Sprite]:
    """Flat shards, each with the area of a disc `size_mm` across."""
    return [_piece(PLASTIC, size_mm, bgr, 5, 0.01, rng) for _ in range(_SHAPES)]


def grit(size_mm: float, rng: np.random.Generator) -> list[Sprite]:
    """Grains from dark to pale grey-brown, each with the area of a disc `size_mm` across."""
    greys = np.linspace(*_GRIT_GREYS, _SHAPES)
    return [_piece(GRIT, size_mm, (0.85 * grey, 0.95 * grey, grey), 9, 0.08, rng) for grey in greys]


def _piece(
    label: str, size_mm: float, bgr: tuple[float, float, float], corners: int, mottle: float, rng: np.random.Generator
) -> Sprite:
    headings = 2 * np.pi * (np.arange(corners) + rng.uniform(-0.25, 0.25, corners)) / corners
    radii_px = rng.uniform(0.36, 0.45, (corners, 1)) * _SIDE_PX
    outline = _SIDE_PX / 2 + radii_px * np.column_stack((np.cos(headings), np.sin(headings)))
    alpha = np.zeros((_SIDE_PX, _SIDE_PX), np.uint8)
    cv2.fillPoly(alpha, [np.rint(outline).astype(np.int32)], 255, cv2.LINE_AA)
    colour = np.clip(np.rint(rng.normal(1, mottle, (_SIDE_PX, _SIDE_PX, 1)) * bgr), 0, 255).astype(np.uint8)
    across_px = 2 * np.sqrt(alpha.sum() / 255 / np.pi)
    return Sprite((np.dstack([colour, alpha]),), float(size_mm / across_px), label)
