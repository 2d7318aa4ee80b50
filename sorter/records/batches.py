"""Items packed into batches, with the totals that reports are made from.

All of it is array work and a few statements a batch: a statement an item would fight the frame thread for the GIL.
"""

import json
import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sorter.items import ITEM, Ints, Outcome, Reason, Rows
from sorter.records.entries import Setup

SLOT_S = 5
FINE_BELOW_TENTHS, COARSE_STEP_TENTHS = 100, 5
_MAX_TENTHS = 9995
_MAX_BATCH_ITEMS = 4096

# Part of the database's format: a change here needs a new version.
STORED_ITEM = np.dtype(
    [
        ("id", "<i8"),
        ("seen_s", "<f8"),
        ("arrives_s", "<f8"),
        ("x_mm", "<f4"),
        ("length_mm", "<f4"),
        ("width_mm", "<f4"),
        ("area_mm2", "<f4"),
        ("skin_damage", "<f4"),
        ("confidence", "<f4"),
        ("grade", "<i2"),
        ("outcome", "i1"),
        ("reason", "i1"),
    ]
)


class ItemBatch(NamedTuple):
    lot: str
    setup: Setup
    clock_at: float  # the wall time of monotonic zero
    rows: Rows  # STORED_ITEM


def pack(lot: str, setup: Setup, clock_at: float, pieces: list[bytes]) -> list[ItemBatch]:
    """`pieces` hold ITEM rows."""
    items = np.frombuffer(b"".join(pieces), ITEM)
    batches = []
    for first in range(0, len(items), _MAX_BATCH_ITEMS):
        some = items[first : first + _MAX_BATCH_ITEMS]
        batches.append(ItemBatch(lot, setup, clock_at, some[list(STORED_ITEM.names or ())].astype(STORED_ITEM)))
    return batches


def write_batch(database: sqlite3.Connection, batch: ItemBatch, lot_id: int, setup_id: int) -> None:
    rows = batch.rows
    database.execute(
        "INSERT INTO item_batches (setup, items, clock_at, rows) VALUES (?, ?, ?, ?)",
        (setup_id, len(rows), batch.clock_at, rows.tobytes()),
    )
    grade, outcome = rows["grade"].astype(np.intp), rows["outcome"].astype(np.intp)

    kinds, which, counts = np.unique(
        grade << 16 | outcome << 8 | rows["reason"], return_inverse=True, return_counts=True
    )
    areas = np.bincount(which, np.nan_to_num(rows["area_mm2"], posinf=0))
    totals = [
        (batch.setup.grades[kind >> 16], Outcome(kind >> 8 & 255).label, Reason(kind & 255).label, count, area)
        for kind, count, area in zip(kinds.tolist(), counts.tolist(), areas.tolist(), strict=True)
    ]
    _add(database, "counts", setup_id, totals, ", area_mm2 = area_mm2 + excluded.area_mm2")

    for is_width, size in enumerate(("length_mm", "width_mm")):
        tenths = np.fmin(np.fmax(rows[size] * 10, 0), _MAX_TENTHS).astype(np.intp)
        tenths -= tenths % COARSE_STEP_TENTHS * (tenths >= FINE_BELOW_TENTHS)
        _add(database, "sizes", setup_id, [(is_width, *row) for row in _count_pairs(grade, tenths)])

    slots_at = ((rows["seen_s"] + batch.clock_at) // SLOT_S).astype(np.intp) * SLOT_S
    _add(database, "throughput", lot_id, _count_pairs(slots_at, outcome))


def _count_pairs(first: Ints, second: Ints) -> list[tuple[int, int, int]]:
    pairs, counts = np.unique(first << 16 | second, return_counts=True)
    return list(zip((pairs >> 16).tolist(), (pairs & 0xFFFF).tolist(), counts.tolist(), strict=True))


def _add(
    database: sqlite3.Connection, table: str, owner: int, rows: Sequence[Sequence[object]], also: str = ""
) -> None:
    """Add rows to a table of totals. Passed as one JSON text, they are unpacked with the GIL released."""
    columns = ", ".join(f"json_extract(value, '$[{column}]')" for column in range(len(rows[0])))
    database.execute(
        f"INSERT INTO {table} SELECT ?, {columns} FROM json_each(?) WHERE true "
        f"ON CONFLICT DO UPDATE SET items = items + excluded.items{also}",
        (owner, json.dumps(rows)),
    )
