"""The product in force, and the operator's changes to it. Nothing changes until the new one is known to work."""

import json
import logging
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from sorter import shipped
from sorter.config.calibration import write_atomically
from sorter.config.line import Grading
from sorter.config.product import Grade, Product, load_product
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.pipeline import outlets_on
from sorter.records.recorder import Recorder
from sorter.runtime.loaded_product import LoadedProduct
from sorter.runtime.machine import Machine

log = logging.getLogger(__name__)

_KEPT_FILE, _KEPT_VERSION = "sensitivities.json", 1
# By product and grade: the file's value, and the operator's in its place.
_Kept = dict[str, dict[str, tuple[float, float]]]
_UNDO_STEPS = 20


class Products:
    """`admit` raises if the line cannot change to a choice just now. Changes hold `lock`."""

    def __init__(self, machine: Machine, grading: Grading, name_or_path: str, records: Recorder, data: Path) -> None:
        self.admit: Callable[[LoadedProduct], None] = lambda _: None
        self.lock, self._keeping = threading.RLock(), threading.Lock()
        self._machine, self._records, self._kept_path = machine, records, data / _KEPT_FILE
        self._grading = grading
        self._kept = self._read_kept()
        self._earlier: deque[LoadedProduct] = deque(maxlen=_UNDO_STEPS)
        self.current = self._load(shipped.find_file(name_or_path, shipped.PRODUCTS, ".yaml"), [])
        self._folders = (shipped.PRODUCTS, machine.path.parent, self.current.path.parent)
        records.use(self.current.grader, machine.line, machine.calibration_identity)

    @property
    def can_undo(self) -> bool:
        return bool(self._earlier)

    def offered(self) -> dict[str, Path]:
        """Those that fit this line's banks: shipped, or beside the line's file or the first product's."""
        outlets = {"accept", *(bank.name.casefold() for bank in self._machine.line.ejectors)}
        found = {}
        for path in (path for folder in dict.fromkeys(self._folders) for path in sorted(folder.glob("*.y*ml"))):
            with suppress(OSError):
                name, used = _name_and_outlets(path, path.stat().st_mtime_ns)
                if name and used <= outlets:
                    found[name] = path
        return found | {self.current.name: self.current.path}

    def choose(self, name: str, by: str) -> None:
        offered = self.offered()
        path = next((path for known, path in offered.items() if known.casefold() == name.casefold()), None)
        if path is None:
            raise SorterError(f"No product called {name} fits this line. Give a file, or one of: {', '.join(offered)}.")
        self.choose_file(path, by)

    def choose_file(self, path: Path, by: str) -> None:
        self._change(self._load(path, [self.current, *self._earlier]), by)

    def set_sensitivity(self, grade: str, value: float, by: str) -> None:
        with self.lock:
            self._change(self.with_sensitivity(grade, value), by)
        self._keep()

    def undo(self, by: str) -> None:
        with self.lock:
            if not self._earlier:
                raise SorterError("There is no change to undo.")
            self._put_in_force(self._earlier[-1], by)
            self._earlier.pop()
        self._keep()

    def with_sensitivity(self, grade: str, value: float) -> LoadedProduct:
        now = self.current
        names = list(dict.fromkeys(rule.name for rule in now.grader.product.grades if is_adjustable(now.grader, rule)))
        name = next((name for name in names if name.casefold() == grade.casefold()), None)
        if name is None:
            fix = f"Choose from: {', '.join(names)}." if names else "Its file's limits decide its grades."
            raise SorterError(f"{now.name} has no defect called {grade} whose sensitivity can be set. {fix}")
        return LoadedProduct(now.path, now.typed, now.grader.with_rules_of(_tuned(now.grader.product, {name: value})))

    def _load(self, path: Path, known: list[LoadedProduct]) -> LoadedProduct:
        typed = load_product(path)
        kept = self._kept.get(typed.name, {})
        own = {
            rule.name: kept[rule.name][1] for rule in typed.grades if kept.get(rule.name, (0,))[0] == rule.sensitivity
        }
        if own:
            log.info("%s keeps the operator's sensitivities: %s", typed.name, own)
        if dropped := {name: value for name, (_, value) in kept.items() if name not in own}:
            log.warning("%s has been edited, so the operator's sensitivities no longer hold: %s", typed.name, dropped)
        grader = Grader.load(_tuned(self._machine.fit_product(typed), own), self._grading)
        # One copy of a model serves every change that can be undone, and what it has scored can still be previewed.
        if loaded := next((each.grader for each in known if _digest(each.grader) == _digest(grader)), None):
            grader = loaded.with_rules_of(grader.product)
        outlets_on(self._machine.line, grader)
        return LoadedProduct(path.resolve(), typed, grader)

    def _change(self, new: LoadedProduct, by: str) -> None:
        with self.lock:
            old = self.current
            self._put_in_force(new, by)
            self._earlier.append(old)

    def _put_in_force(self, new: LoadedProduct, by: str) -> None:
        self.admit(new)
        self._records.use(new.grader, self._machine.line, self._machine.calibration_identity)
        old, self.current = self.current, new
        changes: list[tuple[str, Any, Any]] = [("product", _described(old), _described(new))]
        if (old.path, old.typed, old.grader.classifier) == (new.path, new.typed, new.grader.classifier):
            before, after = _sensitivities(old.grader.product), _sensitivities(new.grader.product)
            changes = [(f"sensitivity of {name}", before[name], after[name]) for name in after]
        for what, was, now in changes:
            if was != now or what == "product":
                self._records.change(what, was, now, by)
                log.info("%s changed the %s from %s to %s", by, what, was, now)

    def _read_kept(self) -> _Kept:
        try:
            stored = json.loads(self._kept_path.read_bytes())
            if stored["version"] > _KEPT_VERSION:
                raise SorterError(f"{self._kept_path} was written by a newer sorter. Update sorter.")
            return TypeAdapter(_Kept).validate_python(stored["products"])
        except FileNotFoundError:
            return {}
        except (ValueError, KeyError, TypeError):
            raise SorterError(f"{self._kept_path} is damaged. Remove it, and set the sensitivities again.") from None

    def _keep(self) -> None:
        """So that a restart does not quietly undo the operator's tuning."""
        with self._keeping:
            now = self.current
            typed, tuned = _sensitivities(now.typed), _sensitivities(now.grader.product)
            self._kept[now.name] = {name: (typed[name], value) for name, value in tuned.items() if value != typed[name]}
            try:
                write_atomically(
                    self._kept_path, json.dumps({"version": _KEPT_VERSION, "products": self._kept}).encode()
                )
            except OSError as error:
                log.warning("The sensitivities will not survive a restart: %s", error)


def is_adjustable(grader: Grader, grade: Grade) -> bool:
    """Whether the grade takes some class that is a defect. Sensitivity does not move a limit on size."""
    if grader.classifier is None or grade.is_saleable:
        return False
    classes = zip(grader.classifier.card.classes, grader.rules.good_classes, strict=True)
    defects = {name.casefold() for name, good in classes if not good}
    return any(name.casefold() in defects for name in grade.classes or (grade.name,))


@lru_cache(maxsize=1000)
def _name_and_outlets(path: Path, _modified_ns: int) -> tuple[str | None, set[str]]:
    """Remembered, since parsing YAML holds the frame thread up."""
    try:
        product = load_product(path)
    except SorterError:
        return None, set()
    return product.name, {name.casefold() for name in (product.fallback, *(rule.outlet for rule in product.grades))}


def _tuned(product: Product, sensitivities: dict[str, float]) -> Product:
    try:
        grades = tuple(
            Grade.model_validate(rule.model_dump() | {"sensitivity": sensitivities.get(rule.name, rule.sensitivity)})
            for rule in product.grades
        )
    except ValidationError as error:
        problem = error.errors()[0]
        raise SorterError(f"{problem['msg'].replace('Input', 'A sensitivity')}, not {problem['input']}.") from None
    return product.model_copy(update={"grades": grades})


def _sensitivities(product: Product) -> dict[str, float]:
    return {rule.name: rule.sensitivity for rule in reversed(product.grades)}


def _described(choice: LoadedProduct) -> str:
    return f"{choice.name} (model {digest[:12]})" if (digest := _digest(choice.grader)) else choice.name


def _digest(grader: Grader) -> str | None:
    return grader.classifier.digest if grader.classifier else None
