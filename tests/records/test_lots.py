"""Which lot a command acts on, and what the list and the report say of it."""

import time

import pytest
from typer.testing import CliRunner

from sorter.cli.app import app
from sorter.errors import SorterError
from sorter.records.lots import list_lots
from sorter.records.report import lot_report
from tests.records.feeding import GOOD, decisions_of, grader_of, recorder_of


def test_an_earlier_name_is_refused_unless_the_lot_is_to_be_continued(tmp_path):
    with recorder_of(tmp_path, grader_of(), "A") as recorder:
        recorder.start_lot("B")
    with recorder_of(tmp_path, grader_of(), "C") as recorder:
        recorder.start_lot("D")
        for name in "ac":
            with pytest.raises(SorterError, match=r"has ended.*--continue"):
                recorder.start_lot(name)
        with pytest.raises(SorterError, match="no lot 'E' to continue"):
            recorder.start_lot("E", continues=True)
        recorder.start_lot("D")
    assert [(lot.name, lot.state) for lot in list_lots(tmp_path)] == [("D", "open")] + [(n, "closed") for n in "CBA"]


def test_a_name_by_the_time_never_reopens_a_lot(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "strftime", lambda *_: "02-30")  # as when summer time ends
    with recorder_of(tmp_path, grader_of(), None) as recorder:
        recorder.sorting(True)
        recorder.end_lot()
        recorder.start_lot()
    assert [lot.name for lot in list_lots(tmp_path)] == ["02-30-3", "02-30-2", "02-30"]


def test_only_the_lot_that_the_operator_saw_is_ended(tmp_path):
    with recorder_of(tmp_path, grader_of(), "B") as recorder:
        with pytest.raises(SorterError, match="The open lot is 'B'"):
            recorder.end_lot(name="A")
        for seen in ("A", ""):
            with pytest.raises(SorterError, match="The open lot is 'B'"):
                recorder.start_lot("C", ends=seen)
        recorder.end_lot(name="b")
        assert recorder.start_lot("C", ends="") == "C"


def test_the_newest_lot_is_found_after_the_clock_has_stepped_back(tmp_path, monkeypatch):
    grader, real_time = grader_of(), time.time
    with recorder_of(tmp_path, grader, "earlier") as recorder:
        recorder.add(decisions_of(grader, [GOOD]))
        recorder.end_lot()
        monkeypatch.setattr(time, "time", lambda: real_time() - 3600)
        recorder.start_lot("later")
        recorder.add(decisions_of(grader, [GOOD]))
        recorder.end_lot()
    assert lot_report(tmp_path).lot.name == "later"


def test_a_lot_that_crashed_still_shows_it_in_the_list_once_it_has_ended(tmp_path):
    with pytest.raises(ZeroDivisionError), recorder_of(tmp_path, grader_of(), "A") as recorder:
        recorder.sorting(True)
        raise ZeroDivisionError
    recorder_of(tmp_path, grader_of(), "B").close()
    clean, crashed = CliRunner().invoke(app, ["lots", "--data", str(tmp_path)]).stdout.splitlines()[1:]
    assert "crashed" not in clean
    assert "closed" in crashed and "crashed" in crashed


def test_unseen_items_count_as_escaped(tmp_path):
    grader = grader_of(tolerances={"max_escaped_percent": 2})
    with recorder_of(tmp_path, grader) as recorder:
        recorder.add(decisions_of(grader, [GOOD] * 976))
        recorder.unseen(12)
        recorder.unseen(12)
    report = lot_report(tmp_path)
    assert (report.lot.escaped, report.lot.unseen, report.verdict) == (0, 24, "fail")
    assert any("24 items went by unseen" in warning for warning in report.warnings)


def test_a_dry_run_is_unsorted_time_in_each_lot_that_it_reaches(tmp_path):
    grader = grader_of(tolerances={"max_escaped_percent": 100})
    with recorder_of(tmp_path, grader, "A") as recorder:
        recorder.sorting(True, dry=True)
        recorder.start_lot("B")
        recorder.add(decisions_of(grader, [GOOD]))
    for report in (lot_report(tmp_path, lot) for lot in "AB"):
        assert [(period.cause, period.seconds) for period in report.unsorted] == [("dry run", report.sorting_s)]
    assert report.verdict == "fail"
