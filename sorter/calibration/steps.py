"""The steps in their order, and the course of each: measure, show, judge, and ask before saving."""

import tempfile
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from sorter.calibration.background import measure_background
from sorter.calibration.camera import measure_camera
from sorter.calibration.colour import measure_colour
from sorter.calibration.ejectors import measure_ejectors
from sorter.calibration.finding import Check, Finding, NotSeen
from sorter.calibration.motion import measure_motion
from sorter.calibration.operator import choice
from sorter.calibration.opposite import measure_opposite
from sorter.calibration.scale import measure_scale
from sorter.calibration.sensitivity import measure_sensitivity
from sorter.calibration.session import Session
from sorter.calibration.start import write_line_file
from sorter.calibration.weight import measure_weight
from sorter.config.calibration import PICTURE_STEPS
from sorter.config.line import Line
from sorter.errors import SorterError
from sorter.runtime.machine import with_values


class CalibrationStep(NamedTuple):
    measure: Callable[[Session], Finding]
    purpose: str
    needed: bool = True  # for hitting anything


def _for_opposite(measure: Callable[[Session], Finding]) -> Callable[[Session], Finding]:
    def as_its_own(finding: Finding) -> Finding:
        values = {f"opposite_camera.{key.removeprefix('camera.')}": value for key, value in finding.values.items()}
        adjust = finding.adjust
        return replace(finding, values=values, adjust=(lambda: as_its_own(adjust())) if adjust else None)

    def measure_there(session: Session) -> Finding:
        own = session.of_opposite(recorded_apart=False)
        finding = as_its_own(measure(own))
        session.readings = own.readings
        return finding

    return measure_there


STEPS = {
    "start": CalibrationStep(write_line_file, "find the camera and the board, and describe the machine"),
    "camera": CalibrationStep(measure_camera, "exposure, white balance and focus"),
    "scale": CalibrationStep(measure_scale, "how large a pixel is"),
    "background": CalibrationStep(measure_background, "what the bare belt looks like"),
    "motion": CalibrationStep(measure_motion, "which way items go, and how fast"),
    "colour": CalibrationStep(measure_colour, "true colours, from a chart or a grey card", needed=False),
    "ejectors": CalibrationStep(measure_ejectors, "where and when the air comes"),
    "opposite-camera": CalibrationStep(_for_opposite(measure_camera), "the opposite camera's exposure and focus"),
    "opposite-background": CalibrationStep(_for_opposite(measure_background), "what it sees with no items"),
    "opposite-colour": CalibrationStep(_for_opposite(measure_colour), "its true colours", needed=False),
    "opposite": CalibrationStep(measure_opposite, "where it sees what the first camera sees"),
    "weight": CalibrationStep(measure_weight, "grams from size", needed=False),
    "sensitivity": CalibrationStep(measure_sensitivity, "bad items removed against good ones lost", needed=False),
}
# Every question's key, so that a misspelt answer is refused before a default can take its place.
_KEYS = """camera port kind mode lines_per_s view_mm speed_m_s banks bank nozzles span_mm distance_mm printed reference
target_mm more coin_mm change left_mm top_mm right_mm bottom_mm carrier chute_mm drop_mm passes card grey_level part
go_ahead feeder silent in_order marker_mm blown retry items grams own_pictures point next same_speed"""
_ABOUT_A_PRODUCT = ("weight", "sensitivity")

Result = dict[str, Any]


def steps_of(line: Line) -> list[str]:
    return [name for name in STEPS if line.opposite_camera or not name.startswith("opposite")]


def check_keys(answered: Iterable[str]) -> None:
    known = [*_KEYS.split(), *(f"do_{name}" for name in STEPS)]
    if unknown := [key for key in answered if key not in known]:
        raise SorterError(f"No question has the key `{unknown[0]}`. The keys are: {', '.join(known)}.")


def run_steps(session: Session, names: list[str], *, walk: bool, save_good: bool = True) -> dict[str, Result]:
    """A `walk` offers to skip steps, which lets it take up where it was stopped, and ends where a needed one fails."""
    operator, results = session.operator, {}
    for place, name in enumerate(names, 1):
        if walk and name == "start" and session.has_line:
            continue
        heading = f"Step {place} of {len(names)}, {name}" if walk else name.capitalize()
        operator.tell(f"\n=== {heading}: {STEPS[name].purpose} ===")
        if walk and not _is_wanted(session, name):
            continue
        results[name] = result = _run(session, name, save_good)
        done = result["saved"] or name in session.machine.calibration.steps
        if walk and STEPS[name].needed and not done:
            operator.tell(f"The later steps build on this one. `sorter calibrate` takes up again at {name}.")
            break
    return results


def _is_wanted(session: Session, name: str) -> bool:
    if name in _ABOUT_A_PRODUCT and (session.product is None or (name == "sensitivity" and not session.product.model)):
        session.operator.tell(f"Left out. Do it for each product: `sorter calibrate {name} --product NAME`.")
        return False
    record = session.machine.calibration.steps.get(name)
    stale = any(misfit.step == name for side in session.machine.sides for misfit in side.misfits())
    if record and record.good and not stale and name not in _ABOUT_A_PRODUCT:
        text, default = f"It was done on {record.at:%d %b %Y at %H:%M}. Do it again?", "no"
    elif STEPS[name].needed:
        return True
    else:
        text, default = "The machine will sort without it. Do it now?", "yes"
    return session.operator.ask(choice(f"do_{name}", text, ("yes", "no"), default)) == "yes"


def _run(session: Session, name: str, save_good: bool) -> Result:
    operator = session.operator
    has_folder = session.can_save or name == "start"
    folder = session.store.folder if has_folder else Path(tempfile.mkdtemp(prefix="sorter-"))
    picture_file = folder / f"{name}.png"
    finding = _measure(session, name)
    while True:
        operator.show(finding, picture_file)
        savable = bool(finding.line_file) or (
            session.can_save and bool(finding.values or finding.background or finding.product)
        )
        words = [*["save"] * savable, *["adjust"] * bool(finding.adjust), "again", "leave"]
        if finding.good:
            default = "save" if savable and save_good else "leave"
        else:
            default = "again" if session.rig.live and operator.can_answer("retry") else "leave"
        word = operator.ask(choice("next", "What now?", words, default))
        if word in ("save", "leave"):
            break
        finding = finding.adjust() if word == "adjust" and finding.adjust else _measure_again(session, name)
    if word == "save":
        accepted = session.machine.calibration.accepts_some_model
        session.save(name, finding)
        if accepted and name in PICTURE_STEPS:
            operator.tell("Models will now see other pictures. Run `sorter calibrate sensitivity` for each product.")
        operator.tell(f"Saved in {session.line_file if finding.line_file else session.store.folder}.")
    elif has_folder:
        operator.tell("Nothing was saved.")
    else:
        operator.tell("Nothing was saved. To keep results, name a line file of your own with --line.")
    drawn = picture_file.is_file() and finding.draw is not None
    if not has_folder and not drawn:
        folder.rmdir()
    return finding.figures | {
        "good": finding.good,
        "saved": word == "save",
        "checks": [each._asdict() for each in finding.checks],
        "picture": str(picture_file) if drawn else None,
    }


def _measure_again(session: Session, name: str) -> Finding:
    """The operator may have corrected the line file meanwhile, as many a check says to."""
    known = session.machine.overruled
    try:
        session.reread_line()
    except SorterError as error:
        return Finding([Check("bad", str(error))])
    for sentence in session.machine.overruled:
        if sentence not in known:
            session.operator.tell(sentence)
    return _measure(session, name)


def _measure(session: Session, name: str) -> Finding:
    try:
        finding = STEPS[name].measure(session)
        with_values(session.line, finding.values)
    except NotSeen as mishap:
        return Finding([Check("bad", str(mishap))])
    except ValidationError as error:
        problem = error.errors()[0]
        what = f"{'.'.join(map(str, problem['loc']))} {problem['msg'].removeprefix('Value error, ')}".strip()
        return Finding([Check("bad", f"No machine is like that ({what}). Check your answers and the earlier steps.")])
    return finding
