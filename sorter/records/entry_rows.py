"""Entries into the database's rows."""

import sqlite3

from sorter.records.entries import (
    INTERRUPTION,
    Alarm,
    Entry,
    FinesPassed,
    Interruption,
    LotEnded,
    LotOpened,
    Period,
    SettingChange,
    Unseen,
    lot_key,
    storable,
)


def write_entry(database: sqlite3.Connection, entry: Entry) -> None:
    run = database.execute
    lot_id = None if entry.lot is None else lot_id_of(database, entry.lot, entry.at)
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
        case Interruption(_, at):
            run("INSERT OR IGNORE INTO periods VALUES (?, 'interrupted', ?, ?, NULL, 0)", (lot_id, at, INTERRUPTION))
        case Unseen(_, _, items):
            run("UPDATE lots SET unseen_items = unseen_items + ? WHERE id = ?", (items, lot_id))
        case FinesPassed(_, _, pieces, area_mm2):
            run("UPDATE lots SET fines = fines + ?, fines_mm2 = fines_mm2 + ? WHERE id = ?", (pieces, area_mm2, lot_id))
        case Alarm():
            run("INSERT INTO alarms VALUES (?, ?, ?, ?, ?, ?)", (lot_id, entry.at, *map(storable, entry[2:])))
        case SettingChange():
            run("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?)", (lot_id, entry.at, *map(storable, entry[2:])))


def lot_id_of(database: sqlite3.Connection, name: str, at: float) -> int:
    """The lot's row, made if need be. Only LotOpened opens it."""
    run, key = database.execute, lot_key(name)
    found = run("SELECT id, removed_at FROM lots WHERE key = ?", (key,)).fetchone()
    if found and found[1] is None:
        return int(found[0])
    run("DELETE FROM lots WHERE key = ?", (key,))  # a removed lot's name is free again
    new = run("INSERT INTO lots (key, name, started_at, ended_at) VALUES (?, ?, ?, ?)", (key, name, at, at))
    return new.lastrowid or 0
