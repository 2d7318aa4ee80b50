"""The hands and eyes at the hidden machine: a ruler read to the millimetre, items laid by eye, bins counted."""

from bisect import bisect
from functools import cache
from math import radians, sin
from pathlib import Path

import numpy as np

from sorter.calibration.aiming import HANDFUL
from sorter.calibration.finding import Finding
from sorter.calibration.motion import COIN_PASSES
from sorter.calibration.operator import Answer, Operator, Question, Task
from sorter.errors import SorterError
from sorter.simulation.items.sprite import Sprite
from sorter.simulation.practice import props
from sorter.simulation.practice.machine import HiddenMachine
from sorter.simulation.practice.truth import CHUTE_MM
from sorter.simulation.produce import render_sprites

_BY_EYE_MM = 1.0  # standard deviation of an item laid in line with a nozzle
_COUNTED_ITEMS = 40
_SAMPLES = {
    Task.GOOD_SAMPLE: (("first", "second", "third"), 60),
    Task.DEFECT_SAMPLE: (("fifth",), 25),
}
_SEEN = {
    "view_mm": "Your ruler says about {} mm.",
    "speed_m_s": "You guess {} m/s.",
    "kind": "The camera's label says: {}.",
    "lines_per_s": "Its manual suggests {}.",
    "nozzles": "You count {}.",
    "span_mm": "Your ruler says {} mm.",
    "distance_mm": "Your ruler says about {} mm.",
    "target_mm": "Your ruler says {} mm.",
    "coin_mm": "Your coin is {} mm across.",
    "carrier": "This machine has a {}.",
    "chute_mm": "Your ruler says {} mm.",
    "drop_mm": "Your ruler says {} mm.",
    "marker_mm": "Your ruler says {} mm.",
    "blown": "You count {}.",
    "items": "You count out {}.",
    "grams": "The scales say {} g.",
}


@cache
def kernels() -> list[Sprite]:
    return render_sprites("kernels", 16, seed=905, labels=["sound"])


@cache
def pods(labels: tuple[str, ...]) -> list[Sprite]:
    return render_sprites("pods", 24 // len(labels), seed=906, mm_per_px=0.28, labels=labels)


class HiddenOperator:
    """It does every task itself. It answers too, unless there is a `person`, who is then told what there is to see."""

    def __init__(self, machine: HiddenMachine, display: Operator | None = None, *, person: bool = False) -> None:
        self._machine, self.display, self.person = machine, display, person
        self._counted = render_sprites("pods", _COUNTED_ITEMS // 4, seed=907, mm_per_px=0.28, labels=["third"])
        self._marker_mm = 0.0
        self._coin_passes = COIN_PASSES

    def tell(self, text: str) -> None:
        if self.display:
            self.display.tell(text)

    def show(self, finding: Finding, picture_file: Path) -> None:
        if self.display:
            self.display.show(finding, picture_file)

    def can_answer(self, key: str) -> bool:
        return self.person or key not in ("next", "retry", "more")

    def do(self, task: Task, text: str) -> None:
        if self.person and self.display:
            self.display.do(task, text)
        else:
            self.tell(text)
        self._carry_out(task)

    def ask(self, question: Question[Answer]) -> Answer:
        seen = self._notice(question.key)
        if self.person and self.display:
            if question.key in _SEEN:
                self.tell(f"  ({_SEEN[question.key].format(seen)})")
            answer = self.display.ask(question)
            if question.key == "passes" and isinstance(answer, int):
                self._coin_passes = answer
            return answer
        if (typed := question.default if seen is None else str(seen)) is None:
            raise SorterError(f"The scripted operator cannot answer: {question.text}")
        self.tell(f"{question.text}: {typed}")
        return question.parse(typed)

    def _notice(self, key: str) -> object:
        machine, truth = self._machine, self._machine.truth
        bank, guess = machine.true_line.ejectors[0], np.random.default_rng([truth.seed, 8]).uniform(-1, 1, 3)
        if key == "blown":
            return machine.blown()
        counted_mm2 = _COUNTED_ITEMS * np.mean([sprite.area_mm2 for sprite in self._counted])
        return {
            "kind": truth.sensor.kind,
            "lines_per_s": round(truth.sensor.rate_per_s or 0),
            "view_mm": int(round(truth.view_mm[0] * (1 + 0.08 * guess[0]), -1)),
            "speed_m_s": round(truth.speed_m_s * (1 + 0.2 * guess[1]), 1),
            "distance_mm": int(round(truth.distance_mm + 15 * guess[2], -1)),
            "nozzles": bank.nozzles,
            "span_mm": round((bank.nozzles - 1) * bank.pitch_mm),
            "target_mm": 240,
            "coin_mm": props.COIN_MM,
            "carrier": "chute" if truth.slope_deg else "belt",
            "chute_mm": CHUTE_MM,
            "drop_mm": round(CHUTE_MM * sin(radians(truth.slope_deg))),
            "go_ahead": "fire",
            "marker_mm": round(self._marker_mm),
            "items": _COUNTED_ITEMS,
            "grams": round(float(counted_mm2) * truth.grams_per_mm2, 1),
        }.get(key)

    def _carry_out(self, task: Task) -> None:
        machine, truth, rng = self._machine, self._machine.truth, self._machine.rng
        width_mm, length_mm = truth.view_mm
        passes = not truth.sensor.view_rows(1)  # with no view to lie in, things are sent through
        # Across and along swap or turn round with the direction, and a line-scan strip may come out either way.
        mirrored = truth.direction in ("up", "right") or (passes and truth.seed % 4 == 1)
        match task:
            case Task.WHITE_CARD | Task.GREY_CARD:
                machine.lay(props.card(235 if task is Task.WHITE_CARD else 118), width_mm / 2, length_mm / 2)
            case Task.STILL_TARGET:
                machine.lay(props.target_sheet(mirrored), width_mm / 2, length_mm / 2 + 5)
            case Task.TARGET | Task.CHART | Task.COIN:
                angle = rng.normal(0, 0.04) + np.pi / 2 * (task is Task.TARGET)
                make = {Task.TARGET: props.target_sheet, Task.CHART: props.colour_chart}.get(task)
                thing = make(mirrored) if make else props.coin()
                if passes:
                    machine.send_through(thing, angle=angle)
                else:
                    machine.lay(thing, width_mm / 2 + rng.normal(0, 4), length_mm / 2 + rng.normal(0, 4), angle)
            case Task.COIN_PASSES:
                machine.send_through(props.coin(), self._coin_passes)
            case Task.EMPTY_BELT:
                machine.clear()
            case Task.TRICKLE:
                machine.pour(kernels(), 80, 80)
            case Task.MARKER:
                line, channel = machine.true_line, int(machine.fired["first_channel"][-1])
                index = bisect(line.first_channels, channel) - 1
                bank, nozzle = line.ejectors[index], channel - line.first_channels[index]
                place = bank.nozzles - 1 - nozzle if bank.mirrored else nozzle
                along_mm = length_mm * rng.uniform(0.3, 0.7)
                self._marker_mm = bank.distance_mm - along_mm
                across_mm = bank.first_nozzle_mm + place * bank.pitch_mm + rng.normal(0, _BY_EYE_MM)
                machine.lay(kernels()[0], across_mm, along_mm)
            case Task.FULL_FEEDER:
                machine.fill_feeder(kernels(), 300, 10)
            case Task.HANDFUL:
                machine.pour(kernels(), HANDFUL, 20)
            case Task.COUNTED_SAMPLE:
                machine.pour(self._counted, _COUNTED_ITEMS, 50)
            case Task.GOOD_SAMPLE | Task.DEFECT_SAMPLE:
                labels, items = _SAMPLES[task]
                machine.pour(pods(labels), items, 40)
