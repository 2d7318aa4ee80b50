"""Replaying a recording into tables."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

from sorter.capture.frame import FrameSource
from sorter.capture.recordings import Recording
from sorter.config.line import Line
from sorter.ejection.driver import BoardLink
from sorter.ejection.planner import check_timing
from sorter.grading.grader import Grader
from sorter.pipeline import Pipeline, outlets_on
from sorter.runtime.playback import Playback
from sorter.runtime.tables import Tables
from sorter.vision.background import Background
from sorter.vision.learning import learn_background

SUMMARY_VERSION = 1


def prepare(recording: Recording, line: Line, grader: Grader, background: Background | None = None) -> Pipeline:
    """A pipeline for this recording. With no background given, it learns one from the recording."""
    outlets_on(line, grader)
    if line.camera.kind == "area" and not line.camera.frames_per_s:
        times_s = [frame.time_s for frame in islice(recording, 3)]
        if len(times_s) > 1:
            period_s = min(times_s[1] - times_s[0], times_s[-1] - times_s[-2])
            line = line.model_copy(update={"camera": line.camera.model_copy(update={"frames_per_s": 1 / period_s})})
    check_timing(line)
    return Pipeline(line, grader, background or learn_background(recording, line))


def replay(
    frames: FrameSource,
    pipeline: Pipeline,
    out: Path,
    *,
    port: str | None = None,
    pace: bool = False,
    video: bool = False,
    on_frame: Callable[[], None] = lambda: None,
) -> dict[str, Any]:
    """Write items.csv, shots.csv and summary.json, also for the part before a damaged frame, and give the summary."""
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        link = stack.enter_context(BoardLink(pipeline.line, port)) if port else None
        playback = Playback(_counted(frames, on_frame), pipeline, link, pace=pace)
        tables = stack.enter_context(Tables(out, pipeline.line))
        annotated = None
        if video:
            from sorter.runtime.annotate import AnnotatedVideo  # FFmpeg is slow to load

            annotated = stack.enter_context(AnnotatedVideo(out / "annotated.mp4", pipeline))
        complete = False
        try:
            for step in playback:
                for decisions in step.final:
                    tables.add(decisions, playback.offset_s)
                if annotated:
                    annotated.add(step)
            complete = True
        finally:
            summary = {"version": SUMMARY_VERSION, "complete": complete} | playback.summary()
            if link:
                summary["monotonic_offset_s"] = playback.offset_s
            (out / "summary.json").write_text(json.dumps(summary, indent=2, ensure_ascii=False) + "\n", "utf-8")
    return summary


def _counted(frames: FrameSource, on_frame: Callable[[], None]) -> FrameSource:
    for frame in frames:
        yield frame
        on_frame()
