"""Writing one recording, on a thread of its own. It never has a gap: if the disk cannot keep up, it ends."""

import logging
import math
import queue
import shutil
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from sorter.capture.frame import Frame
from sorter.config.calibration import now
from sorter.config.records import Records
from sorter.items import Decisions, Reason, ShotResult
from sorter.recording import files as recorded
from sorter.recording.state import Snapshot
from sorter.recording.tables import Tables
from sorter.runtime.loaded_product import LoadedProduct
from sorter.runtime.machine import Machine
from sorter.runtime.runner import Runner, Step
from sorter.vision.belt.background import Background

log = logging.getLogger(__name__)

OPERATORS = "record"
_BACKLOG_BYTES = 120e6
_HURRY_BYTES = _BACKLOG_BYTES / 10
_LAST_RESULTS_S = 10
_NO_CROPS = np.empty((0, 0, 0, 3), np.uint8)
_UNFIRED = {Reason.REFUSED: ShotResult.REFUSED, Reason.UNCONFIRMED: ShotResult.UNCONFIRMED}


class Checkpoint(NamedTuple):
    state: Snapshot
    background: Background


class Entry(NamedTuple):
    frame: Frame | None  # None at the end of a run
    decided: Decisions | None
    choice: LoadedProduct

    @classmethod
    def of(cls, step: Step, choice: LoadedProduct) -> Self:
        return cls(step.frame, replace(step.decided, crops=_NO_CROPS) if step.decided else None, choice)

    @property
    def size(self) -> int:
        return self.frame.image.nbytes if self.frame else 0


class RecordingStore:
    """The folder of recordings, kept within its share of the disk. Alarms' recordings go first, the oldest first."""

    def __init__(self, folder: Path, settings: Records) -> None:
        self.folder, self._settings = folder, settings
        self._lock = threading.Lock()
        self._sizes: dict[Path, int] = {}
        self._writing: set[Path] = set()

    def open(self, why: str) -> Path:
        with self._lock:
            self.folder.mkdir(exist_ok=True)
            stored = [path for path in self.folder.iterdir() if path.is_dir() and path.name[:4].isdecimal()]
            self._sizes = {path: self._sizes.get(path) or _size_of(path) for path in stored}
            path = self.folder / f"{time.strftime('%Y-%m-%d-%H%M%S')}.{int(time.time() % 1 * 1000):03}-{why}"
            path.mkdir()
            self._sizes[path] = 0
            self._writing.add(path)
            return path

    def make_room(self, path: Path, size: int) -> bool:
        """Whether `size` more bytes may be written."""
        with self._lock:
            while sum(self._sizes.values()) + size > self._settings.recordings_bytes:
                # An alarm's recording never displaces one that somebody asked for.
                old = [each for each in self._sizes.keys() - self._writing if _asked(path) or not _asked(each)]
                if not old:
                    return False
                oldest = min(old, key=lambda each: (_asked(each), each.name))
                log.info("Removing the recording %s, to stay within `records.max_disk_mb`.", oldest)
                shutil.rmtree(oldest, ignore_errors=True)
                del self._sizes[oldest]
            return shutil.disk_usage(path).free - size >= self._settings.keep_free_mb * 1e6

    def grew(self, path: Path, size: int) -> None:
        with self._lock:
            self._sizes[path] += size

    def close(self, path: Path) -> None:
        with self._lock:
            self._sizes[path] = _size_of(path)
            self._writing.discard(path)


class RecordingWriter:
    def __init__(
        self, shelf: RecordingStore, machine: Machine, camera: dict[str, Any], runner: Runner, why: str, seconds: float
    ) -> None:
        self.begun = False
        self.done = threading.Event()
        self.path: Path | None = None
        self.problem: str | None = None
        self.manifest = recorded.RecordingManifest(
            made_at=now(),
            why=why,
            line=recorded.sorting_parts(machine.line),
            camera=camera,
            calibration=machine.calibration_identity,
            dry=runner.dry,
        )
        self._shelf, self._seconds, self._until_s = shelf, seconds, math.inf
        self._entries: queue.SimpleQueue[Checkpoint | Entry | None] = queue.SimpleQueue()
        self._added = self._written = 0  # bytes of frames
        self._finished = False
        self._choice: LoadedProduct | None = None
        self._undecided: deque[Decisions] = deque()
        threading.Thread(target=self._write_or_report, args=(runner,), name="tape", daemon=True).start()

    def begin(self, checkpoint: Checkpoint, all_entries: Sequence[Entry] = ()) -> None:
        self.begun = True
        self._entries.put(checkpoint)
        for entry in all_entries:
            self._entries.put(entry)
        if all_entries:
            self.finish()

    def add(self, entry: Entry) -> None:
        if self._finished:
            return
        self._added += entry.size
        self._entries.put(entry)
        if entry.frame:
            self._until_s = min(self._until_s, entry.frame.time_s + self._seconds)
            if entry.frame.time_s >= self._until_s:
                self.finish()
        if self._added - self._written > _BACKLOG_BYTES:
            self.finish("The disk could not keep up with the camera.")

    def finish(self, cut_short: str | None = None) -> None:
        if not self._finished:
            self._finished, self.manifest.cut_short = True, cut_short
            self._entries.put(None)

    def _write_or_report(self, runner: Runner) -> None:
        path = None
        try:
            path = self._shelf.open(self.manifest.why)
            self._write(path, runner)
            self.path = path
            log.info("Recorded %d frames in %s. %s", self.manifest.frames, path, self.manifest.cut_short or "")
        except OSError as error:
            self.problem = f"{error.strerror or error}."
            if path:
                shutil.rmtree(path, ignore_errors=True)
        finally:
            self._finished, self._entries = True, queue.SimpleQueue()
            if path:
                self._shelf.close(path)
            self.done.set()

    def _write(self, path: Path, runner: Runner) -> None:
        no_room = "There is no room on the disk, or within `records.max_disk_mb`"
        checkpoint = self._entries.get()
        if not isinstance(checkpoint, Checkpoint):
            raise OSError("The line stopped before its first frame")
        if not self._shelf.make_room(path, sum(array.nbytes for array in checkpoint.state.arrays)):
            raise OSError(no_room)
        checkpoint.state.save(path / recorded.STATE)
        checkpoint.background.save(path / recorded.BACKGROUND)
        del checkpoint
        self._shelf.grew(path, _size_of(path))
        (path / recorded.LIVE).mkdir()
        with recorded.FrameWriter(path) as frames, Tables(path / recorded.LIVE, self.manifest.line) as tables:
            while isinstance(entry := self._entries.get(), Entry):
                if not self._shelf.make_room(path, entry.size):
                    self._finished, self.manifest.cut_short = True, f"{no_room}."
                    break
                self._write_entry(path, entry, frames)
                self._tabulate(tables, runner.last_final_id)
            deadline_s = time.monotonic() + _LAST_RESULTS_S
            while self._undecided and time.monotonic() < deadline_s:
                time.sleep(0.02)
                self._tabulate(tables, runner.last_final_id)
            self._tabulate(tables, math.inf)
        if not frames.count:
            raise OSError((self.manifest.cut_short or "It has no frames").rstrip("."))
        self.manifest.frames = frames.count
        self.manifest.save(path)

    def _write_entry(self, path: Path, entry: Entry, frames: recorded.FrameWriter) -> None:
        if entry.choice is not self._choice:
            self._choice, grader = entry.choice, entry.choice.grader
            digest = grader.classifier.digest if grader.classifier else None
            self.manifest.products.append(
                recorded.RecordedProduct(
                    from_frame=frames.count, product=grader.product, typed=entry.choice.typed, digest=digest
                )
            )
            if grader.classifier and digest and not (model := path / recorded.model_name(digest)).exists():
                self._shelf.grew(path, Path(shutil.copyfile(grader.classifier.path, model)).stat().st_size)
        if entry.frame:
            self._shelf.grew(path, frames.add(entry.frame, hurry=self._added - self._written > _HURRY_BYTES))
            self._written += entry.size
        else:
            self.manifest.flushed = True
        if entry.decided:
            self._undecided.append(entry.decided)

    def _tabulate(self, tables: Tables, last_final_id: float) -> None:
        while self._undecided and self._undecided[0].items["id"][-1] <= last_final_id:
            decisions = self._undecided.popleft()
            tables.add(decisions)
            for reason, result in _UNFIRED.items():
                ids = decisions.items["id"][decisions.items["reason"] == reason]
                self.manifest.unfired.update(dict.fromkeys(ids.tolist(), int(result)))


def _asked(path: Path) -> bool:
    return path.name.endswith(f"-{OPERATORS}")


def _size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
