"""What `sorter tune` finds from checked pictures. It is part of the product, so records and recordings hold it."""

import re
from typing import Annotated, Self

from pydantic import Field, model_validator

from sorter.config.files import Section

Threshold = Annotated[float, Field(gt=0, lt=1)]
Share = Annotated[float, Field(ge=0, le=1)]

_CRITICAL_NAME = re.compile(
    r"mou?ld|mildew|fung|aflatox|aspergill|fusari|ergot|smut|rotten|decay|foreign|stone|glass|metal|famei|霉|异物|杂质|石",
    re.IGNORECASE,
)


def sounds_critical(name: str) -> bool:
    """Whether a grade's or class's name says that it is mould or foreign matter."""
    return bool(_CRITICAL_NAME.search(name))


class Leeway(Section):
    """How one grade's threshold follows a ladder's level. All are in the logarithm of the odds."""

    rises_from: float = Field(ge=0)
    rises_by_at_most: float = Field(ge=0)
    falls_from: float = Field(le=0)


class Rung(Section):
    """One level, and what it did to the feed that was checked."""

    level: float
    first_passed: Share  # of the feed: what passes here, and at no stricter rung
    defects_passed: Share  # of the feed, with a margin for what the check may have missed


class Rejects(Section):
    """Shares of the checked feed that no rung passes. Their growth tells how much worse a feed has become."""

    all: Share
    good: Share


class Ladder(Section):
    """The thresholds among which sorting to grade chooses, the strictest first."""

    checked_with: str  # see Grader.scoring_id
    leeways: dict[str, Leeway]  # by grade
    rungs: tuple[Rung, ...] = Field(min_length=1, max_length=100)
    minor_rejects: Rejects
    other_rejects: Rejects
    lots_begun: int = 0  # the daemon counts them, so that no lot spends the room that another has left

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        levels = [rung.level for rung in self.rungs]
        if 0 not in levels or levels != sorted(levels):
            raise ValueError("`ladder` is not as `sorter tune` wrote it. Remove it, and run that again.")
        return self


class TunedThresholds(Section):
    """The keys of a product that a proposal sets."""

    grade_thresholds: dict[str, Threshold] = Field(default_factory=dict)
    novelty_threshold: float | None = None
    ladder: Ladder | None = None
