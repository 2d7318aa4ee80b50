import sqlite3
import time
from contextlib import closing

import cv2
import numpy as np
import pytest

from sorter.config.line import Line
from sorter.config.records import Records, data_folder, find_data_folder
from sorter.errors import SorterError
from sorter.items import Outcome, Reason
from sorter.records.database import FILE_NAME
from sorter.records.lots import list_lots, recent_events
from sorter.records.recorder import Recorder
from sorter.records.report import lot_report
from tests.records.feeding import BAD, GOOD, LINE, decisions_of, grader_of, items_of, recorder_of, written


def test_every_item_comes_back_and_the_totals_agree_with_them(tmp_path):
    random, grader, sent = np.random.default_rng(1), grader_of(), []
    with recorder_of(tmp_path, grader) as recorder:
        for count in (1, 30, 9000, 0, 2):
            columns = {name: random.uniform(1, 40, count) for name in ("x_mm", "length_mm", "width_mm", "area_mm2")}
            columns |= {"outcome": random.integers(3, size=count), "reason": random.integers(len(Reason), size=count)}
            decisions = decisions_of(grader, random.integers(4, size=count), sum(map(len, sent)), **columns)
            recorder.add(decisions)
            sent.append(decisions.items)
            written(recorder)
    sent, rows, report = np.concatenate(sent), items_of(tmp_path, "A"), lot_report(tmp_path, "A")
    assert [int(row["id"]) for row in rows] == sent["id"].tolist()
    for name in ("x_mm", "length_mm", "width_mm", "area_mm2"):
        assert [float(row[name]) for row in rows] == pytest.approx(sent[name], abs=0.051)
    assert [(row["grade"], row["outlet"], row["outcome"], row["reason"]) for row in rows] == [
        (grader.rules.grades[grade], "reject" if grade else "accept", Outcome(outcome).label, Reason(reason).label)
        for grade, outcome, reason in sent[["grade", "outcome", "reason"]].tolist()
    ]
    assert np.datetime64(rows[0]["seen_utc"][:-1], "s").astype(int) == pytest.approx(time.time(), abs=120)
    totals = report.products[0][0]
    for number, grade in enumerate(grader.rules.grades):
        own = sent[sent["grade"] == number]
        assert totals.grades[grade].items == len(own)
        assert totals.grades[grade].area_mm2 == pytest.approx(own["area_mm2"].sum())
        for size, (edges_mm, bars) in totals.sizes.items():
            assert bars[grade].tolist() == np.histogram(own[f"{size}_mm"], edges_mm)[0].tolist()
    assert report.throughput.items.sum(axis=0).tolist() == np.bincount(sent["outcome"]).tolist()


def test_sizes_that_are_no_numbers_lose_no_item(tmp_path):
    grader, odd = grader_of(), [np.nan, np.inf, -1, 1e9]
    with recorder_of(tmp_path, grader) as recorder:
        crops = np.zeros((4, 8, 8, 3), np.uint8)
        recorder.add(decisions_of(grader, [BAD] * 4, crops=crops, length_mm=odd, area_mm2=odd, confidence=odd))
    report = lot_report(tmp_path, "A")
    assert report.lot.items == report.products[0][0].sizes["length"].items["bad"].sum() == len(report.rejects) == 4


def test_items_that_become_final_after_a_change_belong_to_the_settings_that_decided_them(tmp_path):
    old, new = grader_of(), grader_of(allowed_loss=0.2)
    with recorder_of(tmp_path, old) as recorder:
        recorder.use(new, LINE, "cal-2")
        recorder.add(decisions_of(old, [GOOD] * 3))
        recorder.add(decisions_of(new, [GOOD] * 5))
    assert [(each.calibration, each.items) for each in lot_report(tmp_path, "A").in_force] == [
        ("cal-1", 3),
        ("cal-2", 5),
    ]


def test_a_named_lot_outlasts_a_restart_and_can_be_continued(tmp_path):
    grader = grader_of()
    with recorder_of(tmp_path, grader, "Field 7") as recorder:
        recorder.add(decisions_of(grader, [GOOD]))
    with recorder_of(tmp_path, grader, None) as recorder:
        assert recorder.lot == "Field 7"
        recorder.add(decisions_of(grader, [BAD]))
        recorder.start_lot("Field 8")
        recorder.add(decisions_of(grader, [GOOD] * 10))
        recorder.start_lot(" field  7 ", continues=True)
        recorder.add(decisions_of(grader, [GOOD]))
    lots = [(lot.name, lot.state, lot.items, lot.ejected) for lot in list_lots(tmp_path)]
    assert lots == [("Field 7", "open", 3, 1), ("Field 8", "closed", 10, 0)]


def test_items_outside_a_lot_get_one_that_ends_with_the_run(tmp_path):
    grader = grader_of()
    with recorder_of(tmp_path, grader) as recorder:
        recorder.sorting(True)
        recorder.end_lot()
        recorder.add(decisions_of(grader, [GOOD] * 2))
    automatic, named = list_lots(tmp_path)
    assert (automatic.state, automatic.items, named.state, named.items) == ("closed", 2, "closed", 0)
    assert lot_report(tmp_path).sorting_s > 0
    assert not lot_report(tmp_path).unsorted
    recorder_of(tmp_path, grader, "empty").close()
    assert lot_report(tmp_path).lot == automatic


@pytest.mark.parametrize("name", ["", "  ", "x" * 81, "a\x1b[2Jb", "caf\udce9"])
def test_a_bad_name_leaves_the_lot_running(tmp_path, name):
    with recorder_of(tmp_path, grader_of()) as recorder:
        with pytest.raises(SorterError, match="printable"):
            recorder.start_lot(name)
        assert recorder.lot == "A"


def test_alarms_and_changes_are_kept_with_their_old_values_between_lots_too(tmp_path):
    with recorder_of(tmp_path, grader_of(), None) as recorder:
        recorder.change("sensitivity", {"mouldy": 1}, {"mouldy": 2.5}, "cli")
        recorder.start_lot("A")
        recorder.alarm("light", "Dark at /dev/caf\udce9.", "Check the lamp.")
    alarm, _, change = recent_events(tmp_path)
    assert alarm[1:] == ("alarm", "light", "Dark at /dev/caf?. Check the lamp.", "A")
    assert change[1:] == ("change", "sensitivity", 'from {"mouldy": 1} to {"mouldy": 2.5}, by cli', None)


def test_pictures_are_a_bounded_sample_of_the_whole_lot_with_rare_grades_in_it(tmp_path):
    grader = grader_of()
    with recorder_of(tmp_path, grader, settings=Records(pictures_per_grade=10)) as recorder:
        for number in range(20):
            grades = [BAD] * 99 + [2 if number == 0 else GOOD]
            crops = np.broadcast_to(np.arange(100, dtype=np.uint8)[:, None, None, None], (100, 8, 8, 3))
            recorder.add(decisions_of(grader, grades, 100 * number, crops.copy()))
            written(recorder)
    rejects = lot_report(tmp_path, "A").rejects
    assert [picture.grade for picture in rejects] == ["bad"] * 10 + ["foreign-matter"]
    assert np.ptp([picture.item_id for picture in rejects[:10]]) > 1000
    for picture in rejects:
        assert cv2.imdecode(np.frombuffer(picture.png, np.uint8), cv2.IMREAD_COLOR).max() == picture.item_id % 100


def test_a_camera_password_is_not_stored(tmp_path):
    grader, typed = grader_of(), LINE.model_dump()
    typed["camera"]["source"] = "rtsp://admin:hunter2@127.0.0.1/stream"
    with recorder_of(tmp_path, grader) as recorder:
        recorder.use(grader, Line.model_validate(typed))
        recorder.add(decisions_of(grader, [GOOD]))
    stored = (tmp_path / FILE_NAME).read_bytes()
    assert b"pitch_mm" in stored
    assert b"hunter2" not in stored


def test_a_second_writer_is_refused(tmp_path):
    with Recorder(tmp_path, Records()), pytest.raises(SorterError, match="Another sorter"):
        Recorder(tmp_path, Records())


@pytest.mark.parametrize(
    ("sql", "message"),
    [("PRAGMA user_version = 999", "Update sorter"), ("CREATE TABLE t (c)", "another"), (None, "damaged")],
)
def test_a_file_that_is_not_ours_is_refused_and_left_alone(tmp_path, sql, message):
    path = tmp_path / FILE_NAME
    if sql:
        with closing(sqlite3.connect(path)) as database:
            database.execute(sql)
    else:
        path.write_text("lot,items\n" * 100)
    before = path.read_bytes()
    for use in (lambda: Recorder(tmp_path, Records()), lambda: list_lots(tmp_path)):
        with pytest.raises(SorterError, match=message):
            use()
    assert path.read_bytes() == before


def test_readers_find_the_service_folder_unless_told_otherwise(tmp_path, monkeypatch):
    monkeypatch.delenv("SORTER_DATA", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr("sorter.config.records.SERVICE_FOLDER", tmp_path / "service")
    assert find_data_folder() == data_folder() == tmp_path / "sorter"
    (tmp_path / "service").mkdir()
    assert (find_data_folder(), data_folder()) == (tmp_path / "service", tmp_path / "sorter")
    monkeypatch.setenv("SORTER_DATA", "named")
    assert (find_data_folder().name, find_data_folder(tmp_path)) == ("named", tmp_path)
