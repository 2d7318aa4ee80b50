"""The writer's lock file, which also holds a note of what the database lacks.

The note overwrites space that was taken beforehand, so it can be kept when the disk is full.
"""

import contextlib
import fcntl
import json
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self, get_args

from sorter.config.stored import overwrite_in_place
from sorter.errors import SorterError
from sorter.records.entries import Entry, TimelineEntry

_FILE_NAME = "records.lock"
_NOTE_BYTES = 65_536
_NOTED_LOTS, _NOTED_AT_EACH_END = 40, 50  # these fit the note, whatever the lots' names
_TIMELINE_KINDS = {kind.__name__: kind for kind in get_args(TimelineEntry)}


class Missing(NamedTuple):
    items: int = 0
    events: int = 0

    def plus(self, items: int, events: int) -> "Missing":
        return Missing(self.items + items, self.events + events)


class Note(NamedTuple):
    missing: dict[str, Missing]  # by the lot's name
    timeline: list[TimelineEntry]  # not yet in the database, the oldest first

    @classmethod
    def of(cls, missing: dict[str, Missing], unwritten: Iterable[Entry]) -> Self:
        """An entry that the note cannot hold is counted as missing."""
        timeline, left_out = [], []
        for entry in unwritten:
            if isinstance(entry, TimelineEntry):
                timeline.append(entry)
            else:
                left_out.append(entry.lot)
        # The first ones end what the database takes to be under way, and the last ones tell what is.
        middle = slice(_NOTED_AT_EACH_END, -_NOTED_AT_EACH_END)
        left_out += [entry.lot for entry in timeline[middle]]
        del timeline[middle]
        missing = dict(missing)
        for lot in filter(None, left_out):
            missing[lot] = missing.get(lot, Missing()).plus(0, 1)
        return cls(dict(list(missing.items())[:_NOTED_LOTS]), timeline)


class WriterState(NamedTuple):
    """What a reader can learn of the writer."""

    is_alive: bool
    missing: dict[str, Missing]  # by the lot's name


class WriterLock:
    def __init__(self, folder: Path) -> None:
        self._path = folder / _FILE_NAME
        self._file = self._acquire()
        self._noted: Note | None = None

    def renew(self) -> None:
        """Take it again if its file, or the whole folder, has been moved or deleted."""
        if not self._is_in_place():
            former, self._file, self._noted = self._file, self._acquire(), None
            os.close(former)

    def note(self, note: Note) -> None:
        if note != self._noted and self._is_in_place():
            timeline = [(type(entry).__name__, *entry) for entry in note.timeline]
            text = json.dumps([note.missing, timeline], ensure_ascii=False)
            with contextlib.suppress(OSError):  # the failure that it would tell of is logged and shown anyway
                overwrite_in_place(self._path, text.encode(), _NOTE_BYTES)
                self._noted = note

    def close(self) -> None:
        os.close(self._file)

    def _is_in_place(self) -> bool:
        return inode_at(self._path) == os.fstat(self._file).st_ino

    def _acquire(self) -> int:
        folder = self._path.parent
        folder.mkdir(mode=0o750, parents=True, exist_ok=True)
        file = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o644)
        give_up_s = time.monotonic() + 0.5  # a reader takes the lock for a moment, to see if it is held
        while not _try_lock(file, fcntl.LOCK_EX):
            if time.monotonic() > give_up_s:
                os.close(file)
                raise SorterError(f"Another sorter keeps its records in {folder}. Stop it, or choose another folder.")
            time.sleep(0.02)
        return file


def inode_at(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None


def writer_state(folder: Path) -> WriterState:
    return WriterState(writer_is_alive(folder), read_note(folder).missing)


def read_note(folder: Path) -> Note:
    try:
        fields = json.loads((folder / _FILE_NAME).read_bytes())
        missing, timeline = (fields, []) if isinstance(fields, dict) else fields  # 0.4.0 noted only the counts
        return Note(
            {lot: Missing(*counts) for lot, counts in missing.items()},
            [_TIMELINE_KINDS[kind](*values) for kind, *values in timeline],
        )
    except (FileNotFoundError, ValueError):  # a copied database, or a note that was never written
        return Note({}, [])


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
