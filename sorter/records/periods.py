"""Reading how long a lot was sorted, and when its product went through unsorted."""

import sqlite3
from typing import NamedTuple

from sorter.records.entries import INTERRUPTION
from sorter.records.lock import WriterState


class Unsorted(NamedTuple):
    from_at: float
    seconds: float | None  # not known after a crash
    cause: str


def read_periods(database: sqlite3.Connection, lot: sqlite3.Row, writer: WriterState) -> tuple[float, list[Unsorted]]:
    """The seconds of sorting, and the unsorted periods."""
    sorting_s, unsorted = 0.0, []
    for period in database.execute("SELECT * FROM periods WHERE lot = ? ORDER BY from_at", (lot["id"],)):
        if period["kind"] != "sorting":
            unsorted.append(Unsorted(period["from_at"], period["seconds"], period["cause"]))
            continue
        sorting_s += period["seconds"]
        if period["ongoing"] and not writer.is_alive:  # the next writer will store this
            unsorted.append(Unsorted(period["from_at"] + period["seconds"], None, INTERRUPTION))
    return sorting_s, unsorted
