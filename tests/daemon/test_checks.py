"""The checks before arming, and the watchers, on drawn pictures and made-up counts."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from sorter.capture.frame import Frame
from sorter.config.calibration import CalibrationStore, StepRecord, now
from sorter.config.line import Line
from sorter.config.product import Product
from sorter.config.records import Records
from sorter.daemon import checks, watchers
from sorter.daemon.run import Run
from sorter.daemon.statistics import Statistics
from sorter.grading.grader import Grader
from sorter.items import ACCEPT, ITEM, SHOT, Decisions
from sorter.monitors.light import PictureWatch
from sorter.monitors.notices import Refusal
from sorter.recording.writer import RecordingStore
from sorter.runtime.machine import load_machine
from sorter.runtime.runner import Runner
from sorter.simulation.feed import Feed
from sorter.simulation.produce import render_sprites
from sorter.simulation.scene import Scene
from sorter.vision.belt.learning import learn_background
from tests.daemon.rig import BY_SIZE, LINE, codes, merged

PLAIN = Line.model_validate(LINE)


def filmed(seconds=2.0, belt="black", line=PLAIN, items_per_s=60):
    scene = Scene((320, 240), items_per_s=items_per_s, spacing_mm=16, belt=belt)
    return list(Feed(line, render_sprites("corn", 2), scene, seconds, empty_s=0))


def lit(frames, gain):
    return [replace(frame, image=(frame.image * gain + 0.5).astype(np.uint8)) for frame in frames]


def prepared(folder, frames, stored=None, rate_per_s=40, readings=None, **changes):
    (folder / "line.yaml").write_text(yaml.safe_dump(merged(LINE, changes)))
    if stored:
        store, step = CalibrationStore(folder / "line.yaml"), StepRecord(at=now(), good=True, camera={"gain": 2.0})
        learn_background(stored, PLAIN).save(folder / "learned.npz")
        found = {
            "background": store.keep_background((folder / "learned.npz").read_bytes()),
            "steps": {"background": step},
        }
        store.save("background", lambda before: before.model_copy(update=found))
    camera = SimpleNamespace(real=True, rate_per_s=rate_per_s, settings=readings or {})
    grader = Grader.load(Product.model_validate(BY_SIZE))
    return checks.prepare(load_machine(folder / "line.yaml"), grader, camera, iter(frames), None)


@pytest.fixture(scope="module")
def belt():
    return filmed(0.6, items_per_s=0)


@pytest.mark.parametrize(
    ("code", "gain", "conditions"),
    [
        ("frame-rate", 1, {"rate_per_s": 9}),
        ("frame-rate", 1, {"board": {"heartbeat_ms": 50}}),
        ("timing", 1, {"grading": {"budget_ms": 830}}),
        ("calibration", 1, {"readings": {"gain": 8.0}}),
        ("light-failed", 0.5, {}),
        ("background", 4, {}),
    ],
)
def test_what_keeps_the_line_from_arming(tmp_path, belt, code, gain, conditions):
    with pytest.raises(Refusal) as refusal:
        prepared(tmp_path, lit(belt, gain), belt, **conditions)
    assert refusal.value.notice.code == code


def test_a_line_that_starts_in_the_dark_does_not_learn_the_dark(tmp_path, belt):
    with pytest.raises(Refusal, match="black"):
        prepared(tmp_path, lit(belt, 0.02))


@pytest.mark.parametrize("colour", ["black", "blue"])
def test_items_and_a_flicker_are_no_fault_but_a_slow_fade_ends_in_one(colour):
    frames = filmed(belt=colour, items_per_s=130)
    watch = PictureWatch(learn_background(frames, PLAIN), PLAIN.supervision)
    frames[20:21] = lit(frames[20:21], 0.1)
    assert not any(map(watch.look, frames))
    gains = np.linspace(1, 0.4, len(frames))
    tripped = [gain for frame, gain in zip(frames, gains, strict=True) if watch.look(lit([frame], gain)[0])]
    assert 0.55 < tripped[0] < 0.78


def test_a_belt_that_is_clipped_to_black_is_not_a_frozen_picture(belt):
    clipped = lit(belt, 0)
    assert not any(map(PictureWatch(learn_background(clipped, PLAIN), PLAIN.supervision).look, clipped))


def test_a_pale_patch_shows_a_failed_light_that_the_belt_hides(belt):
    for_patch = PLAIN.supervision.model_copy(update={"light_patch_px": (0, 0, 10, 240)})
    patched = [replace(frame, image=np.hstack((frame.image[:, :10] * 9, frame.image[:, 10:]))) for frame in belt]
    background = learn_background(patched, PLAIN)
    for settings, seen in ((PLAIN.supervision, False), (for_patch, True)):
        watch = PictureWatch(background, settings)
        assert any(map(watch.look, belt)) == seen


def warned_after(folder, frames, stored):
    ready = prepared(folder, stored, stored)
    run = Run(ready, Runner(ready.pipeline, live=False), True, 0)
    for frame in frames:
        run.runner.step(frame)
        assert ready.watch.look(frame) is None
    return [each.as_json() for each in watchers.warnings_of(PLAIN, run, Statistics(PLAIN), run.last_item_s)]


def test_a_steady_line_gives_no_warning(tmp_path):
    frames = filmed(belt="blue")
    assert warned_after(tmp_path, frames, frames) == []


def test_dimmer_light_is_followed_and_warned_of(tmp_path):
    frames = filmed(4, "blue")
    assert codes(warned_after(tmp_path, lit(frames, 0.8), frames)) == ["light-drift"]


def test_a_slower_belt_is_warned_of(tmp_path, belt):
    slower = Line.model_validate(merged(LINE, {"transport": {"speed_m_s": 0.45}}))
    (warning,) = warned_after(tmp_path, filmed(line=slower), belt)
    assert (warning["code"], warning["parameters"]["measured_m_s"]) == ("belt-speed", 0.45)


def test_dirt_on_the_window_is_warned_of_with_its_place(tmp_path, belt):
    pictures = [frame.image.copy() for frame in belt]
    for picture in pictures:
        picture[100:115, 200:215] = 120
    frames = [Frame(image, n / 40, n) for n, image in zip(range(320), itertools.cycle(pictures))]
    (warning,) = warned_after(tmp_path, frames, belt)
    assert warning["code"] == "dirt" and 79 <= warning["parameters"]["across_mm"] <= 86


def count(statistics, seconds, rng, reject_share, nozzles=range(16), blind_s=0.0):
    for _ in range(seconds):
        items = np.zeros(100, ITEM)
        items["outlet"] = np.where(rng.random(100) < reject_share, 0, ACCEPT)
        shots = np.zeros(np.count_nonzero(items["outlet"] == 0), SHOT)
        shots["first_channel"], shots["channels"] = rng.choice(nozzles, len(shots)), 1
        statistics.add([Decisions(items, shots, ("any",), *[np.empty(0)] * 4)], 1, blind_s, None)


@pytest.mark.parametrize(("share", "warned"), [(0.22, False), (0.4, True), (0.02, True)])
def test_a_jump_in_the_reject_rate(share, warned):
    statistics, rng = Statistics(PLAIN), np.random.default_rng(0)
    count(statistics, 60, rng, 0.2)
    count(statistics, 10, rng, share)
    assert bool(watchers.reject_jump(PLAIN, statistics)) == warned


def test_a_busy_nozzle_but_not_a_narrow_feed():
    statistics, rng = Statistics(PLAIN), np.random.default_rng(0)
    count(statistics, 30, rng, 0.2, range(4, 12))
    assert watchers.busy_nozzle(PLAIN, statistics.recent_shots) is None
    count(statistics, 20, rng, 0.2, [9])
    assert watchers.busy_nozzle(PLAIN, statistics.recent_shots).parameters["nozzle"] == 9


def test_items_that_dropped_frames_hid_are_estimated_and_end_in_a_fault():
    statistics = Statistics(PLAIN)
    count(statistics, 5, np.random.default_rng(0), 0.2, blind_s=0.6)
    assert statistics.unseen_items == pytest.approx(5 * 150)
    assert watchers.overload(PLAIN, statistics, 0).code == "too-late"


def test_recordings_stay_under_their_cap_and_alarms_never_displace_an_operators(tmp_path):
    shelf = RecordingStore(tmp_path, Records(max_disk_mb=100, recordings_share=0.1, keep_free_mb=0))

    def store(why, size=4_000_000):
        path = shelf.open(why)
        if fits := shelf.make_room(path, size):
            (path / "frames").write_bytes(bytes(size))
        shelf.close(path)
        return fits

    assert all(store(why) for why in ("record", "door", "air"))
    assert not store("light-failed", 7_000_000)
    assert [path.parent.name.rpartition("-")[2] for path in tmp_path.glob("*/frames")] == ["record"]
