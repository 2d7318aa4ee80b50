"""Replaying a recording into tables."""

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from sorter.capture.folder import UntimedError
from sorter.capture.frame import FrameSource
from sorter.capture.recordings import Recording, open_all_sides, open_recording
from sorter.capture.sides import BothSides
from sorter.config.line import Line
from sorter.config.product import Product, load_product
from sorter.ejection.driver import BoardLink
from sorter.ejection.planner import check_timing
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.monitors.notices import Notice
from sorter.pipeline import Pipeline, outlets_on
from sorter.recording.files import RecordedProduct, load_belts, read_manifest, side_folder, sorting_parts
from sorter.recording.lot import ReplayLot
from sorter.recording.rerun import Rerun, recorded_graders
from sorter.recording.tables import Tables
from sorter.runtime.machine import load_machine
from sorter.runtime.playback import Playback
from sorter.runtime.runner import Runner, Step
from sorter.tracking.frame_rate import estimate_frames_per_s
from sorter.vision.belt.background import Belts
from sorter.vision.belt.learning import learn_from_recording

SUMMARY_VERSION = 1


class ReplaySetup(NamedTuple):
    frames: Recording
    pipeline: Pipeline
    runner: Runner | None  # one that goes on from where the daemon was
    notes: list[str]


def set_up(
    path: Path, line_name: str | None, product_name: str | None, afresh: bool = False, opposite: Path | None = None
) -> ReplaySetup:
    """A daemon's recording is run as the line ran it, as far as the line and product given are the ones it had."""
    if not path.exists():
        raise SorterError(f"There is no recording {path}. Give a video file or a folder of frames.")
    manifest, machine = read_manifest(path), load_machine(line_name) if line_name else None
    recorded = manifest.products if manifest else []
    line = machine.line if machine else manifest.line if manifest else None
    if line is None or not (product_name or recorded):
        wanted = "--product" if line else "--line and --product"
        raise SorterError(
            f"{path} does not say how it should be sorted. Give {wanted}. "
            "Only to count and measure, give just --mm-per-px and --speed-m-s."
        )
    notes = list(machine.overruled) if machine else []
    belts: list[Belts | None] = machine.stored_belts if machine else [None] * len(line.sides)
    same_line = manifest is not None and bool(recorded) and sorting_parts(line) == sorting_parts(manifest.line)
    for side in range(min(len(manifest.line.sides), len(belts)) if manifest and recorded else 0):
        if same_line or belts[side] is None:
            belts[side] = load_belts(side_folder(path, side))
    if recorded and not same_line:
        notes.append("The line is not the one that was recorded, so the result may differ from the live run.")

    graders = {}
    if product_name:
        typed = load_product(product_name)
        given = Grader.load(machine.fit_product(typed) if machine else typed, line.grading)
        digest = given.digest
        graders = {0: given}
        if not afresh and any(_is_of(each, typed, digest) for each in recorded):
            graders = {}
        elif recorded and not afresh:
            notes.append("The product is not the one that was recorded, so grades may differ from the live run.")
    as_recorded = not graders
    graders = graders or recorded_graders(path, recorded, line.grading)
    if graders[0].lacks_evidence:
        notes.append(str(Notice.of("not-to-grade", product=graders[0].product.name)))

    try:
        order = manifest.order if manifest and same_line and not (afresh or opposite) else ""
        frames = open_all_sides(path, line, opposite, order)
    except UntimedError:
        nominal = line.at_frame_rate(60)
        if not (rate := estimate_frames_per_s(open_recording(path, nominal.camera), nominal)):
            raise
        notes.append(f"The frames have no times. At {line.transport.speed_m_s:g} m/s, they are {rate:.2f} a second.")
        line = line.at_frame_rate(rate)
        frames = open_all_sides(path, line, opposite)
    pipeline = prepare(frames, line, graders[0], belts)
    if manifest is None or afresh or opposite or not same_line:
        return ReplaySetup(frames, pipeline, None, notes)
    if not as_recorded:
        manifest = manifest.model_copy(update={"dry": False, "unfired": {}})
    elif manifest.dry:
        notes.append("This was a dry run, so it has no shots. Replay with --afresh to see what they would have been.")
    return ReplaySetup(frames, pipeline, Rerun(pipeline, path, manifest, graders), notes)


def _is_of(recorded: RecordedProduct, typed: Product, digest: str | None) -> bool:
    """The model may have moved since."""
    return recorded.digest == digest and recorded.typed.model_copy(update={"model": typed.model}) == typed


def prepare(recording: FrameSource, line: Line, grader: Grader, belts: Sequence[Belts | None] = ()) -> Pipeline:
    """A pipeline for this recording. A camera with no backgrounds given learns one from its frames."""
    outlets_on(line, grader)
    sources = recording.sources if isinstance(recording, BothSides) else [recording]
    lines, known = [], []
    for side, frames, given in zip_longest(line.sides, sources, belts):
        lines.append(_with_frame_rate(side, frames))
        check_timing(lines[-1])
        if given is None:
            learned = learn_from_recording(frames, lines[-1])
            given = Belts(learned, learned)
        known.append(given)
    return Pipeline.of(lines, grader, known)


def _with_frame_rate(line: Line, frames: FrameSource) -> Line:
    times_s = [frame.time_s for frame in islice(frames, 3)] if line.sensor.rate_per_s is None else []
    if len(times_s) < 2:
        return line
    return line.at_frame_rate(1 / min(times_s[1] - times_s[0], times_s[-1] - times_s[-2]))


def replay(
    frames: FrameSource,
    pipeline: Pipeline,
    out: Path,
    *,
    runner: Runner | None = None,
    port: str | None = None,
    pace: bool = False,
    video: bool = False,
    lot: ReplayLot | None = None,
    on_frame: Callable[[int], None] = lambda done: None,
    on_step: Callable[[Step], object] | None = None,
) -> dict[str, Any]:
    """Write items.csv, shots.csv and summary.json, also for the part before a damaged frame, and give the summary.

    `on_step` gets each step with its images.
    """
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        if lot:
            stack.enter_context(lot)
        link = stack.enter_context(BoardLink(pipeline.line, port)) if port else None
        playback = Playback(counted(frames, on_frame), pipeline, link, pace=pace, overlap=on_step is None)
        playback.runner = runner or playback.runner
        tables = stack.enter_context(Tables(out, pipeline.line))
        videos = []
        if video:
            from sorter.recording.annotate import AnnotatedVideo  # FFmpeg is slow to load

            named = zip(("annotated.mp4", "annotated-opposite.mp4"), pipeline.views, strict=False)
            videos = [stack.enter_context(AnnotatedVideo(out / name, view)) for name, view in named]
        complete, blind_before_s = False, pipeline.blind_s
        try:
            for step in playback:
                if lot:
                    lot.add(step.final, pipeline.grader, pipeline.now_s, may_wait=not (pace or link))
                for decisions in step.final:
                    tables.add(decisions, playback.offset_s)
                if videos:
                    videos[step.side].add(step)
                if on_step:
                    on_step(step)
            complete = True
        finally:
            clocks = {"monotonic_offset_s": playback.offset_s} if link else {}
            summary = write_summary(out, complete, playback.summary() | clocks)
            if lot:
                lot.add_notices(summary["notices"], playback.offset_s)
                lot.end(pipeline.blind_s - blind_before_s, pipeline.view.tracker.fines, complete)
    return summary


def write_summary(out: Path, complete: bool, played: dict[str, Any]) -> dict[str, Any]:
    summary = {"version": SUMMARY_VERSION, "complete": complete} | played
    (out / "summary.json").write_text(json.dumps(summary, indent=2, ensure_ascii=False) + "\n", "utf-8")
    return summary


def counted(frames: FrameSource, on_frame: Callable[[int], None]) -> FrameSource:
    for done, frame in enumerate(frames, 1):
        yield frame
        on_frame(done)
