"""The feeder's check, and cameras whose times are poor."""

from dataclasses import replace

import numpy as np
import pytest

from sorter.calibration.feeder import try_feeder
from sorter.calibration.frame_times import FrameTimes
from sorter.capture.frame import Frame
from sorter.runtime.machine import with_values
from sorter.simulation.practice import trial
from sorter.simulation.practice.machine import HiddenMachine
from sorter.simulation.practice.operator import HiddenOperator, kernels
from tests.calibration.benches import plain_truth, problems, run, typed_right


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("active-low", "runs when it is switched off"),
        ("stuck-on", "whether it is switched on or off"),
        ("dead", "brought no items"),
        ("latching", "went on bringing items"),
    ],
)
def test_a_feeder_that_does_not_obey_fails_the_step_before_any_valve_fires(tmp_path, fault, said):
    session = typed_right(tmp_path, plain_truth(feeder_fault=fault))
    result = run(session, "ejectors")
    assert not result["good"] and not result["saved"] and not len(session.rig.fired)
    assert said in problems(result) and (fault == "latching" or "ACTIVE_LOW=feeder" in problems(result))


@pytest.mark.parametrize(("fault", "items"), [("latching", 25), ("active-low", 15), (None, 300)])
def test_running_empty_is_not_taken_for_stopping(tmp_path, fault, items):
    class Measuring(HiddenOperator):
        def _carry_out(self, task):
            self._machine.fill_feeder(kernels(), items, 10)

    truth = plain_truth(feeder_fault=fault)
    machine = HiddenMachine(truth)
    assert try_feeder(typed_right(tmp_path, truth, machine, Measuring(machine))).level == ("bad" if fault else "good")


def test_a_machine_fed_by_hand_is_warned_of(tmp_path):
    assert try_feeder(typed_right(tmp_path, plain_truth(feeder_fault="dead"), feeder="no")).level == "warning"


def test_times_that_no_clock_fits_are_blamed_and_the_air_is_not(tmp_path):
    class Erratic(HiddenMachine):
        def _stream(self, side):
            for frame in super()._stream(side):
                yield replace(frame, time_s=frame.time_s + self.rng.uniform(-0.007, 0.007))

    truth = plain_truth()
    said = problems(run(typed_right(tmp_path, truth, Erratic(truth), next="leave"), "ejectors"))
    assert "times are uneven" in said and "likely cause" in said and "pressure" not in said


@pytest.mark.parametrize(("rate", "warned"), [(50, True), (62.5, True), (100, True), (60, False), (90, False)])
def test_a_usb_rate_in_step_with_the_grid_is_warned_of(rate, warned):
    times, picture = FrameTimes(), np.zeros((1, 1, 3), np.uint8)
    list(times.noted(Frame(picture, number / rate, number) for number in range(50)))
    line = with_values(plain_truth("area").line, {"camera.source": "/dev/video0"})
    assert (times.doubt(line, 3) is not None) == warned
    assert times.doubt(line, 0.5) is None


def test_a_rate_in_step_with_the_grid_hits_however_the_camera_next_starts(tmp_path):
    truth = plain_truth("area", frames_per_s=100, speed_m_s=3, distance_mm=400, crystal_ppm=0)
    machine = HiddenMachine(truth)
    session = typed_right(tmp_path, truth, machine, feeder="no")
    result = run(session, "ejectors")
    assert result["saved"] and result["dwell_ms"] > 2 and "Choose 60, 90 or 120" in problems(result)
    assert trial._sort(machine, session)["hit_rate"] >= 0.995
