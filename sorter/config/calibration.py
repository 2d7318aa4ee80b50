"""What calibration measured, kept in a folder beside the line file as numbered revisions. The newest is in force."""

import hashlib
import os
import platform
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from sorter.config.stored import read_versioned, write_atomically
from sorter.errors import SorterError

FORMAT_VERSION = 1
OPPOSITE = "opposite-"  # before the name of a step that is done for the opposite camera
# These change what a model is shown.
PICTURE_STEPS = (
    "camera",
    "scale",
    "background",
    "colour",
    *(OPPOSITE + step for step in ("camera", "background", "colour")),
)


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Measured(Stored):
    value: Any
    typed: Any  # what the file said at the time; if it now says something else, a person has overruled the measurement
    step: str


class StepRecord(Stored):
    at: datetime
    good: bool
    camera: dict[str, Any] = {}  # the camera's settings at the time
    figures: dict[str, Any] = {}


class ModelTrial(Stored):
    """A model's result on a labelled sample from this machine, at the point that the operator chose."""

    passed: bool | None  # None: it has lapsed, or only a point was chosen, on a sample that proves nothing
    defect_threshold: float
    typed: dict[str, float | None]  # the product's own `allowed_loss` and `defect_threshold` at the time
    good_lost: float
    defects_removed: float
    items: int


class ProductResults(Stored):
    grams_per_mm2: Measured | None = None
    trials: dict[str, ModelTrial] = {}  # by the model's SHA-256
    # In the last trial that was passed. Left out when unknown, so that older calibrations keep their identities.
    usual_blur_mm: tuple[float, float] | None = Field(None, exclude_if=lambda blur: blur is None)

    def lapsed(self) -> "ProductResults":
        """With no model accepted. Each keeps its chosen point for the next trial to replace."""
        passed = {digest: trial for digest, trial in self.trials.items() if trial.passed}
        lapsed = {digest: trial.model_copy(update={"passed": None}) for digest, trial in passed.items()}
        return self.model_copy(update={"trials": self.trials | lapsed, "usual_blur_mm": None})


class Calibration(Stored):
    version: int = FORMAT_VERSION
    machine: str
    revision: int = 0
    saved_at: datetime | None = None
    change: str = ""
    values: dict[str, Measured] = {}  # by the line file's key, such as `ejectors.reject.open_lag_ms`
    background: str | None = None  # a file in the same folder
    opposite_background: str | None = Field(None, exclude_if=lambda name: name is None)
    steps: dict[str, StepRecord] = {}
    products: dict[str, ProductResults] = {}

    @property
    def accepts_some_model(self) -> bool:
        return any(trial.passed for results in self.products.values() for trial in results.trials.values())

    @property
    def identity(self) -> str:
        return f"{self.revision}-{hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:8]}"

    @property
    def of_opposite(self) -> "Calibration":
        """With the opposite camera's background and steps in place of the first one's."""
        steps = {name.removeprefix(OPPOSITE): step for name, step in self.steps.items() if name.startswith("opposite")}
        return self.model_copy(update={"background": self.opposite_background, "steps": steps})


class CalibrationStore:
    """Files are only ever added, each in one step, so neither a power cut nor Ctrl-C can spoil what was saved."""

    def __init__(self, line_file: Path) -> None:
        self.folder = line_file.with_suffix(".calibration")
        self._line_file = line_file

    def revisions(self) -> list[int]:
        return sorted(int(path.stem) for path in self.folder.glob("*.json") if path.stem.isdecimal())

    def current(self) -> Calibration:
        """Revision 0, which is empty, if nothing has been saved."""
        return self.read(max(self.revisions(), default=0))

    def read(self, revision: int) -> Calibration:
        if revision == 0:
            return Calibration(machine=self._machine())
        path = self._path(revision)
        if not path.exists():
            raise SorterError(f"There is no revision {revision}. `sorter calibrate history` lists them.")
        is_in_force = revision == self.revisions()[-1]
        remedy = "Run `sorter calibrate rollback` to leave it behind." if is_in_force else "Choose another revision."
        return read_versioned(path.read_bytes(), Calibration, f"The calibration {path}", remedy)

    def save(self, change: str, amend: Callable[[Calibration], Calibration]) -> Calibration:
        """Add a revision made from the current one."""
        return self._add(change, lambda: amend(self.current()))

    def roll_back(self, revision: int | None = None) -> Calibration:
        """Put an earlier revision in force, by default the latest readable one, as a new one. Nothing is deleted."""
        if not (revisions := self.revisions()):
            raise SorterError(f"{self._line_file} has no calibration, so there is nothing to roll back.")
        earlier = self._first_readable(revisions[-2::-1]) if revision is None else self.read(revision)
        restored = earlier or self.read(0)
        return self._add(f"rollback to {restored.revision}", lambda: restored)

    def keep_background(self, content: bytes) -> str:
        name = f"background-{hashlib.sha256(content).hexdigest()[:12]}.npz"
        self.folder.mkdir(exist_ok=True)
        write_atomically(self.folder / name, content)
        return name

    def _add(self, change: str, make: Callable[[], Calibration]) -> Calibration:
        from filelock import FileLock  # slow to import, and most commands only read

        self.folder.mkdir(exist_ok=True)
        with FileLock(self.folder / ".lock"):
            revision = max(self.revisions(), default=0) + 1
            saved = make().model_copy(update={"revision": revision, "saved_at": now(), "change": change})
            write_atomically(self._path(revision), saved.model_dump_json(indent=1).encode())
        return self.read(revision)

    def _first_readable(self, revisions: list[int]) -> Calibration | None:
        for revision in filter(None, revisions):
            with suppress(SorterError):
                return self.read(revision)
        return None

    def _path(self, revision: int) -> Path:
        return self.folder / f"{revision:04}.json"

    def _machine(self) -> str:
        """The first revision fixes it, so that it survives a new PC or a moved folder."""
        if first := self._first_readable(self.revisions()):
            return first.machine
        place = f"{platform.node()}:{self._line_file.resolve()}"
        return f"{self._line_file.stem}-{hashlib.sha256(os.fsencode(place)).hexdigest()[:8]}"


def now() -> datetime:
    return datetime.now().astimezone().replace(microsecond=0)
