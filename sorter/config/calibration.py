"""What calibration measured, kept in a folder beside the line file as numbered revisions. The newest is in force."""

import hashlib
import json
import os
import platform
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from sorter.errors import SorterError

FORMAT_VERSION = 1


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

    passed: bool | None  # None: only a point was chosen, on a sample that proves nothing
    defect_threshold: float
    typed: dict[str, float | None]  # the product's own `allowed_loss` and `defect_threshold` at the time
    good_lost: float
    defects_removed: float
    items: int


class ProductResults(Stored):
    grams_per_mm2: Measured | None = None
    trials: dict[str, ModelTrial] = {}  # by the model's SHA-256


class Calibration(Stored):
    version: int = FORMAT_VERSION
    machine: str
    revision: int = 0
    saved_at: datetime | None = None
    change: str = ""
    values: dict[str, Measured] = {}  # by the line file's key, such as `ejectors.reject.open_lag_ms`
    background: str | None = None  # a file in the same folder
    steps: dict[str, StepRecord] = {}
    products: dict[str, ProductResults] = {}

    @property
    def identity(self) -> str:
        return f"{self.revision}-{hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:8]}"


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
        try:
            fields = json.loads(path.read_bytes())
            if fields["version"] > FORMAT_VERSION:
                raise SorterError(f"{path} was written by a newer sorter. Update sorter.")
            return Calibration.model_validate(fields)
        except FileNotFoundError:
            raise SorterError(f"There is no revision {revision}. `sorter calibrate history` lists them.") from None
        except (ValueError, KeyError, TypeError, RecursionError):
            raise SorterError(
                f"The calibration {path} is damaged. Run `sorter calibrate rollback` to use the one before it."
            ) from None

    def save(self, change: str, amend: Callable[[Calibration], Calibration]) -> Calibration:
        """Add a revision made from the current one."""
        return self._add(change, lambda: amend(self.current()))

    def roll_back(self, revision: int | None = None) -> Calibration:
        """Put an earlier revision in force, by default the last but one, as a new revision. Nothing is deleted."""
        if not (revisions := self.revisions()):
            raise SorterError(f"{self._line_file} has no calibration, so there is nothing to roll back.")
        wanted = [0, *revisions][-2] if revision is None else revision
        earlier = self.read(wanted)
        return self._add(f"rollback to {wanted}", lambda: earlier)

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

    def _path(self, revision: int) -> Path:
        return self.folder / f"{revision:04}.json"

    def _machine(self) -> str:
        """The first revision fixes it, so that it survives a new PC or a moved folder."""
        if self._path(1).is_file():
            return self.read(1).machine
        place = f"{platform.node()}:{self._line_file.resolve()}"
        return f"{self._line_file.stem}-{hashlib.sha256(os.fsencode(place)).hexdigest()[:8]}"


def now() -> datetime:
    return datetime.now().astimezone().replace(microsecond=0)


def write_atomically(path: Path, content: bytes, *, private: bool = False) -> None:
    """Only its owner can ever read a `private` file."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.unlink(missing_ok=True)  # one left by a crash would keep its permissions
        partial.touch(0o600 if private else 0o666, exist_ok=False)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
