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
from sorter.grading.hurrying import Hurrying
from sorter.grading.looks import UNHURRIED, Hurry
from sorter.grading.rules import Rules
from sorter.grading.surface import SurfaceMeter
from sorter.items import Ints, Pixels, Reason, Rows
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
    hurrying: Hurrying | None = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "surface", SurfaceMeter(self.product, self.crop))
        hurrying = Hurrying(self.product, self.rules, self.classifier.card) if self.classifier else None
        object.__setattr__(self, "hurrying", hurrying)

    @classmethod
    def load(cls, product: Product, settings: Grading | None = None) -> Self:
        classifier = Classifier(Path(product.model), settings) if product.model else None
        return cls(product, classifier, Rules(product, classifier.card if classifier else None))

    def with_rules_of(self, product: Product) -> Self:
        """The same model under other rules, such as a changed sensitivity."""
        return type(self)(product, self.classifier, Rules(product, self.classifier.card if self.classifier else None))

    def for_sides(self, sides: int) -> Self:
        """With the allowed loss shared among so many cameras."""
        return (
            self
            if sides == self.product.sides
            else self.with_rules_of(self.product.model_copy(update={"sides": sides}))
        )

    def sees_like(self, other: "Grader") -> bool:
        """Whether this one can judge by the other's scores and measurements."""
        return self.digest == other.digest and set(self.surface.measures) <= set(other.surface.measures)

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
    def no_scores(self) -> Scores:
        """Those of no items."""
        return np.empty((0, len(self.rules.good_classes)), np.float32)

    @property
    def blur_limit(self) -> BlurLimit:
        if self.classifier:
            return self.classifier.card.blur_limit or _UNMEASURED_BLUR_LIMIT
        return _UNMEASURED_BLUR_LIMIT if set(self.product.measured) & set(SURFACE) else _BLUR_LIMIT_OF_SIZES

    def grade(self, items: Rows, crops: Pixels, owners: Ints | None = None) -> tuple[Scores, Scores]:
        """Score the crops, sparing no work, and judge the items."""
        return self.judge(items, crops, self.score(crops), owners)

    def hurry(self, class_thresholds: Scores | None = None) -> Hurry:
        """With this, as on a line, the model spares itself work that would change no outlet."""
        return self.hurrying.under(class_thresholds) if self.hurrying else UNHURRIED

    def score(self, crops: Pixels, hurry: Hurry = UNHURRIED) -> tuple[Scores, Scores]:
        """Class probabilities and novelty. It changes nothing, so any thread may call it."""
        if self.classifier and len(crops):
            return self.classifier.run(crops, hurry)
        return np.ones((len(crops), self.no_scores.shape[1]), np.float32), np.zeros(len(crops), np.float32)

    def judge(
        self,
        items: Rows,
        crops: Pixels,
        scored: tuple[Scores, Scores],
        owners: Ints | None = None,
        class_thresholds: Scores | None = None,
    ) -> tuple[Scores, Scores]:
        """Fill in grade, confidence, reason and surface of measured ITEM rows; give their scores and novelty.

        Crop i shows item i. Where items have several views, it shows item `owners[i]`, and the crop that decided is
        moved to its item's row.
        """
        scores, novelty = scored
        views = items if owners is None else items[owners]
        if self.surface.measures and len(crops):
            self.enter_surface(views, crops)
        if owners is None:
            self._apply_rules(items, scores, novelty, class_thresholds)
            return scores, novelty
        worst, scores, novelty = self.fuse(items, views, scores, novelty, owners, class_thresholds)
        crops[: len(items)] = crops[worst]
        return scores, novelty

    def fuse(
        self, items: Rows, views: Rows, scores: Scores, novelty: Scores, owners: Ints, class_thresholds: Scores | None
    ) -> tuple[Ints, Scores, Scores]:
        """Give each item the verdict of its worst view, since a mould may show in one alone. `views` are ITEM rows.

        Gives those views, their scores and their novelty.
        """
        foreign = views["grade"] == self.rules.foreign  # already, perhaps by what the scores do not show
        self._apply_rules(views, scores, novelty, class_thresholds)
        views["grade"][foreign], views["reason"][foreign] = self.rules.foreign, Reason.NOVEL
        order = np.lexsort((-self.rules.badness(views["grade"], scores), owners))
        worst = order[owners[order].searchsorted(np.arange(len(items)))]
        for name in (*SURFACE, "grade", "confidence", "reason"):
            items[name] = views[name][worst]
        return worst, scores[worst], novelty[worst]

    def enter_surface(self, items: Rows, crops: Pixels) -> None:
        for name, values in self.surface.measure(crops, items["area_mm2"]).items():
            items[name] = values

    def _apply_rules(self, items: Rows, scores: Scores, novelty: Scores, class_thresholds: Scores | None) -> None:
        items["grade"], items["confidence"], items["reason"] = self.rules.judge(
            scores, novelty, items, class_thresholds
        )


def enter_sizes(items: Rows, shapes: Shapes) -> None:
    """Copy the measurements of the items' first views into their ITEM rows."""
    for name in SIZES:
        items[name] = getattr(shapes, name)[: len(items)]
    for name in SURFACE:
        items[name] = np.nan
