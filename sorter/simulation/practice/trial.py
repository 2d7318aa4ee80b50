"""Calibrating a hidden machine by the real steps, then sorting on it, and comparing what was found with the truth."""

from pathlib import Path
from typing import Any

import numpy as np

from sorter.calibration.history import brief
from sorter.calibration.operator import Operator
from sorter.calibration.session import Session
from sorter.calibration.steps import STEPS, Result, run_steps
from sorter.calibration.watching import fed_items
from sorter.capture.frame import Conditions
from sorter.config.line import load_line
from sorter.config.product import Band, Grade, Product, load_product
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.items import Reason
from sorter.pipeline import Pipeline
from sorter.simulation.practice.machine import HiddenMachine
from sorter.simulation.practice.operator import HiddenOperator, kernels
from sorter.simulation.practice.truth import HiddenTruth
from sorter.simulation.scoring import Valves, score

REPORT_VERSION = 1
_SORTED_ITEMS, _ITEMS_PER_S = 600, 200
_PRODUCT = "peanut-pods"  # for the weight and sensitivity steps


def run_trial(
    truth: HiddenTruth,
    line_file: Path,
    display: Operator | None = None,
    *,
    person: bool = False,
    step: str | None = None,
) -> dict[str, Any]:
    """With a `step`, the ones before it are done unseen, and the run ends with it."""
    machine = HiddenMachine(truth)
    names = [name for name in STEPS if truth.opposite or not name.startswith("opposite")]
    if step and step not in names:
        raise SorterError(f"The step `{step}` needs a machine with two cameras. Add `--cameras 2`.")
    operator = HiddenOperator(machine)
    session = Session(line_file, machine, operator, load_product(_PRODUCT))
    unseen = names[: names.index(step) if step else 0]
    if not unseen:
        operator.display, operator.person = display, person
    results = run_steps(session, ["start"], walk=False)
    if session.has_line:
        _complete_line_file(line_file, truth)
        session.reread_line()
        results |= run_steps(session, unseen, walk=True)
    operator.display, operator.person = display, person
    if session.has_line and step != "start":
        results |= run_steps(session, [step] if step else names, walk=not step)

    sorting = _sort(machine, session) if "ejectors" in session.machine.calibration.steps else {"hit_rate": None}
    true, measured = _true_values(machine), _measured_values(session)
    return {
        "version": REPORT_VERSION,
        "seed": truth.seed,
        "good": all(result["good"] for name, result in results.items() if STEPS[name].needed or name == step),
        "camera": truth.sensor.kind,
        "carrier": "chute" if truth.slope_deg else "belt",
        "true": true,
        "measured": measured,
        "errors": _errors(true, measured),
        "handfuls": results.get("ejectors", {}).get("handfuls"),
        **sorting,
        "steps": {name: _brief(result) for name, result in results.items()},
    }


def _complete_line_file(line_file: Path, truth: HiddenTruth) -> None:
    """As its builder would, who guesses that the second camera is like the first."""
    text = line_file.read_text("utf-8")
    if truth.has_encoder:
        text = text.replace("# encoder_mm", "encoder_mm")
    if truth.opposite:
        typed, sensor = load_line(line_file).camera, truth.opposite.camera.sensor
        rate = f"{sensor.rate_unit}_per_s: {sensor.rate_per_s}"
        text += f"opposite_camera: {{source: simulator, kind: {sensor.kind}, {rate}, mm_per_px: {typed.mm_per_px}}}\n"
    line_file.write_text(text, "utf-8")


def compare(report: dict[str, Any]) -> str:
    rows = [("", "true", "measured")]
    rows += [(name, brief(true), brief(report["measured"].get(name, ""))) for name, true in report["true"].items()]
    table = "\n".join(f"{name:20}{true:>10}{measured:>10}" for name, true, measured in rows)
    if report["hit_rate"] is None:
        return f"\n{table}\nThe ejectors were not calibrated, so nothing was sorted."
    return f"\n{table}\n" + "Sorting with it: {hits} of {meant_to_eject} hit, hit_rate {hit_rate:.3f}.".format(**report)


def _sort(machine: HiddenMachine, session: Session) -> dict[str, Any]:
    """The longer half of a stream of kernels is to be blown out, and the rest left alone."""
    line, middle_mm = session.line, float(np.median([sprite.size_mm[0] for sprite in kernels()]))
    bank = line.ejectors[0].name
    grades = Grade(name="short", outlet="accept", length_mm=Band(max=middle_mm)), Grade(name="long", outlet=bank)
    if "opposite" not in session.machine.calibration.steps:
        line = line.without_opposite
    belts = [each for each in session.machine.stored_belts if each]
    pipeline = Pipeline.of(line.sides, Grader.load(Product(grades=grades, fallback=bank)), belts)
    watch = machine.watch_both if line.opposite_camera else machine.watch
    machine.pour(kernels(), _SORTED_ITEMS, _ITEMS_PER_S)
    items = []
    with watch(line) as view, machine.armed(line, feeder=True) as board:
        for settled in fed_items(view.frames, pipeline, _SORTED_ITEMS * len(line.sides)):
            decisions = pipeline.decide(settled, Conditions(age_s=board.now_s() - pipeline.now_s))
            board.send(decisions.shots)
            items.append(decisions.items)
    reported = np.concatenate(items)
    # The sorter takes the valves' lag for the camera's, so it times its items that much early. Its shots are unmoved.
    reported["arrives_s"] += machine.truth.valve_lag_ms / 1000
    result = score(machine.scene, machine.true_line, Valves.from_shots(machine.fired), reported).summary()
    return {
        name: result[name] for name in ("items", "meant_to_eject", "hits", "hit_rate", "accepted_blown", "count_error")
    } | {"one_side": int(np.count_nonzero(reported["reason"] == Reason.ONE_SIDE))}


def _true_values(machine: HiddenMachine) -> dict[str, Any]:
    truth, bank = machine.truth, machine.true_line.ejectors[0]
    return {
        "mm_per_px": truth.centre_mm_per_px,
        "tilt_percent": truth.tilt_percent,
        "distortion_percent": 100 * (1 / (1 - truth.barrel) - 1),
        "light_falloff": float(1 - machine.camera.light.min() / machine.camera.light.max()),
        "direction": truth.direction,
        "speed_m_s": truth.speed_m_s,
        "acceleration_m_s2": truth.acceleration_m_s2,
        "camera_delay_ms": truth.camera_delay_ms,
        "valve_lag_ms": truth.valve_lag_ms,
        "timing_ms": truth.timing_ms,
        "distance_mm": bank.distance_mm,
        "first_nozzle_mm": bank.first_nozzle_mm,
        "mirrored": bank.mirrored,
        "grams_per_mm2": truth.grams_per_mm2,
    } | (
        {"opposite_mirrored": truth.opposite.mirrored, "opposite_mm_per_px": truth.opposite.camera.centre_mm_per_px}
        if truth.opposite
        else {}
    )


def _measured_values(session: Session) -> dict[str, Any]:
    """From what was saved. Camera delay and valve lag are known only as their sum, `timing_ms`."""
    line, steps = session.line, session.machine.calibration.steps
    bank = line.ejectors[0]
    own = [record for name, record in steps.items() if not name.startswith("opposite")]
    figures = {name: value for record in own for name, value in record.figures.items()}
    measured = {
        name: figures.get(name) for name in ("mm_per_px", "tilt_percent", "distortion_percent", "light_falloff")
    }
    if "motion" in steps:
        measured |= line.transport.model_dump(include={"direction", "speed_m_s", "acceleration_m_s2"})
    if "ejectors" in steps:
        measured["timing_ms"] = line.camera.delay_ms + (bank.open_lag_ms + bank.close_lag_ms) / 2
        measured |= bank.model_dump(include={"distance_mm", "first_nozzle_mm", "mirrored", "dwell_ms"})
    if "opposite" in steps:
        measured |= {f"opposite_{name}": steps["opposite"].figures[name] for name in ("mirrored", "mm_per_px")}
    return measured | {"grams_per_mm2": figures.get("grams_per_mm2")}


def _errors(true: dict[str, Any], measured: dict[str, Any]) -> dict[str, float]:
    found = {name: value for name, value in measured.items() if value is not None}
    shares = {"scale_percent": "mm_per_px", "speed_percent": "speed_m_s"}
    errors = {error: 100 * (found[name] / true[name] - 1) for error, name in shares.items() if name in found}
    return errors | {name: found[name] - true[name] for name in ("timing_ms", "first_nozzle_mm") if name in found}


def _brief(result: Result) -> Result:
    problems = [each["text"] for each in result["checks"] if each["level"] != "good"]
    return {"good": result["good"], "saved": result["saved"], "problems": problems}
