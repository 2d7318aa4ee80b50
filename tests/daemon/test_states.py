"""The state machine, in this process and under the default limits. What moves is read from the board."""

import errno
import itertools
import json
import os
from dataclasses import replace
from pathlib import Path

import cv2
import pytest

from sorter.config.calibration import CalibrationStore, StepRecord, now
from sorter.config.product import Product
from sorter.daemon.states import State
from sorter.ejection.wire import Fault, Flag, Interlock
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.runtime.machine import load_machine
from sorter.runtime.trust import may_arm, reasons_not_to_sort
from sorter.simulation.feed import Feed
from sorter.simulation.produce import render_sprites
from sorter.simulation.scene import Scene
from tests.daemon.in_process import REAL_LINE, Bench
from tests.daemon.rig import BY_SIZE, merged
from tests.daemon.test_daemon import KERNELS
from tests.monitors.filmed import PLAIN, filmed, lit
from tests.teaching.samples import write_colour_model

SORTING = Flag.ARMED | Flag.FEEDER | Flag.ACCEPT


@pytest.fixture(scope="module")
def pictures():
    """Of the empty belt, and of one lap of a feed that comes round with no seam."""
    scene = Scene((320, 240), items_per_s=60, spacing_mm=16)
    feed = Feed(PLAIN, render_sprites("corn", 2), scene, 3, lap_s=1)
    return filmed(0.3, "blue", items_per_s=0), list(feed)[60:100]


@pytest.fixture
def bench(tmp_path, pictures):
    with Bench(tmp_path, *pictures) as bench:
        yield bench


def ever_on(bench):
    flags = Flag(0)
    for _, outputs in bench.board.outputs:
        flags |= outputs
    return flags & SORTING


def test_a_run_sorts_and_an_orderly_stop_lets_the_belt_run_out(bench):
    bench.run_for(2)
    assert not ever_on(bench)
    bench.start()
    bench.run_for(10)
    assert bench.flags & SORTING == SORTING and len(bench.board.pulses) > 100
    assert bench.warnings == {"not-calibrated"}
    bench.states.stop("test")
    stopped_s = bench.clock()
    bench.run_for(bench.line.run_out_s - 0.1)
    assert bench.flags & SORTING == Flag.ARMED | Flag.ACCEPT
    bench.run_for(0.3)
    assert (bench.states.state, bench.flags & SORTING) == (State.STOPPED, 0)
    assert max(bench.board.pulses) > stopped_s + 0.5
    assert not (bench.data / "unfinished").exists()


def test_the_accept_bin_opens_only_once_what_was_never_seen_has_passed(bench):
    bench.start()
    bench.run_for(2)
    fed_s, accepted_s = (
        next(at for at, flags in bench.board.outputs if each in flags) for each in (Flag.FEEDER, Flag.ACCEPT)
    )
    assert accepted_s - fed_s == pytest.approx(0.42 / 0.5, abs=0.03)


def test_a_start_that_promised_no_feeder_does_not_arm_even_if_it_may(bench):
    bench.states.start("test", feeds=False)
    while bench.states.state == State.STARTING:
        bench.run_for(0.1)
    bench.run_for(0.5)
    assert bench.states.state == State.RUNNING and not ever_on(bench)


def test_a_dry_run_feeds_into_rework(bench):
    bench.start(dry=True)
    bench.run_for(3)
    assert ever_on(bench) == Flag.ARMED | Flag.FEEDER and not bench.board.pulses
    assert "dry-run" in bench.warnings


@pytest.mark.parametrize("source", ["simulator", "recording:film"])
@pytest.mark.parametrize("dry", [False, True])
def test_a_real_board_is_never_armed_by_pictures_that_are_not_from_a_camera(tmp_path, pictures, source, dry):
    with Bench(tmp_path, *pictures, camera={"source": source}) as bench:
        bench.start(dry)
        bench.run_for(2)
        assert not ever_on(bench) and bench.warnings == {"camera-needed"}


def test_a_simulated_line_sorts_and_says_what_it_is(tmp_path, pictures):
    with Bench(tmp_path, *pictures, measured=False, camera={"source": "simulator"}, board={"port": "virtual"}) as bench:
        bench.start()
        bench.run_for(2)
        assert ever_on(bench) == SORTING and bench.warnings == {"camera-simulated"}


@pytest.mark.parametrize(
    ("code", "setting"), [("ejectors-unmeasured", {"measured": False}), ("model-untried", {"product": KERNELS})]
)
def test_what_is_not_proven_here_feeds_only_in_a_dry_run(tmp_path, pictures, code, setting):
    with Bench(tmp_path, *pictures, **setting) as bench:
        bench.start()
        bench.run_for(2)
        assert not ever_on(bench) and code in bench.warnings
        bench.states.stop("test")
        bench.run_for(0.1)
        bench.start(dry=True)
        bench.run_for(2)
        assert ever_on(bench) == Flag.ARMED | Flag.FEEDER and not bench.board.pulses


def test_only_trying_the_valves_measures_nothing(tmp_path, pictures):
    tried = {"steps": {"ejectors": StepRecord(at=now(), good=True)}}
    CalibrationStore(tmp_path / "line.yaml").save("ejectors", lambda before: before.model_copy(update=tried))
    with Bench(tmp_path, *pictures, measured=False) as bench:
        assert "ejectors-unmeasured" in bench.warnings


@pytest.mark.parametrize("dry", [False, True])
def test_a_model_that_was_imported_without_pictures_arms_not_even_a_virtual_line(tmp_path, pictures, dry):
    model = write_colour_model(tmp_path / "theirs.onnx", imported_from="timm or torchvision")
    product = {"model": str(model), "grades": [{"name": "sound", "outlet": "accept"}]}
    virtual = {"camera": {"source": "simulator"}, "board": {"port": "virtual"}}
    with Bench(tmp_path, *pictures, product=product, **virtual) as bench:
        bench.start(dry=dry)
        bench.run_for(0.3)
        assert not ever_on(bench) and "model-unscored" in bench.warnings


def with_defect(**defect):
    return {"grades": [{"outlet": "reject", "length_mm": {"max": 9}} | defect, {"name": "whole", "outlet": "accept"}]}


@pytest.mark.parametrize(
    ("belt", "defect", "arms"),
    [
        ("black", {"name": "Moldy"}, False),
        ("black", {"name": "bad", "dark": True}, False),
        ("black", {"name": "stained", "lightness": {"max": 30}}, False),
        ("black", {"name": "broken"}, True),
        ("black", {"name": "black-eyed", "dark": False}, True),
        ("blue", {"name": "mouldy"}, True),
    ],
)
def test_a_dark_defect_does_not_arm_on_a_belt_that_hides_black(tmp_path, belt, defect, arms):
    empty = filmed(0.3, belt, items_per_s=0)
    with Bench(tmp_path, empty, empty, with_defect(**defect)) as bench:
        bench.start()
        bench.run_for(0.1)
        assert bool(ever_on(bench)) == arms != ("belt-hides-black" in bench.warnings)


def test_a_sorting_line_does_not_change_to_an_untried_model(bench, tmp_path):
    (tmp_path / "kernels.yaml").write_text(str(KERNELS))
    bench.start()
    with pytest.raises(SorterError, match="trial"):
        bench.products.choose_file(tmp_path / "kernels.yaml", "test", bench.states.admitting)
    assert bench.products.current.name == "by-size"


@pytest.mark.parametrize(
    ("code", "trouble", "within_s"),
    [
        ("emergency-stop", lambda bench: bench.board.core.set_interlocks(Interlock.EMERGENCY_STOP), 0.075),
        ("watchdog", lambda bench: bench.board.core.halt(Fault.WATCHDOG), 0.075),
        ("camera-lost", lambda bench: setattr(bench.camera, "losses", 1), 0.025),
        ("camera-stalled", lambda bench: bench.run_for(0.125, lambda sequence: False), 0),
        ("camera-frozen", lambda bench: setattr(bench, "feed", itertools.repeat(next(bench.feed))), 0.15),
        ("light-failed", lambda bench: setattr(bench, "feed", (lit([each], 0.3)[0] for each in bench.feed)), 0.1),
    ],
)
def test_a_fault_makes_the_line_safe_in_time_and_latches(bench, code, trouble, within_s):
    bench.start()
    bench.run_for(2)
    trouble(bench)
    bench.run_for(within_s)
    assert (bench.states.alarm.code, bench.flags & SORTING) == (code, 0)
    from_at, until_at = bench.states.alarm.parameters["unsorted"]
    assert bench.line.run_out_s <= until_at - from_at + 1e-3 < bench.line.run_out_s + 0.2
    with pytest.raises(SorterError, match="latched"):
        bench.states.start("test")


def test_items_that_keep_coming_after_a_stop_are_reported(bench):
    bench.start()
    bench.run_for(1)
    bench.belt = bench.feed  # a relay that sticks
    bench.states.stop("test")
    bench.run_for(bench.line.run_out_s + 9.9)
    assert bench.states.state == State.RUNNING
    bench.run_for(0.2)
    assert bench.states.state == State.STOPPED and "still-feeding" in bench.warnings


def test_items_that_went_by_unseen_are_estimated(tmp_path, pictures):
    with Bench(
        tmp_path, *pictures, board={"heartbeat_ms": 1000}, supervision={"most_ungraded": 1, "most_escaped": 1}
    ) as bench:
        bench.start()
        for _ in range(20):
            bench.run_for(1, lambda sequence: sequence % 40 < 20)
            bench.statistics.add(bench.frames.run, list(bench.final), 1, None)
            bench.final.clear()
        seen = bench.statistics.tally.summary()["items"]
        assert seen < 0.85 * 1200
        assert seen + bench.statistics.unseen_items == pytest.approx(1200, rel=0.15)


def test_a_model_that_goes_wrong_after_loading_does_not_start(tmp_path, pictures):
    with Bench(tmp_path, *pictures, product=KERNELS) as bench:
        classifier = bench.products.current.grader.classifier
        scores, novelty = classifier.card.known.unpack(len(classifier.card.classes))
        classifier.card = classifier.card.model_copy(update={"known": classifier.card.known.of(scores, novelty + 9)})
        bench.start(dry=True)
        assert bench.states.alarm.code == "model-check" and not ever_on(bench)


def test_a_line_that_starts_in_the_dark_does_not_learn_the_dark(bench, pictures):
    bench.belt = itertools.cycle(lit(pictures[0], 0))
    bench.start()
    assert bench.states.alarm.code == "no-light" and not ever_on(bench)


def test_a_board_that_is_not_there_does_not_start(bench, monkeypatch):
    bench.run_for(2)
    assert "board-missing" not in bench.warnings
    missing = replace(bench.board.status, connected=False, problem="It does not answer.")
    monkeypatch.setattr(type(bench.board), "status", missing)
    bench.start()
    assert bench.states.alarm.code == "board-missing"


def fill_the_disk(monkeypatch):
    """No file can be made, though those that exist can be opened and renamed."""
    real_open = os.open

    def refuse_new_files(path, flags, *more, **named):
        if flags & os.O_CREAT and not Path(path).exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real_open(path, flags, *more, **named)

    monkeypatch.setattr(os, "open", refuse_new_files)


def test_a_crash_on_a_full_disk_still_latches(tmp_path, pictures, monkeypatch):
    with Bench(tmp_path, *pictures) as crashing:
        fill_the_disk(monkeypatch)
        crashing.start()
        assert Flag.FEEDER in crashing.flags
    with Bench(tmp_path, *pictures, measured=False) as restarted:
        assert restarted.states.alarm.code == "interrupted"


def test_a_line_that_could_not_latch_a_crash_does_not_start(bench, monkeypatch):
    (bench.data / "finished").unlink()
    fill_the_disk(monkeypatch)
    bench.start()
    assert bench.states.alarm.code == "cannot-arm" and not ever_on(bench)


@pytest.mark.parametrize(
    ("setting", "needed"),
    [
        ({}, True),
        ({"board": {"port": "virtual"}}, False),
        ({"board": {"encoder_mm_per_count": 0.1}}, False),
        ({"camera": {"features": {"TriggerSelector": "LineStart", "TriggerMode": "On"}}}, False),
        ({"transport": {"acceleration_m_s2": 5}}, False),
    ],
)
def test_a_line_camera_on_a_belt_arms_a_real_board_only_with_an_encoder(tmp_path, setting, needed):
    scanning = merged(REAL_LINE, {"camera": {"kind": "line", "lines_per_s": 2000}})
    (tmp_path / "line.yaml").write_text(json.dumps(merged(scanning, setting)))
    reasons = reasons_not_to_sort(load_machine(tmp_path / "line.yaml"), Grader.load(Product.model_validate(BY_SIZE)))
    encoder = [reason for reason in reasons if reason.code == "encoder-needed"]
    assert may_arm(encoder, dry=False) != needed and may_arm(encoder, dry=True)


def test_blur_stops_the_line_with_all_since_its_start_unsorted_and_a_reset_does_not_make_it_usual(bench, pictures):
    bench.start()
    bench.run_for(4)
    bench.feed = itertools.cycle(replace(each, image=cv2.GaussianBlur(each.image, (0, 0), 1.5)) for each in pictures[1])
    for _ in range(2):
        blurred_s = 0
        while not bench.states.alarm and blurred_s < 10:
            bench.run_for(0.1)
            blurred_s += 0.1
        assert bench.states.alarm.code == "blurred" and not bench.flags & SORTING
        from_at, until_at = bench.states.alarm.parameters["unsorted"]
        assert until_at - from_at > blurred_s - 0.2 + bench.line.run_out_s > 3
        bench.states.reset("test")
        bench.start()


@pytest.mark.parametrize("code", ["camera-stalled", "camera-lost"])
def test_losing_the_opposite_camera_is_a_fault(tmp_path, pictures, code):
    opposite = {"source": "/dev/other", "kind": "area", "mm_per_px": 0.4, "frames_per_s": 40}
    with Bench(tmp_path, *pictures, opposite_camera=opposite) as bench:
        bench.start()
        bench.run_for(2)
        assert bench.flags & SORTING == SORTING and bench.statistics.tally.summary()["reasons"]["grade"] > 50
        bench.cameras[1].losses += code == "camera-lost"
        bench.run_for(0.2, opposite_gives=False)
        assert bench.states.alarm.code == code and bench.states.alarm.cause.startswith("Opposite camera")
        assert Flag.FEEDER not in bench.flags
