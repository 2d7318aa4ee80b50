"""One sitting at the machine: what the steps work with, and the saving of what they find."""

import copy
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sorter import shipped
from sorter.calibration.finding import Finding
from sorter.calibration.operator import Operator, Task
from sorter.calibration.rig import CameraFeed, Recorded, Rig
from sorter.config.calibration import (
    OPPOSITE,
    PICTURE_STEPS,
    Calibration,
    CalibrationStore,
    Measured,
    ProductResults,
    StepRecord,
    now,
)
from sorter.config.line import Line, OppositeLine
from sorter.config.product import Product
from sorter.config.stored import write_atomically
from sorter.errors import SorterError
from sorter.runtime.machine import Machine, load_machine, overlay, value_at
from sorter.vision.belt.background import Background

# For measuring a photo or a recording with no line file. Its figures are then in pixels.
_NO_LINE = Line.model_validate(
    {
        "camera": {"kind": "area", "mm_per_px": 0.25, "frames_per_s": 30},
        "transport": {"speed_m_s": 0.5},
        "ejectors": [{"name": "reject", "distance_mm": 2000, "first_nozzle_mm": 0, "pitch_mm": 10, "nozzles": 1}],
    }
)


def find_line_file(name_or_path: str | Path) -> Path:
    try:
        return shipped.find_file(name_or_path, shipped.LINES, ".yaml")
    except SorterError as error:
        raise SorterError(f"{error} Name it with --line, or make one with `sorter calibrate`.") from None


class Session:
    def __init__(self, line_file: Path, rig: Rig, operator: Operator, product: Product | None = None) -> None:
        self.line_file, self.rig, self.operator, self.product = line_file, rig, operator, product
        self.store = CalibrationStore(line_file)
        self.readings: dict[str, Any] = {}  # the camera's settings at the last look
        self.target_offered = False
        self.machine = self._load()

    @property
    def line(self) -> Line:
        return self.machine.line

    @property
    def has_line(self) -> bool:
        return self.line_file.is_file()

    @property
    def can_save(self) -> bool:
        return self.has_line and self.line_file.parent != shipped.LINES

    @property
    def product_results(self) -> ProductResults:
        return self.machine.calibration.products.get(self.need_product().name, ProductResults())

    def of_opposite(self, *, recorded_apart: bool = True) -> "Session":
        """For measuring with the opposite camera alone. If `recorded_apart`, recordings are the first camera's."""
        if self.line.opposite_camera is None:
            raise SorterError("This step is for a second camera. Add `opposite_camera` to the line file.")
        own = copy.copy(self)
        own.machine = self.machine.sides[1]
        if recorded_apart and isinstance(self.rig, Recorded):
            own.rig = Recorded(self.rig.opposite_paths)
        return own

    def need_product(self) -> Product:
        if self.product is None:
            raise SorterError("This step is about one product. Name it with --product.")
        return self.product

    def need_background(self) -> Background:
        if self.machine.background is None:
            step = OPPOSITE * isinstance(self.line, OppositeLine) + "background"
            raise SorterError(f"The background has not been measured. Run `sorter calibrate {step}` first.")
        return self.machine.background

    def do(self, task: Task, text: str) -> None:
        if self.rig.live:
            self.operator.do(task, text)

    @contextmanager
    def watch(self, line: Line | None = None, cue: str | None = None) -> Iterator[CameraFeed]:
        """`cue` is said once the camera is running."""
        with self.rig.watch(line or self.line) as view:
            self.readings = view.settings
            if cue and self.rig.live:
                self.operator.tell(cue)
            yield view

    @contextmanager
    def watch_all(self, cue: str) -> Iterator[CameraFeed]:
        """As `watch`, with the frames of each of the line's cameras."""
        with self.rig.watch_both(self.line) if self.line.opposite_camera else self.watch() as view:
            if self.rig.live:
                self.operator.tell(cue)
            yield view

    def save(self, step: str, finding: Finding) -> None:
        if finding.line_file is not None:
            self.line_file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.line_file, finding.line_file.encode(), private=finding.private)
        else:
            self.store.save(step, lambda current: self._amended(current, step, finding))
        self.reread_line()

    def reread_line(self) -> None:
        self.machine = self._load()

    def _load(self) -> Machine:
        if self.has_line:
            return load_machine(self.line_file)
        return Machine(self.line_file, _NO_LINE, _NO_LINE, Calibration(machine=""))

    def _amended(self, current: Calibration, step: str, finding: Finding) -> Calibration:
        typed, of_opposite = self.machine.typed, step.startswith("opposite")
        measured = {
            key: Measured(value=value, typed=value_at(typed, key), step=step) for key, value in finding.values.items()
        }
        changes: dict[str, Any] = {"values": current.values | measured}
        if finding.background:
            content = io.BytesIO()
            finding.background.save(content)
            changes["opposite_background" if of_opposite else "background"] = self.store.keep_background(
                content.getvalue()
            )
        if step in PICTURE_STEPS:
            changes["products"] = {name: results.lapsed() for name, results in current.products.items()}
        if finding.product:
            changes["products"] = current.products | {self.need_product().name: finding.product}
        # This also refuses results that would not make a machine.
        amended = overlay(self.line_file, typed, current.model_copy(update=changes))
        record = StepRecord(
            at=now(),
            good=finding.good,
            camera=amended.sides[of_opposite].camera_settings(self.readings),
            figures=finding.figures,
        )
        earlier = {name: each for name, each in current.steps.items() if name not in (step, finding.undoes)}
        return amended.calibration.model_copy(update={"steps": earlier | {step: record}})
