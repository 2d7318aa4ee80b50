"""The product file: the model, the grading rules and each grade's outlet."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from sorter import shipped
from sorter.config.files import Section, as_list, load_yaml
from sorter.config.line import Name
from sorter.config.tolerances import Tolerances
from sorter.config.tuning import Ladder, Threshold, TunedThresholds, sounds_critical

ACCEPT_NAME = "accept"
FOREIGN = "foreign-matter"  # the grade of what is like nothing that was taught
UNGRADED = "ungraded"  # the grade of everything else that goes to the fallback
MAX_GRADES = 200
SIZES = ("length_mm", "width_mm", "area_mm2")
COLOURS = ("lightness", "colour_distance", "spot_mm2")
SURFACE = ("skin_damage", *COLOURS)  # measured only if a product's rules ask for them
MEASUREMENTS = (*SIZES, *SURFACE)
MOST_OF_COLOUR = {"lightness": 100, "colour_distance": 200, "spot_mm2": 10_000}
_NEED_SCALE = (*SIZES, "spot_mm2")

_Level = Annotated[int, Field(ge=0, le=255)]
Rgb = tuple[_Level, _Level, _Level]

Names = Annotated[tuple[Name, ...], BeforeValidator(as_list)]


class Band(Section):
    """From `min`, up to but not including `max`."""

    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _is_a_band(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("a band needs `min`, `max` or both.")
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError(f"nothing is from {self.min:g} up to {self.max:g}. Make `min` less than `max`.")
        return self


class Grade(Section):
    name: Name
    outlet: Name
    classes: Names | None = None  # default: the class of its name
    length_mm: Band | None = None
    width_mm: Band | None = None
    area_mm2: Band | None = None
    skin_damage: Band | None = None  # a share, 0 to 1
    lightness: Band | None = None  # CIE L*: 0 is black, and 100 white
    colour_distance: Band | None = None  # in CIELAB, from the product's `usual_rgb`
    spot_mm2: Band | None = None
    saleable: bool | None = None  # default: true for what is accepted
    dark: bool | None = None  # a defect that may be black; default: by its name, its bands and what was taught
    sensitivity: float = Field(1, ge=0.01, le=100)  # multiplies the odds of a defect

    @property
    def is_saleable(self) -> bool:
        return self.outlet.casefold() == ACCEPT_NAME if self.saleable is None else self.saleable

    @property
    def bands(self) -> dict[str, Band]:
        return {name: band for name in MEASUREMENTS if (band := getattr(self, name))}

    @model_validator(mode="after")
    def _colour_limits_can_be_met(self) -> Self:
        for name in self.bands.keys() & COLOURS:
            most = MOST_OF_COLOUR[name]
            if any(edge is not None and not 0 <= edge <= most for edge in self.bands[name].model_dump().values()):
                raise ValueError(f"`{name}` runs from 0 to {most:,}. Give a limit between them.")
        return self


class Product(Section):
    version: int = 1
    name: Name = "product"
    model: str | None = None  # a shipped model's name, or a path from this file; without one, sizes alone decide
    grades: tuple[Grade, ...] = Field(min_length=1, max_length=MAX_GRADES)  # the first that fits
    fallback: Name = "reject"
    allowed_loss: float = Field(0.03, gt=0, lt=1)  # of good product, to defect scores and novelty together
    max_defect_threshold: float = Field(0.95, ge=0.5, lt=1)  # no allowance passes an item as sure to be a defect
    defect_threshold: float | None = Field(None, gt=0, lt=1)  # in place of the one that `allowed_loss` gives
    novelty_threshold: float | None = None  # likewise
    grade_thresholds: dict[str, Threshold] = Field(default_factory=dict)  # by defect, in place of the product's
    min_confidence: float = Field(0, ge=0, le=1)
    views: int = Field(1, ge=1, le=4)  # area cameras: how many frames of an item are graded; the worst decides
    sides: int = Field(1, ge=1, le=2)  # the line sets it to its number of cameras
    bare_green_to_red: float = Field(0.75, gt=0)
    usual_rgb: Rgb | None = None  # of good items
    spot_contrast: float = Field(0.4, ge=0.05, le=0.9)  # how much darker a spot is, as a share of the usual lightness
    grams_per_mm2: float | None = Field(None, gt=0)  # estimates weight from area
    usual_blur_mm: tuple[PositiveFloat, PositiveFloat] | None = None  # in x and y; or else that of its first items
    tolerances: Tolerances = Tolerances()
    critical: Names = ()  # grades that are treated as mould is, whatever they are called
    sort_to_grade: Names = ()  # minor defects that may be let through, up to their limit
    ladder: Ladder | None = None

    def as_json(self, exclude_defaults: bool = False) -> dict[str, Any]:
        """Only the tolerances that were set, since setting any of them changes the verdict."""
        tolerances = self.tolerances.model_dump(exclude_unset=True)
        return self.model_dump(exclude_defaults=exclude_defaults) | {"tolerances": tolerances}

    def share_a_view(self, chance: float) -> float:
        """The chance for each view that makes this one for an item, since any of its views can condemn it."""
        views = self.views * self.sides
        return chance if views == 1 else float(1 - (1 - chance) ** (1 / views))

    @property
    def tuned_thresholds(self) -> TunedThresholds:
        return TunedThresholds(**{key: getattr(self, key) for key in TunedThresholds.model_fields})

    def with_thresholds(self, thresholds: TunedThresholds) -> Self:
        return self.model_copy(update=dict(thresholds))

    @property
    def critical_grades(self) -> frozenset[str]:
        """Those that are never let through on purpose, in folded case."""
        by_name = [rule.name for rule in self.grades if any(map(sounds_critical, (rule.name, *(rule.classes or ()))))]
        sold = {rule.name.casefold() for rule in self.grades if rule.is_saleable}
        return frozenset(map(str.casefold, (FOREIGN, *self.critical, *by_name))) - sold

    @property
    def limits_sorted_to(self) -> dict[str, float]:
        """Those of `max_percent_in_accepted` that are on a grade of `sort_to_grade`."""
        minor, tolerances = set(map(str.casefold, self.sort_to_grade)), self.tolerances
        return {
            name: most
            for name, most in tolerances.max_percent_in_accepted.items()
            if minor & tolerances.grades_in(name)
        }

    @property
    def measured(self) -> list[str]:
        """The measurements that its rules depend on."""
        return [name for name in MEASUREMENTS if any(getattr(grade, name) for grade in self.grades)]

    @property
    def needing_scale(self) -> list[str]:
        return [name for name in self.measured if name in _NEED_SCALE]

    @property
    def needs_usual_colour(self) -> bool:
        return any(grade.colour_distance or grade.spot_mm2 for grade in self.grades)

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if self.version != 1:
            raise ValueError(f"this sorter reads product files of version 1, not {self.version}. Update sorter.")
        fallback = self.fallback.casefold()
        if fallback == ACCEPT_NAME:
            raise ValueError("`fallback` takes what could not be graded, so it cannot be `accept`. Name a bank.")
        outlets: dict[str, str] = {}
        for grade in self.grades:
            if grade.name.casefold() in (FOREIGN, UNGRADED):
                raise ValueError(f"`{grade.name}` is a grade that sorter gives by itself. Choose another name.")
            if grade.is_saleable and grade.outlet.casefold() == fallback:
                raise ValueError(f"saleable `{grade.name}` shares `{self.fallback}` with the fallback. Move one.")
            if outlets.setdefault(grade.name, grade.outlet.casefold()) != grade.outlet.casefold():
                raise ValueError(f"grade `{grade.name}` has two outlets. Give it one, or rename one of its rules.")
        if self.needs_usual_colour and self.usual_rgb is None:
            raise ValueError(
                "spots and colour distance need `usual_rgb: [red, green, blue]`. `sorter colour` finds it."
            )
        self.tolerances.check_grades([*outlets, FOREIGN], UNGRADED)
        return self

    @model_validator(mode="after")
    def _lets_only_minor_defects_through(self) -> Self:
        defects = {rule.name.casefold(): rule.name for rule in self.grades if not rule.is_saleable}
        for name in self.sort_to_grade:
            if name.casefold() in self.critical_grades:
                raise ValueError(f"`{name}` is never let through on purpose. Take it out of `sort_to_grade`.")
        for key in ("critical", "sort_to_grade", "grade_thresholds"):
            if unknown := [name for name in getattr(self, key) if name.casefold() not in defects]:
                known = ", ".join(defects.values())
                raise ValueError(
                    f"`{key}` names `{unknown[0]}`, which is no defect's grade. It takes a list of: {known}."
                )
        if self.sort_to_grade and not self.model:
            raise ValueError("`sort_to_grade` moves thresholds on a model's scores. Add a `model`, or remove it.")
        limited = {grade for name in self.limits_sorted_to for grade in self.tolerances.grades_in(name)}
        if unlimited := [name for name in self.sort_to_grade if name.casefold() not in limited]:
            raise ValueError(f"`{unlimited[0]}` has no limit to sort to. Give it one in `max_percent_in_accepted`.")
        return self


def load_product(name_or_path: str | Path) -> Product:
    """The product, named after its file unless it says otherwise, with its model as an absolute path."""
    path = shipped.find_file(name_or_path, shipped.PRODUCTS, ".yaml")
    product = load_yaml(path, Product)
    found: dict[str, str] = {} if "name" in product.model_fields_set else {"name": path.stem}
    if product.model:
        found["model"] = str(shipped.find_file(product.model, shipped.MODELS, ".onnx", path.parent).resolve())
    return product.model_copy(update=found)
