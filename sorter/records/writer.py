"""The bounded queue between the sorting threads and the disk, and the thread that empties it."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sorter.config.records import Records
from sorter.errors import SorterError
from sorter.items import Decisions
from sorter.records.batches import ItemBatch, pack
from sorter.records.checking.sampler import Sampler
from sorter.records.entries import Entry, LotOpened, Period, Setup, after_a_crash, lot_key
from sorter.records.lock import Missing, Note, WriterLock, read_note
from sorter.records.moved import LeftBehind
from sorter.records.store import Offered, Store

WRITE_EVERY_S = 0.25
SAMPLED_PER_S = 1000  # compressing that many pictures takes about a seventh of a core
_EARLIEST = 0.8  # of that period
MAX_WAITING_ITEMS = 200_000  # 14 MB
MAX_WAITING_ENTRIES = 10_000
_MAX_WAITING_CROP_BYTES = 4_000_000
_BATCHES_A_WRITE, _ENTRIES_A_WRITE = 4, 500
_SLOW_AFTER_S = 3.0
_CLOSE_TIMEOUT_S = 10.0

log = logging.getLogger(__name__)


class Writer:
    """`ongoing` gives the periods under way. Nothing holds `_lock` while it touches the disk."""

    def __init__(self, folder: Path, settings: Records, ongoing: Callable[[], list[Period]]) -> None:
        self._folder, self._settings, self._ongoing = folder, settings, ongoing
        self._file_lock = WriterLock(folder)
        self._store: Store | None = None
        self.lot_keys: set[str] = set()  # of every lot, written or not
        self.has_moved = False  # the database, since the last lot was opened
        self._left_behind: LeftBehind | None = None
        try:
            self._open_store()
        except sqlite3.OperationalError:
            pass  # the thread tries again, and says why it cannot
        except SorterError:
            self._file_lock.close()
            raise
        self._lock = threading.Lock()
        self._entries: list[Entry] = []
        self._pieces: dict[tuple[str, Setup], list[bytes]] = {}
        self._offered: Offered = {}
        self._sampler = Sampler(settings, SAMPLED_PER_S)
        self._batches: list[ItemBatch] = []
        self._lost, timeline = read_note(folder)  # not yet in the database
        self._waiting_items = self._crop_bytes = self._lost_items = self._lost_events = 0
        self._failure: str | None = None
        self._tried_s = time.monotonic()
        self._closing, self._wake = False, threading.Event()
        for entry in after_a_crash(timeline):
            self.put(entry)
        self._thread = threading.Thread(target=self._run, name="records", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closing = True
        self._wake.set()
        self._thread.join(_CLOSE_TIMEOUT_S)
        if self._waiting_items or self._entries:
            log.error("%d items and %d events could not be recorded.", self._waiting_items, len(self._entries))

    def put(self, entry: Entry) -> None:
        with self._lock:
            if isinstance(entry, LotOpened):
                self.lot_keys.add(lot_key(entry.lot))
                self.has_moved = False
            if len(self._entries) < MAX_WAITING_ENTRIES:
                self._entries.append(entry)
            else:
                self._lose(entry.lot, events=1)

    def put_items(self, lot: str, setup: Setup, decisions: Decisions) -> None:
        count, crop_bytes = len(decisions.items), decisions.crops.nbytes
        with self._lock:
            if self._waiting_items + count > MAX_WAITING_ITEMS:
                self._lose(lot, items=count)
                return
            self._waiting_items += count
            self._pieces.setdefault((lot, setup), []).append(decisions.items.tobytes())
            if crop_bytes and self._crop_bytes < _MAX_WAITING_CROP_BYTES and self._settings.pictures_per_grade:
                self._crop_bytes += crop_bytes
                self._offered.setdefault((lot, setup), []).append(decisions)
        self._sampler.offer(lot, setup, decisions)
        # A frame has just ended, so a write that starts now has the GIL to itself until the next one.
        if time.monotonic() - self._tried_s > _EARLIEST * WRITE_EVERY_S:
            self._wake.set()

    def status(self) -> dict[str, Any]:
        is_slow = time.monotonic() - self._tried_s > _SLOW_AFTER_S
        slow = f"The disk under {self._folder} is too slow, and records wait in memory. Check the disk."
        return {
            "problem": self._failure or (slow if is_slow else None),
            "waiting_items": self._waiting_items,
            "lost_items": self._lost_items,
            "lost_events": self._lost_events,
        }

    def _lose(self, lot: str | None, items: int = 0, events: int = 0) -> None:
        self._lost_items += items
        self._lost_events += events
        if lot is not None:
            self._lost[lot] = self._lost.get(lot, Missing()).plus(items, events)

    def _open_store(self) -> Store:
        self._store = store = Store(self._folder, self._settings)
        self.lot_keys.update(store.lot_keys)
        return store

    def _store_in_place(self) -> Store:
        """The one that readers find. After a move it takes over the open lot, and counts what it lacks of it."""
        self._file_lock.renew()
        if self._store and self._store.has_moved:
            self._left_behind, self._store, self.has_moved = self._store.abandon(), None, True
            log.warning("The records in %s have been moved or deleted.", self._folder)
        store = self._store or self._open_store()
        if left := self._left_behind:
            lacking, self._left_behind = store.lacks(left), None
            with self._lock:
                self._entries.insert(0, left.opened)
                self._lose(left.opened.lot, *lacking)
        return store

    def _run(self) -> None:
        while True:
            is_last = self._closing
            self._write_waiting()
            if is_last:
                break
            self._wake.clear()
            if not self._closing:
                self._wake.wait(self._tried_s + WRITE_EVERY_S - time.monotonic())
        if self._store:
            self._store.close()
        self._file_lock.close()

    def _write_waiting(self) -> None:
        with self._lock:
            pieces, offered, self._pieces, self._offered, self._crop_bytes = self._pieces, self._offered, {}, {}, 0
        for (lot, setup), some in pieces.items():
            self._batches += pack(lot, setup, time.time() - time.monotonic(), some)
        try:
            while self._write_some(offered):
                offered = {}
        except (sqlite3.Error, OSError, SorterError) as error:
            failure = f"Cannot write the records in {self._folder}: {error}. Check the disk and `records.max_disk_mb`."
            if failure != self._failure:
                log.error("%s", failure)
            self._failure = failure
            self._file_lock.note(self._unwritten())
        else:
            if self._failure:
                log.warning(
                    "Records are written again. %d items have been lost since sorter started.", self._lost_items
                )
            self._failure = None
            self._file_lock.note(Note({}, []))

    def _write_some(self, offered: Offered) -> bool:
        """One transaction; true if more waits. What it fails to write stays in the queue."""
        self._tried_s = time.monotonic()
        store = self._store_in_place()
        ongoing = self._ongoing()  # first, so that the entry that ends this period is written after it
        with self._lock:
            entries, lost = self._entries[:_ENTRIES_A_WRITE], dict(self._lost)
        batches = self._batches[:_BATCHES_A_WRITE]
        winnings = self._sampler.waiting(time.time() - time.monotonic())
        try:
            store.write([*ongoing, *entries], batches, offered, lost, winnings)
            written = True
        except (ValueError, LookupError, TypeError, sqlite3.IntegrityError):
            log.exception("Some records were malformed, and are counted as lost.")
            written = False
        self._sampler.written()
        del self._batches[: len(batches)]
        with self._lock:
            del self._entries[: len(entries)]
            self._waiting_items -= sum(len(batch.rows) for batch in batches)
            if written:
                left = {lot: now.plus(*(-n for n in lost.get(lot, Missing()))) for lot, now in self._lost.items()}
                self._lost = {lot: missing for lot, missing in left.items() if any(missing)}
            else:
                for batch in batches:
                    self._lose(batch.lot, items=len(batch.rows))
                for entry in entries:
                    self._lose(entry.lot, events=1)
        return bool(self._batches) or (self._closing and self._sampler.has_new) or len(entries) == _ENTRIES_A_WRITE

    def _unwritten(self) -> Note:
        ongoing = self._ongoing()
        with self._lock:
            missing, entries = dict(self._lost), self._entries.copy()
        for batch in self._batches:
            missing[batch.lot] = missing.get(batch.lot, Missing()).plus(len(batch.rows), 0)
        ended_at = {entry.at for entry in entries if isinstance(entry, Period)}
        return Note.of(missing, entries + [period for period in ongoing if period.at not in ended_at])
