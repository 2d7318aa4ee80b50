"""Whether this machine, with this product, may be let loose on real product."""

from collections.abc import Sequence

from sorter.config.line import Line
from sorter.grading.dark_defects import dark_defects
from sorter.grading.grader import Grader
from sorter.monitors.notices import Notice
from sorter.runtime.devices import has_real_board, has_real_camera
from sorter.runtime.machine import Machine
from sorter.vision.belt.background import Background
from sorter.vision.belt.contrast import MOST_HIDING, share_hiding_black

# With the feeder, since all of it goes to rework.
_MAY_RUN_DRY = ("encoder-needed", "ejectors-unmeasured", "model-untried")
LEAST_GOOD, LEAST_BAD = 50, 20  # items in a model's trial
LEAST_REMOVED, MOST_LOST = 0.8, 0.15


def reasons_not_to_sort(machine: Machine, grader: Grader, learned: Sequence[Background] = ()) -> list[Notice]:
    """`learned` is each camera's belt as the last start found it, for a machine that has none stored."""
    line, stored = machine.line, [side.background for side in machine.sides]
    belts: Sequence[Background | None] = learned or stored
    on_belt = belt_reason(line, belts, grader) if line.camera.driver != "simulator" else None
    reasons = (
        camera_reason(line),
        _encoder_reason(line),
        _ejectors_reason(machine),
        model_reason(machine, grader),
        on_belt,
    )
    return [reason for reason in reasons if reason]


def may_arm(reasons: Sequence[Notice], dry: bool) -> bool:
    return all(dry and reason.code in _MAY_RUN_DRY for reason in reasons)


def camera_reason(line: Line) -> Notice | None:
    """A real board would feed real product past pictures of something else."""
    return Notice.of("camera-needed") if has_real_board(line) and not has_real_camera(line) else None


def model_reason(machine: Machine, grader: Grader) -> Notice | None:
    if grader.classifier is None:
        return None
    if grader.classifier.card.imported_from and grader.classifier.card.held_out is None:
        return Notice.of("model-unscored", product=grader.product.name)
    if not has_real_camera(machine.line):
        return None
    if grader.classifier.card.simulated:
        return Notice.of("model-simulated", product=grader.product.name)
    trial = machine.trial_of(grader.product, grader.classifier.digest)
    if trial and trial.passed is not None:
        passed = trial.passed
    else:
        passed = grader.classifier.card.accepted_on == machine.pictures_identity
    return None if passed else Notice.of("model-untried", product=grader.product.name)


def passes_trial(good: int, bad: int, good_lost: float, defects_removed: float) -> bool:
    enough = good >= LEAST_GOOD and bad >= LEAST_BAD
    return enough and defects_removed >= LEAST_REMOVED and good_lost <= MOST_LOST


def _encoder_reason(line: Line) -> Notice | None:
    """A belt's marks show a change of speed only a lap later, and not a belt that runs wrong from the start."""
    on_belt = not line.transport.acceleration_m_s2
    knows_speed = line.sensor.shows_speed or line.board.encoder_mm_per_count or line.camera.rows_follow_belt
    return Notice.of("encoder-needed") if has_real_board(line) and on_belt and not knows_speed else None


def belt_reason(line: Line, belts: Sequence[Background | None], grader: Grader) -> Notice | None:
    """What is left of such an item looks like a sound chip, so no model or rule can find it."""
    if not (grades := dark_defects(grader.product, grader.classifier.card if grader.classifier else None)):
        return None
    for side, (own, belt) in enumerate(zip(line.sides, belts, strict=True)):
        if belt and share_hiding_black(belt.colour, belt.threshold(own.vision.threshold)) > MOST_HIDING:
            return Notice.of("belt-hides-black", product=grader.product.name, grades=", ".join(grades)).of_side(side)
    return None


def _ejectors_reason(machine: Machine) -> Notice | None:
    if not has_real_board(machine.line) or not (banks := machine.unmeasured_banks()):
        return None
    return Notice.of("ejectors-unmeasured", banks=", ".join(banks))
