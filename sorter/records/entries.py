"""What the recorder queues and the store writes. `lot` is a lot's name."""

import json
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

from sorter.config.line import Line
from sorter.config.product import Product
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.items import ThresholdMove
from sorter.vision.crop import CropSpec

MAX_NAME_LENGTH = 80
INTERRUPTION = "sorter was cut off while sorting"
DRY_RUN, TEACHING = "dry run", "teaching"  # causes of unsorted periods

PeriodKind = Literal["sorting", "unsorted"]


@dataclass(frozen=True, eq=False)
class Setup:
    """What is in force from some moment on."""

    since_at: float
    product: Product
    grades: tuple[str, ...]
    outlets: tuple[str, ...]  # of each grade
    model_sha256: str | None
    line: Line
    calibration: str | None
    simulated: bool
    classes: tuple[str, ...]  # the model's
    crop: CropSpec

    @classmethod
    def of(cls, grader: Grader, line: Line, since_at: float, calibration: str | None, simulated: bool) -> Self:
        return cls(
            since_at=since_at,
            product=grader.product,
            grades=grader.rules.grades,
            outlets=grader.rules.outlet_names,
            model_sha256=grader.digest,
            line=line,
            calibration=calibration,
            simulated=simulated,
            classes=grader.classifier.card.classes if grader.classifier else (),
            crop=grader.crop,
        )


class LotOpened(NamedTuple):
    lot: str
    at: float
    automatic: bool


class LotEnded(NamedTuple):
    lot: str
    at: float


class Period(NamedTuple):
    lot: str
    at: float
    kind: PeriodKind
    cause: str
    seconds: float
    ongoing: bool = False


class Interruption(NamedTuple):
    lot: str
    at: float


class Unseen(NamedTuple):
    lot: str
    at: float
    items: float


class FinesPassed(NamedTuple):
    lot: str
    at: float
    pieces: int
    area_mm2: float


class Alarm(NamedTuple):
    lot: str | None
    at: float
    kind: Literal["alarm", "warning"]
    code: str
    cause: str
    remedy: str


class SettingChange(NamedTuple):
    lot: str | None
    at: float
    what: str
    old_json: str
    new_json: str
    by: str

    @classmethod
    def of(cls, lot: str | None, at: float, what: str, old: Any, new: Any, by: str) -> Self:
        old_json, new_json = (json.dumps(value, ensure_ascii=False, default=str) for value in (old, new))
        return cls(lot, at, what, old_json, new_json, by)

    @classmethod
    def of_move(cls, lot: str, at: float, move: ThresholdMove) -> Self:
        old, new = (", ".join(f"{grade} {value:g}" for grade, value in side.items()) for side in move)
        return cls.of(lot, at, "thresholds", old, new, "sorting to grade")


TimelineEntry = LotOpened | LotEnded | Period | Interruption  # small, and harmless to write twice
Entry = TimelineEntry | Unseen | FinesPassed | Alarm | SettingChange


def after_a_crash(timeline: Iterable[TimelineEntry]) -> Iterator[TimelineEntry]:
    """What was still under way has been cut off, with product on the belt."""
    for entry in timeline:
        if isinstance(entry, Period) and entry.ongoing:
            yield entry._replace(ongoing=False)
            if entry.kind == "sorting":
                yield Interruption(entry.lot, entry.at + entry.seconds)
        else:
            yield entry


def checked_lot_name(typed: str) -> str:
    name = " ".join(typed.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise SorterError(f"A lot's name has 1 to {MAX_NAME_LENGTH} printable characters. Choose another.")
    return name


def lot_key(name: str) -> str:
    """The same for every way of typing one name."""
    return unicodedata.normalize("NFC", " ".join(storable(name).split()).casefold())


def storable(text: str) -> str:
    """File names may hold bytes that are not Unicode, and SQLite takes none."""
    return text.encode(errors="replace").decode()
