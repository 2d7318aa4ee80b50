"""The checks before arming, which end in a pipeline that is ready to run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import cv2

from sorter.capture.frame import Frame
from sorter.config.line import Line
from sorter.daemon.camera import ReconnectingCamera
from sorter.ejection.planner import check_timing
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.items import Pixels
from sorter.monitors.light import PictureWatch, is_black
from sorter.monitors.notices import Notice, Refusal
from sorter.monitors.stopped_belt import BeltWatch
from sorter.pipeline import Pipeline
from sorter.runtime.machine import Machine
from sorter.vision.belt.background import Background
from sorter.vision.belt.learning import learn_background
from sorter.vision.belt.segmenter import BLOCKED, Segmenter

_RATE_TOLERANCE = 0.1
_FRAMES_A_HEARTBEAT = 2.5  # so that one dropped frame does not trip the board


class Prepared(NamedTuple):
    pipeline: Pipeline
    reference: Background  # as calibrated, or as learned at this start
    watch: PictureWatch
    belt: BeltWatch
    view_s: float  # how long an item is in the picture; 0 in line scan


def distrust(machine: Machine, grader: Grader, real_camera: bool) -> Notice | None:
    """Why this model may not fire valves at real product."""
    if not real_camera or grader.classifier is None:
        return None
    card, product = grader.classifier.card, grader.product
    if card.simulated:
        return Notice.of("model-simulated", product=product.name)
    if not machine.accepts(product, grader.classifier.digest, card.taught_on_machine):
        return Notice.of("model-untried", product=product.name)
    return None


def prepare(
    machine: Machine, grader: Grader, camera: ReconnectingCamera, frames: Iterator[Frame], drifted: Pixels | None
) -> Prepared:
    """Raises a Refusal. `drifted` is the background's colour as the last run left it."""
    line, first = machine.line, next(frames)
    with _refused_as("model-check"):
        if grader.classifier:
            grader.classifier.check()
    rows, columns = first.image.shape[:2]
    along_px = columns if line.transport.direction in ("left", "right") else rows
    view_s = 0 if line.camera.lines_per_s else along_px * line.camera.mm_per_px / 1000 / line.transport.speed_m_s
    rate = camera.rate_per_s or 0
    _check_rate(line, rate, view_s)
    if not line.camera.lines_per_s:
        rate = line.camera.frames_per_s or rate
        line = line.model_copy(update={"camera": line.camera.model_copy(update={"frames_per_s": rate})})
        with _refused_as("timing"):
            check_timing(line, 1 / rate)
    with _refused_as("calibration"):
        if misfits := machine.misfits(camera.settings):
            raise SorterError(" ".join(misfits))
        reference = machine.background or learn_background(frames, line)
        Segmenter(line, reference).check_size(first.image)
        watch = PictureWatch(reference, line.supervision)
    if machine.background is None and not reference.typical_area_px and is_black(reference):
        raise Refusal("no-light")
    if (light := watch.brightness(first.image)) < line.supervision.least_light:
        raise Refusal("light-failed", percent=round(100 * light))

    candidates = [reference]
    if machine.background and drifted is not None:
        candidates.append(replace(reference, colour=drifted))
    covered, background = min(((_covered(line, each, first), each) for each in candidates), key=lambda pair: pair[0])
    if covered > BLOCKED:
        raise Refusal("background", percent=round(100 * covered))
    pipeline = Pipeline(line, grader, background)
    return Prepared(pipeline, reference, watch, BeltWatch(pipeline), view_s)


def _check_rate(line: Line, measured: float, view_s: float) -> None:
    if lines_per_s := line.camera.lines_per_s:
        if abs(measured / lines_per_s - 1) > _RATE_TOLERANCE:
            raise Refusal("frame-rate", measured=round(measured), needed=round(lines_per_s), unit="lines")
        return
    least = max(_FRAMES_A_HEARTBEAT * 1000 / line.board.heartbeat_ms, 1 / view_s)
    typed = line.camera.frames_per_s or 0
    if measured < max(least, (1 - _RATE_TOLERANCE) * typed):
        raise Refusal("frame-rate", measured=round(measured, 1), needed=round(max(least, typed), 1), unit="frames")


def _covered(line: Line, background: Background, frame: Frame) -> float:
    if len(frame.image) < background.step:
        return 0
    mask = Segmenter(line, background).segment(frame.image, frame.time_s)[1]
    return cv2.countNonZero(mask) / mask.size


@contextmanager
def _refused_as(code: str) -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except SorterError as error:
        raise Refusal(code, detail=str(error)) from None
