"""Going on when the database is deleted, renamed or replaced under its writer, which SQLite would not notice."""

import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sorter.records.database import FILE_NAME
from sorter.records.entries import LotOpened, lot_key
from sorter.records.lock import Missing, inode_at

_LOG_FILES = (f"{FILE_NAME}-wal", f"{FILE_NAME}-shm")
_HOLDINGS = """
    SELECT lost_items + (SELECT total(items) FROM counts JOIN setups ON id = setup WHERE lot = lots.id),
        lost_events + (SELECT count(*) FROM alarms WHERE lot = lots.id)
        + (SELECT count(*) FROM periods WHERE lot = lots.id AND kind != 'sorting')
    FROM lots WHERE key = ?
"""


class LeftBehind(NamedTuple):
    """The lot that was open, and what the moved database holds of it."""

    opened: LotOpened
    held: Missing

    def lacking_in(self, database: sqlite3.Connection) -> Missing:
        held = _holdings(database, self.opened.lot)
        return Missing(max(self.held.items - held.items, 0), max(self.held.events - held.events, 0))


class OpenFiles:
    """The files of a database that has just been opened and read."""

    def __init__(self, folder: Path) -> None:
        self._inodes = {path: inode_at(path) for path in (folder / name for name in (FILE_NAME, *_LOG_FILES))}

    @property
    def have_moved(self) -> bool:
        return any(inode_at(path) != inode for path, inode in self._inodes.items())

    def abandon(self, database: sqlite3.Connection) -> LeftBehind | None:
        """Close it so that a renamed file is whole by itself, and the next database does not inherit its log."""
        left = None
        if lot := database.execute("SELECT name, started_at, automatic FROM lots WHERE ended_at IS NULL").fetchone():
            left = LeftBehind(LotOpened(*lot), _holdings(database, lot[0]))
        is_read = False
        with suppress(sqlite3.OperationalError):  # on a full disk, closing a deleted file is what makes room
            database.execute("UPDATE periods SET ongoing = 0 WHERE ongoing")  # nothing has crashed
            is_read = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        if is_read:
            raise sqlite3.OperationalError("the database has been moved, and is still being read")
        database.close()
        for path, inode in self._inodes.items():
            if path.name in _LOG_FILES and inode_at(path) == inode:
                with suppress(OSError):
                    path.unlink()
        return left


def _holdings(database: sqlite3.Connection, lot: str) -> Missing:
    return Missing(*map(int, database.execute(_HOLDINGS, (lot_key(lot),)).fetchone() or ()))
