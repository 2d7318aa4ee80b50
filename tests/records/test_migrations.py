"""The records of 0.4.0 open whole, for a reader who may not write and for the next writer."""

import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from sorter.errors import SorterError
from sorter.records import migrations
from sorter.records.checking.asking import ask
from sorter.records.checking.bin_samples import BinSample, add_bin_sample
from sorter.records.database import FILE_NAME, open_for_writing, reading
from sorter.records.lots import list_lots
from sorter.records.report import lot_report
from tests.records.feeding import GOOD, decisions_of, grader_of, items_of, recorder_of


@pytest.fixture
def released(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "stored" / "0.4.0.tar.xz") as archive:
        archive.extractall(tmp_path, [each for each in archive if each.name.startswith("./data/")], filter="data")
    return tmp_path / "data"


def add_step(monkeypatch, folder, sql):
    step = folder / f"{migrations.VERSION + 1:03}.sql"
    step.write_text(sql)
    monkeypatch.setattr(migrations, "_STEPS", [*migrations._STEPS, step])
    monkeypatch.setattr(migrations, "VERSION", int(step.stem))
    monkeypatch.setattr("sorter.records.database.VERSION", int(step.stem))


def contents(folder):
    with closing(sqlite3.connect(":memory:")) as newest, reading(folder) as database:
        migrations.migrate(newest, 0)
        tables = [name for (name,) in newest.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {table: [dict(row) for row in database.execute(f"SELECT * FROM {table}")] for table in tables}


def test_a_reader_sees_what_migrating_would_give_and_writes_nothing(released, monkeypatch, tmp_path):
    add_step(monkeypatch, tmp_path, "CREATE TABLE notes (text TEXT); ALTER TABLE counts ADD unit TEXT DEFAULT 'mm';")
    stored = (released / FILE_NAME).read_bytes()
    (released / FILE_NAME).chmod(0o444)
    released.chmod(0o555)
    seen = contents(released)
    released.chmod(0o755)
    (released / FILE_NAME).chmod(0o644)
    assert (released / FILE_NAME).read_bytes() == stored
    assert (seen["notes"], seen["counts"][0]["unit"], seen["lots"][0]["unseen_items"]) == ([], "mm", 0)
    open_for_writing(released).close()
    assert contents(released) == seen


def test_a_step_that_fails_leaves_the_released_records_as_they_were(released, monkeypatch, tmp_path):
    lots = list_lots(released)
    with monkeypatch.context() as patch:
        add_step(patch, tmp_path, "ALTER TABLE nowhere ADD unit TEXT;")
        with pytest.raises(sqlite3.OperationalError):
            open_for_writing(released)
    open_for_writing(released).close()
    assert list_lots(released) == lots


def test_a_released_lot_has_no_pictures_to_check_but_takes_a_bin_sample(released):
    before = list_lots(released)
    assert lot_report(released, "area").evidence.accepted_defects("count") is None
    with pytest.raises(SorterError, match="Enter a bin sample instead"):
        ask(released, "area", 10)
    add_bin_sample(released, "area", BinSample("accept", "counts", [("sound", 98), ("other", 2)]), "test")
    assert lot_report(released, "area").evidence.checked("bin sample", True) == 100
    assert list_lots(released) == before


def test_released_records_take_further_lots(released):
    before = {lot.name: (lot.items, items_of(released, lot.name)) for lot in list_lots(released)}
    grader = grader_of()
    with recorder_of(released, grader, "new") as recorder:
        recorder.add(decisions_of(grader, [GOOD] * 3))
    newest, *earlier = list_lots(released)
    assert (newest.name, newest.items) == ("new", 3)
    assert {lot.name: (lot.items, items_of(released, lot.name)) for lot in earlier} == before
