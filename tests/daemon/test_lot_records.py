"""What the daemon puts into a lot's record, and what it keeps over a restart."""

import pytest

from sorter.records.database import FILE_NAME
from sorter.records.report import lot_report
from tests.daemon.in_process import Bench
from tests.daemon.rig import wait_for
from tests.daemon.test_states import pictures  # noqa: F401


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
