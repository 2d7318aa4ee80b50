"""The limits on colour that an operator may move: those in a product's file, and four that any product can be given."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from pydantic import ValidationError

from sorter.config.product import COLOURS, Grade, Product, Rgb
from sorter.errors import SorterError
from sorter.runtime.status import LimitStatus

Edge = Literal["min", "max"]

_EDGES: tuple[Edge, Edge] = ("min", "max")


class _Limit(NamedTuple):
    grade: str
    measurement: str
    edge: Edge
    rule: int | None = None  # its place among the file's grades, if it is there


# While one is on, it is a grade that comes before the file's, and goes to the fallback.
_OPTIONAL = (
    _Limit("too-dark", "lightness", "max"),
    _Limit("too-light", "lightness", "min"),
    _Limit("off-colour", "colour_distance", "min"),
    _Limit("spots", "spot_mm2", "min"),
)


def limits_of(typed: Product, tuned: Product) -> list[LimitStatus]:
    """`tuned` is `typed`, or comes from `with_limits`."""
    added, own = tuned.grades[: -len(typed.grades)], tuned.grades[-len(typed.grades) :]
    found = []
    for name, (limit, *_) in _limits_by_name(typed).items():
        rules = [own[limit.rule]] if limit.rule is not None else [rule for rule in added if rule.name == limit.grade]
        value = getattr(rules[0].bands[limit.measurement], limit.edge) if rules else None
        found.append(LimitStatus(name=name, value=value, optional=limit.rule is None, **limit._asdict()))
    return found


def limit_values(typed: Product, tuned: Product) -> dict[str, float | None]:
    return {limit.name: limit.value for limit in limits_of(typed, tuned)}


def with_limits(
    product: Product, typed: Product, values: Mapping[str, float | None], usual_rgb: Callable[[], Rgb | None]
) -> Product:
    """`product` has the grades of `typed`, perhaps at other sensitivities. `usual_rgb` is asked only if needed."""
    added, own = [], [rule.model_dump() for rule in product.grades]
    for name, limits in _limits_by_name(typed).items():
        if (value := values.get(name)) is None:
            continue
        for limit in limits:
            if limit.rule is None:
                added.append({"name": limit.grade, "outlet": product.fallback, limit.measurement: {limit.edge: value}})
            else:
                own[limit.rule][limit.measurement][limit.edge] = value
    try:
        grades = tuple(map(Grade.model_validate, added + own))
    except ValidationError as error:
        raise SorterError(
            f"That limit cannot be set: {error.errors()[0]['msg'].removeprefix('Value error, ')}"
        ) from None
    changed = product.model_copy(update={"grades": grades, "usual_rgb": typed.usual_rgb})
    if not changed.needs_usual_colour:
        return changed
    if (usual := usual_rgb()) is None:
        raise SorterError("The product's usual colour is not known.")
    return changed.model_copy(update={"usual_rgb": usual})


def _limits_by_name(typed: Product) -> dict[str, list[_Limit]]:
    """Where one grade ends and another begins is one limit, so moving it leaves no gap. It has the first one's name."""
    by_place: dict[tuple[str, float], list[_Limit]] = {}
    for number, rule in enumerate(typed.grades):
        for measurement in (name for name in COLOURS if name in rule.bands):
            for edge in _EDGES:
                if (value := getattr(rule.bands[measurement], edge)) is not None:
                    by_place.setdefault((measurement, value), []).append(_Limit(rule.name, measurement, edge, number))
    found: dict[str, list[_Limit]] = {}
    for limits in by_place.values():
        first = limits[0]
        name = f"{first.grade}.{first.measurement}.{first.edge}"
        found[f"{name}.{len(found) + 1}" if name in found else name] = limits
    taken = {rule.name.casefold() for rule in typed.grades}
    in_file = [limit for limits in by_place.values() for limit in limits]
    covered = {(limit.measurement, limit.edge) for limit in in_file if _rejects(typed, limit)}
    for limit in _OPTIONAL:
        if limit.grade not in taken and (limit.measurement, limit.edge) not in covered:
            found[limit.grade] = [limit]
    return found


def _rejects(typed: Product, limit: _Limit) -> bool:
    return limit.rule is not None and not typed.grades[limit.rule].is_saleable
