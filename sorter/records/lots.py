"""Reading the list of lots, and the alarms and changes."""

import difflib
import json
import math
import sqlite3
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from sorter.errors import SorterError
from sorter.records.database import reading
from sorter.records.entries import lot_key, storable
from sorter.records.lock import Missing, WriterState, writer_state
from sorter.records.periods import read_periods

State = Literal["open", "closed", "interrupted", "removed"]

_LOTS = """
    SELECT lots.*, EXISTS (SELECT 1 FROM periods WHERE ongoing AND lot = lots.id) AS ongoing FROM lots
"""
_NEWEST_FIRST = "ORDER BY ended_at IS NULL DESC, opened_order DESC, ended_at DESC, id DESC"
_EVENTS = """
    SELECT at, kind, code AS what, cause AS first, remedy AS second, '' AS changed_by, lot FROM alarms
    UNION ALL SELECT at, 'change', what, old, new, changed_by, lot FROM changes
"""


class LotEntry(NamedTuple):
    name: str
    started_at: float
    ended_at: float | None
    state: State  # `interrupted` is open, and its daemon died while sorting
    items: int
    ejected: int
    escaped: int
    unseen: int  # estimated to have gone by in missing frames, and in none of the counts above
    unrecorded: int  # items that could not be written to disk
    unsorted_s: float
    crashes: int  # how often sorter was cut off while sorting it
    simulated: bool
    fines: int = 0  # pieces too small to be items
    fines_mm2: float = 0

    @property
    def notes(self) -> list[str]:
        """What the counts do not show."""
        applies = {
            "simulated": self.simulated,
            "crashed": self.crashes,
            f"{self.unsorted_s:,.1f} s unsorted": self.unsorted_s,
            f"{self.unseen:,} unseen": self.unseen,
            f"{self.unrecorded:,} unrecorded": self.unrecorded,
        }
        return [note for note in applies if applies[note]]


class Event(NamedTuple):
    at: float
    kind: Literal["alarm", "warning", "change"]
    what: str
    detail: str
    lot: str | None


def local_time(at: float) -> datetime:
    return datetime.fromtimestamp(int(at), UTC).astimezone()


def list_lots(folder: Path, limit: int | None = None) -> list[LotEntry]:
    """Newest first."""
    writer = writer_state(folder)
    with reading(folder) as database:
        lots = database.execute(f"{_LOTS} {_NEWEST_FIRST} LIMIT ?", (limit or -1,)).fetchall()
        return [entry_of(database, lot, writer) for lot in lots]


def recent_events(folder: Path, limit: int = 100) -> list[Event]:
    """Newest first, those between lots too."""
    with reading(folder) as database:
        return read_events(database, None, limit)


def has_open_lot_of(folder: Path, line: str, simulated: bool) -> bool:
    """A lot that has no items yet is taken to be a real line's."""
    with reading(folder) as database:
        last_line = "SELECT line FROM setups WHERE lot = lots.id ORDER BY id DESC"
        of_line = f"SELECT 1 FROM lots WHERE ended_at IS NULL AND simulated = ?2 AND ifnull(({last_line}), ?1) = ?1"
        return database.execute(of_line, (storable(line), simulated)).fetchone() is not None


def find_lot(database: sqlite3.Connection, name: str | None) -> sqlite3.Row:
    """The lot of that name, or the newest that has items."""
    key = lot_key(name or "")
    where, values = ("WHERE id IN (SELECT lot FROM setups)", ()) if name is None else ("WHERE key = ?", (key,))
    lot: sqlite3.Row | None = database.execute(f"{_LOTS} {where} {_NEWEST_FIRST} LIMIT 1", values).fetchone()
    if name is None and lot is None:
        raise SorterError("No lot has been sorted yet.")
    if lot is None:
        names = dict(map(tuple, database.execute("SELECT key, name FROM lots")))
        near = "".join(f"Did you mean {names[like]!r}? " for like in difflib.get_close_matches(key, names, 1))
        raise SorterError(f"There is no lot {name!r}. {near}`sorter lots` lists them.")
    if lot["removed_at"]:
        raise SorterError(
            f"Lot {lot['name']!r} was removed by an earlier version of sorter, to keep the records under their cap."
        )
    return lot


def entry_of(database: sqlite3.Connection, lot: sqlite3.Row, writer: WriterState) -> LotEntry:
    by_outcome = "SELECT outcome, sum(items) FROM counts JOIN setups ON id = setup WHERE lot = ? GROUP BY outcome"
    counts: dict[str, int] = dict(map(tuple, database.execute(by_outcome, (lot["id"],))))
    state: State = "removed" if lot["removed_at"] else "open" if lot["ended_at"] is None else "closed"
    if lot["ongoing"] and not writer.is_alive:
        state = "interrupted"
    _, unsorted = read_periods(database, lot, writer)
    return LotEntry(
        name=lot["name"],
        started_at=lot["started_at"],
        ended_at=lot["ended_at"],
        state=state,
        items=sum(counts.values()),
        ejected=counts.get("ejected", 0),
        escaped=counts.get("escaped", 0),
        unseen=math.ceil(lot["unseen_items"]),
        unrecorded=missing_of(lot, writer).items,
        unsorted_s=sum(period.seconds or 0 for period in unsorted),
        crashes=sum(period.seconds is None for period in unsorted),
        simulated=bool(lot["simulated"]),
        fines=lot["fines"],
        fines_mm2=lot["fines_mm2"],
    )


def missing_of(lot: sqlite3.Row, writer: WriterState) -> Missing:
    """What could not be written to disk."""
    missing = Missing(lot["lost_items"], lot["lost_events"])
    for name, unwritten in writer.missing.items():
        if lot_key(name) == lot["key"]:
            missing = missing.plus(*unwritten)
    return missing


def read_events(database: sqlite3.Connection, lot_id: int | None, limit: int) -> list[Event]:
    where, values = ("", ()) if lot_id is None else ("WHERE lot = ?", (lot_id,))
    newest = (
        f"SELECT *, (SELECT name FROM lots WHERE id = lot) AS name FROM ({_EVENTS}) {where} ORDER BY at DESC LIMIT ?"
    )
    rows = database.execute(newest, (*values, limit or -1))
    return [Event(row["at"], row["kind"], row["what"], _detail(row), row["name"]) for row in rows]


def _detail(event: sqlite3.Row) -> str:
    if event["kind"] != "change":
        return f"{event['first']} {event['second']}".strip()
    old, new = (_spoken(json.loads(event[side])) for side in ("first", "second"))
    return f"from {old} to {new}" + (f", by {event['changed_by']}" if event["changed_by"] else "")


def _spoken(value: Any) -> str:
    return "none" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
