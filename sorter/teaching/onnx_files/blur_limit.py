"""How much blur a model stands, by blurring held-out crops until it sorts them worse."""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial

import numpy as np
import onnx

from sorter.config.product import ACCEPT_NAME, Grade, Product
from sorter.grading.card import BlurLimit, Card
from sorter.grading.looks import with_more_looks
from sorter.grading.rules import Rules
from sorter.items import ITEM, Flags, Floats, Ints, Pixels
from sorter.teaching.onnx_files.graphs import look_of
from sorter.teaching.product_file import good_classes
from sorter.teaching.variation.blur import blurred, defocus, streak

_MOST_HARM = 0.02  # of the defects that then pass, the good items that are then lost, or the items then misnamed
_ALLOWED_LOSS = 0.01  # the less that a product may lose, the sooner a faded defect passes
_DEFOCUS_PX = np.geomspace(0.4, 4, 16).round(2).tolist()
_MOTION_PX = np.geomspace(1.4, 14, 16).round(1).tolist()
_MOST_CROPS, _MOST_PX = 1000, 200 * 227 * 227
_ANGLES = np.linspace(0, np.pi, 6, endpoint=False)  # items lie every way on the belt


def measure_blur_limit(model: onnx.ModelProto, card: Card, crops: Pixels, labels: Ints) -> BlurLimit | None:
    """The card must have its held-out answers, since they give the thresholds."""
    if card.crop.whole_picture:
        return None
    most = min(_MOST_CROPS, _MOST_PX // (card.crop.width_px * card.crop.height_px))
    chosen = np.random.default_rng(0).permutation(len(labels))[:most]
    crops, labels = crops[chosen], labels[chosen]
    rules, grade = _plain_rules(card, labels), partial(with_more_looks, look_of(model), card)
    good = rules.good_classes[labels]

    def mistakes(shown: Pixels) -> list[Flags]:
        scores, novelty = grade(shown)
        sold = rules.saleable[rules.judge(scores, novelty, np.zeros(len(shown), ITEM)).grade]
        return [sold[~good], ~sold[good], scores.argmax(axis=1) != labels]

    when_sharp = mistakes(crops)

    def harms(kernels: list[Floats]) -> bool:
        shown = np.stack([blurred(crop, kernels[index % len(kernels)]) for index, crop in enumerate(crops)])
        pairs = zip(mistakes(shown), when_sharp, strict=True)
        return any(now.sum() - before.sum() > max(_MOST_HARM * len(now), 1) for now, before in pairs)

    return BlurLimit(
        defocus_px=_last_harmless(_DEFOCUS_PX, lambda px: harms([defocus(px)])),
        motion_px=_last_harmless(_MOTION_PX, lambda px: harms([streak(px, angle) for angle in _ANGLES])),
    )


def _last_harmless(sizes_px: list[float], harms: Callable[[float], bool]) -> float:
    return sizes_px[bisect_left(sizes_px, True, lo=1, key=harms) - 1]


def _plain_rules(card: Card, labels: Ints) -> Rules:
    """No product file is known yet. Good product is what is named so, or else the commonest class."""
    good = good_classes(card.classes, []) or [card.classes[np.bincount(labels).argmax()]]
    grades = [Grade(name="good", classes=tuple(good), outlet=ACCEPT_NAME)]
    if others := tuple(name for name in card.classes if name not in good):
        grades.append(Grade(name="bad", classes=others, outlet="reject"))
    return Rules(Product(model="model.onnx", grades=tuple(grades), allowed_loss=_ALLOWED_LOSS), card)
