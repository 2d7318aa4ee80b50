"""Filling a pool from a running line. The daemon only records, a few seconds at a time, and the rest is done here."""

import shutil
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from sorter.errors import SorterError
from sorter.runtime.control import Control
from sorter.teaching.collecting.lesson import Lesson, played_back
from sorter.teaching.labelling.adding import machine_of
from sorter.teaching.labelling.running import RunningProduct

POURED_PICTURES = 3000
_PIECE_S = 3
_LONGEST_S = 900


def pour(
    folder: Path,
    control: Control,
    running: RunningProduct,
    progress: Callable[[int, int], None],
    is_enough: Callable[[], bool],
) -> None:
    """Until the pool has its share, `is_enough` says so, or the line stops."""

    def record() -> Path:
        return Path(control.ask("record", seconds=_PIECE_S, by="teaching")["path"])

    lesson = Lesson(folder, None, POURED_PICTURES, lambda done, _: progress(done, POURED_PICTURES))
    source, until_s = running.poured_prefix + time.strftime("%Y%m%d-%H%M%S"), time.monotonic() + _LONGEST_S
    piece: Path | None = record()
    with ThreadPoolExecutor(1) as recorder:
        while piece:
            coming = None if is_enough() or time.monotonic() > until_s else recorder.submit(record)
            try:
                playback, views = played_back(piece, machine_of(piece))
                lesson.from_steps(playback, views, source, running.simulated, running.machine)
            finally:
                shutil.rmtree(piece, ignore_errors=True)
                piece = _recorded(coming)
            if piece and lesson.full:
                shutil.rmtree(piece, ignore_errors=True)
                piece = None
    if not lesson.kept:
        raise SorterError("No item was seen whole and alone. Check the feeder, the light and the background.")


def _recorded(coming: Future[Path] | None) -> Path | None:
    with suppress(SorterError):  # the line has stopped, which is one way to end
        return coming.result() if coming else None
    return None
