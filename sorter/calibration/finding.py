"""What a step saw, what it makes of it, and what it would save."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from sorter.config.calibration import ProductResults
from sorter.errors import SorterError
from sorter.items import Pixels
from sorter.vision.belt.background import Background

Level = Literal["good", "warning", "bad"]


class NotSeen(SorterError):
    """The step had nothing to measure. The operator can put that right and try again."""


class Check(NamedTuple):
    level: Level
    text: str


def check(fact: str, holds: bool, fix: str, otherwise: Level = "bad") -> Check:
    return Check("good", fact) if holds else Check(otherwise, f"{fact} {fix}")


@dataclass(frozen=True)
class Finding:
    checks: list[Check]
    figures: dict[str, Any] = field(default_factory=dict)
    draw: Callable[[], Pixels] | None = None
    values: dict[str, Any] = field(default_factory=dict)  # by the line file's key
    background: Background | None = None
    undoes: str | None = None  # an earlier step that must be run again
    product: ProductResults | None = None
    line_file: str | None = None  # the text of a new one
    private: bool = False  # that text may hold a password
    adjust: Callable[[], "Finding"] | None = None  # asks for changes, and judges the same pictures again

    @property
    def good(self) -> bool:
        return all(each.level != "bad" for each in self.checks)
