"""The start-of-shift check of calibration, camera, light, link, model and timing. It fires and saves nothing."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np

from sorter.calibration.camera import blur_check, steadiness_checks, time_frames
from sorter.calibration.finding import Check, check
from sorter.calibration.rig import Rig
from sorter.calibration.steps import STEPS, steps_of
from sorter.config.product import Product
from sorter.ejection.planner import check_timing, timing_margin_s
from sorter.ejection.status import BoardStatus
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.items import Pixels
from sorter.pipeline import outlets_on
from sorter.runtime.machine import Machine
from sorter.runtime.trust import reasons_not_to_sort
from sorter.vision.belt.background import Background, on_grid

_SOME_DRIFT, _MOST_DRIFT = 0.1, 0.25
_DRIFT_LEVELS = 3  # a black belt wanders by this much
_LIGHT_FRAMES = 5
_ENOUGH_MARGIN_MS = 10


class Doctor:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.checks: dict[str, list[Check]] = {}
        self.figures: dict[str, Any] = {}
        self.readings: dict[str, Any] = {}
        self.grader: Grader | None = None

    @property
    def good(self) -> bool:
        return all(each.level != "bad" for checks in self.checks.values() for each in checks)

    def examine(self, part: str, find: Callable[[], list[Check]]) -> None:
        """One part's failure does not hide the others."""
        try:
            self.checks[part] = find()
        except SorterError as error:
            self.checks[part] = [Check("bad", str(error))]

    def calibration(self) -> list[Check]:
        machine, steps = self._machine, self._machine.calibration.steps
        missing = [
            name for name in steps_of(machine.line) if STEPS[name].needed and name != "start" and name not in steps
        ]
        revision = machine.calibration.revision
        fact = f"Revision {revision} is in force." if revision else "Only the typed figures are in force."
        return [
            check(fact, not missing, f"Not measured: {', '.join(missing)}. Run `sorter calibrate`.", "warning"),
            *(Check("bad", misfit.sentence) for misfit in machine.misfits(self.readings)),
            *(Check("warning", sentence) for sentence in machine.overruled),
            *(
                Check("warning", f"The {name} step was saved although it was bad. Run `sorter calibrate {name}`.")
                for name, record in steps.items()
                if not record.good
            ),
        ]

    def camera(self, rig: Rig) -> list[Check]:
        line = self._machine.line
        with rig.watch(line) as view:
            self.readings, steadiness = view.settings, time_frames(view.frames, line)
            images = [frame.image for frame in islice(view.frames, _LIGHT_FRAMES)]
        if steadiness is None or not images:
            return [Check("bad", "It stopped giving pictures. Check its cable.")]
        self.figures |= steadiness._asdict()
        *checks, flicker = steadiness_checks(steadiness, line, self.readings)
        self.examine("light", lambda: [flicker, self._light(images, self._machine.background)])
        if exposure_ms := self.readings.get("exposure_ms"):
            checks.append(blur_check(exposure_ms, line.transport.speed_m_s))
        return checks

    def opposite_camera(self, rig: Rig) -> list[Check]:
        own = Doctor(self._machine.sides[1])
        checks = own.camera(rig)
        self.figures["opposite_camera"] = own.figures
        misfits = [Check("bad", misfit.sentence) for misfit in self._machine.sides[1].misfits(own.readings)]
        return [*checks, *own.checks.get("light", []), *misfits, *own.timing()]

    def _light(self, images: list[Pixels], background: Background | None) -> Check:
        if background is None:
            return Check("warning", "There is no stored background to compare it with. Run `sorter calibrate`.")
        now = np.median([np.median(on_grid(image, background.step), axis=(0, 1)) for image in images], axis=0)
        before = np.median(background.colour, axis=(0, 1))
        changes = np.sign(now - before) * np.maximum(np.abs(now - before) - _DRIFT_LEVELS, 0) / before.max().clip(1)
        self.figures["light_change"] = change = float(changes[np.abs(changes).argmax()])
        return check(
            f"The belt is {abs(change):.0%} {'darker' if change < 0 else 'brighter'} than when it was calibrated.",
            abs(change) < _SOME_DRIFT,
            "Clean the window, the lamps and the belt. After new lamps, run the background and colour steps.",
            "warning" if abs(change) < _MOST_DRIFT else "bad",
        )

    def link(self, status: BoardStatus) -> list[Check]:
        opened = ", ".join(status.open_interlocks).replace("_", " ")
        resent = status.counters.get("resent", 0) + status.counters.get("bad_replies", 0)
        return [
            check(f"The board answers, with firmware {status.firmware}.", not resent, "Its link is noisy.", "warning"),
            check(f"Open interlocks: {opened or 'none'}.", not opened, "The board will not arm until they are closed."),
        ]

    def model(self, product: Product | None) -> list[Check]:
        machine = self._machine
        if product is None:
            return [Check("warning", "Not checked, and nor is the feed rate. Name today's product with --product.")]
        grader = Grader.load(machine.fit_product(product), machine.line.grading)
        outlets_on(machine.line, grader)
        self.grader = grader
        reasons = [Check("warning", str(reason)) for reason in reasons_not_to_sort(machine, grader)]
        if (classifier := grader.classifier) is None:
            return [Check("good", f"{product.name} grades by size alone, and its outlets exist."), *reasons]
        return [
            Check("good", f"{classifier.path.name} gives its known answers on the {classifier.provider.upper()}."),
            *(reasons or [Check("good", "It may sort on this machine.")]),
        ]

    def timing(self) -> list[Check]:
        line = self._machine.line
        period_s = line.at_frame_rate(self.figures.get("rate") or line.sensor.rate_per_s).sensor.wait_s
        self.figures["timing_margin_ms"] = margin_ms = 1000 * timing_margin_s(line, period_s)
        check_timing(line, period_s)
        fact = f"{margin_ms:.0f} ms are to spare before items reach `{line.ejectors[0].name}`."
        return [check(fact, margin_ms >= _ENOUGH_MARGIN_MS, "Move the bank away, or slow the belt.", "warning")]
