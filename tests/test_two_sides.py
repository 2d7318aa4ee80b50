"""Two opposed cameras: one decision for each item."""

import csv
import json
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
import yaml
from typer.testing import CliRunner

from sorter.capture.frame import Frame
from sorter.capture.sides import BothSides
from sorter.cli.app import app
from sorter.config.line import Line
from sorter.config.product import Product
from sorter.grading.grader import CROP_WITHOUT_MODEL, Grader
from sorter.items import ACCEPT, Reason
from sorter.recording.replay import prepare
from sorter.runtime.playback import Playback
from sorter.simulation.feed import Feed
from sorter.simulation.feed.opposite import OppositeFeed, opposite_scene
from sorter.simulation.produce import render_sprites
from sorter.simulation.recording import write_frames, write_simulation
from sorter.simulation.scene import Scene
from sorter.simulation.scoring import Valves, score
from sorter.teaching.collecting.checked import teach_checked
from tests.drawn import BANK, BLUE, Seed, film, make_line

AREA, SCAN = {"kind": "area", "frames_per_s": 60}, {"kind": "line", "lines_per_s": 2400}
OTHER_AREA = {"kind": "area", "frames_per_s": 75, "mm_per_px": 0.56}
OTHER_SCAN = {"kind": "line", "lines_per_s": 2000, "mm_per_px": 0.56}
PLACE = {"mirrored": True, "across_mm": 2.8, "along_mm": 14, "delay_ms": 9}
BY_LIGHTNESS = {
    "grades": [{"name": "dark", "outlet": "reject", "lightness": {"max": 45}}, {"name": "sound", "outlet": "accept"}]
}


@cache
def kernels():
    """A third are dark, on one side only."""
    sound = render_sprites("kernels", 8, seed=3, labels=["sound"])
    dark = [(sprite.image * (0.35, 0.35, 0.35, 1)).astype(np.uint8) for sprite in sound]
    on_top = [
        replace(sprite, views=(image,), back=sprite.image, label="dark")
        for sprite, image in zip(sound, dark, strict=True)
    ]
    return [*sound * 4, *on_top, *(sprite.turned_over for sprite in on_top)]


def settings_of(camera, opposite, acceleration_m_s2=0):
    return {
        "camera": camera | {"mm_per_px": 0.5},
        "opposite_camera": opposite | PLACE,
        "transport": {"speed_m_s": 1.2, "acceleration_m_s2": acceleration_m_s2, "speed_scatter": 0.003},
        "ejectors": [BANK | {"distance_mm": 300}],
    }


def feed_of(settings, seconds=1.5, **scene):
    line = Line.model_validate(settings)
    return Feed(
        line,
        kernels(),
        Scene((320, 240 if line.sensor.shows_speed else 48), items_per_s=90, margin_mm=6, **scene),
        seconds,
    )


def sorted_by(frames, line, product=BY_LIGHTNESS):
    playback = Playback(frames, prepare(frames, line, Grader.load(Product.model_validate(product))))
    final = [each for step in playback for each in step.final]
    items, shots = (np.concatenate([getattr(each, part) for each in final]) for part in ("items", "shots"))
    return items, shots, playback.summary()


def sorter(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize(
    ("camera", "opposite", "acceleration_m_s2"),
    [(AREA, OTHER_AREA, 0), (SCAN, OTHER_SCAN, 9.81), (AREA, OTHER_SCAN, 0), (SCAN, OTHER_AREA, 0)],
)
def test_a_defect_on_either_side_is_counted_once_and_hit(camera, opposite, acceleration_m_s2):
    feed = feed_of(settings_of(camera, opposite, acceleration_m_s2))
    behind = OppositeFeed(feed, replace(opposite_scene(feed), belt_bgr=(170, 90, 20), uneven_light=0.2))
    items, shots, summary = sorted_by(BothSides((feed, behind), feed.line), feed.line)
    result = score(feed.truth(), feed.line, Valves.from_shots(shots), items)
    assert (result.count_error, result.hit_rate, result.defects_removed) == (0, 1, 1)
    assert summary["reasons"] == {"grade": len(items)} and result.good_lost < 0.02 and not summary["notices"]
    assert (items["id"] == np.arange(len(items))).all()


def drawn(front, back, larger=None):
    line = make_line({"frames_per_s": 80}, opposite_camera={"kind": "area", "mm_per_px": 0.5, "frames_per_s": 80})
    usual = [Seed(20 + 30 * (n % 5), 0.02 + 0.012 * n) for n in range(12)]
    if larger:
        front, back = [larger._replace(length_mm=16.5)], [larger]
    sides = [film([*usual, *seeds], 0.5, belt=BLUE) for seeds in (front, back)]
    items, shots, _ = sorted_by(BothSides(sides, line), line, {"grades": [{"name": "sound", "outlet": "accept"}]})
    assert np.count_nonzero(items["outlet"] == ACCEPT) == len(items) - len(shots) == len(usual) + bool(larger)
    return [Reason(reason).label for reason in items["reason"][items["outlet"] != ACCEPT]]


HALVES = [Seed(80, 0.3 + offset_s, 4.6, 8) for offset_s in (-0.0018, 0.0018)]
NEIGHBOURS = [Seed(80, 0.3 + offset_s) for offset_s in (-0.0034, 0.0034)]


@pytest.mark.parametrize(
    ("one", "other", "reasons"),
    [
        ([Seed(80, 0.3)], [], ["one-side"]),
        ([Seed(80, 0.3)], HALVES, ["never-whole"]),
        ([Seed(80, 0.3, 26, 9)], NEIGHBOURS, ["clump"] * 2),
    ],
)
def test_what_the_cameras_see_differently_is_counted_rightly_and_never_sold(one, other, reasons):
    assert drawn(one, other) == drawn(other, one) == reasons


def test_an_item_that_one_camera_sees_somewhat_larger_is_still_sold():
    assert drawn([], [], larger=Seed(80, 0.3)) == []


def test_cameras_that_no_longer_agree_are_an_alarm_and_sell_nothing():
    feed = feed_of(settings_of(AREA, OTHER_AREA))
    wrong = Line.model_validate(
        settings_of(AREA, OTHER_AREA) | {"opposite_camera": OTHER_AREA | PLACE | {"delay_ms": 60}}
    )
    items, _, summary = sorted_by(BothSides((feed, OppositeFeed(feed)), wrong), wrong)
    assert "sides-unpaired" in [notice["code"] for notice in summary["notices"]]
    assert np.mean(items["outlet"] == ACCEPT) < 0.1


def test_a_fault_names_its_camera():
    feed = feed_of(settings_of(AREA, OTHER_AREA), 1)
    dimmed = [
        Frame(frame.image // (1 + (frame.time_s > 0.8)), frame.time_s, frame.sequence) for frame in OppositeFeed(feed)
    ]
    [notice, *_] = sorted_by(BothSides((feed, dimmed), feed.line), feed.line)[2]["notices"]
    assert notice["code"] == "light-failed" and notice["cause"].startswith("Opposite camera: ")


@pytest.fixture(scope="module", params=["area", "scan"])
def recorded(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("two") / "run"
    settings = settings_of(AREA, OTHER_AREA) if request.param == "area" else settings_of(SCAN, OTHER_SCAN)
    feed = feed_of(settings, 1)
    write_simulation(feed, folder)
    (folder / "product.yaml").write_text(json.dumps(BY_LIGHTNESS))
    return folder, settings, len(feed.truth())


def test_calibration_finds_the_opposite_camera_and_replay_then_pairs_all(recorded, tmp_path):
    folder, settings, count = recorded
    true = settings["opposite_camera"]
    guessed = {key: value for key, value in true.items() if key not in PLACE} | {"mm_per_px": 0.5}
    (line := tmp_path / "line.yaml").write_text(yaml.safe_dump(settings | {"opposite_camera": guessed}))
    sources = folder / "frames", "--opposite", folder / "opposite", "--line", line
    found = json.loads(sorter("calibrate", "opposite", "--from", *sources, "--yes", "--json").stdout)
    assert found["saved"] and found["mirrored"] and found["paired"] > 0.97
    assert found["across_mm"] == pytest.approx(true["across_mm"], abs=0.4)
    assert found["mm_per_px"] == pytest.approx(true["mm_per_px"], rel=0.003)
    assert found["delay_ms"] == pytest.approx(true["delay_ms"] + true["along_mm"] / 1.2, abs=0.5)

    sorter("replay", *sources, "--product", folder / "product.yaml", "--out", tmp_path / "out", "--video")
    with (tmp_path / "out" / "items.csv").open(encoding="utf-8-sig") as file:
        assert [row["reason"] for row in csv.DictReader(file)] == ["grade"] * count
    assert (tmp_path / "out" / "annotated-opposite.mp4").stat().st_size


def test_calibration_refuses_recordings_of_different_product(recorded, tmp_path):
    folder, settings, _ = recorded
    other = Feed(Line.model_validate(settings), kernels(), feed_of(settings).scene, 1, seed=5)
    write_frames(OppositeFeed(other), tmp_path / "other")
    sources = "--from", folder / "frames", "--opposite", tmp_path / "other", "--line", folder / "line.yaml"
    ran = sorter("calibrate", "opposite", *sources, "--yes", "--json")
    assert ran.exit_code == 1 and not json.loads(ran.stdout)["saved"] and "little in common" in ran.stdout


def test_each_side_is_taught_for_itself(recorded, tmp_path):
    folder, _, count = recorded
    options = folder / "frames", "--line", folder / "line.yaml"
    sorter("teach", "sound", *options, "--out", tmp_path / "all", "--both-sides")
    assert len(list((tmp_path / "all" / "sound").glob("*.png"))) == 2 * count
    assert "sorter label" in sorter("teach", "dark", *options, "--out", tmp_path / "some", "--count", 5).output
    assert not (tmp_path / "some" / "dark").exists() and len(list((tmp_path / "some").glob("*/*.png"))) == 5


def test_a_check_shows_both_sides_and_teaches_no_clean_side_as_bad(recorded, tmp_path):
    folder, out = recorded[0], tmp_path / "out"
    sorter(
        "replay", folder / "frames", "--line", folder / "line.yaml", "--product", folder / "product.yaml", "--out", out
    )
    good, bad = json.loads(sorter("check", "--data", out, "--count", 2, "--json").stdout)["ask"]
    assert cv2.imread(good["picture"]).shape[0] == 2 * CROP_WITHOUT_MODEL.height_px
    (answers := tmp_path / "answers.csv").write_text(f"id,class\n{good['id']},sound\n{bad['id']},dark\n")
    sorter("check", "--data", out, "--answers", answers)
    assert teach_checked(out, "frames", tmp_path / "set")[1] == {"sound": 2, "sides to label": 2}


def test_blue_plastic_stays_foreign_matter_when_both_sides_are_judged():
    line = make_line({"frames_per_s": 80}, opposite_camera={"kind": "area", "mm_per_px": 0.5, "frames_per_s": 80})
    frames = film([Seed(40, 0.1), Seed(100, 0.15, colour=(210, 140, 40))], belt=BLUE)
    items, _, _ = sorted_by(BothSides((frames, frames), line), line, {"grades": [{"name": "any", "outlet": "accept"}]})
    assert items[["reason", "outlet"]].tolist() == [(Reason.GRADE, ACCEPT), (Reason.NOVEL, 0)]
