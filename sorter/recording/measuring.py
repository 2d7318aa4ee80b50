"""Replaying for a lab: into a table where there is no line file, or into rows for a script."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, cast

from sorter.errors import SorterError
from sorter.items import Outcome, Reason
from sorter.recording.replay import ReplaySetup, counted, write_summary
from sorter.recording.sizes import SizeCollector
from sorter.rows import ReplayItem
from sorter.runtime.playback import Playback
from sorter.sizing.results import ReplayResults
from sorter.sizing.summary import Weighing
from sorter.spreadsheet import table_writer

_OF_SORTING = ("outcomes", "latency_ms", "paced")  # nothing is ejected


def measure_recording(
    setup: ReplaySetup, sizes: SizeCollector, out: Path, video: bool, on_frame: Callable[[int], None]
) -> dict[str, Any]:
    """Write items.csv and summary.json, also for the part before a damaged frame, and give the summary."""
    if (out / "shots.csv").exists():
        raise SorterError(f"{out} holds a sorted replay, whose lot goes with its items.csv. Change --out.")
    playback, complete = Playback(counted(setup.frames, on_frame), setup.pipeline, overlap=False), False
    left_out = _OF_SORTING if sizes.with_grades else (*_OF_SORTING, "grades")
    with ExitStack() as stack:
        write = stack.enter_context(table_writer(out / "items.csv", sizes.columns))
        annotated = None
        if video:
            from sorter.recording.annotate import AnnotatedVideo  # FFmpeg is slow to load

            annotated = stack.enter_context(AnnotatedVideo(out / "annotated.mp4", setup.pipeline.view))
        try:
            for step in playback:
                write(sizes.add(step))
                if annotated:
                    annotated.add(step)
            complete = True
        finally:
            played = {key: value for key, value in playback.summary().items() if key not in left_out}
            summary = write_summary(out, complete, played)
    return summary


def replay_results(name: str, setup: ReplaySetup, weighing: Weighing, with_grades: bool, sorts: bool) -> ReplayResults:
    playback, sizes = Playback(setup.frames, setup.pipeline, overlap=False), SizeCollector(setup.pipeline, with_grades)
    playback.runner = setup.runner or playback.runner
    rows: dict[int, dict[str, Any]] = {}
    for step in playback:
        rows |= {row[0]: dict(zip(sizes.columns, row, strict=True)) for row in sizes.add(step)}
        for decisions in step.final if sorts else ():
            for number, arrives_s, outcome, reason in decisions.items[
                ["id", "arrives_s", "outcome", "reason"]
            ].tolist():
                fate = {"arrives_s": round(arrives_s, 6), "outcome": Outcome(outcome).label}
                rows[number] |= fate | {"reason": Reason(reason).label}
    return sizes.results(name, playback.summary(), setup.notes, weighing, cast(list[ReplayItem], list(rows.values())))
