"""Opening the records' database, for its one writer or for any number of readers."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sorter.config.records import FOLDER_VARIABLE
from sorter.errors import SorterError
from sorter.records.entry_rows import write_entry
from sorter.records.lock import read_note
from sorter.records.migrations import VERSION, migrate, show_newest_shape

FILE_NAME = "records.sqlite3"


def open_for_writing(folder: Path) -> sqlite3.Connection:
    """Raises sqlite3.OperationalError for what may pass, such as a full disk."""
    path = folder / FILE_NAME
    database = sqlite3.connect(path, timeout=1, isolation_level=None, check_same_thread=False)
    try:
        if (version := _version(database, path)) == 0:
            database.execute("PRAGMA auto_vacuum = INCREMENTAL")
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 250; PRAGMA journal_size_limit = 1500000;"
            "PRAGMA synchronous = FULL;"  # plants lose power
            "PRAGMA foreign_keys = ON; PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY;"
        )
        migrate(database, version)
    except BaseException:
        database.close()
        raise
    return database


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    database.execute("BEGIN IMMEDIATE")
    with database:
        yield


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """One consistent view. Keep it short: the writer's log grows while it is held."""
    path = folder / FILE_NAME
    nothing_yet = f"There are no records in {folder}. Name the daemon's folder with --data or {FOLDER_VARIABLE}."
    try:
        if not path.exists():
            raise SorterError(nothing_yet)
        # `rw` never makes a file, can finish a crashed writer's recovery, and reads where it may not write.
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True, isolation_level=None)) as database:
            database.executescript("PRAGMA temp_store = MEMORY; BEGIN;")
            if (version := _version(database, path)) == 0:
                raise SorterError(nothing_yet)
            unwritten = read_note(folder).timeline  # what a full disk has not taken
            show_newest_shape(database, version, copied=("lots", "periods") if unwritten else ())
            for entry in unwritten:
                write_entry(database, entry)
            database.execute("PRAGMA query_only = ON")
            database.row_factory = sqlite3.Row
            yield database
    except PermissionError:
        raise SorterError(f"You may not read {folder}. Join the group that owns it, or use sudo.") from None
    except sqlite3.DatabaseError as error:
        raise SorterError(f"Cannot read {path}: {error}. Check the disk, or ask as the daemon's user.") from None


@contextmanager
def amending(folder: Path) -> Iterator[sqlite3.Connection]:
    """One transaction for what a person enters, with or without a daemon. Keep it short: the writer waits for it."""
    with reading(folder):
        path = folder / FILE_NAME  # which is now known to hold records
    try:
        address = f"{path.resolve().as_uri()}?mode=rw"
        with closing(sqlite3.connect(address, timeout=20, uri=True, isolation_level=None)) as database:
            migrate(database, _version(database, path))
            database.row_factory = sqlite3.Row
            with transaction(database):
                yield database
    except sqlite3.DatabaseError as error:
        raise SorterError(
            f"Cannot write {path}: {error}. Check the disk. Use the operator's screen, or ask as the daemon's user."
        ) from None


def _version(database: sqlite3.Connection, path: Path) -> int:
    """0 for an empty file."""
    move_aside = "Move it aside, and sorter starts a new one."
    try:
        version: int = database.execute("PRAGMA user_version").fetchone()[0]
        has_tables = database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError as error:
        raise SorterError(f"{path} is damaged ({error}). {move_aside}") from None
    if version > VERSION:
        raise SorterError(f"{path} holds records of version {version}, and this sorter reads {VERSION}. Update sorter.")
    if version == 0 and has_tables:
        raise SorterError(f"{path} is another program's database. {move_aside}")
    return version
