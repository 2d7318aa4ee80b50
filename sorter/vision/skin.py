"""The share of a red-skinned kernel that has lost its skin."""

import numpy as np

from sorter.items import Floats, Pixels


def damaged_skin_share(crops: Pixels, bare_green_to_red: float) -> Floats:
    """Bare kernel is cream and skin is red, so the ratio of green to red tells them apart in any strength of light."""
    green, red = crops[..., 1], crops[..., 2]
    item = red > 0
    bare = item & (green > np.float32(bare_green_to_red) * red)
    return np.asarray(bare.sum(axis=(1, 2)) / np.maximum(item.sum(axis=(1, 2)), 1))
