"""A product made ready for use: its model loaded and its rules checked against it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from sorter.config.line import Grading
from sorter.config.product import Product
from sorter.grading.card import Scores
from sorter.grading.classifier import Classifier
from sorter.grading.rules import Rules
from sorter.items import Ints, Pixels, Rows
from sorter.vision.crop import CropSpec, without_rim
from sorter.vision.shapes import Shapes
from sorter.vision.skin import damaged_skin_share

_CROP_WITHOUT_MODEL = CropSpec(width_px=64, height_px=48)


@dataclass(frozen=True)
class Grader:
    product: Product
    classifier: Classifier | None
    rules: Rules

    @classmethod
    def load(cls, product: Product, settings: Grading | None = None) -> Self:
        classifier = Classifier(Path(product.model), settings) if product.model else None
        return cls(product, classifier, Rules(product, classifier.card if classifier else None))

    def with_rules_of(self, product: Product) -> Self:
        """The same model under other rules, such as a changed sensitivity."""
        return type(self)(product, self.classifier, Rules(product, self.classifier.card if self.classifier else None))

    @property
    def digest(self) -> str | None:
        """The model file's SHA-256."""
        return self.classifier.digest if self.classifier else None

    @cached_property
    def settings_id(self) -> str:
        """The same for graders that decide alike: one model, and one product with the same sensitivities."""
        return hashlib.sha256(ascii((self.product, self.digest)).encode()).hexdigest()[:16]

    @property
    def crop(self) -> CropSpec:
        return self.classifier.card.crop if self.classifier else _CROP_WITHOUT_MODEL

    def grade(
        self, items: Rows, crops: Pixels, owners: Ints | None = None, *, hurried: bool = False
    ) -> tuple[Scores, Scores]:
        """Fill in grade, confidence, reason and skin damage of measured ITEM rows; give their scores and novelty.

        Crop i shows item i, or, when items have several views, item `owners[i]`. If `hurried`, the model spares
        itself last looks that could change an item's scores but not its grade.
        """
        if self.classifier and len(crops):
            scores, novelty = self.classifier.run(crops, self.rules.stays_good if hurried and owners is None else None)
        else:
            columns = len(self.classifier.card.classes) if self.classifier else 1
            scores, novelty = np.ones((len(crops), columns), np.float32), np.zeros(len(crops), np.float32)
        if any(grade.skin_damage for grade in self.product.grades):
            if self.crop.rim_px and len(crops):
                crops = np.stack([without_rim(crop, self.crop.rim_px) for crop in crops])
            items["skin_damage"] = fuse_views(damaged_skin_share(crops, self.product.bare_green_to_red), owners)
        scores, novelty = fuse_views(scores, owners), fuse_views(novelty, owners)
        items["grade"], items["confidence"], items["reason"] = self.rules.judge(scores, novelty, items)
        return scores, novelty


def fuse_views(values: np.ndarray, owners: Ints | None) -> np.ndarray:
    """The mean over each item's views."""
    if owners is None:
        return values
    views = np.bincount(owners)
    sums = np.zeros((len(views), *values.shape[1:]), values.dtype)
    np.add.at(sums, owners, values)
    return np.asarray((sums.T / views).T, values.dtype)


def enter_sizes(items: Rows, shapes: Shapes) -> None:
    """Copy the measurements of the items' first views into their ITEM rows."""
    for name in ("length_mm", "width_mm", "area_mm2"):
        items[name] = getattr(shapes, name)[: len(items)]
    items["skin_damage"] = np.nan
