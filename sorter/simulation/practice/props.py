"""The cards, targets and coin that lie beside the hidden machine."""

import cv2
import numpy as np

from sorter.items import Pixels
from sorter.simulation.items.sprite import Sprite
from sorter.vision import target

COIN_MM = 24.25
_MM_PER_PX = 0.125
_PAPER, _INK = 235, 25
# The ColorChecker's patches in sRGB, as its maker published them in 2005.
_PATCHES = """735244 c29682 627a9d 576c43 8580b1 67bdaa d67e2c 505ba6 c15a63 5e3c6c 9dbc40 e0a32e
383d96 469449 af363c e7c71f bb5695 0885a1 f3f3f2 c8c8c8 a0a0a0 7a7a79 555555 343434"""
_PATCH_PX, _GAP_PX = 112, 20


def card(level: int) -> Sprite:
    return _flat(np.full((150, 150, 3), level, np.uint8), 1.0)


def target_sheet(mirrored: bool) -> Sprite:
    cells = target.pattern()
    px_per_cell = round(target.WIDTH_MM / cells.shape[1] / _MM_PER_PX)
    printed = np.where(cells > 127, _PAPER, _INK).astype(np.uint8).repeat(px_per_cell, 0).repeat(px_per_cell, 1)
    page = np.pad(printed, round(12 / _MM_PER_PX), constant_values=_PAPER)
    return _flat(np.dstack([page[:, ::-1] if mirrored else page] * 3), _MM_PER_PX)


def colour_chart(mirrored: bool) -> Sprite:
    colours = np.frombuffer(bytes.fromhex(_PATCHES), np.uint8).reshape(4, 1, 6, 1, 3)[..., ::-1]
    tiles = np.full((4, _PATCH_PX + _GAP_PX, 6, _PATCH_PX + _GAP_PX, 3), _INK, np.uint8)
    tiles[:, :_PATCH_PX, :, :_PATCH_PX] = colours
    chart = tiles.reshape(4 * tiles.shape[1], -1, 3)
    chart = np.pad(chart, ((2 * _GAP_PX, _GAP_PX), (2 * _GAP_PX, _GAP_PX), (0, 0)), constant_values=_INK)
    return _flat(chart[:, ::-1] if mirrored else chart, _MM_PER_PX)


def coin() -> Sprite:
    offsets_mm = (np.arange(220) - 109.5) * _MM_PER_PX
    radii_mm = np.hypot(offsets_mm, offsets_mm[:, None])
    alpha = ((COIN_MM / 2 - radii_mm) / _MM_PER_PX + 0.5).clip(0, 1) * 255
    face = 190 + 20 * np.sin(offsets_mm * 2) * (radii_mm < 0.4 * COIN_MM)
    return Sprite((np.dstack([0.9 * face, face, face, alpha]).astype(np.uint8),), _MM_PER_PX, "coin")


def _flat(picture: Pixels, mm_per_px: float) -> Sprite:
    return Sprite(
        (np.asarray(cv2.cvtColor(np.ascontiguousarray(picture), cv2.COLOR_BGR2BGRA), np.uint8),), mm_per_px, "card"
    )
