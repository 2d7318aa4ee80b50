"""What the daemon tells the records. Any thread may call; no call waits for the disk. Times are time.monotonic()."""

import itertools
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from sorter.config.line import Line
from sorter.config.records import Records
from sorter.errors import CodedError, SorterError
from sorter.grading.grader import Grader
from sorter.items import Decisions
from sorter.records.database import reading
from sorter.records.entries import (
    DRY_RUN,
    TEACHING,
    Alarm,
    FinesPassed,
    LotEnded,
    LotOpened,
    Period,
    PeriodKind,
    SettingChange,
    Setup,
    Unseen,
    checked_lot_name,
    lot_key,
)
from sorter.records.writer import Writer

_SETUPS_KEPT = 1000  # for decisions that become final after a change


class Recorder:
    """There is at most one open lot. It stays open over a crash, and over an orderly stop if somebody named it."""

    def __init__(self, folder: Path, settings: Records) -> None:
        self._lock = threading.RLock()
        self._setups: dict[str, Setup] = {}  # by their settings' id, the oldest first
        self._counts_as: tuple[tuple[PeriodKind, str], ...] = ()  # the kinds of period under way, with their causes
        self._since = 0.0, 0.0  # by the wall clock, and by the monotonic one
        self._writer = Writer(folder, settings, lambda: self._periods_so_far(ongoing=True))
        self.lot: str | None = None
        self._automatic = False
        with suppress(SorterError), reading(folder) as database:  # the writer reports a disk that fails
            if found := database.execute("SELECT name, automatic FROM lots WHERE ended_at IS NULL").fetchone():
                self.lot, self._automatic = found
        self._writer.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure and issubclass(failure, Exception):
            self._writer.close()  # a period of sorting stays unended, and so counts as interrupted
        else:
            self.close()

    def close(self) -> None:
        """Write what waits."""
        self.sorting(False)
        if self._automatic:
            self._end_lot()
        self._writer.close()

    @property
    def has_moved(self) -> bool:
        """Whether the database was moved or deleted since the last lot was started."""
        return self._writer.has_moved

    def status(self) -> dict[str, Any]:
        return {"lot": self.lot} | self._writer.status()

    def use(self, grader: Grader, line: Line, calibration: str | None = None, simulated: bool = False) -> None:
        """Call before the pipeline uses the grader. Items that an earlier one decided are still put down to that."""
        setup = Setup.of(grader, line, time.time(), calibration, simulated)
        with self._lock:
            self._setups.pop(grader.settings_id, None)
            self._setups[grader.settings_id] = setup
            if len(self._setups) > _SETUPS_KEPT:
                del self._setups[next(iter(self._setups))]

    def add(self, decisions: Decisions) -> None:
        """Decisions whose outcomes are final."""
        if len(decisions.items):
            with self._lock:
                self._writer.put_items(self._open_lot(), self._setups[decisions.settings_id], decisions)
                if decisions.move:
                    self._writer.put(SettingChange.of_move(self._open_lot(), time.time(), decisions.move))

    def sorting(self, is_feeding: bool, dry: bool = False) -> None:
        counts_as: list[tuple[PeriodKind, str]] = [("sorting", "")] if is_feeding else []
        if is_feeding and dry:
            counts_as.append(("unsorted", DRY_RUN))
        self._count_time_as(*counts_as)

    def teaching(self) -> None:
        """Product is fed past closed valves, until `sorting` or `close`."""
        self._count_time_as(("unsorted", TEACHING))

    def unseen(self, items: float) -> None:
        """About so many items went by in missing frames."""
        with self._lock:
            self._writer.put(Unseen(self._open_lot(), time.time(), items))

    def fines(self, pieces: int, area_mm2: float) -> None:
        with self._lock:
            self._writer.put(FinesPassed(self._open_lot(), time.time(), pieces, area_mm2))

    def unsorted(self, from_s: float, until_s: float, cause: str) -> None:
        """Product passed the ejectors unsorted."""
        from_at = time.time() + from_s - time.monotonic()
        with self._lock:
            self._writer.put(Period(self._open_lot(), from_at, "unsorted", cause, max(until_s - from_s, 0)))

    def alarm(self, code: str, cause: str, remedy: str, warning: bool = False) -> None:
        self._writer.put(Alarm(self.lot, time.time(), "warning" if warning else "alarm", code, cause, remedy))

    def change(self, what: str, old: Any, new: Any, by: str = "") -> None:
        self._writer.put(SettingChange.of(self.lot, time.time(), what, old, new, by))

    def start_lot(
        self, name: str | None = None, by: str = "", *, continues: bool = False, ends: str | None = None
    ) -> str:
        """End the open lot and start another, or continue an earlier one. `ends` must be the open lot, or empty."""
        with self._lock:
            self._require_open(ends)
            chosen = self._new_name() if name is None else checked_lot_name(name)
            old, counts_as = self.lot, self._counts_as
            is_open = lot_key(chosen) == lot_key(old or "")
            if not is_open:
                self._check_name(chosen, continues)
            self._end_lot()
            self._begin_lot(chosen, automatic=name is None)
            if not is_open:
                self.change("lot", old, chosen, by)
            self._count_time_as(*counts_as)
        return chosen

    def end_lot(self, by: str = "", name: str | None = None) -> None:
        """What is sorted from now on goes into a lot that is named by the time. `name` must be the open lot."""
        with self._lock:
            self._require_open(name)
            if self.lot is not None:
                counts_as = self._counts_as
                self.change("lot", self.lot, None, by)
                self._end_lot()
                self._count_time_as(*counts_as)

    def _require_open(self, name: str | None) -> None:
        if name is not None and lot_key(name) != lot_key(self.lot or ""):
            now = f"The open lot is {self.lot!r}" if self.lot else "No lot is open"
            raise CodedError(f"{now}, so nothing was changed. Check the lot, and try again.", "other-lot")

    def _check_name(self, name: str, continues: bool) -> None:
        is_earlier = lot_key(name) in self._writer.lot_keys
        if is_earlier and not continues:
            message = f"A lot called {name!r} has ended. Choose another name, or add to that lot with --continue."
            raise CodedError(message, "earlier-lot")
        if continues and not is_earlier:
            raise SorterError(f"There is no lot {name!r} to continue. `sorter lots` lists them.")

    def _new_name(self) -> str:
        """By the time, and numbered where the clock has shown that time before."""
        stamp = time.strftime("%Y-%m-%d-%H%M%S")
        names = itertools.chain([stamp], (f"{stamp}-{number}" for number in itertools.count(2)))
        return next(name for name in names if lot_key(name) not in self._writer.lot_keys)

    def _open_lot(self) -> str:
        return self.lot or self._begin_lot(self._new_name(), automatic=True)

    def _begin_lot(self, name: str, automatic: bool) -> str:
        self.lot, self._automatic = name, automatic
        self._writer.put(LotOpened(name, time.time(), automatic))
        return name

    def _end_lot(self) -> None:
        self.sorting(False)
        if self.lot is not None:
            self._writer.put(LotEnded(self.lot, time.time()))
        self.lot = None

    def _count_time_as(self, *counts_as: tuple[PeriodKind, str]) -> None:
        with self._lock:
            if counts_as == self._counts_as:
                return
            for period in self._periods_so_far(ongoing=False):
                self._writer.put(period)
            if counts_as:
                self._open_lot()
            self._counts_as, self._since = counts_as, (time.time(), time.monotonic())

    def _periods_so_far(self, ongoing: bool) -> list[Period]:
        with self._lock:
            if self.lot is None:
                return []
            since_at, since_s = self._since
            seconds = time.monotonic() - since_s
            return [Period(self.lot, since_at, kind, cause, seconds, ongoing) for kind, cause in self._counts_as]
