"""Writing what the sampler drew, and keeping the samples within their share of the disk."""

import sqlite3
import time
from collections.abc import Callable
from functools import partial

import cv2

from sorter.config.records import Records
from sorter.records.batches import STORED_ITEM
from sorter.records.checking.sampler import Drawn, SampleKey, Winnings
from sorter.records.entries import Setup, storable

_SHARE_OF_CAP = 0.3  # for all lots' samples together


def write_samples(
    database: sqlite3.Connection,
    winnings: Winnings,
    settings: Records,
    lot_id: Callable[[str, float], int],
    setup_id: Callable[[int, Setup], int],
) -> None:
    """Lowers each cutoff in `winnings` to the stored sample's."""
    for key, drawn in winnings.samples.items():
        lot = lot_id(key.lot, time.time())
        _write_sample(database, lot, key, drawn, partial(setup_id, lot), winnings.clock_at)
    if any(drawn.winners for drawn in winnings.samples.values()):
        _keep_within_share(database, settings)


def _write_sample(
    database: sqlite3.Connection,
    lot_id: int,
    key: SampleKey,
    drawn: Drawn,
    setup_id: Callable[[Setup], int],
    clock_at: float,
) -> None:
    sample_id, cutoff = database.execute(
        "INSERT INTO samples (lot, product, accepted, items, area_mm2, cutoff) VALUES (?, ?, ?, ?, ?, ?) "
        "ON CONFLICT DO UPDATE SET items = items + excluded.items, area_mm2 = area_mm2 + excluded.area_mm2, "
        "cutoff = min(cutoff, excluded.cutoff) RETURNING id, cutoff",
        (lot_id, storable(key.product), key.is_accepted, drawn.items, drawn.area_mm2, drawn.cutoff),
    ).fetchone()
    drawn.cutoff = cutoff
    winners = [winner for winner in drawn.winners if -winner.minus_draw < cutoff]
    if not winners:
        return
    setups = {setup: setup_id(setup) for setup in dict.fromkeys(winner.setup for winner in winners)}
    png_bytes = 0
    for winner in winners:
        png = cv2.imencode(".png", winner.crop)[1].tobytes()
        png_bytes += len(png)
        item = winner.item[list(STORED_ITEM.names or ())].astype(STORED_ITEM).tobytes()
        seen_at = float(winner.item["seen_s"][0]) + clock_at
        database.execute(
            "INSERT INTO sampled_items (sample, setup, draw, seen_at, item, scores, novelty, png) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (sample_id, setups[winner.setup], -winner.minus_draw, seen_at, item, winner.scores, winner.novelty, png),
        )
    first_too_many = "SELECT draw FROM sampled_items WHERE sample = ? ORDER BY draw LIMIT 1 OFFSET ?"
    if found := database.execute(first_too_many, (sample_id, drawn.capacity)).fetchone():
        drawn.cutoff = min(cutoff, found[0])
    database.execute(
        "DELETE FROM sampled_items WHERE sample = ? AND draw >= ? AND round IS NULL", (sample_id, drawn.cutoff)
    )
    database.execute(
        "UPDATE samples SET cutoff = ?2, picture_bytes = ?3 * (SELECT count(*) FROM sampled_items WHERE sample = ?1) "
        "WHERE id = ?1",
        (sample_id, drawn.cutoff, png_bytes // len(winners)),
    )


def _keep_within_share(database: sqlite3.Connection, settings: Records) -> None:
    """Or they would in time leave no room for the rows of the lot that is being sorted."""
    used_bytes = database.execute("SELECT total(picture_bytes) FROM samples").fetchone()[0]
    if used_bytes > _SHARE_OF_CAP * settings.database_bytes:
        prune_earlier_sample(database)


def prune_earlier_sample(database: sqlite3.Connection) -> None:
    """The oldest, unless it is the only one, and so of the lot that is being sorted."""
    if database.execute("SELECT count(DISTINCT lot) FROM samples WHERE picture_bytes").fetchone()[0] > 1:
        prune_oldest_sample(database)


def prune_oldest_sample(database: sqlite3.Connection) -> bool:
    """Its pictures go. Its answers stay, and with them its estimates."""
    oldest = database.execute("SELECT lot FROM samples WHERE picture_bytes ORDER BY id LIMIT 1").fetchone()
    if oldest is None:
        return False
    of_lot = "sample IN (SELECT id FROM samples WHERE lot = ?)"
    database.execute(f"DELETE FROM sampled_items WHERE {of_lot} AND round IS NULL", oldest)
    database.execute(f"UPDATE sampled_items SET png = NULL WHERE {of_lot}", oldest)
    database.execute("UPDATE samples SET cutoff = 0, picture_bytes = 0 WHERE lot = ?", oldest)
    return True
