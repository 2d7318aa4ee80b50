"""Putting together the status that clients are given."""

import math
import os
import time
from collections.abc import Sequence
from pathlib import Path

from sorter.daemon.camera import ReconnectingCamera
from sorter.daemon.frames import FrameLoop
from sorter.daemon.limits import limits_of
from sorter.daemon.present_counts import by_nozzle
from sorter.daemon.products import Products, is_adjustable
from sorter.daemon.review import labels_of
from sorter.daemon.states import StateMachine
from sorter.daemon.statistics import Statistics, kg_per_h
from sorter.daemon.warnings import Warnings, notice_status
from sorter.records.recorder import Recorder
from sorter.runtime.arming import EjectorBoard
from sorter.runtime.loaded_product import LoadedProduct
from sorter.runtime.machine import Machine
from sorter.runtime.status import CameraStatus, GradeStatus, LinkStatus, ProductStatus, RecordsStatus, Status
from sorter.runtime.trust import may_arm


class StatusKeeper:
    """It only reads the other parts."""

    def __init__(
        self,
        machine: Machine,
        data: Path,
        *,
        states: StateMachine,
        warnings: Warnings,
        statistics: Statistics,
        products: Products,
        records: Recorder,
        frames: FrameLoop,
        cameras: Sequence[ReconnectingCamera],
        board: EjectorBoard,
    ) -> None:
        self._line, self._calibration, self._data = machine.line, machine.calibration_identity, data
        self._states, self._warnings, self._statistics = states, warnings, statistics
        self._products, self._records = products, records
        self._frames, self._cameras, self._board = frames, cameras, board
        self._started_at = time.time()
        self._product = products.current, _product_status(products.current)
        self.status = self.refresh()

    def refresh(self) -> Status:
        """Any thread may call it, to see the effect of a command at once."""
        with self._states.changed:
            self.status = self._describe()
            return self.status

    def _describe(self) -> Status:
        states, statistics, product = self._states, self._statistics, self._products.current
        records = RecordsStatus(**self._records.status())
        if self._product[0] is not product:
            self._product = product, _product_status(product)
        reasons = states.reasons_not_to_sort
        return Status(
            state=states.state.value,
            stopping=states.stopping_since_s is not None,
            dry=bool(states.run and states.run.dry),
            line=self._line.name,
            started=self._started_at,
            clock_s=time.monotonic(),
            pid=os.getpid(),
            alarms=[notice_status(states.alarm, states.alarm_at)] if states.alarm else [],
            warnings=self._warnings.update(),
            **statistics.tally.summary(),
            items_per_s=round(statistics.lately.items_per_s, 1),
            kg_per_h=kg_per_h(statistics.lately, product.grader.product.grams_per_mm2),
            latency_ms=statistics.latency.percentiles_ms(),
            recent_latency_ms=statistics.recent_latency_ms(),
            budget_ms=self._line.grading.budget_ms,
            frames=self._frames.frames,
            dropped_frames=self._frames.dropped,
            unseen_items=math.ceil(statistics.unseen_items),
            shots_by_nozzle=by_nozzle(self._line, statistics.shots),
            present=statistics.present.status,
            may_sort=may_arm(reasons, dry=False),
            may_feed_dry=may_arm(reasons, dry=True),
            product=self._product[1],
            can_undo=self._products.can_undo,
            lot=records.lot,
            records=records,
            calibration=self._calibration,
            camera=_camera_status(self._cameras[0]),
            opposite_camera=_camera_status(self._cameras[1]) if self._line.opposite_camera else None,
            board=LinkStatus.model_validate(self._board.status, from_attributes=True),
            data_folder=str(self._data),
        )


def _camera_status(camera: ReconnectingCamera) -> CameraStatus:
    rate = camera.rate_per_s
    return CameraStatus(
        **camera.settings,
        connected=rate is not None,
        rate_per_s=rate and round(rate, 1),
        damaged_frames=camera.damaged_frames,
        problem=camera.problem,
    )


def _product_status(product: LoadedProduct) -> ProductStatus:
    grader = product.grader
    first_rules = {rule.name: rule for rule in reversed(grader.product.grades)}
    grades = [
        GradeStatus(
            name=name,
            outlet=outlet,
            saleable=name in first_rules and first_rules[name].is_saleable,
            sensitivity=first_rules[name].sensitivity if name in first_rules else 1.0,
            adjustable=name in first_rules and is_adjustable(grader, first_rules[name]),
        )
        for name, outlet in zip(grader.rules.grades, grader.rules.outlet_names, strict=True)
    ]
    return ProductStatus(
        name=product.name,
        model=grader.digest,
        provider=grader.classifier.provider if grader.classifier else None,
        grades=grades,
        limits=limits_of(product.typed, grader.product),
        usual_rgb=grader.product.usual_rgb,
        classes=labels_of(grader),
        taught_models=len(product.taught),
        forecast=grader.rules.forecast()._asdict(),
    )
