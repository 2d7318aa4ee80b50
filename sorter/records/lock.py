"""The writer's lock file, which also holds a note of what the database lacks.

The note overwrites space that was taken beforehand, so it can be kept when the disk is full.
"""

import contextlib
import fcntl
import json
import os
import time
from pathlib import Path
from typing import NamedTuple

from sorter.errors import SorterError

_FILE_NAME = "records.lock"
_NOTE_BYTES = 16_384
_NOTED_LOTS = 40  # fit the note, whatever their names


class Missing(NamedTuple):
    items: int = 0
    events: int = 0

    def plus(self, items: int, events: int) -> "Missing":
        return Missing(self.items + items, self.events + events)


class WriterState(NamedTuple):
    """What a reader can learn of the writer."""

    is_alive: bool
    missing: dict[str, Missing]  # by the lot's name


class WriterLock:
    def __init__(self, folder: Path) -> None:
        self._file = os.open(folder / _FILE_NAME, os.O_RDWR | os.O_CREAT, 0o644)
        self._noted: dict[str, Missing] | None = None
        give_up_s = time.monotonic() + 0.5  # a reader takes the lock for a moment, to see if it is held
        while not _try_lock(self._file, fcntl.LOCK_EX):
            if time.monotonic() > give_up_s:
                os.close(self._file)
                raise SorterError(f"Another sorter keeps its records in {folder}. Stop it, or choose another folder.")
            time.sleep(0.02)

    def note(self, missing: dict[str, Missing]) -> None:
        if missing != self._noted:
            text = json.dumps(dict(list(missing.items())[:_NOTED_LOTS]), ensure_ascii=False)
            with contextlib.suppress(OSError):  # the failure that it would tell of is logged and shown anyway
                os.pwrite(self._file, text.encode().ljust(_NOTE_BYTES), 0)
                self._noted = missing

    def close(self) -> None:
        os.close(self._file)


def writer_state(folder: Path) -> WriterState:
    return WriterState(writer_is_alive(folder), noted_missing(folder))


def noted_missing(folder: Path) -> dict[str, Missing]:
    """By the lot's name."""
    try:
        return {lot: Missing(*counts) for lot, counts in json.loads((folder / _FILE_NAME).read_bytes()).items()}
    except (FileNotFoundError, ValueError):  # a copied database, or a note that was never written
        return {}


def writer_is_alive(folder: Path) -> bool:
    try:
        with (folder / _FILE_NAME).open("rb") as file:
            return not _try_lock(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _try_lock(file: int, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
