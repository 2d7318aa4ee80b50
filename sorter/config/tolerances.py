"""The product file's `tolerances` section: what a lot must meet to pass."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from sorter.config.files import Section, fold_case


def _as_number(typed: Any) -> Any:
    if typed is None:  # {mouldy: 2,5} makes a key `5` with no value
        raise ValueError("a limit has no value. If it is part of a number, write a decimal point, not a comma.")
    return typed.strip().removesuffix("%").rstrip() if isinstance(typed, str) else typed


Percent = Annotated[float, BeforeValidator(_as_number), Field(ge=0, le=100)]


class Tolerances(Section):
    by: Annotated[Literal["count", "weight"], BeforeValidator(fold_case)] = "count"
    max_percent: dict[str, Percent] = Field(default_factory=dict)  # by grade, of all that was fed
    min_percent: dict[str, Percent] = Field(default_factory=dict)
    min_count_per_ounce: float | None = Field(None, gt=0)  # of the saleable grades
    max_count_per_ounce: float | None = Field(None, gt=0)
    # These two apply as soon as any tolerance is set.
    max_escaped_percent: Percent = 0.1
    max_unsorted_s: float = Field(0, ge=0)

    @property
    def are_set(self) -> bool:
        return bool(self.model_fields_set)

    def check_grades(self, grades: Iterable[str]) -> None:
        """A limit on a misspelt grade would pass every lot."""
        known = {grade.casefold(): grade for grade in grades}
        for name in (*self.max_percent, *self.min_percent):
            if name.casefold() not in known:
                raise ValueError(f"`tolerances` names `{name}`, which is no grade. Use: {', '.join(known.values())}.")

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        most = {name.casefold(): percent for name, percent in self.max_percent.items()}
        for name, least in self.min_percent.items():
            if least > most.get(name.casefold(), 100):
                raise ValueError(f"no lot can meet both limits on `{name}`. Make `min_percent` the smaller.")
        if (self.min_count_per_ounce or 0) > (self.max_count_per_ounce or float("inf")):
            raise ValueError("no lot can meet both counts per ounce. Make `min_count_per_ounce` the smaller.")
        return self
