"""What the daemon puts into a lot's record, and what it keeps over a restart."""

import shutil

import pytest
import yaml

from sorter import shipped
from sorter.daemon.products import Products
from sorter.ejection.wire import Interlock
from sorter.errors import SorterError
from sorter.recording.files import model_name
from sorter.records.database import FILE_NAME
from sorter.records.recorder import Recorder
from sorter.records.report import lot_report
from sorter.runtime.machine import load_machine
from tests.daemon.in_process import PERIOD_S, Bench
from tests.daemon.rig import BY_SIZE, wait_for
from tests.daemon.test_daemon import KERNELS
from tests.daemon.test_states import fill_the_disk, pictures  # noqa: F401
from tests.drawn import Seed, film
from tests.records.test_disk import no_room_beyond


@pytest.fixture
def start_daemon(tmp_path, pictures):  # noqa: F811
    return lambda **changes: Bench(tmp_path, *pictures, **changes)


def sort_a_lot(bench, dry=False, camera_gives=lambda sequence: True):
    with bench:
        bench.start(dry)
        for _ in range(3):
            bench.run_for(1, camera_gives)
            final = [bench.final.popleft() for _ in range(len(bench.final))]
            bench.statistics.add(bench.frames.run, final, 1, None)
            for decisions in final:
                bench.records.add(decisions)
    return lot_report(bench.data)


def test_a_plain_run_leaves_a_lot_with_nothing_to_note(start_daemon):
    assert sort_a_lot(start_daemon()).lot.notes == []


def test_items_that_went_by_unseen_reach_the_lot(start_daemon):
    bench = start_daemon(board={"heartbeat_ms": 1000}, supervision={"most_ungraded": 1})
    report = sort_a_lot(bench, camera_gives=lambda sequence: sequence % 40 < 20)
    assert report.lot.unseen == pytest.approx(bench.statistics.unseen_items, abs=1)
    assert report.lot.unseen > 10


def test_fines_reach_the_lot(tmp_path):
    fines = [Seed(20 + 23 * n % 120, 0.05 * n, 1.8, 1.8, speed_mm_s=500) for n in range(-8, 50)]
    frames = film(fines, 2, PERIOD_S, rows=240)
    changes = {"camera": {"mm_per_px": 0.5}, "transport": {"speed_m_s": 0.5}, "supervision": {"frozen_ms": 5000}}
    with Bench(tmp_path, film([], 0.1, rows=240), frames, **changes) as bench:
        bench.records.start_lot("A")
        bench.start()
        bench.run_for(1.5)
        bench.statistics.add(bench.frames.run, [], 5, None)
    assert lot_report(bench.data, "A").lot.fines == pytest.approx(30, abs=1)


def test_a_dry_run_is_unsorted_time(start_daemon):
    report = sort_a_lot(start_daemon(), dry=True)
    assert [period.cause for period in report.unsorted] == ["dry run"]
    assert any("dry runs" in warning for warning in report.warnings)


@pytest.mark.parametrize("camera", ["simulator", "/dev/camera"])
def test_a_simulated_lot_says_so(start_daemon, camera):
    report = sort_a_lot(start_daemon(camera={"source": camera}, board={"port": "virtual"}))
    assert "simulated" in report.lot.notes
    assert "was simulated" in report.warnings[0]


def test_a_deleted_database_is_warned_of_until_the_next_lot(start_daemon):
    with start_daemon() as bench:
        (bench.data / FILE_NAME).unlink()
        wait_for(lambda: "records-moved" in bench.warnings)
        bench.records.start_lot("next")
        assert "records-moved" not in bench.warnings


def choose_other(bench, folder):
    (folder / "other.yaml").write_text(yaml.safe_dump(BY_SIZE | {"name": "other"}))
    bench.products.choose("other", "test", bench.states.admitting)


def test_a_restart_keeps_the_operators_product_while_the_lot_is_open(start_daemon, tmp_path, monkeypatch):
    with start_daemon() as bench:
        bench.records.start_lot("A")
        with monkeypatch.context() as patch:
            fill_the_disk(patch)
            choose_other(bench, tmp_path)
    for _ in range(2):
        with start_daemon(measured=False) as bench:
            assert bench.products.current.name == "other"
    with start_daemon(measured=False) as bench:
        bench.records.end_lot()
    with start_daemon(measured=False) as bench:
        assert bench.products.current.name == "by-size"
        bench.records.start_lot("B")
        choose_other(bench, tmp_path)
        bench.products.undo("test", bench.states.admitting)
    with start_daemon(measured=False) as bench:
        assert bench.products.current.name == "by-size"


def test_a_chosen_product_that_has_gone_is_not_quietly_replaced(start_daemon, tmp_path):
    with start_daemon() as bench:
        bench.records.start_lot("A")
        choose_other(bench, tmp_path)
    (tmp_path / "other.yaml").unlink()
    machine = load_machine(tmp_path / "line.yaml")
    with Recorder(bench.data, machine.line.records) as records:
        with pytest.raises(SorterError, match=r"'A' was being sorted with .*other.yaml.*remove .*chosen-product"):
            Products(machine, machine.line.grading, str(tmp_path / "product.yaml"), records, bench.data)
        shutil.copy(tmp_path / "product.yaml", tmp_path / "told.yaml")
        told = Products(machine, machine.line.grading, str(tmp_path / "told.yaml"), records, bench.data)
    assert told.current.path.name == "told.yaml"


def test_a_latched_alarm_keeps_its_cause_and_period_over_restarts_on_a_full_disk(start_daemon, monkeypatch):
    with start_daemon(supervision={"ring_s": 0}) as bench:
        bench.start()
        bench.run_for(1)
        fill_the_disk(monkeypatch)
        with no_room_beyond((bench.data / "unfinished").stat().st_size):
            bench.board.core.set_interlocks(Interlock.EMERGENCY_STOP)
            bench.run_for(0.1)
        before = bench.states.alarm, bench.states.alarm_at
    assert before[0].code == "emergency-stop" and before[0].parameters["unsorted"]
    for _ in range(2):
        with start_daemon(measured=False) as bench:
            assert (bench.states.alarm.code, bench.states.alarm.parameters) == (before[0].code, before[0].parameters)
            assert (bench.states.state, bench.states.alarm_at) == ("faulted", before[1])
    with start_daemon(measured=False) as bench:
        bench.states.reset("test")
        bench.start()
    with start_daemon(measured=False) as bench:
        assert bench.states.alarm.code == "interrupted"


def test_an_alarms_recording_holds_the_model_that_was_loaded(start_daemon, tmp_path):
    loaded = (shipped.MODELS / "peanut-kernels.onnx").read_bytes()
    (tmp_path / "mine.onnx").write_bytes(loaded)
    with start_daemon(product=KERNELS | {"model": "mine.onnx"}) as bench:
        shutil.copy(shipped.MODELS / "peanut-pods.onnx", tmp_path / "mine.onnx")
        bench.start(dry=True)
        bench.run_for(0.2)
        bench.board.core.set_interlocks(Interlock.EMERGENCY_STOP)
        bench.run_for(1)
    (recording,) = bench.data.glob("recordings/*-emergency-stop")
    assert (recording / model_name(bench.products.current.grader.digest)).read_bytes() == loaded
