"""The ring of recent frames, and recordings in the making. The frame thread only hands over references."""

import math
import threading
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from sorter.capture.frame import Frame
from sorter.daemon.camera import CameraState
from sorter.daemon.run import Run
from sorter.errors import SorterError
from sorter.recording.state import copy_state
from sorter.recording.store import ASKED_FOR, RecordingStore
from sorter.recording.writer import Checkpoint, Entry, RecordingWriter
from sorter.runtime.loaded_product import LoadedProduct
from sorter.runtime.machine import Machine
from sorter.runtime.runner import Step

_MOST_AT_ONCE = 2  # an operator's and an alarm's


@dataclass
class _RingPart:
    checkpoint: Checkpoint
    entries: list[Entry] = field(default_factory=list)
    size: int = 0
    began_s: float = math.inf


class Recordings:
    """A recording can begin only at a checkpoint, so the ring is two stretches that each begin with one."""

    def __init__(self, machine: Machine, camera: CameraState, folder: Path) -> None:
        self._machine, self._camera = machine, camera
        self._store = RecordingStore(folder, machine.line.records)
        settings = machine.line.supervision
        self._stretch_bytes, self._stretch_s = settings.ring_mb * 1e6 / 2, settings.ring_s / 2
        self._ring: deque[_RingPart] = deque(maxlen=2)
        self._lock = threading.Lock()
        self._asked: RecordingWriter | None = None  # by the operator
        self._writers: deque[RecordingWriter] = deque(maxlen=_MOST_AT_ONCE + 1)
        self._product: LoadedProduct | None = None
        self._awaits_state = False

    @property
    def problem(self) -> str | None:
        return self._writers[-1].problem if self._writers else None

    def begin(self, run: Run, product: LoadedProduct) -> None:
        """Before the frame thread has the run."""
        self._ring.clear()
        self._product, self._awaits_state, pipeline = product, False, run.runner.pipeline
        if self._stretch_bytes and self._stretch_s:
            self._ring.append(_RingPart(Checkpoint.of(pipeline, copy_state(pipeline.state()))))

    def wants_state_after(self, frame: Frame) -> bool:
        """If so, this frame's step must bring it."""
        if self._awaits_state:
            return False
        asked = self._asked
        self._awaits_state = bool(asked and not asked.begun) or self._is_full(frame.time_s, frame.image.nbytes)
        return self._awaits_state

    def add(self, run: Run, step: Step, product: LoadedProduct) -> None:
        self._product = product
        entry, asked = Entry.of(step, product), self._asked
        checkpoint = Checkpoint.of(run.runner.pipeline, step.state) if step.state else None
        self._awaits_state &= not checkpoint
        if asked and asked.begun:
            asked.add(entry)
        elif asked and checkpoint:
            asked.begin(checkpoint)
        if self._ring:
            stretch = self._ring[-1]
            stretch.entries.append(entry)
            if step.frame:
                stretch.size, stretch.began_s = stretch.size + entry.size, min(stretch.began_s, step.frame.time_s)
                if checkpoint and self._is_full(step.frame.time_s):
                    self._ring.append(_RingPart(checkpoint))

    def end(self, run: Run, flushed: Step) -> None:
        if self._product:
            self.add(run, flushed, self._product)
        with self._lock:
            if self._asked:
                self._asked.finish("The line stopped.")
            self._asked = None

    def record(self, run: Run | None, seconds: float) -> RecordingWriter:
        with self._lock:
            if run is None or run.ending:
                raise SorterError("The line is not running. Run `sorter start`, with --dry if nothing should fire.")
            if self._asked and not self._asked.done.is_set():
                raise SorterError("A recording is being made. Wait for it to end.")
            self._asked = self._new_writer(run, ASKED_FOR, seconds)
            return self._asked

    def save_ring(self, run: Run, code: str) -> None:
        stretches = list(self._ring)
        self._ring.clear()
        entries = [entry for stretch in stretches for entry in stretch.entries]
        writing = sum(not writer.done.is_set() for writer in self._writers)
        if any(entry.frame for entry in entries) and writing < _MOST_AT_ONCE:
            self._new_writer(run, code, math.inf).begin(stretches[0].checkpoint, entries)

    def close(self, timeout_s: float) -> None:
        for writer in list(self._writers):
            writer.finish("The daemon ended.")
            writer.done.wait(timeout_s)

    def _is_full(self, now_s: float, more_bytes: int = 0) -> bool:
        return any(
            stretch.size + more_bytes >= self._stretch_bytes or now_s - stretch.began_s >= self._stretch_s
            for stretch in list(self._ring)[-1:]
        )

    def _new_writer(self, run: Run, why: str, seconds: float) -> RecordingWriter:
        self._writers.append(
            writer := RecordingWriter(self._store, self._machine, self._camera.settings, run.runner, why, seconds)
        )
        return writer
