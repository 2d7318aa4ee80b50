"""Light, place and sharpness that change in mid-run, on rendered kernels, through the runner."""

import json
from dataclasses import replace
from functools import cache
from itertools import islice

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from sorter.calibration.rig import Recorded
from sorter.calibration.session import Session
from sorter.capture.frame import Frame
from sorter.cli.app import app
from sorter.config.line import Line
from sorter.config.product import Grade, Product
from sorter.grading.grader import Grader
from sorter.pipeline import Pipeline
from sorter.recording.state import copy_state, restore_state, save_state
from sorter.records.report import lot_report
from sorter.runtime.machine import load_machine
from sorter.runtime.runner import Runner
from sorter.simulation.change import Change
from sorter.simulation.feed import Feed
from sorter.simulation.produce import render_sprites
from sorter.simulation.recording import write_frames
from sorter.simulation.scene import Scene
from sorter.vision.belt.flat_field import evening_gains, light_on
from sorter.vision.belt.learning import learn_background
from sorter.vision.crop import item_mask
from sorter.vision.drift.excursion import Excursion
from tests.calibration.benches import run, unattended
from tests.daemon.rig import measure_ejectors
from tests.monitors.filmed import PLAIN, filmed

START_S = 1.2
KERNELS = render_sprites("kernels", 2)
ANY = Grader.load(Product(grades=(Grade(name="any", outlet="accept"),)))
BANK = {"name": "reject", "distance_mm": 300, "first_nozzle_mm": 4, "pitch_mm": 8, "nozzles": 14}
CAMERAS = {
    "area": ({"kind": "area", "frames_per_s": 30}, "down", (320, 200)),
    "sideways": ({"kind": "area", "frames_per_s": 30}, "left", (200, 320)),
    "scan": ({"kind": "line", "lines_per_s": 3500}, "down", (320, 70)),
}


@cache
def steady(camera, seconds=2.2, **scene):
    settings, direction, size_px = CAMERAS[camera]
    transport = {"speed_m_s": 1.2, "direction": direction}
    line = Line.model_validate({"camera": settings | {"mm_per_px": 0.35}, "transport": transport, "ejectors": [BANK]})
    scene = Scene(size_px, items_per_s=100, change=Change(START_S), **({"guides_mm": 6} | scene))
    feed = Feed(line, KERNELS, scene, seconds, lap_s=0.6, empty_s=0.7).prerender()
    return feed, learn_background(feed, line)


def runner_for(feed, background):
    return Runner(Pipeline(feed.line, ANY, background), live=False)


def first_alarm(runner, frames):
    for frame in frames:
        runner.step(frame)
        for notice in runner.monitors.notices:
            if notice.level == "alarm":
                return notice, frame.time_s
    return None, None


def alarm_under(change, camera, **settings):
    feed, background = steady(camera, **settings)
    return first_alarm(runner_for(feed, background), feed.with_change(change))


def sorted_crops(frames, feed, background):
    runner = runner_for(feed, background)
    decided = [step.decided for step in map(runner.step, frames) if step.decided]
    return np.concatenate([each.items for each in decided]), np.concatenate([each.crops for each in decided])


def colours(crops):
    return np.array([cv2.mean(crop, item_mask(crop))[:3] for crop in crops])


@pytest.mark.parametrize(
    ("camera", "change", "scene"),
    [
        ("area", Change(START_S, warmth=0.26), {}),
        ("scan", Change(START_S, warmth=-0.2), {}),
        ("area", Change(START_S, ramp_s=1, warmth=0.13), {"belt": "black"}),
        ("area", Change(START_S, warmth=0.13), {"guides_mm": 0}),
        ("area", Change(START_S, warmth=0.13), {"guides_mm": 0, "belt": "black"}),
    ],
)
def test_warmer_or_cooler_light_leaves_the_items_and_their_crops_as_they_were(camera, change, scene):
    feed, background = steady(camera, **scene)
    items, crops = sorted_crops(feed, feed, background)
    changed_items, changed_crops = sorted_crops(feed.with_change(change), feed, background)
    assert len(changed_items) == len(items)
    shares = colours(changed_crops[-50:]).mean(axis=0) / colours(crops[-50:]).mean(axis=0)
    assert shares == pytest.approx(1, abs=0.03 if background.colour.max() > 100 else 0.06)  # one level of black


@pytest.mark.parametrize("scene", [{"guides_mm": 0}, {"guides_mm": 0, "belt": "black"}])
def test_dust_on_the_belt_is_not_taken_for_warmer_light(scene):
    feed, background = steady("area", **scene)
    view = runner_for(feed, background).pipeline.view
    for frame in islice(feed, 45):
        view.track(replace(frame, image=(0.95 * frame.image + (9, 10, 11)).astype(np.uint8)))
    assert view.light_gains is None


def test_light_too_far_off_colour_is_an_alarm():
    notice, _ = alarm_under(Change(START_S, warmth=0.4), "area")
    assert notice.code == "light-colour"
    assert notice.parameters == pytest.approx({"red": 140, "green": 100, "blue": 60}, abs=3)


@pytest.mark.parametrize("camera", ["area", "scan"])
def test_uneven_light_is_evened_out_with_no_calibration(camera):
    feed, background = steady(camera, uneven_light=0.5)
    items, crops = sorted_crops(feed, feed, background)
    even_items, even_crops = sorted_crops(steady(camera)[0], *steady(camera))
    assert len(items) == len(crops) == len(even_crops)
    shares, dark_side = (colours(crops) / colours(even_crops))[:, 1], even_items["x_mm"] > 85
    assert np.median(shares[dark_side]) == pytest.approx(np.median(shares[~dark_side]), abs=0.03)


@pytest.mark.parametrize(("belt", "rail"), [(220, 110), (60, 140), ((200, 60, 20), 140)])
def test_rails_are_not_taken_for_uneven_light(belt, rail):
    picture = np.full((100, 640, 3), belt, np.uint8)
    picture[:, :25] = picture[:, -45:] = rail
    assert light_on(picture, picture, 10) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("camera", "knock_mm", "scene"),
    [("area", 2.8, {}), ("sideways", -11, {}), ("scan", 5.6, {}), ("area", 2.8, {"guides_mm": 0})],
)
def test_a_knocked_camera_is_an_alarm_that_dates_from_the_knock(camera, knock_mm, scene):
    notice, noticed_s = alarm_under(Change(START_S, knock_mm=knock_mm), camera, **scene)
    assert notice.code == "camera-moved"
    assert notice.parameters["mm"] == pytest.approx(abs(knock_mm), abs=0.4)
    assert START_S - 0.8 < notice.since_s <= START_S < noticed_s < START_S + 0.9


def test_a_replays_lot_has_the_product_since_the_knock_as_unsorted(tmp_path):
    feed, _ = steady("area")
    write_frames(islice(feed.with_change(Change(START_S, knock_mm=5)), 60), tmp_path / "frames")
    (tmp_path / "line.yaml").write_text(feed.line.model_dump_json(exclude_defaults=True))
    (tmp_path / "any.yaml").write_text("grades: [{name: any, outlet: accept}]")
    files = {"--line": "line.yaml", "--product": "any.yaml", "--out": "out"}
    options = [f"{option}={tmp_path / name}" for option, name in files.items()]
    CliRunner().invoke(app, ["replay", str(tmp_path / "frames"), *options], catch_exceptions=False)
    (notice,) = json.loads((tmp_path / "out/summary.json").read_text())["notices"]
    (period,) = lot_report(tmp_path / "out").unsorted
    assert notice["since_s"] < START_S < notice["time_s"] and period.cause == "camera-moved"
    assert period.seconds == pytest.approx(notice["time_s"] - notice["since_s"] + feed.line.run_out_s, abs=0.01)


def test_guides_that_leave_the_picture_are_a_moved_camera():
    feed, background = steady("area")
    frames = steady("area", guides_mm=0)[0]
    assert first_alarm(runner_for(feed, background), frames)[0].code == "camera-moved"


@pytest.mark.parametrize(("knock_mm", "unmeasured"), [(0, []), (3, ["reject"])])
def test_a_new_background_after_a_knock_leaves_the_ejectors_unmeasured(knock_mm, unmeasured, tmp_path):
    feed, _ = steady("area")
    line_file = tmp_path / "line.yaml"
    line_file.write_text(feed.line.model_dump_json(exclude_defaults=True))
    for name, change in (("before", Change()), ("after", Change(-1, knock_mm=knock_mm))):
        write_frames(islice(feed.with_change(change), 10), tmp_path / name)
        assert run(Session(line_file, Recorded([tmp_path / name]), unattended()), "background")["saved"]
        if name == "before":
            measure_ejectors(line_file)
    assert load_machine(line_file).unmeasured_banks() == unmeasured


def test_a_belt_that_wanders_between_fixed_guides_is_no_fault():
    feed, background = steady("area")

    def wandered(frame):
        image = frame.image.copy()
        image[:, 20:-20] = np.roll(image[:, 20:-20], 9, axis=1)
        return replace(frame, image=image)

    assert first_alarm(runner_for(feed, background), map(wandered, islice(feed, 30))) == (None, None)


@pytest.mark.parametrize(
    ("camera", "blur"),
    [("area", {"defocus_mm": 0.35}), ("sideways", {"motion_blur_mm": 1.5}), ("scan", {"motion_blur_mm": 1.5})],
)
def test_blur_is_an_alarm_that_dates_from_its_start(camera, blur):
    notice, noticed_s = alarm_under(Change(3, **blur), camera, seconds=9)
    assert notice.code == "blurred"
    assert notice.since_s <= 3 < noticed_s


def test_other_product_is_no_blur():
    smaller = [replace(sprite, mm_per_px=0.7 * sprite.mm_per_px) for sprite in KERNELS if sprite.label == "mouldy"]
    assert alarm_under(Change(2, product=smaller), "area", seconds=7) == (None, None)


def test_a_creeping_change_dates_from_before_it_showed():
    excursion = Excursion(2)
    for time_s in range(400):
        excursion.update(max(time_s - 200, 0) / 150, 1, time_s - 1, time_s)
        assert (excursion.excess is None) == (time_s < 352)
    assert 190 < excursion.excess.since_s <= 200


@pytest.mark.parametrize("camera", ["area", "scan"])
def test_a_run_goes_on_from_its_saved_state_with_the_same_crops_and_alarm(camera, tmp_path):
    feed, background = steady(camera, seconds=9)
    frames = iter(feed.with_change(Change(2, ramp_s=1, warmth=0.13, defocus_mm=0.35)))
    live, replay = runner_for(feed, background), runner_for(feed, background)
    while live.pipeline.now_s < 2.7:
        live.step(next(frames))
    save_state(copy_state(live.pipeline.state()), tmp_path / "state.npz")
    restore_state(replay.pipeline, tmp_path / "state.npz")
    for frame in frames:
        decided, again = live.step(frame).decided, replay.step(frame).decided
        assert decided is again is None or np.array_equal(decided.crops, again.crops)
        blurred = live.pipeline.view.health(frame).blurred
        assert blurred == replay.pipeline.view.health(frame).blurred
        if blurred:
            break
    assert blurred


def test_evening_the_light_does_not_dim_the_well_lit_side():
    light = np.linspace(1, 0.3, 320)[None, :, None]
    frames = [
        Frame((frame.image * light).astype(np.uint8), frame.time_s, frame.sequence) for frame in filmed(0.6, "blue")
    ]
    gains = evening_gains(PLAIN, learn_background(frames, PLAIN))[0]
    assert 0.85 < gains[0] <= 1 and gains[len(gains) // 2] == pytest.approx(gains[0] / 0.65, rel=0.12)
