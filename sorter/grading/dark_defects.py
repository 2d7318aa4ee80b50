"""Which of a product's defects may be black, and so vanish on a black belt with part of their item."""

import re

import numpy as np

from sorter.config.product import Grade, Product
from sorter.grading.card import Card
from sorter.items import Ints, Pixels
from sorter.vision.crop import item_mask, without_rim
from sorter.vision.levels import greatest_channel

_DARK_NAME = re.compile(r"mou?ld|black|dark|burn|scorch|smut|ergot|\brot(ten)?\b|霉|黑", re.IGNORECASE)
_BLACK_LEVEL, _BLACK_SHARE, _DARK_ITEMS, _MOST_PICTURES = 40, 0.1, 0.1, 200


def dark_defects(product: Product, card: Card | None) -> list[str]:
    """The grades' names."""
    taught = card.data.get("dark_classes", []) if card and not card.simulated else []
    sold = [grade for grade in product.grades if grade.is_saleable and grade.dark is not False]
    limits_lightness = any(grade.lightness and grade.lightness.min is not None for grade in sold)
    names = [grade.name for grade in product.grades if not grade.is_saleable and _is_dark(grade, taught)]
    return list(dict.fromkeys(names)) or ["too dark"] * limits_lightness


def _is_dark(grade: Grade, taught: list[str]) -> bool:
    if grade.dark is not None:
        return grade.dark
    names = {name.casefold() for name in (grade.name, *(grade.classes or ()))}
    by_rule = grade.spot_mm2 is not None or (grade.lightness is not None and grade.lightness.max is not None)
    return by_rule or any(map(_DARK_NAME.search, names)) or not names.isdisjoint(map(str.casefold, taught))


def dark_classes(classes: tuple[str, ...], crops: Pixels, labels: Ints, rim_px: int) -> list[str]:
    """Those in which many an item is partly black."""

    def is_partly_black(crop: Pixels) -> bool:
        item = without_rim(crop, rim_px)
        levels = greatest_channel(item)[item_mask(item) > 0]
        return bool(np.count_nonzero(levels < _BLACK_LEVEL) > _BLACK_SHARE * len(levels))

    def share(label: int) -> float:
        rows = (labels == label).nonzero()[0]
        return float(np.mean([is_partly_black(crops[row]) for row in rows[:: len(rows) // _MOST_PICTURES + 1]] or 0))

    return [name for label, name in enumerate(classes) if share(label) >= _DARK_ITEMS]
