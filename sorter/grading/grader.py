"""A product made ready for use: its model loaded and its rules checked against it."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from sorter.config.line import Grading
from sorter.config.product import SIZES, SURFACE, Product
from sorter.config.tuning import TunedThresholds
from sorter.grading.card import BlurLimit, Scores
from sorter.grading.classifier import Classifier
from sorter.grading.rules import Rules
from sorter.grading.surface import SurfaceMeter
from sorter.items import Floats, Ints, Pixels, Rows
from sorter.vision.crop import CropSpec
from sorter.vision.shapes import Shapes

CROP_WITHOUT_MODEL = CropSpec(width_px=64, height_px=48)
_UNMEASURED_BLUR_LIMIT = BlurLimit(defocus_px=0.7, motion_px=2.5)
_BLUR_LIMIT_OF_SIZES = BlurLimit(defocus_px=1.5, motion_px=5)


@dataclass(frozen=True)
class Grader:
    product: Product
    classifier: Classifier | None
    rules: Rules
    surface: SurfaceMeter = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "surface", SurfaceMeter(self.product, self.crop))

    @classmethod
    def load(cls, product: Product, settings: Grading | None = None) -> Self:
        classifier = Classifier(Path(product.model), settings) if product.model else None
        return cls(product, classifier, Rules(product, classifier.card if classifier else None))

    def with_rules_of(self, product: Product) -> Self:
        """The same model under other rules, such as a changed sensitivity."""
        return type(self)(product, self.classifier, Rules(product, self.classifier.card if self.classifier else None))

    def with_thresholds(self, thresholds: TunedThresholds) -> Self:
        return self.with_rules_of(self.product.with_thresholds(thresholds))

    @property
    def digest(self) -> str | None:
        """The model file's SHA-256."""
        return self.classifier.digest if self.classifier else None

    @cached_property
    def settings_id(self) -> str:
        """The same for graders that decide alike: one model, and one product with the same sensitivities."""
        return hashlib.sha256(ascii((self.product, self.digest)).encode()).hexdigest()[:16]

    @cached_property
    def scoring_id(self) -> str:
        """The same for graders whose items fall on the same rungs of a ladder, wherever the model's file is."""
        product, thresholds = self.product, self.rules.thresholds
        grades = [(rule.name, rule.classes, rule.is_saleable, float(rule.sensitivity)) for rule in product.grades]
        limited = sorted(grade for name in product.limits_sorted_to for grade in product.tolerances.grades_in(name))
        minor, critical = sorted(map(str.casefold, product.sort_to_grade)), sorted(product.critical_grades)
        own = sorted(product.grade_thresholds.items())
        facts = self.digest, grades, float(thresholds.defect), float(thresholds.novelty), own, limited, minor, critical
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]

    @property
    def lacks_evidence(self) -> bool:
        """Whether it is asked to sort to grade, and no check tells what this model and these settings let through."""
        ladder = self.product.ladder
        return bool(self.product.sort_to_grade) and (ladder is None or ladder.checked_with != self.scoring_id)

    @property
    def crop(self) -> CropSpec:
        return self.classifier.card.crop if self.classifier else CROP_WITHOUT_MODEL

    @property
    def blur_limit(self) -> BlurLimit:
        if self.classifier:
            return self.classifier.card.blur_limit or _UNMEASURED_BLUR_LIMIT
        return _UNMEASURED_BLUR_LIMIT if set(self.product.measured) & set(SURFACE) else _BLUR_LIMIT_OF_SIZES

    def grade(
        self,
        items: Rows,
        crops: Pixels,
        owners: Ints | None = None,
        *,
        hurried: bool = False,
        class_thresholds: Scores | None = None,
    ) -> tuple[Scores, Scores]:
        """Fill in grade, confidence, reason and surface of measured ITEM rows; give their scores and novelty.

        Crop i shows item i, or, when items have several views, item `owners[i]`. If `hurried`, the model spares
        itself last looks that could change an item's scores but not its grade.
        """
        if self.classifier and len(crops):
            scores, novelty = self.classifier.run(crops, self.rules.stays_good if hurried and owners is None else None)
        else:
            columns = len(self.classifier.card.classes) if self.classifier else 1
            scores, novelty = np.ones((len(crops), columns), np.float32), np.zeros(len(crops), np.float32)
        if self.surface.measures and len(crops):
            self.enter_surface(items, crops, owners)
        scores, novelty = fuse_views(scores, owners), fuse_views(novelty, owners)
        items["grade"], items["confidence"], items["reason"] = self.rules.judge(
            scores, novelty, items, class_thresholds
        )
        return scores, novelty

    def enter_surface(self, items: Rows, crops: Pixels, owners: Ints | None = None) -> None:
        areas_mm2 = items["area_mm2"] if owners is None else items["area_mm2"][owners]
        for name, values in self.surface.measure(crops, areas_mm2).items():
            # A spot may show in one view alone.
            items[name] = _greatest_of_views(values, owners) if name == "spot_mm2" else fuse_views(values, owners)


def fuse_views(values: np.ndarray, owners: Ints | None) -> np.ndarray:
    """The mean over each item's views."""
    if owners is None:
        return values
    views = np.bincount(owners)
    sums = np.zeros((len(views), *values.shape[1:]), values.dtype)
    np.add.at(sums, owners, values)
    return np.asarray((sums.T / views).T, values.dtype)


def _greatest_of_views(values: Floats, owners: Ints | None) -> Floats:
    if owners is None:
        return values
    greatest = np.zeros(owners.max() + 1)
    np.maximum.at(greatest, owners, values)
    return greatest


def enter_sizes(items: Rows, shapes: Shapes) -> None:
    """Copy the measurements of the items' first views into their ITEM rows."""
    for name in SIZES:
        items[name] = getattr(shapes, name)[: len(items)]
    for name in SURFACE:
        items[name] = np.nan
