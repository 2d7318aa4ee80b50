import json

import cv2
import numpy as np
import pytest

from sorter.capture.recordings import open_recording
from sorter.config.product import Grade, Product
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.recording.replay import prepare
from sorter.records.report import lot_report
from sorter.runtime.devices import hold_devices
from sorter.runtime.machine import load_machine
from sorter.runtime.playback import Playback
from sorter.simulation.board.virtual import VirtualBoard
from sorter.teaching.sets.dataset import load_dataset
from sorter.teaching.sets.teaching_set import MANIFEST_NAME, TeachingSet, read_manifest
from tests.daemon.rig import Rig
from tests.records.feeding import decisions_of, grader_of, recorder_of
from tests.teaching.belts import COLOURS, LINE, write_belt
from tests.teaching.samples import CROP, GREEN, save, seed_photo, sorter, write_classes, write_colour_model


@pytest.fixture(scope="module")
def belt(tmp_path_factory):
    return write_belt(tmp_path_factory.mktemp("belt"))


def tray_photo(first=0):
    """Six whole seeds, and one cut by the edge."""
    seeds = [seed_photo(first + number, background=(235, 235, 235)) for number in range(6)]
    tray = np.pad(np.vstack([np.hstack(seeds[:3]), np.hstack(seeds[3:])]), ((40, 40), (40, 40), (0, 0)), "edge")
    return cv2.ellipse(tray, (0, 120), (25, 16), 0, 0, 360, GREEN, -1)


def test_tray_photos_become_a_set_that_knows_its_scale(tmp_path):
    for first, path in enumerate(("sound/IMG_1.jpg", "sound/IMG_2.jpg", "bad/IMG_1.jpg")):
        save(tray_photo(10 * first), tmp_path / path, quality=95)
    shown = sorter("teach", "完好", tmp_path / "sound", "--out", tmp_path / "set", "--mm-per-px", 0.25).stdout
    sorter("teach", "mouldy", tmp_path / "bad/IMG_1.jpg", "--out", tmp_path / "set", "--mm-per-px", 0.5)

    assert "Kept 12 of 完好. Left out: 2 not seen whole." in shown
    dataset = load_dataset(tmp_path / "set")
    assert dataset.classes == ("mouldy", "完好")
    assert dataset.measurements["length_mm"] == pytest.approx([30.5] * 6 + [15.2] * 12, rel=0.06)
    assert len(set(dataset.groups[6:])) == 2
    assert set(dataset.views) == {""}


@pytest.mark.parametrize(("rim_px", "sees_tray"), [(0, False), (2, True)])
def test_a_set_keeps_the_background_only_for_a_model_that_looks_at_a_rim(rim_px, sees_tray, tmp_path):
    sorter("teach", "sound", save(tray_photo(), tmp_path / "tray.png"), "--out", tmp_path / "set", "--mm-per-px", 0.25)
    crop = CROP.model_copy(update={"mm_per_px": 0.375, "rim_px": rim_px})
    tray_px = (load_dataset(tmp_path / "set", crop).crops.min(axis=3) > 225).sum(axis=(1, 2))
    assert ((tray_px > 100) == sees_tray).all()


def test_teaching_a_photo_again_relabels_it(tmp_path):
    photo = save(tray_photo(), tmp_path / "tray.png")
    for grade in ("sound", "sound", "split"):
        sorter("teach", grade, photo, "--out", tmp_path / "set")
    assert [path.parent.name for path in (tmp_path / "set").glob("*/*.png")] == ["split"] * 6


def test_a_damaged_photo_costs_only_itself(tmp_path):
    (tmp_path / "a.jpg").write_text("?")
    result = sorter("teach", "a", tmp_path / "a.jpg", save(tray_photo(), tmp_path / "b.png"), "--out", tmp_path / "set")
    assert (result.exit_code, "a.jpg is damaged" in result.stderr, "Kept 6" in result.stdout) == (1, True, True)


def test_known_and_unknown_scales_are_not_mixed(tmp_path):
    photo = save(tray_photo(), tmp_path / "tray.png")
    sorter("teach", "a", photo, "--out", tmp_path / "set", "--mm-per-px", 0.25)
    with pytest.raises(SorterError, match="Give --mm-per-px"):
        sorter("teach", "b", photo, "--out", tmp_path / "set")
    with pytest.raises(SorterError, match="not a teaching set"):
        sorter("teach", "b", photo, "--out", write_classes(tmp_path / "photos", 1))


def test_taught_crops_are_those_that_the_line_will_grade(belt, tmp_path):
    recording, line_file = belt
    sorter("teach", "mixed", recording, "--line", line_file, "--out", tmp_path / "set")
    line = load_machine(line_file).line
    product = Product(model=str(write_colour_model(tmp_path / "m.onnx")), grades=[Grade(name="sound", outlet="accept")])
    frames = open_recording(recording, line.camera)
    steps = Playback(frames, prepare(frames, line, Grader.load(product)), overlap=False)
    on_line = np.concatenate([step.decided.crops for step in steps if step.decided])

    dataset = load_dataset(tmp_path / "set", CROP)

    assert len(dataset) == len(COLOURS)
    assert (dataset.photo_mm_per_px, dataset.machine) == (0.25, None)
    assert dataset.crops.any(axis=3).sum() == pytest.approx(on_line.any(axis=3).sum(), rel=0.04)
    assert np.abs(dataset.crops.astype(int) - on_line).mean() < 2


def test_a_recording_is_not_taken_for_tray_photos(belt, tmp_path):
    with pytest.raises(SorterError, match="add --line"):
        sorter("teach", "sound", belt[0], "--out", tmp_path / "set")
    assert not (tmp_path / "set").exists()


def test_the_machine_feeds_into_rework_with_its_valves_off_and_then_stops(tmp_path):
    with Rig(tmp_path, board={"heartbeat_ms": 10_000}) as rig:
        sorter("teach", "mouldy", "--line", rig.line_file, "--out", tmp_path / "set", "--count", 4, "--idle-s", 60)
        outputs = rig.board.outputs()
        assert any(each.feeder for each in outputs) and not outputs[-1].feeder
        assert all(each.divert for each in outputs) and not len(rig.board.pulses())
    card = load_dataset(tmp_path / "set").card_fields()
    assert card["data"]["pictures"] == {"mouldy": 4}
    assert card["taught_on_machine"] == load_machine(rig.line_file).identity


@pytest.mark.parametrize(("lots_line", "causes"), [(None, ["teaching"]), ("another line", [])])
def test_teaching_is_unsorted_time_in_the_lines_open_lot(belt, tmp_path, lots_line, causes):
    line_file, data, grader = tmp_path / "by-hand.yaml", tmp_path / "data", grader_of()
    line_file.write_text(LINE % f", source: 'recording:{belt[0]}'")
    line = load_machine(line_file).line
    with recorder_of(data, grader, "A") as recorder:
        recorder.use(grader, line.model_copy(update={"name": lots_line or line.name}), simulated=True)
        recorder.add(decisions_of(grader, [0]))
    sorter("teach", "sound", "--line", line_file, "--out", tmp_path / "set", "--count", 1, "--data", data)
    report = lot_report(data, "A")
    assert ([period.cause for period in report.unsorted], report.lot.state) == (causes, "open")


def test_a_real_feeder_is_not_run_past_a_recording(belt, tmp_path):
    with VirtualBoard(10) as board:
        line_file = tmp_path / "live.yaml"
        line_file.write_text(LINE % f", source: 'recording:{belt[0]}'" + f"board: {{port: '{board.port}'}}")
        with pytest.raises(SorterError, match="not from a camera"):
            sorter("teach", "mouldy", "--line", line_file, "--out", tmp_path / "set")
        assert not any(each.feeder for each in board.outputs())


def test_a_pause_in_the_feed_ends_a_run_that_has_no_board(belt, tmp_path):
    line_file = tmp_path / "by-hand.yaml"
    line_file.write_text(LINE % f", source: 'recording:{belt[0]}'")
    sorter("teach", "sound", "--line", line_file, "--out", tmp_path / "set", "--count", 100, "--idle-s", 0.1)
    assert 1 <= len(list(tmp_path.glob("set/sound/*.png"))) < 100


def test_a_machine_in_use_is_left_alone(belt, tmp_path):
    with hold_devices(load_machine(belt[1]).line, belt[1]), pytest.raises(SorterError, match="End it first"):
        sorter("teach", "sound", "--line", belt[1], "--out", tmp_path / "set")


def test_a_set_is_of_one_machine_only_while_all_of_it_is(tmp_path):
    TeachingSet.open(tmp_path, 0.25, "here").add("sound", seed_photo(), "one")
    assert TeachingSet.open(tmp_path, 0.3, "here").manifest.machine == "here"
    save(seed_photo(1), tmp_path / "sound/phone.jpg")
    assert load_dataset(tmp_path).machine is None
    TeachingSet.open(tmp_path, 0.25, "elsewhere")
    assert TeachingSet.open(tmp_path, 0.25, "here").manifest.machine is None


def test_nearly_black_parts_of_a_crop_survive(tmp_path):
    crop = seed_photo(angle_deg=0)
    crop[:, :45] = np.minimum(crop[:, :45], 3)
    TeachingSet.open(tmp_path, 0.25).add("mouldy", crop, "one", mm_per_px=0.5)
    assert load_dataset(tmp_path).measurements["length_mm"] == pytest.approx(30.5, abs=1)


@pytest.mark.parametrize("label", ["", "..", "../up", "a/b", ".hidden", "a\0", "end.", "x" * 300])
def test_a_label_cannot_leave_the_set(tmp_path, label):
    with pytest.raises(SorterError, match="cannot name a file"):
        TeachingSet.open(tmp_path / "set", 0.25).add(label, seed_photo(), "one")
    assert not list(tmp_path.rglob("*.png"))


@pytest.mark.parametrize(
    ("text", "message"), [(json.dumps({"version": 2}), "Update sorter"), ("{", "damaged"), ("{}", "mm_per_px")]
)
def test_a_manifest_that_cannot_be_trusted_is_refused(tmp_path, text, message):
    (tmp_path / MANIFEST_NAME).write_text(text)
    with pytest.raises(SorterError, match=message):
        read_manifest(tmp_path)
