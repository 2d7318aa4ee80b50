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
from sorter.items import Decisions, Reason, ShotResult
from sorter.pipeline import Pipeline
from sorter.recording import files
from sorter.recording.state import Arrays, save_state
from sorter.recording.store import RecordingStore, size_of
from sorter.recording.tables import Tables
from sorter.runtime.loaded_product import LoadedProduct
from sorter.runtime.machine import Machine
from sorter.runtime.runner import Runner, Step
from sorter.vision.belt.background import Belts

log = logging.getLogger(__name__)

_BACKLOG_BYTES = 120e6
_HURRY_BYTES = _BACKLOG_BYTES / 10
_LAST_RESULTS_S = 10
_NO_CROPS = np.empty((0, 0, 0, 3), np.uint8)
_UNFIRED = {Reason.REFUSED: ShotResult.REFUSED, Reason.UNCONFIRMED: ShotResult.UNCONFIRMED}


class Checkpoint(NamedTuple):
    state: Arrays
    belts: list[Belts]  # of each camera

    @classmethod
    def of(cls, pipeline: Pipeline, state: Arrays) -> Self:
        belts = [
            Belts(replace(view.reference, colour=view.belt_colour.copy()), view.reference) for view in pipeline.views
        ]
        return cls(state, belts)


class Entry(NamedTuple):
    frame: Frame | None  # None at the end of a run
    decided: Decisions | None
    product: LoadedProduct

    @classmethod
    def of(cls, step: Step, product: LoadedProduct) -> Self:
        return cls(step.frame, replace(step.decided, crops=_NO_CROPS) if step.decided else None, product)

    @property
    def size(self) -> int:
        return self.frame.image.nbytes if self.frame else 0


class RecordingWriter:
    def __init__(
        self, store: RecordingStore, machine: Machine, camera: dict[str, Any], runner: Runner, why: str, seconds: float
    ) -> None:
        self.begun = False
        self.done = threading.Event()
        self.path: Path | None = None
        self.problem: str | None = None
        self.manifest = files.RecordingManifest(
            made_at=now(),
            why=why,
            line=files.recorded_parts(machine.line),
            camera=camera,
            calibration=machine.calibration_identity,
            dry=runner.dry,
        )
        self._store, self._seconds, self._until_s = store, seconds, math.inf
        self._entries: queue.SimpleQueue[Checkpoint | Entry | None] = queue.SimpleQueue()
        self._added = self._written = 0  # bytes of frames
        self._finished = False
        self._product: LoadedProduct | None = None
        self._order: list[str] = []
        self._undecided: deque[Decisions] = deque()
        threading.Thread(target=self._write_or_report, args=(runner,), name="recording", daemon=True).start()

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
            path = self._store.open(self.manifest.why)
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
                self._store.close(path)
            self.done.set()

    def _write(self, path: Path, runner: Runner) -> None:
        no_room = (
            "There is no room on the disk, or within `records.max_disk_mb`. "
            f"Move recordings that you asked for out of {self._store.folder}, or raise that"
        )
        checkpoint = self._entries.get()
        if not isinstance(checkpoint, Checkpoint):
            raise OSError("The line stopped before its first frame")
        if not self._store.make_room(path, sum(array.nbytes for array in checkpoint.state.values())):
            raise OSError(no_room)
        save_state(checkpoint.state, path / files.STATE)
        sides = len(checkpoint.belts)
        for side, belts in enumerate(checkpoint.belts):
            files.save_belts(belts, files.side_folder(path, side))
        del checkpoint
        self._store.grew(path, size_of(path))
        (path / files.LIVE).mkdir()
        with files.FrameWriter(path, sides) as frames, Tables(path / files.LIVE, self.manifest.line) as tables:
            while isinstance(entry := self._entries.get(), Entry):
                if not self._store.make_room(path, entry.size):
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
        self.manifest.frames, self.manifest.order = frames.count, "".join(self._order)
        self.manifest.save(path)

    def _write_entry(self, path: Path, entry: Entry, frames: files.FrameWriter) -> None:
        if entry.product is not self._product:
            self._product, grader = entry.product, entry.product.grader
            digest = grader.digest
            self.manifest.products.append(
                files.RecordedProduct(
                    from_frame=frames.count, product=grader.product, typed=entry.product.typed, digest=digest
                )
            )
            if grader.classifier and digest and not (model := path / files.model_name(digest)).exists():
                self._store.grew(path, model.write_bytes(grader.classifier.content))
        if entry.frame:
            self._store.grew(path, frames.add(entry.frame, hurry=self._added - self._written > _HURRY_BYTES))
            self._written += entry.size
            if self.manifest.line.opposite_camera:
                self._order.append(str(entry.frame.side))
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
