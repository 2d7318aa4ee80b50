"""Writing entries and batches to the database. Only the recorder's thread does so."""

import contextlib
import json
import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sorter.config.records import Records
from sorter.items import Decisions
from sorter.records.batches import ItemBatch, write_batch
from sorter.records.database import open_for_writing, transaction
from sorter.records.entries import (
    INTERRUPTION,
    Alarm,
    Change,
    Entry,
    LotEnded,
    LotOpened,
    Period,
    Setup,
    Unseen,
    lot_key,
    storable,
)
from sorter.records.lock import Missing
from sorter.records.pictures import sample_pictures
from sorter.records.pruning import make_room

# What decides a grade or a shot. The other sections may hold passwords.
_LINE_SETTINGS = dict.fromkeys(("transport", "ejectors", "vision", "optics", "colour", "grading"), True)
_CAMERA_SETTINGS = {"kind", "mm_per_px", "lines_per_s", "frames_per_s", "delay_ms", "exposure_ms", "gain"}

Offered = dict[tuple[str, Setup], list[Decisions]]


class Store:
    def __init__(self, folder: Path, settings: Records) -> None:
        self._folder, self._settings = folder, settings
        self._database = open_for_writing(folder)
        self._random = np.random.default_rng(0)
        self._recovered = False

    def close(self) -> None:
        # A database that has no log can be read by users who may not write in its folder.
        with contextlib.suppress(sqlite3.OperationalError):
            self._database.execute("PRAGMA journal_mode = DELETE")
        self._database.close()

    def lot_keys(self) -> list[str]:
        return [key for (key,) in self._database.execute("SELECT key FROM lots WHERE removed_at IS NULL")]

    def write(
        self, entries: Sequence[Entry], batches: Sequence[ItemBatch], offered: Offered, lost: dict[str, Missing]
    ) -> None:
        """All or nothing."""
        database = self._database
        make_room(database, self._folder, self._settings)
        with transaction(database):
            if not self._recovered:
                self._mark_interruptions()
            for entry in entries:
                self._write_entry(entry)
            for batch in batches:
                lot_id = self._lot_id(batch.lot, batch.rows["seen_s"][0] + batch.clock_at)
                write_batch(database, batch, lot_id, self._setup_id(lot_id, batch.setup))
            for (lot, _), decisions in offered.items():
                lot_id = self._lot_id(lot, time.time())
                sample_pictures(database, lot_id, decisions, self._settings.pictures_per_grade, self._random)
            for lot, missing in lost.items():
                database.execute(
                    "UPDATE lots SET lost_items = lost_items + ?, lost_events = lost_events + ? WHERE id = ?",
                    (*missing, self._lot_id(lot, time.time())),
                )
        self._recovered = True

    def _mark_interruptions(self) -> None:
        """A period of sorting that nobody ended was cut off by a crash, with product on the belt."""
        self._database.execute(
            "INSERT OR IGNORE INTO periods (lot, kind, from_at, cause) "
            "SELECT lot, 'interrupted', from_at + seconds, ? FROM periods WHERE ongoing AND kind = 'sorting'",
            (INTERRUPTION,),
        )
        self._database.execute("UPDATE periods SET ongoing = 0 WHERE ongoing")

    def _write_entry(self, entry: Entry) -> None:
        run = self._database.execute
        lot_id = None if entry.lot is None else self._lot_id(entry.lot, entry.at)
        match entry:
            case LotOpened(_, at, automatic):
                run("UPDATE lots SET ended_at = ? WHERE ended_at IS NULL", (at,))
                run("UPDATE lots SET ended_at = NULL, automatic = ? WHERE id = ?", (automatic, lot_id))
                run("UPDATE lots SET opened_order = (SELECT max(opened_order) + 1 FROM lots) WHERE id = ?", (lot_id,))
            case LotEnded(_, at):
                run("UPDATE lots SET ended_at = ? WHERE id = ?", (at, lot_id))
            case Period(_, at, kind, cause, seconds, ongoing):
                period = (lot_id, kind, at, storable(cause), seconds, ongoing)
                run("INSERT OR REPLACE INTO periods VALUES (?, ?, ?, ?, ?, ?)", period)
            case Unseen(_, _, items):
                run("UPDATE lots SET unseen_items = unseen_items + ? WHERE id = ?", (items, lot_id))
            case Alarm():
                run("INSERT INTO alarms VALUES (?, ?, ?, ?, ?, ?)", (lot_id, entry.at, *map(storable, entry[2:])))
            case Change():
                run("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?)", (lot_id, entry.at, *map(storable, entry[2:])))

    def _lot_id(self, name: str, at: float) -> int:
        """The lot's row, made if need be. Only LotOpened opens it."""
        run, key = self._database.execute, lot_key(name)
        found = run("SELECT id, removed_at FROM lots WHERE key = ?", (key,)).fetchone()
        if found and found[1] is None:
            return int(found[0])
        run("DELETE FROM lots WHERE key = ?", (key,))  # a removed lot's name is free again
        new = run("INSERT INTO lots (key, name, started_at, ended_at) VALUES (?, ?, ?, ?)", (key, name, at, at))
        return new.lastrowid or 0

    def _setup_id(self, lot_id: int, setup: Setup) -> int:
        run, product = self._database.execute, setup.product
        if found := run("SELECT id FROM setups WHERE lot = ? AND since_at = ?", (lot_id, setup.since_at)).fetchone():
            return int(found[0])
        run("UPDATE lots SET simulated = max(simulated, ?) WHERE id = ?", (setup.simulated, lot_id))
        saleable = {grade.name for grade in product.grades if grade.is_saleable}
        grades = [(name, outlet, name in saleable) for name, outlet in zip(setup.grades, setup.outlets, strict=True)]
        product_settings = product.model_dump() | {"tolerances": product.tolerances.model_dump(exclude_unset=True)}
        line_settings = setup.line.model_dump(include={**_LINE_SETTINGS, "camera": _CAMERA_SETTINGS})
        model = product.model and Path(product.model).name
        names = (product.name, model, setup.model_sha256, setup.line.name, setup.calibration)
        texts = [name and storable(name) for name in names] + [
            *map(json.dumps, (grades, product_settings, line_settings))
        ]
        new = run(
            "INSERT INTO setups (lot, since_at, product, model, model_sha256, line, calibration, grades, "
            "product_settings, line_settings) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (lot_id, setup.since_at, *texts),
        )
        return new.lastrowid or 0
