"""What the control socket accepts: each public method is a command, and requests are checked by its signature."""

import logging
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from sorter.config.product import Product
from sorter.config.tuning import TunedThresholds
from sorter.daemon.live_picture import LivePictures
from sorter.daemon.products import Products, with_limit, with_sensitivity
from sorter.daemon.recordings import Recordings
from sorter.daemon.review import Review
from sorter.daemon.start_requests import cancelled
from sorter.daemon.states import State, StateMachine
from sorter.daemon.statistics import Statistics
from sorter.daemon.status import StatusKeeper
from sorter.errors import SorterError
from sorter.records.lots import list_lots
from sorter.records.recorder import Recorder
from sorter.runtime.control import TIMEOUT_S
from sorter.runtime.status import Status

log = logging.getLogger(__name__)

Who = Annotated[str, Field(min_length=1, max_length=80, pattern=r"^[^\x00-\x1f]+$")]
_WAIT_S = TIMEOUT_S - 10
_ANYONE = "a client"


class Commands:
    def __init__(
        self,
        data: Path,
        *,
        states: StateMachine,
        status: StatusKeeper,
        statistics: Statistics,
        products: Products,
        records: Recorder,
        recordings: Recordings,
        review: Review,
        picture: LivePictures,
    ) -> None:
        self._data, self._states, self._status, self._statistics = data, states, status, statistics
        self._products, self._records, self._recordings = products, records, recordings
        self._review, self._picture = review, picture

    def status(self) -> Status:
        return self._status.status

    def trend(self) -> list[dict[str, Any]]:
        return list(self._statistics.trend)

    def start(
        self,
        dry: bool = False,
        wait: bool = True,
        by: Who = _ANYONE,
        asked_s: float | None = None,
        product: str | None = None,
        feeds: bool = True,
    ) -> Status:
        """`asked_s` is on the status's `clock_s`. `product` is the one that the operator confirmed."""
        states = self._states
        with states.changed:
            states.start(by, dry, asked_s, product, feeds)
            if wait and not states.changed.wait_for(lambda: states.state != State.STARTING, _WAIT_S):
                states.stop("sorter")
                raise SorterError("The camera and the board were not ready in time. `sorter status` shows which.")
            status = self._status.refresh()
            if wait and states.alarm:
                raise SorterError(f"The line did not start. {states.alarm}")
            if wait and states.state == State.STOPPED:
                raise cancelled()
            return status

    def stop(self, wait: bool = True, by: Who = _ANYONE) -> Status:
        states = self._states
        with states.changed:
            states.stop(by)
            self._status.refresh()
            states.changed.wait_for(lambda: states.stopping_since_s is None, _WAIT_S if wait else 0)
            return self._status.refresh()

    def reset(self, wait: bool = True, by: Who = _ANYONE) -> Status:
        """It takes `wait` as `start` and `stop` do, and never has to."""
        self._states.reset(by)
        return self._status.refresh()

    def products(self) -> list[str]:
        return sorted(self._products.offered().usable)

    def unusable_products(self) -> list[dict[str, str]]:
        return [{"name": name, "problem": problem} for name, problem in self._products.offered().problems.items()]

    def product(self, name: str | None = None, file: Path | None = None, by: Who = _ANYONE) -> Status:
        if file is not None:
            self._products.choose_file(file, by, self._states.admitting)
        elif name is not None:
            self._products.choose(name, by, self._states.admitting)
        else:
            raise SorterError("No product is named. Give `name` or `file`.")
        return self._status.refresh()

    def sensitivity(self, grade: str, value: float, by: Who = _ANYONE) -> Status:
        self._products.set_sensitivity(grade, value, by)
        return self._status.refresh()

    def preview(self, grade: str, value: float) -> dict[str, Any]:
        now = self._products.current
        return self._review.preview(now.grader, with_sensitivity(now, grade, value).grader)

    def limit(self, name: str, value: float | None = None, by: Who = _ANYONE) -> Status:
        """With no `value`, it is turned off."""
        self._products.set_limit(name, value, self._review.usual_rgb, by)
        return self._status.refresh()

    def preview_limit(self, name: str, value: float | None = None) -> dict[str, Any]:
        now = self._products.current
        return self._review.preview(now.grader, with_limit(now, name, value, self._review.usual_rgb).grader)

    def product_settings(self) -> dict[str, Any]:
        """The product as it sorts, with the calibration's and the operator's changes."""
        return self._products.current.grader.product.as_json()

    def thresholds(self, values: TunedThresholds, made_for: str, by: Who = _ANYONE) -> Status:
        """`made_for` is the `scoring_id` of the grader that they were proposed for."""
        self._products.set_thresholds(values, made_for, by)
        return self._status.refresh()

    def preview_undo(self) -> dict[str, Any]:
        step, changes = self._products.undoing()
        return {"step": step, "changes": [change._asdict() for change in changes]}

    def undo(self, step: int | None = None, by: Who = _ANYONE) -> Status:
        """`step` is that of the preview which the operator confirmed."""
        self._products.undo(by, self._states.admitting, step)
        return self._status.refresh()

    def picture(self) -> dict[str, Any]:
        return self._picture.picture()

    def review(self, grade: str | None = None, limit: Annotated[int, Field(ge=1, le=200)] = 60) -> list[dict[str, Any]]:
        return self._review.recent(grade, limit)

    def relabel(self, id: int, label: str, by: Who = _ANYONE) -> dict[str, Any]:
        before, path = self._review.relabel(id, label, self._products.current.grader)
        self._records.change(f"label of {path.name}", before, label, by)
        return {"id": id, "label": label, "path": str(path)}

    def labelled(
        self, skip: Annotated[int, Field(ge=0)] = 0, limit: Annotated[int, Field(ge=1, le=200)] = 60
    ) -> dict[str, Any]:
        return self._review.labels(self._products.current.name).page(skip, limit)

    def unlabel(self, id: int, by: Who = _ANYONE) -> dict[str, Any]:
        path = self._review.unlabel(id, self._products.current.name)
        self._records.change(f"label of {path.name}", path.parent.name, None, by)
        return {"id": id}

    def teaching(self) -> dict[str, Any]:
        return self._review.running(self._products.current).model_dump(mode="json")

    def proposal(self, model: Path, good: list[str]) -> Product:
        return self._products.proposal(model, good)

    def teach(
        self, model: Path, good: list[str], product: str, replaces: str | None = None, by: Who = _ANYONE
    ) -> Status:
        """`product` and `replaces` are the running product and its model's digest, as the operator saw them."""
        self._products.teach(model, good, (product, replaces), by, self._states.admitting)
        return self._status.refresh()

    def unteach(self, by: Who = _ANYONE) -> Status:
        self._products.unteach(by, self._states.admitting)
        return self._status.refresh()

    def lots(self, limit: Annotated[int, Field(ge=1, le=1000)] = 50) -> list[dict[str, Any]]:
        return [lot._asdict() for lot in list_lots(self._data, limit)]

    def lot_start(
        self, name: str | None = None, continues: bool = False, ends: str | None = None, by: Who = _ANYONE
    ) -> Status:
        """`ends` is the open lot as the operator saw it, and is empty if none was open."""
        log.info("%s started the lot %s", by, self._records.start_lot(name, by, continues=continues, ends=ends))
        self._products.begin_lot()
        return self._status.refresh()

    def lot_end(self, name: str | None = None, by: Who = _ANYONE) -> Status:
        self._records.end_lot(by, name)
        self._products.begin_lot()
        log.info("%s ended the lot.", by)
        return self._status.refresh()

    def record(self, seconds: Annotated[float, Field(gt=0, le=3600)] = 10, by: Who = _ANYONE) -> dict[str, Any]:
        """Answers when the recording is complete."""
        writer = self._recordings.record(self._states.run, seconds)
        log.info("%s asked for a recording of %g s.", by, seconds)
        writer.done.wait()
        if writer.path is None:
            raise SorterError(f"The recording failed. {writer.problem or 'The log says why.'}")
        return {"path": str(writer.path), "frames": writer.manifest.frames, "cut_short": writer.manifest.cut_short}
