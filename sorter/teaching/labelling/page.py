"""A page of questions, and how far the teaching has come."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Self

import numpy as np

from sorter.grading.tradeoff import Tradeoff
from sorter.items import Flags
from sorter.teaching.evaluation.metrics import accuracy_interval


class Why(StrEnum):
    COMMON = "common"
    ODD = "odd"
    UNSURE = "unsure"
    CHECK = "check"  # drawn by lot for the estimate


@dataclass(frozen=True)
class Asked:
    file: str  # its name, by which it is answered
    picture: Path  # where it lies until then
    guess: str | None  # None until it has been taught something
    group: int  # shared by look-alikes; counts from 0 down the page
    why: Why


@dataclass(frozen=True)
class CheckedPercent:
    estimate: float
    low: float  # this and `high` are the 95% interval
    high: float
    pictures: int  # that it rests on

    @classmethod
    def of(cls, share: float | None, pictures: int) -> Self | None:
        if share is None:
            return None
        low, high = accuracy_interval(share, pictures)
        return cls(round(100 * share, 1), round(100 * low, 1), round(100 * high, 1), pictures)


@dataclass(frozen=True)
class Outlook:
    """How the guesses would sort. Each is None until the checks include a picture of its kind."""

    defects_removed_percent: CheckedPercent | None = None
    good_lost_percent: CheckedPercent | None = None

    @classmethod
    def of(cls, removed: Flags, good: Flags) -> Self:
        """No threshold is fitted to the checks, so they give plain proportions."""
        lost, caught = Tradeoff.of(removed, good)
        return cls(CheckedPercent.of(caught, int(np.sum(~good))), CheckedPercent.of(lost, int(np.sum(good))))


@dataclass(frozen=True)
class LabelPage:
    ask: list[Asked]
    waiting: int  # pictures with no answer, these included
    classes: dict[str, int]  # pictures with an answer, the largest class first
    good: list[str]  # the classes that are accepted
    estimate: Outlook
    enough: bool  # more answers would add little
