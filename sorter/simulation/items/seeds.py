"""Peanut kernels, blanched and in their skins; corn; and the stones and sticks that come in with them."""

import numpy as np

from sorter.items import Pixels
from sorter.simulation.items.body import STATIONS, Body, oval, ramp, wobble

KERNEL_CLASSES = ("sound", "split", "skin-damaged", "mouldy")
FOREIGN_CLASSES = ("stone", "stick")
CORN_LENGTHS_MM = {"large": (12.0, 14.0), "medium": (9.8, 11.4), "small": (7.5, 9.2)}

_FLESH_BGR = (172, 212, 234)
_MOULD_BGR = ((52, 58, 92), (66, 92, 96), (48, 44, 58), (58, 78, 132))


def draw_blanched_kernel(label: str, rng: np.random.Generator, mm_per_px: float, roll: float) -> tuple[Pixels, float]:
    """As a sorter's camera sees it over a blue belt: pale pink, and violet towards the rim."""
    body = _kernel(rng, mm_per_px, roll, rng.uniform(15.5, 19.5), rng.uniform(7.4, 9.0))
    tan = rng.uniform(0, 0.65)
    body.paint((np.array([232, 212, 244]) * (1 - tan) + np.array([168, 178, 238]) * tan) * rng.uniform(0.94, 1.05))
    body.paint((176, 190, 240), 0.45 * ramp(body.noise(3, 2), -1, 2))
    body.darken(0.014 * body.noise(0.6, 2))
    body.paint((226, 186, 204), 0.7 * ramp(body.height_mm, 3.4, 1))
    if rng.random() < 0.35:  # the seam between the halves
        seam = np.abs(body.around - rng.uniform(-0.7, 0.7) + 0.03 * body.noise(4))
        body.paint((150, 128, 186), rng.uniform(0.3, 0.7) * ramp(seam, 0.07, 0.01))
    share = _flaw(body, label, patch_bgr=(72, 62, 128))
    return body.lit((0.52, 0.34, 0.38), falloff=1.4, gloss=rng.uniform(0.02, 0.07)), share


def draw_red_kernel(label: str, rng: np.random.Generator, mm_per_px: float, roll: float) -> tuple[Pixels, float]:
    body = _kernel(rng, mm_per_px, roll, rng.uniform(14, 19), rng.uniform(8, 10))
    body.paint(np.array([92, 112, 196]) * rng.uniform(0.85, 1.1) + rng.normal(0, 4, 3))
    body.paint((62, 74, 150), 0.4 * ramp(body.noise(0.55, 14), 0.3, 2))  # veins
    body.darken(0.04 * body.noise(3) + 0.015 * body.noise(0.4))
    share = _flaw(body, label, patch_bgr=_FLESH_BGR)
    return body.lit(gloss=0.05), share


def _kernel(rng: np.random.Generator, mm_per_px: float, roll: float, length_mm: float, width_mm: float) -> Body:
    profile = oval(rng.uniform(2.2, 2.9), rng.uniform(0, 0.16)) * (1 + 0.02 * wobble(rng, 4))
    profile *= 1 - 0.35 * np.exp(-(((STATIONS + 0.93) / 0.07) ** 2)) * rng.random()  # the germ's point
    sway_mm = rng.normal(0, 0.35) * STATIONS**2 + 0.1 * wobble(rng, 3)
    body = Body(rng, mm_per_px, roll, length_mm, profile * width_mm / 2, sway_mm)
    body.height_mm += 0.07 * body.noise(3, 2) * body.alpha
    return body


def _flaw(body: Body, label: str, patch_bgr: tuple[int, int, int]) -> float:
    """Paints the class's flaw. Returns the share of the view that a skin-damaged kernel's patch takes."""
    rng = body.rng
    if label == "split":  # a half, flat face up, with its furrow and germ
        face = ramp(np.abs(body.across), 0.92, 0.82) * ramp(np.abs(body.along), 0.97, 0.92)
        if patch_bgr == _FLESH_BGR:
            body.paint(_FLESH_BGR, face)
        body.height_mm = np.minimum(body.height_mm, 1.6)
        body.darken(0.2 * ramp(np.abs(body.across + 0.04 * body.noise(3)), 0.3, 0) * ramp(np.abs(body.along), 0.8, 0.4))
        germ = np.hypot(body.across * 3.2, (body.along + 0.76) * body.length_mm / 3)
        body.darken(0.25 * ramp(np.abs(germ - 1), 0.35, 0))
    elif label == "mouldy":
        spread = body.distance_mm(rng.uniform(-0.8, 0.8), rng.uniform(-0.6, 0.6), 1.3) + 1.2 * body.noise(2.2)
        body.paint((96, 118, 168), rng.uniform(0.25, 0.6))
        body.paint(_MOULD_BGR[rng.integers(4)], 0.9 * ramp(spread - rng.uniform(3.5, 8), 2, -2))
        body.darken(0.09 * body.noise(0.7))
    elif label == "skin-damaged":
        spread = body.distance_mm(rng.uniform(-0.8, 0.8), rng.uniform(-0.8, 0.8), 1.5) + 0.7 * body.noise(1.8)
        edge = float(np.quantile(spread[body.alpha > 0.5], rng.uniform(0.06, 0.6)))
        patch = ramp(spread - edge, 0.08, -0.08)
        body.paint(patch_bgr, patch)
        body.darken(0.05 * patch * body.noise(0.6, 4))
        return float((patch * body.alpha).sum() / body.alpha.sum())
    return 0.0


def draw_foreign(label: str, rng: np.random.Generator, mm_per_px: float, roll: float) -> tuple[Pixels, float]:
    if label == "stick":
        profile = oval(14) * (1 + 0.1 * wobble(rng, 8))
        body = Body(rng, mm_per_px, roll, rng.uniform(14, 22), profile * rng.uniform(1.3, 2.2), 0.4 * wobble(rng, 3))
        body.paint(np.array([66, 104, 140]) * rng.uniform(0.75, 1.35))
        body.darken(0.14 * body.noise(0.4, 12) + 0.08 * body.noise(3))
        return body.lit(), 0.0
    corners = np.r_[-1, np.linspace(-0.7, 0.7, 4) + rng.uniform(-0.13, 0.13, 4), 1]
    left, right = (np.interp(STATIONS, corners, np.r_[0.3, rng.uniform(0.7, 1.1, 4), 0.35]) for _ in range(2))
    half_mm = rng.uniform(3.8, 6)
    body = Body(rng, mm_per_px, roll, rng.uniform(9, 17), (left + right) / 2 * half_mm, (right - left) / 2 * half_mm)
    body.paint(rng.uniform(95, 175) * (1 + rng.uniform(0, 0.16) * np.array([-1, 0, 0.8])))
    body.darken(0.09 * body.noise(0.4) + 0.08 * body.noise(2.5))
    body.height_mm += 0.45 * body.noise(3) * body.alpha
    return body.lit(), 0.0


def draw_corn(size: str, rng: np.random.Generator, mm_per_px: float, roll: float) -> tuple[Pixels, float]:
    length_mm = rng.uniform(*CORN_LENGTHS_MM[size])
    profile = oval(rng.uniform(3.2, 4.5)) * np.interp(STATIONS, [-1, -0.5, 0.5, 1], [0.3, 0.75, 1, 0.95])
    profile *= 1 + 0.02 * wobble(rng, 4)
    body = Body(rng, mm_per_px, roll, length_mm, profile * length_mm * rng.uniform(0.33, 0.38), 0.1 * wobble(rng, 2))
    body.height_mm *= 0.6
    body.paint(np.array([36, 164, 236]) + rng.normal(0, (6, 9, 5)))
    body.paint((92, 204, 246), ramp(body.along, 0.45, 0.95))  # the crown
    body.paint((160, 214, 240), 0.8 * ramp(body.distance_mm(-0.35, 0, 2.2) / length_mm, 0.2, 0.1))  # the germ
    body.paint((176, 208, 226), ramp(body.along, -0.65, -0.9))  # the tip cap
    body.darken(0.025 * body.noise(1.5, 3))
    return body.lit(gloss=0.05), 0.0
