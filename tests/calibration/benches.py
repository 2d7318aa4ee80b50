"""Hidden machines that are ready for one step or another."""

import io
from dataclasses import replace

import numpy as np
import yaml
from rich.console import Console

from sorter.calibration.operator import Given
from sorter.calibration.session import Session
from sorter.calibration.steps import run_steps
from sorter.calibration.terminal import Terminal
from sorter.simulation.practice.machine import HiddenMachine
from sorter.simulation.practice.operator import HiddenOperator
from sorter.simulation.practice.truth import HiddenTruth

LINE = """\
camera: {kind: area, mm_per_px: 0.3, frames_per_s: 30}
transport: {speed_m_s: 1}
ejectors:
  - {name: reject, distance_mm: 400, first_nozzle_mm: 4, pitch_mm: 8, nozzles: 8}
"""


class Unseeing(Terminal):
    """Draws no pictures, which is most of a quick step's time."""

    def __init__(self):
        self.said = io.StringIO()
        super().__init__(Console(file=self.said, width=500))

    def show(self, finding, picture_file):
        self.list_checks(finding.checks)


def unattended(**answers):
    return Given(
        {key: np.atleast_1d(value).astype(str).tolist() for key, value in answers.items()}, Unseeing(), person=False
    )


def plain_truth(kind="line", seed=1, **changes):
    """A belt under a square, undistorted camera, unless changed."""
    plain = {"tilt_deg": (0, 0), "skew_deg": 0, "barrel": 0, "slope_deg": 0, "has_encoder": False, "blue_belt": True}
    return replace(HiddenTruth.draw(seed, kind), **plain | changes)


def typed_right(folder, truth, machine=None, operator=None, product=None, **answers):
    """A session whose line file has the true scale and speed, and whose background is measured."""
    machine = machine or HiddenMachine(truth)
    fields = machine.true_line.model_dump(mode="json", exclude_defaults=True)
    fields["camera"] |= {"mm_per_px": truth.centre_mm_per_px, "exposure_ms": truth.right_exposure_ms}
    fields["transport"]["direction"] = truth.direction
    for bank in fields["ejectors"]:
        bank |= {"first_nozzle_mm": 0, "mirrored": False, "open_lag_ms": 0, "close_lag_ms": 0}
    (folder / "line.yaml").write_text(yaml.safe_dump(fields))
    session = Session(folder / "line.yaml", machine, HiddenOperator(machine), product)
    assert run(session, "background")["saved"]
    given = {key: [str(value)] for key, value in answers.items()}
    session.operator = (
        Given(given, operator or session.operator, person=True) if given else operator or session.operator
    )
    return session


def run(session, step):
    return run_steps(session, [step], walk=False)[step]


def problems(result):
    return " ".join(each["text"] for each in result["checks"] if each["level"] != "good")
