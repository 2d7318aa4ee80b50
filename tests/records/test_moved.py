"""The database is deleted, renamed or replaced while the recorder writes."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from sorter.records.database import FILE_NAME
from sorter.records.lots import list_lots
from sorter.records.report import lot_report
from tests.records.feeding import GOOD, decisions_of, grader_of, recorder_of, wait_until, written

GRADER = grader_of(tolerances={"max_escaped_percent": 1})


def sort_through(data, trouble):
    """Lot A gets 5 items before the trouble and 3 after it, and then lot B gets 2."""
    with recorder_of(data, GRADER, "A") as recorder:
        recorder.sorting(True)
        recorder.add(decisions_of(GRADER, [GOOD] * 5))
        written(recorder)
        trouble()
        wait_until(lambda: recorder.has_moved, 10)
        recorder.add(decisions_of(GRADER, [GOOD] * 3))
        written(recorder)
        assert list_lots(data)[0].state == "open"
        recorder.start_lot("B")
        recorder.add(decisions_of(GRADER, [GOOD] * 2))
    return counts_in(data)


def counts_in(data):
    return {lot.name: (lot.items, lot.unrecorded, lot.crashes) for lot in list_lots(data)}


@pytest.mark.parametrize("pattern", [FILE_NAME, "records.*"])
def test_after_a_deletion_later_lots_are_whole_and_the_open_one_says_what_it_lacks(tmp_path, pattern):
    counts = sort_through(tmp_path, lambda: [path.unlink() for path in list(tmp_path.glob(pattern))])
    assert counts == {"A": (3, 5, 0), "B": (2, 0, 0)}
    assert [lot_report(tmp_path, lot).verdict for lot in "AB"] == ["undecided", "pass"]


@pytest.mark.parametrize("moved", [FILE_NAME, ""], ids=["file", "folder"])
def test_a_renamed_database_keeps_all_that_came_before_and_gets_nothing_more(tmp_path, moved):
    data, aside = tmp_path / "data", tmp_path / "aside"
    aside.mkdir()
    assert sort_through(data, lambda: (data / moved).rename(aside / moved)) == {"A": (3, 5, 0), "B": (2, 0, 0)}
    assert counts_in(aside) == {"A": (5, 0, 0)}


def test_a_backup_that_is_put_in_its_place_is_written_on(tmp_path):
    data, backup = tmp_path / "data", tmp_path / "backup"
    with recorder_of(backup, GRADER, "A") as recorder:
        recorder.add(decisions_of(GRADER, [GOOD] * 4))
    assert sort_through(data, lambda: shutil.move(backup / FILE_NAME, data / FILE_NAME))["A"] == (7, 1, 0)
    with closing(sqlite3.connect(data / FILE_NAME)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_deleting_the_log_loses_nothing(tmp_path):
    assert sort_through(tmp_path, (tmp_path / f"{FILE_NAME}-wal").unlink) == {"A": (8, 0, 0), "B": (2, 0, 0)}
