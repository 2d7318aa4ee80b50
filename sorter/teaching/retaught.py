"""A product with a newly taught model in place of its own. Its outlets, size bands and limits stay."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import ValidationError

from sorter.config.product import ACCEPT_NAME, Grade, Product
from sorter.config.tuning import TunedThresholds
from sorter.errors import SorterError
from sorter.teaching.product_file import grade_name


def retaught(product: Product, model: Path, classes: Sequence[str], good: Sequence[str]) -> Product:
    """A class keeps its grades. A new good one goes where the first good one went, and a new defect is ejected."""
    accepted = [name for name in classes if name in good]
    if not accepted:
        raise SorterError("No picture has been called good, so everything would be ejected. Answer more pages.")
    defects = [name for name in classes if name not in good]
    grades = _with_classes(product, accepted, defects) if product.model else _by_rules(product, accepted, defects)
    untuned = product.with_thresholds(TunedThresholds())  # they were for the scores of the old model
    result = untuned.model_copy(update={"model": str(model), "grades": tuple(grades), "defect_threshold": None})
    try:
        Product.model_validate(result.as_json())
    except ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise SorterError(
            f"{product.name} cannot take a model that knows only {', '.join(classes)}: {problem} "
            "Teach the missing class by its name, or edit the product's file."
        ) from None
    return result


def _by_rules(product: Product, accepted: list[str], defects: list[str]) -> list[Grade]:
    """The product had no model, so its rules now divide what the model accepts."""
    ruled = [grade.model_copy(update={"classes": tuple(accepted)}) for grade in product.grades]
    return [*_ejected(product, defects, product.fallback), *ruled]


def _with_classes(product: Product, accepted: list[str], defects: list[str]) -> list[Grade]:
    sold = [name for grade in product.grades if grade.is_saleable for name in _taken(grade)]
    new_good = [name for name in accepted if name.casefold() not in sold]
    kept = [name for name in accepted if name not in new_good]
    kept += [name for name in defects if name.casefold() not in sold]
    grades = []
    for grade in product.grades:
        classes = [name for name in kept if name.casefold() in _taken(grade)]
        if sold and sold[0] in _taken(grade):
            classes += new_good
        if classes:
            grades.append(grade.model_copy(update={"classes": tuple(classes)}))
    if not sold:
        grades += [Grade(name=grade_name(name), outlet=ACCEPT_NAME, classes=(name,)) for name in new_good]
    placed = {name for grade in grades for name in grade.classes or ()}
    outlets = (grade.outlet for grade in product.grades if set(_taken(grade)).isdisjoint(sold))
    return [
        *grades,
        *_ejected(product, (name for name in defects if name not in placed), next(outlets, product.fallback)),
    ]


def _ejected(product: Product, defects: Iterable[str], outlet: str) -> list[Grade]:
    """A grade of the same name that is not sold keeps its outlet."""
    outlets = {grade.name: grade.outlet for grade in product.grades if not grade.is_saleable}
    return [Grade(name=grade_name(name), outlet=outlets.get(name, outlet), classes=(name,)) for name in defects]


def _taken(grade: Grade) -> list[str]:
    return [name.casefold() for name in grade.classes or (grade.name,)]
