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
from sorter.records.checking.sample_store import write_samples
from sorter.records.checking.sampler import Winnings
from sorter.records.database import open_for_writing, transaction
from sorter.records.entries import (
    Entry,
    Period,
    Setup,
    after_a_crash,
    storable,
)
from sorter.records.entry_rows import lot_id_of, write_entry
from sorter.records.lock import Missing
from sorter.records.moved import LeftBehind, OpenFiles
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
        self.lot_keys = {key for (key,) in self._database.execute("SELECT key FROM lots WHERE removed_at IS NULL")}
        self._files = OpenFiles(folder)

    @property
    def has_moved(self) -> bool:
        return self._files.have_moved

    def abandon(self) -> LeftBehind | None:
        """In place of `close`, once it has moved."""
        return self._files.abandon(self._database)

    def lacks(self, left: LeftBehind) -> Missing:
        return left.lacking_in(self._database)

    def close(self) -> None:
        # A database that has no log can be read by users who may not write in its folder.
        with contextlib.suppress(sqlite3.OperationalError):
            self._database.execute("PRAGMA journal_mode = DELETE")
        self._database.close()

    def write(
        self,
        entries: Sequence[Entry],
        batches: Sequence[ItemBatch],
        offered: Offered,
        lost: dict[str, Missing],
        winnings: Winnings,
    ) -> None:
        """All or nothing."""
        database = self._database
        make_room(database, self._folder, self._settings, winnings.crop_bytes)
        with transaction(database):
            if not self._recovered:
                self._mark_interruptions(entries)
            for entry in entries:
                write_entry(database, entry)
            for batch in batches:
                lot_id = self._lot_id(batch.lot, batch.rows["seen_s"][0] + batch.clock_at)
                write_batch(database, batch, lot_id, self._setup_id(lot_id, batch.setup))
            for (lot, _), decisions in offered.items():
                lot_id = self._lot_id(lot, time.time())
                sample_pictures(database, lot_id, decisions, self._settings.pictures_per_grade, self._random)
            write_samples(database, winnings, self._settings, self._lot_id, self._setup_id)
            for lot, missing in lost.items():
                database.execute(
                    "UPDATE lots SET lost_items = lost_items + ?, lost_events = lost_events + ? WHERE id = ?",
                    (*missing, self._lot_id(lot, time.time())),
                )
        self._recovered = True

    def _mark_interruptions(self, entries: Sequence[Entry]) -> None:
        """A period that neither the database nor these entries have ended was cut off by a crash."""
        known_at = {entry.at for entry in entries if isinstance(entry, Period)}
        rows = self._database.execute(
            "SELECT name, from_at, kind, cause, seconds, ongoing FROM periods JOIN lots ON id = lot WHERE ongoing"
        )
        periods = [Period(*row) for row in rows]
        for entry in after_a_crash(period for period in periods if period.at not in known_at):
            write_entry(self._database, entry)

    def _lot_id(self, name: str, at: float) -> int:
        return lot_id_of(self._database, name, at)

    def _setup_id(self, lot_id: int, setup: Setup) -> int:
        run, product = self._database.execute, setup.product
        if found := run("SELECT id FROM setups WHERE lot = ? AND since_at = ?", (lot_id, setup.since_at)).fetchone():
            return int(found[0])
        run("UPDATE lots SET simulated = max(simulated, ?) WHERE id = ?", (setup.simulated, lot_id))
        saleable = {grade.name for grade in product.grades if grade.is_saleable}
        grades = [(name, outlet, name in saleable) for name, outlet in zip(setup.grades, setup.outlets, strict=True)]
        line_settings = setup.line.model_dump(include={**_LINE_SETTINGS, "camera": _CAMERA_SETTINGS})
        model = product.model and Path(product.model).name
        names = (product.name, model, setup.model_sha256, setup.line.name, setup.calibration)
        texts = [name and storable(name) for name in names] + [
            *map(json.dumps, (grades, product.as_json(), line_settings, setup.classes, setup.crop.model_dump()))
        ]
        new = run(
            "INSERT INTO setups (lot, since_at, product, model, model_sha256, line, calibration, grades, "
            "product_settings, line_settings, classes, crop) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (lot_id, setup.since_at, *texts),
        )
        return new.lastrowid or 0
