"""Full, slow and capped disks, and a writer that is killed."""

import io
import multiprocessing
import os
import random
import resource
import sqlite3
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest

from sorter.config.records import Records
from sorter.records.database import FILE_NAME
from sorter.records.export import write_items
from sorter.records.lock import read_note
from sorter.records.lots import list_lots
from sorter.records.page import report_html
from sorter.records.report import lot_report
from sorter.records.writer import MAX_WAITING_ITEMS
from tests.records.feeding import (
    BAD,
    GOOD,
    SMALLEST,
    decisions_of,
    grader_of,
    items_of,
    recorder_of,
    wait_until,
    written,
)

TOLERANT = {"max_percent": {"bad": 100}}


@contextmanager
def no_room_beyond(size_bytes):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


def test_a_full_disk_keeps_what_fits_in_memory_and_counts_the_rest(tmp_path):
    grader = grader_of(tolerances=TOLERANT)
    with recorder_of(tmp_path, grader) as recorder:
        with no_room_beyond(20_000):
            recorder.alarm("light", "Dark.", "Check the lamp.")
            for _ in range(MAX_WAITING_ITEMS // 10_000 + 2):
                recorder.add(decisions_of(grader, [GOOD] * 10_000))
            wait_until(lambda: recorder.status()["problem"])
            status = recorder.status()
        assert "Cannot write the records" in status["problem"]
        assert (status["waiting_items"], status["lost_items"]) == (MAX_WAITING_ITEMS, 20_000)
        wait_until(lambda: not recorder.status()["problem"])
    report = lot_report(tmp_path, "A")
    assert (report.lot.items, report.missing, report.verdict) == (MAX_WAITING_ITEMS, (20_000, 0), "undecided")
    assert report.events[-1].what == "light"
    assert any("20,000 items" in warning for warning in report.warnings)


def test_what_a_disk_never_took_is_told_once_even_after_a_restart(tmp_path):
    grader = grader_of(tolerances=TOLERANT)
    recorder = recorder_of(tmp_path, grader)
    recorder.add(decisions_of(grader, [GOOD] * 5))
    written(recorder)
    assert lot_report(tmp_path, "A").verdict == "pass"
    with no_room_beyond(20_000):
        recorder.add(decisions_of(grader, [GOOD] * 7))
        recorder.alarm("light", "Dark.", "Check the lamp.")
        recorder.close()
    for _ in range(3):
        report = lot_report(tmp_path, "A")
        assert (report.lot.items, report.missing, report.verdict) == (5, (7, 1), "undecided")
        recorder_of(tmp_path, grader, None).close()


def test_recording_starts_on_a_full_disk_and_catches_up(tmp_path):
    grader = grader_of()
    with no_room_beyond(20_000):
        recorder = recorder_of(tmp_path, grader)
        recorder.add(decisions_of(grader, [GOOD] * 5))
        wait_until(lambda: recorder.status()["problem"])
    recorder.close()
    assert (lot_report(tmp_path, "A").lot.items, lot_report(tmp_path, "A").missing) == (5, (0, 0))


def test_no_call_waits_for_a_write_that_hangs(tmp_path, monkeypatch):
    monkeypatch.setattr("sorter.records.writer._SLOW_AFTER_S", 0.2)
    grader = grader_of()
    with recorder_of(tmp_path, grader) as recorder:
        with closing(sqlite3.connect(tmp_path / FILE_NAME, timeout=60)) as other:
            other.execute("BEGIN IMMEDIATE")
            recorder.add(decisions_of(grader, [GOOD]))
            wait_until(lambda: recorder.status()["problem"])
            recorder.start_lot("B")
            recorder.add(decisions_of(grader, [GOOD] * 2))
            assert recorder.status()["waiting_items"] == 3
        written(recorder)
    assert [(lot.name, lot.items) for lot in list_lots(tmp_path)] == [("B", 2), ("A", 1)]


@pytest.mark.parametrize("settings", [SMALLEST, Records(keep_free_mb=1e12)], ids=["cap", "low disk"])
def test_the_oldest_items_make_room_and_no_figure_changes(tmp_path, settings):
    grader, largest = grader_of(tolerances=TOLERANT), 0
    with recorder_of(tmp_path, grader, settings=settings) as recorder:
        for lot in "AB":
            recorder.start_lot(lot)
            for number in range(10):
                recorder.add(decisions_of(grader, np.tile([GOOD, BAD], 10_000), 20_000 * number))
                written(recorder)
                largest = max(largest, bytes_in(tmp_path))
    assert largest <= (settings.database_bytes if settings is SMALLEST else 13e6)
    old, new = (lot_report(tmp_path, lot) for lot in "AB")
    assert [(each.lot.items, each.lot.ejected, each.verdict) for each in (old, new)] == [(200_000, 100_000, "pass")] * 2
    assert old.pruned_items == 200_000
    assert any("200,000 items' own rows" in warning for warning in old.warnings)
    assert write_items(tmp_path, "B", io.StringIO()) == 200_000 - new.pruned_items
    assert 0 < new.pruned_items < 150_000


def test_a_lowered_cap_shrinks_the_file_and_takes_pictures_before_totals(tmp_path):
    grader, crops = grader_of(), np.random.default_rng(0).integers(256, size=(12, 200, 200, 3), dtype=np.uint8)
    with recorder_of(tmp_path, grader) as recorder:
        for lot in "ABCDEFGH":
            recorder.start_lot(lot)
            recorder.add(decisions_of(grader, [BAD] * 12, crops=crops))
            written(recorder)
    assert bytes_in(tmp_path) > SMALLEST.database_bytes
    with recorder_of(tmp_path, grader, None, SMALLEST):
        wait_until(lambda: bytes_in(tmp_path) < SMALLEST.database_bytes)
    oldest, newest = (lot_report(tmp_path, lot) for lot in "AH")
    assert (oldest.lot.items, oldest.pruned_pictures, len(oldest.rejects), len(newest.rejects)) == (12, 12, 0, 12)


def test_a_lots_totals_outlive_the_cap(tmp_path):
    grader = grader_of(tolerances=TOLERANT)
    with recorder_of(tmp_path, grader, settings=SMALLEST) as recorder:
        for lot in "ABCDEFGH":
            recorder.start_lot(lot)
            recorder.alarm("long", "x" * 1_000_000, "")
            recorder.unsorted(0, 2, "door")
            recorder.add(decisions_of(grader, [GOOD, GOOD, BAD]))
            written(recorder)
    assert bytes_in(tmp_path) < SMALLEST.database_bytes
    assert {(lot.items, lot.ejected, lot.unsorted_s) for lot in list_lots(tmp_path)} == {(3, 1, 2)}
    oldest = lot_report(tmp_path, "A")
    assert (oldest.verdict, oldest.events, oldest.products[0][0].grades["bad"].area_mm2) == ("fail", [], 50)
    assert "Its totals are whole" in report_html(oldest)
    assert "long" in [event.what for event in lot_report(tmp_path, "G").events]


def test_recording_goes_on_when_what_cannot_be_pruned_fills_the_cap(tmp_path):
    grader = grader_of()
    with recorder_of(tmp_path, grader, settings=SMALLEST) as recorder:
        for _ in range(9):
            recorder.alarm("long", "x" * 1_000_000, "")
            recorder.add(decisions_of(grader, [GOOD]))
            wait_until(lambda: not recorder.status()["waiting_items"], 10)
    assert list_lots(tmp_path)[0].items == 9


def test_a_crash_on_a_full_disk_is_charged_to_the_lot_that_was_being_sorted(tmp_path):
    grader = grader_of(tolerances=TOLERANT)
    recorder = recorder_of(tmp_path, grader, "A")
    recorder.sorting(True)
    recorder.add(decisions_of(grader, [GOOD] * 5))
    written(recorder)

    def assert_charged_to_b():
        lots = [(lot.name, lot.ended_at is None, lot.crashes, lot.unrecorded) for lot in list_lots(tmp_path)]
        assert lots == [("B", True, 1, 7), ("A", False, 0, 0)]
        assert lot_report(tmp_path, "A").missing == (0, 0)

    with no_room_beyond(40_000):
        with pytest.raises(ZeroDivisionError), recorder:
            recorder.start_lot("B")
            recorder.add(decisions_of(grader, [GOOD] * 7))
            raise ZeroDivisionError
        assert_charged_to_b()
        restarted = recorder_of(tmp_path, grader, None)
        wait_until(lambda: restarted.status()["problem"])
        assert restarted.lot == "B"
    restarted.close()
    assert not read_note(tmp_path).timeline
    assert_charged_to_b()


def test_the_note_of_0_4_0_is_still_counted(tmp_path):
    recorder_of(tmp_path, grader_of(), "A").close()
    (tmp_path / "records.lock").write_text('{"A": [7, 1]}'.ljust(16_384))
    assert lot_report(tmp_path, "A").missing == (7, 1)
    recorder_of(tmp_path, grader_of(), None).close()
    assert lot_report(tmp_path, "A").missing == (7, 1)


def _sort_for_ever(folder, first_id, saved):
    grader = grader_of(tolerances=TOLERANT)
    recorder = recorder_of(folder, grader)
    recorder.sorting(True)
    for number in range(first_id, 10**9, 5):
        recorder.add(decisions_of(grader, [GOOD] * 4 + [BAD], number, np.zeros((5, 8, 8, 3), np.uint8)))
        saved.value = number + 5 - recorder.status()["waiting_items"]
        time.sleep(0.001)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_sigkill_all_that_was_written_is_there_and_the_lot_tells_of_it(tmp_path):
    forking, chance, kept = multiprocessing.get_context("fork"), random.Random(0), 0
    saved = forking.RawValue("q", 0)
    for kills in range(1, 11):
        child = forking.Process(target=_sort_for_ever, args=(tmp_path, kept, saved))
        child.start()
        try:
            wait_until(lambda kept=kept: saved.value > kept)
            assert list_lots(tmp_path)[0].state == "open"
            time.sleep(chance.uniform(0, 0.03))
        finally:
            os.kill(child.pid, 9)
            child.join()
        report = lot_report(tmp_path, "A")
        kept = report.lot.items
        assert kept >= saved.value
        assert (report.lot.state, report.verdict) == ("interrupted", "fail")
        assert [period.seconds for period in report.unsorted] == [None] * kills
    assert [int(row["id"]) for row in items_of(tmp_path, "A")] == list(range(kept))
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_an_error_while_sorting_is_an_interruption(tmp_path):
    with pytest.raises(ZeroDivisionError), recorder_of(tmp_path, grader_of()) as recorder:
        recorder.sorting(True)
        raise ZeroDivisionError
    assert [period.seconds for period in lot_report(tmp_path, "A").unsorted] == [None]
