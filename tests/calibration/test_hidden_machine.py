import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from sorter.calibration.operator import Task
from sorter.cli.app import app
from sorter.config.product import load_product
from sorter.errors import SorterError
from sorter.runtime.machine import load_machine, with_values
from sorter.simulation.practice import trial as hidden_trial
from sorter.simulation.practice.machine import HiddenMachine
from sorter.simulation.practice.operator import HiddenOperator
from sorter.vision.belt.colour import ColourCorrection
from tests.calibration.benches import plain_truth, problems, run, typed_right


@pytest.mark.parametrize("seed", [6, 7])
def test_a_hidden_machine_ends_up_hitting(seed):
    ran = CliRunner().invoke(app, ["calibrate", "--simulate", str(seed), "--json"], catch_exceptions=False)
    report = json.loads(ran.stdout)
    true, measured = report["true"], report["measured"]
    assert report["camera"] == ("line" if seed % 2 else "area")
    for name in ("mm_per_px", "speed_m_s"):
        assert measured[name] == pytest.approx(true[name], rel=0.005)
    assert measured["timing_ms"] == pytest.approx(true["camera_delay_ms"] + true["valve_lag_ms"], abs=1)
    assert measured["grams_per_mm2"] == pytest.approx(true["grams_per_mm2"], rel=0.06)
    assert measured["light_falloff"] == pytest.approx(true["light_falloff"], abs=0.08)
    assert (measured["direction"], measured["mirrored"]) == (true["direction"], true["mirrored"])
    assert report["hit_rate"] >= 0.995 and report["meant_to_eject"] > 200 and report["handfuls"] <= 12


class Careless(HiddenOperator):
    """Is out by one now and then, and once types the count of the other bin."""

    handfuls = 0

    def _look(self, key):
        seen = super()._look(key)
        if key != "blown":
            return seen
        self.handfuls += 1
        return 20 - seen if self.handfuls == 2 else min(max(seen + (1, 0, -1)[self.handfuls % 3], 0), 20)


def test_miscounts_do_not_spoil_the_timing_and_a_wrong_timing_shows_in_the_hit_rate(tmp_path):
    truth = plain_truth()
    machine = HiddenMachine(truth)
    session = typed_right(tmp_path, truth, machine, Careless(machine))
    result = run(session, "ejectors")
    assert result["handfuls"] <= 12
    assert result["timing_ms"] == pytest.approx(truth.timing_ms, abs=1)

    late = with_values(session.line, {"camera.delay_ms": truth.timing_ms - 5})
    session.machine = replace(session.machine, line=late)
    assert hidden_trial._sort(machine, session)["hit_rate"] < 0.5


def test_a_hidden_machine_with_two_cameras_pairs_and_hits():
    command = ["calibrate", "opposite", "--simulate", "1", "--cameras", "2", "--json"]
    report = json.loads(CliRunner().invoke(app, command, catch_exceptions=False).stdout)
    assert report["good"] and report["hit_rate"] >= 0.995 and report["one_side"] == 0
    assert report["measured"]["opposite_mirrored"] == report["true"]["opposite_mirrored"]


def test_a_second_bank_gets_its_own_place_and_lag(tmp_path):
    truth = plain_truth(mirrored=False)
    machine = HiddenMachine(truth)
    first = machine.true_line.ejectors[0]
    changes = {"name": "halves", "distance_mm": first.distance_mm + 80, "mirrored": True}
    lags = {"open_lag_ms": first.open_lag_ms + 4, "close_lag_ms": first.close_lag_ms + 4}
    second = first.model_copy(update=changes | lags | {"first_nozzle_mm": first.first_nozzle_mm + 3})
    machine.true_line = machine.true_line.model_copy(update={"ejectors": (first, second)})
    session = typed_right(tmp_path, truth, machine)
    assert run(session, "ejectors")["saved"]
    found = session.line.ejectors[1]
    assert found.mirrored and not session.line.ejectors[0].mirrored
    assert found.first_nozzle_mm == pytest.approx(second.first_nozzle_mm, abs=1.5)
    assert found.distance_mm == pytest.approx(second.distance_mm - 4 * truth.speed_m_s, abs=2)


def test_nothing_fires_without_the_go_ahead(tmp_path):
    session = typed_right(tmp_path, plain_truth(), go_ahead="no")
    with pytest.raises(SorterError, match="Nothing was fired"):
        run(session, "ejectors")
    assert not len(session.rig.fired)


def test_a_silent_valve_stops_the_step(tmp_path):
    result = run(typed_right(tmp_path, plain_truth(), silent="3, 7", next="leave"), "ejectors")
    assert not result["good"] and "valve 3, 7" in problems(result)


def test_nozzles_too_near_for_the_camera_are_reported_and_nothing_is_saved(tmp_path):
    result = run(typed_right(tmp_path, plain_truth(camera_delay_ms=70, distance_mm=110)), "ejectors")
    assert not result["saved"] and "move the nozzles" in problems(result)


@pytest.mark.parametrize("blue", [True, False])
def test_a_black_belt_is_warned_of(tmp_path, blue):
    assert ("dark defect" in problems(run(typed_right(tmp_path, plain_truth(blue_belt=blue)), "background"))) != blue


def test_margins_and_threshold_can_be_adjusted(tmp_path):
    session = typed_right(tmp_path, plain_truth(), next="adjust", change="margins", left_mm=20)
    assert run(session, "background")["saved"]
    left, _, right, _ = session.line.vision.region_px
    assert (left, right) == (round(20 / session.line.camera.mm_per_px), 512)
    before = session.machine.background.auto
    session = typed_right(tmp_path, plain_truth(), next="adjust", change="calmer")
    run(session, "background")
    assert session.line.vision.threshold > before


def test_flicker_is_found(tmp_path):
    class Flickering(HiddenMachine):
        def _stream(self, side):
            for frame in super()._stream(side):
                rows_s = frame.time_s + np.arange(len(frame.image)) / self.truth.lines_per_s
                light = 0.95 + 0.05 * np.sin(2 * np.pi * 100 * rows_s)
                yield replace(frame, image=(frame.image * light[:, None, None]).astype(np.uint8))

    truth = plain_truth()
    result = run(typed_right(tmp_path, truth, Flickering(truth)), "camera")
    assert not result["saved"] and "flickers" in problems(result)


@pytest.mark.parametrize("card", ["chart", "grey"])
def test_colour_makes_two_lamps_agree(tmp_path, card):
    seen, corrected = [], []
    for cast in ((0.75, 0.9, 1.0), (1.0, 0.8, 0.7)):
        session = typed_right(tmp_path, plain_truth("area", cast_bgr=cast), card=card)
        assert run(session, "colour")["saved"]
        session.operator.do(Task.GREY_CARD, "")
        with session.watch() as view:
            image = next(view.frames).image
        crop = image[None, len(image) // 2 - 8 :, image.shape[1] // 2 - 8 :][:, :16, :16].copy()
        seen.append(crop.mean(axis=(0, 1, 2)))
        ColourCorrection(session.line.colour).apply(crop, np.array([[0.5, 0.5]]))
        corrected.append(crop.mean(axis=(0, 1, 2)))
    assert np.abs(seen[0] - seen[1]).max() > 15
    assert np.abs(corrected[0] - corrected[1]).max() < 3


def test_a_coin_gives_line_scan_both_scales(tmp_path):
    truth = plain_truth(speed_scatter=0)
    result = run(typed_right(tmp_path, truth, reference="coin"), "scale")
    assert result["mm_per_px"] == pytest.approx(truth.centre_mm_per_px, rel=0.01)
    assert result["mm_per_row"] == pytest.approx(1000 * truth.speed_m_s / truth.lines_per_s, rel=0.01)


@pytest.mark.parametrize("swapped", [False, True])
def test_a_model_is_accepted_only_if_it_sorts_the_labelled_sample(tmp_path, swapped):
    class Muddled(HiddenOperator):
        def _carry_out(self, task):
            super()._carry_out(Task.GOOD_SAMPLE if swapped and task is Task.DEFECT_SAMPLE else task)

    truth, product = plain_truth(blue_belt=False, cast_bgr=(1, 1, 1)), load_product("peanut-pods")
    machine = HiddenMachine(truth)
    session = typed_right(tmp_path, truth, machine, Muddled(machine), product, next="save")
    result = run(session, "sensitivity")
    stored = load_machine(tmp_path / "line.yaml")
    (digest,) = stored.calibration.products[product.name].trials
    assert stored.trial_of(product, digest).passed == result["good"] != swapped
    assert swapped or 0.1 < min(stored.fit_product(product).usual_blur_mm) < 0.6
    assert not stored.trial_of(product, "another model")
    assert stored.fit_product(product).defect_threshold == (None if swapped else result["defect_threshold"])
    assert stored.fit_product(product.model_copy(update={"allowed_loss": 0.2})).defect_threshold is None
