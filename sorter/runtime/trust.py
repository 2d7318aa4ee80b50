"""Whether this machine, with this product, may be let loose on real product."""

from collections.abc import Sequence

from sorter.config.line import Line
from sorter.grading.grader import Grader
from sorter.monitors.notices import Notice
from sorter.runtime.devices import has_real_board, has_real_camera
from sorter.runtime.machine import Machine

# With the feeder, since all of it goes to rework.
_MAY_RUN_DRY = ("encoder-needed", "ejectors-unmeasured", "model-untried")


def reasons_not_to_sort(machine: Machine, grader: Grader) -> list[Notice]:
    reasons = (
        camera_reason(machine.line),
        _encoder_reason(machine.line),
        _ejectors_reason(machine),
        model_reason(machine, grader),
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
    return None if trial and trial.passed else Notice.of("model-untried", product=grader.product.name)


def _encoder_reason(line: Line) -> Notice | None:
    """A belt's marks show a change of speed only a lap later, and not a belt that runs wrong from the start."""
    on_belt = not line.transport.acceleration_m_s2
    knows_speed = line.sensor.shows_speed or line.board.encoder_mm_per_count or line.camera.rows_follow_belt
    return Notice.of("encoder-needed") if has_real_board(line) and on_belt and not knows_speed else None


def _ejectors_reason(machine: Machine) -> Notice | None:
    if not has_real_board(machine.line) or not (banks := machine.unmeasured_banks()):
        return None
    return Notice.of("ejectors-unmeasured", banks=", ".join(banks))
