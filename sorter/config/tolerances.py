"""The product file's `tolerances` section: what a lot must meet to pass."""

from collections.abc import Collection, Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from sorter.config.files import Section, as_list, fold_case


def _as_number(typed: Any) -> Any:
    if typed is None:  # {mouldy: 2,5} makes a key `5` with no value
        raise ValueError("a limit has no value. If it is part of a number, write a decimal point, not a comma.")
    return typed.strip().removesuffix("%").rstrip() if isinstance(typed, str) else typed


Percent = Annotated[float, BeforeValidator(_as_number), Field(ge=0, le=100)]
Members = Annotated[tuple[str, ...], BeforeValidator(as_list), Field(min_length=1)]


class Tolerances(Section):
    by: Annotated[Literal["count", "weight"], BeforeValidator(fold_case)] = "count"
    groups: dict[str, Members] = Field(default_factory=dict)  # of grades, for one limit on them together
    max_percent_in_accepted: dict[str, Percent] = Field(default_factory=dict)  # by grade or group, of what is sold
    max_good_lost_percent: Percent | None = None  # of the good product that was fed
    max_percent: dict[str, Percent] = Field(default_factory=dict)  # by grade or group, of all that was fed
    min_percent: dict[str, Percent] = Field(default_factory=dict)
    min_count_per_ounce: float | None = Field(None, gt=0)  # of the saleable grades
    max_count_per_ounce: float | None = Field(None, gt=0)
    # These two apply as soon as any tolerance is set.
    max_escaped_percent: Percent = 0.1
    max_unsorted_s: float = Field(0, ge=0)

    @property
    def are_set(self) -> bool:
        return bool(self.model_fields_set - {"groups"})

    def grades_in(self, name: str) -> frozenset[str]:
        """The grades that a limit of this name is on, in folded case."""
        groups = {group.casefold(): members for group, members in self.groups.items()}
        return frozenset(member.casefold() for member in groups.get(name.casefold(), [name]))

    def check_grades(self, grades: Collection[str], ungraded: str) -> None:
        """A limit on a misspelt grade would pass every lot."""
        for group, members in self.groups.items():
            if group.casefold() in map(str.casefold, (*grades, ungraded)):
                raise ValueError(f"the group `{group}` has a grade's name. Give it another.")
            _require_known(members, grades, f"the group `{group}`")
        _require_known(self.max_percent_in_accepted, [*grades, *self.groups], "`max_percent_in_accepted`")
        _require_known([*self.max_percent, *self.min_percent], [*grades, *self.groups, ungraded], "`tolerances`")

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        most = {name.casefold(): percent for name, percent in self.max_percent.items()}
        for name, least in self.min_percent.items():
            if least > most.get(name.casefold(), 100):
                raise ValueError(f"no lot can meet both limits on `{name}`. Make `min_percent` the smaller.")
        if (self.min_count_per_ounce or 0) > (self.max_count_per_ounce or float("inf")):
            raise ValueError("no lot can meet both counts per ounce. Make `min_count_per_ounce` the smaller.")
        return self


def _require_known(names: Iterable[str], known: Collection[str], where: str) -> None:
    for name in names:
        if name.casefold() not in map(str.casefold, known):
            raise ValueError(f"{where} names `{name}`, which is no grade. Use: {', '.join(known)}.")
