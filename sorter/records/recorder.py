"""What the daemon tells the records. Any thread may call; no call waits for the disk. Times are time.monotonic()."""

import json
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from sorter.config.line import Line
from sorter.config.records import Records
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.items import Decisions
from sorter.records.database import reading
from sorter.records.entries import Alarm, Change, LotEnded, LotOpened, Period, Setup, checked_lot_name, lot_key
from sorter.records.writer import Writer

_SETUPS_KEPT = 1000  # for decisions that become final after a change


class Recorder:
    """There is at most one open lot. It stays open over a crash, and over an orderly stop if somebody named it."""

    def __init__(self, folder: Path, settings: Records) -> None:
        folder.mkdir(mode=0o750, parents=True, exist_ok=True)
        self._lock = threading.RLock()
        self._setups: dict[str, Setup] = {}  # by their settings' id, the oldest first
        self._sorting_since: tuple[float, float] | None = None  # by the wall clock, and by the monotonic one
        self._writer = Writer(folder, settings, lambda: self._sorting_so_far(ongoing=True))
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

    def status(self) -> dict[str, Any]:
        return {"lot": self.lot} | self._writer.status()

    def use(self, grader: Grader, line: Line, calibration: str | None = None) -> None:
        """Call before the pipeline uses the grader. Items that an earlier one decided are still put down to that."""
        setup = Setup(
            since_at=time.time(),
            product=grader.product,
            grades=grader.rules.grades,
            outlets=grader.rules.outlet_names,
            model_sha256=grader.digest,
            line=line,
            calibration=calibration,
        )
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

    def sorting(self, is_feeding: bool) -> None:
        with self._lock:
            if is_feeding and not self._sorting_since:
                self._open_lot()
                self._sorting_since = time.time(), time.monotonic()
            elif not is_feeding and (period := self._sorting_so_far(ongoing=False)):
                self._writer.put(period)
                self._sorting_since = None

    def unsorted(self, from_s: float, until_s: float, cause: str) -> None:
        """Product passed the ejectors unsorted."""
        from_at = time.time() + from_s - time.monotonic()
        with self._lock:
            self._writer.put(Period(self._open_lot(), from_at, "unsorted", cause, max(until_s - from_s, 0)))

    def alarm(self, code: str, cause: str, remedy: str, warning: bool = False) -> None:
        self._writer.put(Alarm(self.lot, time.time(), "warning" if warning else "alarm", code, cause, remedy))

    def change(self, what: str, old: Any, new: Any, by: str = "") -> None:
        old_json, new_json = (json.dumps(value, ensure_ascii=False, default=str) for value in (old, new))
        self._writer.put(Change(self.lot, time.time(), what, old_json, new_json, by))

    def start_lot(self, name: str | None = None, by: str = "") -> str:
        """End the open lot and start another. The name of an earlier lot continues that one."""
        chosen = _name_by_time() if name is None else checked_lot_name(name)
        with self._lock:
            old, was_sorting = self.lot, bool(self._sorting_since)
            self._end_lot()
            self._begin_lot(chosen, automatic=name is None)
            if old is None or lot_key(old) != lot_key(chosen):
                self.change("lot", old, chosen, by)
            self.sorting(was_sorting)
        return chosen

    def end_lot(self, by: str = "") -> None:
        """What is sorted from now on goes into a lot that is named by the time."""
        with self._lock:
            if self.lot is not None:
                was_sorting = bool(self._sorting_since)
                self.change("lot", self.lot, None, by)
                self._end_lot()
                self.sorting(was_sorting)

    def _open_lot(self) -> str:
        return self.lot or self._begin_lot(_name_by_time(), automatic=True)

    def _begin_lot(self, name: str, automatic: bool) -> str:
        self.lot, self._automatic = name, automatic
        self._writer.put(LotOpened(name, time.time(), automatic))
        return name

    def _end_lot(self) -> None:
        self.sorting(False)
        if self.lot is not None:
            self._writer.put(LotEnded(self.lot, time.time()))
        self.lot = None

    def _sorting_so_far(self, ongoing: bool) -> Period | None:
        with self._lock:
            if not self._sorting_since or self.lot is None:
                return None
            since_at, since_s = self._sorting_since
            return Period(self.lot, since_at, "sorting", "", time.monotonic() - since_s, ongoing)


def _name_by_time() -> str:
    return time.strftime("%Y-%m-%d-%H%M%S")
