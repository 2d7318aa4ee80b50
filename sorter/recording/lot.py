"""A replay's lot: the records that a daemon would have kept, in the replay's folder."""

import math
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from sorter.config.line import Line
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.items import Decisions
from sorter.recording.files import read_manifest
from sorter.records.batches import pack
from sorter.records.checking.asking import PICTURES_FOLDER
from sorter.records.checking.sampler import Sampler
from sorter.records.database import FILE_NAME, amending, reading
from sorter.records.entries import (
    MAX_NAME_LENGTH,
    Alarm,
    Entry,
    FinesPassed,
    LotEnded,
    LotOpened,
    Period,
    SettingChange,
    Setup,
    Unseen,
    storable,
)
from sorter.records.lock import Missing, WriterLock
from sorter.records.store import Store
from sorter.tracking.fines import Fines

_ITEMS_A_WRITE = 200_000


class ReplayLot:
    """It drops nothing and reads no clock: its times run from when the recording was made."""

    def __init__(self, recording: Path, folder: Path, line: Line, discard_answers: bool = False) -> None:
        manifest, path = read_manifest(recording), recording.resolve()
        printable = "".join(letter for letter in storable(path.name) if letter.isprintable())
        self.name = " ".join(printable[:MAX_NAME_LENGTH].split()) or "replay"
        self._folder, self._line, self._discard_answers = folder, line, discard_answers
        self._started_at = manifest.made_at.timestamp() if manifest else path.stat().st_mtime
        self._calibration = manifest.calibration if manifest else None
        camera = (manifest.line if manifest else line).camera
        self._simulated = camera.driver == "simulator" or path.with_name("truth.npz").exists()
        self._sampler = Sampler(line.records)
        self._setups: dict[str, Setup] = {}
        self._pieces: dict[Setup, list[bytes]] = {}
        self._entries: list[Entry] = [LotOpened(self.name, self._started_at, automatic=True)]
        self._items = self._waiting_items = 0
        self._first_s: float | None = None
        self._last_s = 0.0

    def __enter__(self) -> Self:
        self._folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            stack.callback(WriterLock(self._folder).close)
            self._remove_earlier()
            self._store = Store(self._folder, self._line.records)
            stack.callback(self._store.close)
            self._write()
            with amending(self._folder) as database:
                database.execute("UPDATE lots SET replayed = 1")
            self._closing = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def add(self, final: Sequence[Decisions], grader: Grader, now_s: float, may_wait: bool) -> None:
        """Call after each frame, with its grader. Unless it `may_wait` for the disk, all is held until the end."""
        if math.isfinite(now_s):
            self._first_s, self._last_s = now_s if self._first_s is None else self._first_s, now_s
        if grader.settings_id not in self._setups:
            since_at = self._started_at + self._seconds + 1e-3 * len(self._setups)
            setup = Setup.of(grader, self._line, since_at, self._calibration, self._simulated)
            self._setups[grader.settings_id] = setup
        for decisions in final:
            setup = self._setups[decisions.settings_id]
            self._sampler.offer(self.name, setup, decisions)
            self._pieces.setdefault(setup, []).append(decisions.items.tobytes())
            if decisions.move:
                self._entries.append(SettingChange.of_move(self.name, self._started_at + self._seconds, decisions.move))
            self._items += len(decisions.items)
            self._waiting_items += len(decisions.items)
        if may_wait and self._waiting_items >= _ITEMS_A_WRITE:
            self._write()

    def add_notices(self, listed: Sequence[dict[str, Any]], offset_s: float) -> None:
        """As the replay's summary lists them. The steps' times are `offset_s` later than theirs."""
        for notice in listed:
            at = self._started_at + notice["time_s"] + offset_s - (self._first_s or 0)
            self._entries.append(
                Alarm(self.name, at, notice["level"], notice["code"], notice["cause"], notice["remedy"])
            )
            if notice["level"] == "alarm" and "since_s" in notice:
                from_at = max(at - notice["time_s"] + notice["since_s"], self._started_at)
                seconds = at - from_at + self._line.run_out_s
                self._entries.append(Period(self.name, from_at, "unsorted", notice["code"], seconds))

    def end(self, blind_s: float, fines: Fines, is_complete: bool) -> None:
        """For `blind_s`, missing frames let items by unseen."""
        seconds, ended_at = self._seconds, self._started_at + self._seconds
        if blind_s and seconds:
            unseen = blind_s * self._items / max(seconds - blind_s, seconds / 10)
            self._entries.append(Unseen(self.name, ended_at, unseen))
        self._entries.append(FinesPassed(self.name, ended_at, *fines))
        self._entries += [Period(self.name, self._started_at, "sorting", "", seconds), LotEnded(self.name, ended_at)]
        self._write({} if is_complete else {self.name: Missing(events=1)})  # so that a part cannot pass for the whole

    @property
    def _seconds(self) -> float:
        return self._last_s - (self._first_s or 0)

    def _write(self, lost: dict[str, Missing] | None = None) -> None:
        clock_at = self._started_at - (self._first_s or 0)
        batches = [batch for setup, some in self._pieces.items() for batch in pack(self.name, setup, clock_at, some)]
        self._store.write(self._entries, batches, {}, lost or {}, self._sampler.waiting(clock_at))
        self._sampler.written()
        self._entries, self._pieces, self._waiting_items = [], {}, 0

    def _remove_earlier(self) -> None:
        path = self._folder / FILE_NAME
        if not path.exists() or not path.stat().st_size:
            return
        with reading(self._folder) as database:
            live_lots, answers, bin_samples = database.execute(
                "SELECT (SELECT count(*) FROM lots WHERE NOT replayed), (SELECT count(answer) FROM sampled_items), "
                "(SELECT count(*) FROM bin_samples)"
            ).fetchone()
        if live_lots:
            raise SorterError(f"{self._folder} holds a daemon's records, which a replay never replaces. Change --out.")
        if (answers or bin_samples) and not self._discard_answers:
            raise SorterError(
                f"{self._folder} holds an earlier replay with {answers:,} answers and {bin_samples} bin samples. "
                "Change --out, or give --discard-answers."
            )
        shutil.rmtree(self._folder / PICTURES_FOLDER, ignore_errors=True)
        for ending in ("-wal", "-shm", "-journal", ""):
            path.with_name(FILE_NAME + ending).unlink(missing_ok=True)
