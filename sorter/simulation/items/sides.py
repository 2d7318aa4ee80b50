"""Items whose two sides differ."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from sorter.errors import SorterError
from sorter.items import Floats, Pixels
from sorter.simulation.items.sprite import Sprite, centroid_px

_GOOD = ("sound", "good", "first", "second", "third")
_PADDING_PX = 24


def with_two_sides(sprites: Sequence[Sprite], one_sided: float, seed: int = 0) -> list[Sprite]:
    """Each sprite twice, once each way up. This share of the defects has a good side, and a good item has two."""
    rng = np.random.default_rng([seed, 11])
    good = [sprite for sprite in sprites if sprite.label.casefold() in _GOOD]
    if one_sided and not good:
        raise SorterError(f"A defect's other side is taken from a class called one of: {', '.join(_GOOD)}.")
    made: dict[Sprite, tuple[Sprite, Sprite]] = {}
    for sprite in dict.fromkeys(sprites):
        if sprite.label.casefold() in _GOOD:
            donors = [each for each in good if each.label == sprite.label]
        else:
            donors = good if rng.random() < one_sided else [sprite]
        other = _shaped_like(donors[rng.integers(len(donors))], sprite)
        made[sprite] = replace(sprite, back=other), replace(sprite, views=(other,), back=sprite.image)
    return [each for sprite in sprites for each in made[sprite]]


def _shaped_like(donor: Sprite, sprite: Sprite) -> Pixels:
    """The donor's picture, turned and stretched to the sprite's length and width."""
    if donor is sprite:
        return sprite.image
    linear = _axes_px(sprite.image) @ np.linalg.inv(_axes_px(donor.image))
    shift = centroid_px(sprite.image) + _PADDING_PX - linear @ centroid_px(donor.image)
    size = [side + 2 * _PADDING_PX for side in sprite.image.shape[1::-1]]
    warped = cv2.warpAffine(cv2.cvtColor(donor.image, cv2.COLOR_RGBA2mRGBA), np.column_stack((linear, shift)), size)
    return np.asarray(cv2.cvtColor(warped, cv2.COLOR_mRGBA2RGBA), np.uint8)


def _axes_px(image: Pixels) -> Floats:
    """As columns: the axes of the ellipse with the same moments."""
    moments = cv2.moments(image[..., 3])
    spread = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]) / moments["m00"]
    variances, directions = np.linalg.eigh(spread)
    return np.asarray(directions * np.sqrt(variances))
