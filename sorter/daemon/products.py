"""The product in force, and the operator's changes to it. Nothing changes until the new one is known to work."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from sorter import shipped
from sorter.config.line import Grading
from sorter.config.product import Grade, Product, Rgb, load_product
from sorter.config.tuning import TunedThresholds
from sorter.daemon.chosen_product import ChosenProduct
from sorter.daemon.differences import Difference, differences
from sorter.daemon.kept_tuning import KeptTuning, sensitivities_of
from sorter.daemon.limits import limit_values, limits_of, with_limits
from sorter.daemon.product_files import ProductFiles, find_products
from sorter.daemon.taught_models import TaughtModels, with_model
from sorter.errors import CodedError, SorterError
from sorter.grading.grader import Grader
from sorter.pipeline import outlets_on
from sorter.records.recorder import Recorder
from sorter.runtime.devices import is_simulated
from sorter.runtime.loaded_product import LoadedProduct, TaughtModel
from sorter.runtime.machine import Machine

log = logging.getLogger(__name__)

_UNDO_STEPS = 20

Admission = Callable[[LoadedProduct], AbstractContextManager[None]]  # raises if the line cannot change to it just now


class Products:
    """Any thread may read `current`, or change it."""

    def __init__(self, machine: Machine, grading: Grading, name_or_path: str, records: Recorder, data: Path) -> None:
        self._machine, self._grading, self._records = machine, grading, records
        self._lock = threading.Lock()
        self._kept, self._lots_begun = KeptTuning(data), 0
        self._taught = TaughtModels(data)
        self._earlier: deque[LoadedProduct] = deque(maxlen=_UNDO_STEPS)
        self._step = time.time_ns() // 1_000_000  # moves on with each change; never one of an earlier daemon's
        given = shipped.find_file(name_or_path, shipped.PRODUCTS, ".yaml")
        self._chosen = ChosenProduct(data, given)
        self.current = self._load_chosen() or self._load(given, [])
        self._chosen.keep(self.current.path)
        self._folders = (shipped.PRODUCTS, machine.path.parent, given.resolve().parent)
        self._tell_records(self.current)

    @property
    def can_undo(self) -> bool:
        return bool(self._earlier)

    def offered(self) -> ProductFiles:
        """Those that are shipped, or lie beside the line's file or the first product's."""
        usable, problems = find_products(self._folders, self._machine.line)
        usable |= {self.current.name: self.current.path}
        return ProductFiles(usable, {name: problem for name, problem in problems.items() if name not in usable})

    def choose(self, name: str, by: str, admit: Admission) -> None:
        offered, problems = self.offered()
        if problem := next((text for known, text in problems.items() if known.casefold() == name.casefold()), None):
            raise SorterError(problem)
        path = next((path for known, path in offered.items() if known.casefold() == name.casefold()), None)
        if path is None:
            raise SorterError(f"No product called {name} fits this line. Give a file, or one of: {', '.join(offered)}.")
        self.choose_file(path, by, admit)

    def choose_file(self, path: Path, by: str, admit: Admission) -> None:
        new = self._load(path, [self.current, *self._earlier])
        with self._lock:
            with admit(new):
                self._change(new, by)
            self._chosen.keep(new.path)

    def proposal(self, model: Path, good: Sequence[str]) -> Product:
        """The product as it would run with another model."""
        return self._as_left(with_model(self.current.untaught, model, good))

    def teach(self, model: Path, good: Sequence[str], seen: tuple[str, str | None], by: str, admit: Admission) -> None:
        """Give the product another model. `seen` is the product's name and its model's digest as the operator saw."""
        now = self.current
        if seen != (now.name, now.grader.digest):
            raise CodedError("The product was changed meanwhile. Check it, and try again.", "other-model")
        with_model(now.untaught, model, good)  # so that only a model that fits is ever copied
        taught = TaughtModel(self._taught.copy_in(model.read_bytes()), tuple(good))
        self._change_models(now, (*now.taught, taught), by, admit)

    def unteach(self, by: str, admit: Admission) -> None:
        now = self.current
        if not now.taught:
            raise SorterError(f"{now.name} has its file's own model, so there is none to go back to.")
        self._change_models(now, now.taught[:-1], by, admit)

    def set_sensitivity(self, grade: str, value: float, by: str) -> None:
        with self._lock:
            self._change(new := with_sensitivity(self.current, grade, value), by)
            self._kept.keep(new)

    def set_limit(self, name: str, value: float | None, usual_rgb: Callable[[], Rgb], by: str) -> None:
        with self._lock:
            self._change(new := with_limit(self.current, name, value, usual_rgb), by)
            self._kept.keep(new)

    def set_thresholds(self, thresholds: TunedThresholds, made_for: str, by: str) -> None:
        with self._lock:
            now = self.current
            if made_for != now.grader.scoring_id:
                raise CodedError(
                    f"Those thresholds are for another product, model or sensitivities than {now.name} now has. "
                    "Propose again, from a lot that it has sorted.",
                    "other-proposal",
                )
            self._change(new := replace(now, grader=now.grader.with_thresholds(thresholds)), by)
            self._kept.keep(new)

    def begin_lot(self) -> None:
        """Sorting to grade starts afresh. As a change of the product, that is in recordings too."""
        with self._lock:
            now, self._lots_begun = self.current, self._lots_begun + 1
            if ladder := now.grader.product.ladder:
                renewed = {"ladder": ladder.model_copy(update={"lots_begun": self._lots_begun})}
                grader = now.grader.with_rules_of(now.grader.product.model_copy(update=renewed))
                self._put_in_force(replace(now, grader=grader), "sorter")

    def undoing(self) -> tuple[int, list[Difference]]:
        """What `undo` would do, and the step to give it."""
        with self._lock:
            return self._step, differences(self.current, self._before_last_change())

    def undo(self, by: str, admit: Admission, step: int | None = None) -> None:
        with self._lock:
            if step not in (None, self._step):
                raise CodedError("Something else was changed meanwhile. Check it, and try again.", "other-change")
            with admit(self._before_last_change()):
                self._put_in_force(self._earlier.pop(), by)
            self._step += 1
            self._kept.keep(self.current)
            self._chosen.keep(self.current.path)

    def _before_last_change(self) -> LoadedProduct:
        if not self._earlier:
            raise SorterError("There is no change to undo.")
        return self._earlier[-1]

    def _load_chosen(self) -> LoadedProduct | None:
        """The operator's choice holds for as long as a lot is open."""
        lot = self._records.lot
        if lot is None or (path := self._chosen.last()) is None:
            return None
        log.info("Lot %s is open, so it keeps the operator's product, %s.", lot, path)
        try:
            return self._load(path, [])
        except (SorterError, OSError) as error:
            raise SorterError(f"Lot {lot!r} was being sorted with {path}. {error} {self._chosen.how_to_drop}") from None

    def _change_models(self, now: LoadedProduct, taught: tuple[TaughtModel, ...], by: str, admit: Admission) -> None:
        new = self._with_models(now.path, now.untaught, taught, [now, *self._earlier])
        with self._lock, admit(new):
            if self.current is not now:
                raise CodedError("The product was changed meanwhile. Check it, and try again.", "other-model")
            self._change(new, by)

    def _load(self, path: Path, known: list[LoadedProduct]) -> LoadedProduct:
        in_file = load_product(path)
        return self._with_models(path, in_file, self._taught.of(in_file), known)

    def _with_models(
        self, path: Path, in_file: Product, taught: tuple[TaughtModel, ...], known: list[LoadedProduct]
    ) -> LoadedProduct:
        typed = self._taught.applied(in_file, taught[-1]) if taught else in_file
        grader = Grader.load(self._as_left(typed), self._grading)
        # One copy of a model serves every change that can be undone, and what it has scored can still be previewed.
        if loaded := next((each.grader for each in known if each.grader.digest == grader.digest), None):
            grader = loaded.with_rules_of(grader.product)
        if thresholds := self._kept.thresholds(typed, grader.digest):
            grader = grader.with_thresholds(thresholds)
        outlets_on(self._machine.line, grader)
        return LoadedProduct(path.resolve(), typed, grader, taught, in_file)

    def _as_left(self, typed: Product) -> Product:
        """With the calibration's settings and the operator's."""
        product = _tuned(self._machine.fit_product(typed), self._kept.sensitivities(typed))
        if not (limits := self._kept.limits(typed)):
            return product
        try:
            return with_limits(product, typed, limits, lambda: self._kept.usual_rgb(typed))
        except SorterError as error:
            log.warning("%s has been edited, so the operator's limits no longer hold. %s", typed.name, error)
            return product

    def _change(self, new: LoadedProduct, by: str) -> None:
        old = self.current
        self._put_in_force(new, by)
        self._earlier.append(old)
        self._step += 1

    def _tell_records(self, product: LoadedProduct) -> None:
        line = self._machine.line
        self._records.use(product.grader, line, self._machine.calibration_identity, is_simulated(line))

    def _put_in_force(self, new: LoadedProduct, by: str) -> None:
        self._taught.keep(new.untaught, new.taught)
        self._tell_records(new)
        old, self.current = self.current, new
        for what, was, now in differences(old, new):
            self._records.change(what, was, now, by)
            log.info("%s changed the %s from %s to %s", by, what, was, now)


def with_sensitivity(now: LoadedProduct, grade: str, value: float) -> LoadedProduct:
    names = list(dict.fromkeys(rule.name for rule in now.grader.product.grades if is_adjustable(now.grader, rule)))
    name = next((name for name in names if name.casefold() == grade.casefold()), None)
    if name is None:
        fix = f"Choose from: {', '.join(names)}." if names else "Its file's limits decide its grades."
        raise SorterError(f"{now.name} has no defect called {grade} whose sensitivity can be set. {fix}")
    return replace(now, grader=now.grader.with_rules_of(_tuned(now.grader.product, {name: value})))


def with_limit(now: LoadedProduct, name: str, value: float | None, usual_rgb: Callable[[], Rgb]) -> LoadedProduct:
    """With no `value`, it is off. `usual_rgb` is asked if the limit needs that, and the product has none."""
    typed, product = now.typed, now.grader.product
    limits = limits_of(typed, product)
    limit = next((limit for limit in limits if limit.name.casefold() == name.casefold()), None)
    if limit is None:
        raise SorterError(
            f"{now.name} has no limit called {name}. Choose from: {', '.join(each.name for each in limits)}."
        )
    if value is None and not limit.optional:
        raise SorterError(f"{limit.name} is in the product's file, so it cannot be turned off here. Give a value.")
    plain = _tuned(product.model_copy(update={"grades": typed.grades}), sensitivities_of(product))
    values = limit_values(typed, product) | {limit.name: value}
    changed = with_limits(plain, typed, values, lambda: product.usual_rgb or usual_rgb())
    return replace(now, grader=now.grader.with_rules_of(changed))


def is_adjustable(grader: Grader, grade: Grade) -> bool:
    """Whether the grade takes some class that is a defect. Sensitivity does not move a limit on size."""
    if grader.classifier is None or grade.is_saleable:
        return False
    classes = zip(grader.classifier.card.classes, grader.rules.good_classes, strict=True)
    defects = {name.casefold() for name, good in classes if not good}
    return any(name.casefold() in defects for name in grade.classes or (grade.name,))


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
