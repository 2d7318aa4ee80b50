"""What each of the teaching page's buttons does. All that it knows between them lies in the set's folder."""

import re
import threading
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sorter.config.product import Product, load_product
from sorter.errors import SorterError
from sorter.runtime.control import Control
from sorter.teaching.labelling import shown
from sorter.teaching.labelling.pool import Pool
from sorter.teaching.labelling.pouring import pour
from sorter.teaching.labelling.running import RunningProduct
from sorter.teaching.product_file import GOOD_NAMES
from sorter.teaching.retaught import retaught

if TYPE_CHECKING:
    from sorter.training.labelling.labeller import Labeller

_PROGRESS_S = 0.25
_MOST_SHOWN_AGAIN = 100
# The part of the progress bar that each stage of the last training gets, by its first word.
_STAGES = {"Reading": (0, 0.03), "Sorting": (0.03, 0.35), "Training": (0.35, 0.92), "Exporting": (0.92, 1)}


class Halted(Exception):
    """By the operator."""


class Desk:
    """`show` is given those parts of the page that have changed."""

    _folder: Path
    _running: RunningProduct | None

    def __init__(
        self,
        folder: Path | None,
        socket: Path | None,
        product: str | None,
        show: Callable[..., None],
        halting: threading.Event,
    ) -> None:
        self._given_folder, self._product, self._show, self._halting = folder, product, show, halting
        self._control = Control(socket) if socket else None
        self._reported_s = 0.0

    def do(self, action: str, folder: str | None = None, **values: Any) -> None:
        """`folder` is the set that the page shows, which stays the same if the line's product is changed meanwhile."""
        self._running = RunningProduct.model_validate(self._control.ask("teaching")) if self._control else None
        own = self._given_folder or (self._running.folder if self._running else None)
        if own is None or (folder and Path(folder) != own):
            raise SorterError("The line's product was changed meanwhile. Check it, and try again.")
        self._folder = own
        self._show(folder=own)
        if self._running and Pool.is_in(own):
            self._name_good(self._running)
        actions: dict[str, Callable[..., None]] = {
            "ask": self._ask,
            "pour": self._pour,
            "answer": self._answer,
            "take_back": self._take_back,
            "train": self._train,
            "compare": self._compare,
        }
        actions[action](**values)

    def _ask(self, only_checks: bool = False) -> None:
        if not Pool.is_in(self._folder):
            return
        self._show(doing="learning", share=None, count=None, candidate=None)
        prefix = self._running.poured_prefix if self._running and only_checks else None
        labeller = self._labeller()
        page = labeller.next_page(progress=lambda _, done, total: self._report(done / total), checks_named=prefix)
        self._show(
            ask=[shown.question(asked) for asked in page.ask],
            only_checks=only_checks,
            standing={key: value for key, value in asdict(page).items() if key != "ask"},
            **self._besides(labeller.pool),
        )

    def _pour(self) -> None:
        if not (self._control and self._running):
            raise SorterError("No line is running here. Add pictures with `sorter label SET --add PATH`.")
        self._show(doing="pouring", share=0, count=0)
        try:
            pour(
                self._folder,
                self._control,
                self._running,
                lambda done, total: self._report(done / total, count=done),
                self._halting.is_set,
            )
        finally:
            if Pool.is_in(self._folder):
                self._name_good(self._running)
        self._ask()

    def _answer(self, answers: dict[str, str], only_checks: bool) -> None:
        Pool(self._folder).answer(answers)
        self._show(ask=[])
        self._ask(only_checks)

    def _take_back(self) -> None:
        """The pictures come again with the answers that they had, to be corrected."""
        pool = Pool(self._folder)
        taken = pool.take_back()
        if not 0 < len(taken) <= _MOST_SHOWN_AGAIN:
            self._ask()
            return
        self._show(
            ask=[shown.answered(pool.picture(file), name) for file, name in taken.items()], **self._besides(pool)
        )

    def _train(self) -> None:
        def progress(doing: str, done: int, total: int) -> None:
            if self._halting.is_set():
                raise Halted
            first, last = _STAGES.get(doing.partition(" ")[0], _STAGES["Training"])
            self._report(first + (last - first) * done / total)

        self._show(doing="training", share=0, count=None, candidate=None)
        contents = Pool(self._folder).contents()
        model = self._folder.resolve() / f"model-{max(self._models(), default=0) + 1}.onnx"
        if not contents.good:
            raise SorterError("No picture has been called good, so everything would be ejected. Answer more pages.")
        typed = self._running.typed if self._running else load_product(self._product) if self._product else None
        if typed:  # better to be refused now than minutes later
            retaught(typed, model, sorted(set(contents.answered.values())), contents.good)
        self._labeller().train(model, progress, like=typed)
        self._compare()

    def _compare(self) -> None:
        from sorter.training.labelling.candidate import describe_candidate

        if not (models := self._models()):
            raise SorterError("No model has been trained yet. Tap Train.")
        self._show(doing="comparing", share=None, count=None)
        *earlier, newest = (models[number] for number in sorted(models))
        pool, old = Pool(self._folder), None
        if self._control and self._running:
            proposed = self._control.ask("proposal", model=str(newest), good=pool.contents().good)
            old, new = self._running.product, Product.model_validate(proposed)
        else:
            new = load_product(newest.with_suffix(".yaml"))
            if self._product or earlier:
                old = load_product(self._product or earlier[-1].with_suffix(".yaml"))
        self._show(candidate=describe_candidate(pool, newest, self._running, old, new), **self._besides(pool))

    def _besides(self, pool: Pool) -> dict[str, Any]:
        contents = pool.contents()
        return {
            "choices": shown.choices(contents, self._running),
            "trial": shown.trial_counts(contents, self._running),
            "can_take_back": pool.can_take_back,
            "has_model": bool(self._models()),
        }

    def _name_good(self, running: RunningProduct) -> None:
        """What the product sells is good, and so is a class with a name such as `sound` that it does not eject."""
        pool = Pool(self._folder)
        ejected = {name.casefold() for name in running.classes if name not in running.good}
        pool.name_good(sorted({*pool.contents().good, *running.good, *(GOOD_NAMES - ejected)}))

    def _models(self) -> dict[int, Path]:
        matches = ((re.fullmatch(r"model-([0-9]+)", path.stem), path) for path in self._folder.glob("*.onnx"))
        return {int(match[1]): path.resolve() for match, path in matches if match}

    def _labeller(self) -> "Labeller":
        from sorter.training.labelling.labeller import Labeller  # torch is slow to load, and pouring needs none

        return Labeller(self._folder)

    def _report(self, share: float, count: int | None = None) -> None:
        if time.monotonic() - self._reported_s > _PROGRESS_S:
            self._reported_s = time.monotonic()
            self._show(share=share, count=count)
