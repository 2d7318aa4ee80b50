"""Keeping the database under its cap. The oldest goes first, and each lot keeps a note of what it lost.

Single items go before pictures, and pictures before an ended lot's details. Totals never go: if they alone
fill the cap, the database grows beyond it.
"""

import shutil
import sqlite3
from collections import Counter
from pathlib import Path

from sorter.config.records import Records
from sorter.records.batches import STORED_ITEM
from sorter.records.checking.sample_store import prune_earlier_sample, prune_oldest_sample
from sorter.records.database import transaction

_LOG_BYTES = 3_000_000  # SQLite's log and its index, beside the database
_HEADROOM_BYTES = 2_000_000  # for the next transaction
_STEP_BYTES = 500_000  # pruned beyond the need, so that few writes have to prune
_MAX_BATCHES, _MAX_SHRINK_PAGES = 500, 200  # in one step


def make_room(database: sqlite3.Connection, folder: Path, settings: Records, sample_bytes: int) -> None:
    """For the next transaction, which at a lot's start brings `sample_bytes` of pictures at once."""
    page_bytes, pages = _pragma(database, "page_size"), _pragma(database, "page_count")
    cap_bytes = settings.database_bytes - _LOG_BYTES
    # When the disk runs low the file stops growing, and new items take the place of the oldest.
    spare_bytes = max(shutil.disk_usage(folder).free - int(settings.keep_free_mb * 1e6), 0)
    room_bytes = min(cap_bytes, max(pages * page_bytes + spare_bytes, 5 * _HEADROOM_BYTES))
    if (excess_bytes := _needed_bytes(database) + sample_bytes - room_bytes) > 0:
        with transaction(database):
            _prune_items(database, excess_bytes + _STEP_BYTES)
            if not database.execute("SELECT 1 FROM item_batches").fetchone():
                if _needed_bytes(database) > room_bytes:
                    prune_earlier_sample(database)
                for prune in (prune_oldest_sample, _prune_pictures, _prune_details, _prune_events_between_lots):
                    if _needed_bytes(database) <= cap_bytes or prune(database):
                        break
    most_bytes = max(cap_bytes, _needed_bytes(database) + sample_bytes)
    database.execute(f"PRAGMA max_page_count = {min(most_bytes // page_bytes, 2**30)}")
    if pages * page_bytes > most_bytes:  # the cap has been lowered
        database.executescript(f"PRAGMA incremental_vacuum({_MAX_SHRINK_PAGES})")


def _needed_bytes(database: sqlite3.Connection) -> int:
    used_pages = _pragma(database, "page_count") - _pragma(database, "freelist_count")
    return used_pages * _pragma(database, "page_size") + _HEADROOM_BYTES


def _pragma(database: sqlite3.Connection, name: str) -> int:
    return int(database.execute(f"PRAGMA {name}").fetchone()[0])


def _prune_items(database: sqlite3.Connection, wanted_bytes: int) -> None:
    oldest = database.execute(
        "SELECT b.id, lot, items FROM item_batches b CROSS JOIN setups s ON s.id = setup ORDER BY b.id LIMIT ?",
        (_MAX_BATCHES,),
    ).fetchall()
    pruned: Counter[int] = Counter()
    for batch_id, lot_id, items in oldest:
        if pruned.total() * STORED_ITEM.itemsize >= wanted_bytes:
            break
        database.execute("DELETE FROM item_batches WHERE id = ?", (batch_id,))
        pruned[lot_id] += items
    database.executemany("UPDATE lots SET pruned_items = pruned_items + ?2 WHERE id = ?1", pruned.items())


def _prune_pictures(database: sqlite3.Connection) -> bool:
    lot_id = database.execute("SELECT min(lot) FROM pictures").fetchone()[0]
    pruned = database.execute("DELETE FROM pictures WHERE lot = ?", (lot_id,)).rowcount
    database.execute("UPDATE lots SET pruned_pictures = pruned_pictures + ? WHERE id = ?", (pruned, lot_id))
    return pruned > 0


def _prune_details(database: sqlite3.Connection) -> bool:
    tables = ("throughput", "alarms", "changes")
    has_details = " OR ".join(f"EXISTS (SELECT 1 FROM {table} WHERE lot = lots.id)" for table in tables)
    oldest = database.execute(
        f"SELECT id FROM lots WHERE ended_at IS NOT NULL AND ({has_details}) ORDER BY opened_order, ended_at LIMIT 1"
    ).fetchone()
    if oldest:
        for table in tables:
            database.execute(f"DELETE FROM {table} WHERE lot = ?", oldest)
        database.execute("DELETE FROM sizes WHERE setup IN (SELECT id FROM setups WHERE lot = ?)", oldest)
        database.execute("UPDATE lots SET pruned_details = 1 WHERE id = ?", oldest)
    return bool(oldest)


def _prune_events_between_lots(database: sqlite3.Connection) -> bool:
    for table in ("alarms", "changes"):
        oldest = f"SELECT rowid FROM {table} WHERE lot IS NULL ORDER BY rowid LIMIT 1000"
        database.execute(f"DELETE FROM {table} WHERE rowid IN ({oldest})")
    return True
