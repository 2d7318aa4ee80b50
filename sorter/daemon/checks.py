"""The checks before arming, which end in a pipeline that is ready to run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

import cv2

from sorter.capture.frame import Frame
from sorter.config.line import Line
from sorter.daemon.camera import CameraState
from sorter.ejection.planner import check_timing
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.items import Pixels
from sorter.monitors.notices import Refusal
from sorter.pipeline import Pipeline
from sorter.runtime.machine import Machine
from sorter.view import View
from sorter.vision.belt.background import Background, Belts
from sorter.vision.belt.learning import learn_background
from sorter.vision.belt.light_meter import is_black
from sorter.vision.belt.segmenter import BLOCKED, Segmenter

_RATE_TOLERANCE = 0.1
_FRAMES_A_HEARTBEAT = 2.5  # so that one dropped frame does not trip the board


def prepare(
    machine: Machine,
    grader: Grader,
    cameras: Sequence[CameraState],
    frames_of: Callable[[int], AbstractContextManager[Iterator[Frame]]],
    drifted: Sequence[Pixels] = (),
) -> Pipeline:
    """Raises a Refusal. `drifted` is the colour of each camera's background as the last run left it."""
    with _refused_as("model-check"):
        if grader.classifier:
            grader.classifier.check()
    lines, belts = [], []
    for side, (own, camera) in enumerate(zip(machine.sides, cameras, strict=True)):
        try:
            with frames_of(side) as frames:
                line, found = _check_camera(own, camera, frames, drifted[side] if drifted else None)
        except Refusal as refusal:
            raise Refusal(refusal.notice.code, **refusal.notice.of_side(side).parameters) from None
        lines.append(line)
        belts.append(found)
    return Pipeline.of(lines, grader, belts)


def _check_camera(
    machine: Machine, camera: CameraState, frames: Iterator[Frame], drifted: Pixels | None
) -> tuple[Line, Belts]:
    """Gives its line, with the frame rate that it has."""
    first = next(frames)
    _check_rate(machine.line, camera.rate_per_s or 0, first)
    line = machine.line.at_frame_rate(machine.line.sensor.rate_per_s or camera.rate_per_s)
    with _refused_as("timing"):
        check_timing(line, line.sensor.wait_s)
    with _refused_as("calibration"):
        machine.require_fit(camera.settings)
        reference = machine.background or learn_background(frames, line)
        view = View(line, reference)
        light = view.light_of(first)
    if machine.background is None and not reference.typical_area_px and is_black(reference):
        raise Refusal("no-light")
    if view.is_dark(first):
        raise Refusal("light-failed", percent=round(100 * light.darkest_zone))

    candidates = [reference]
    if machine.background and drifted is not None:
        candidates.append(replace(reference, colour=drifted))
    shares = [_covered(line, candidate, first) for candidate in candidates]
    covered = min(shares)
    if covered > BLOCKED:
        raise Refusal("background", percent=round(100 * covered))
    return line, Belts(candidates[shares.index(covered)], reference)


def _check_rate(line: Line, measured: float, frame: Frame) -> None:
    sensor, (rows, columns) = line.sensor, frame.image.shape[:2]
    typed = sensor.rate_per_s or 0
    if crossing_s := line.crossing_s(columns, rows):
        least = max(_FRAMES_A_HEARTBEAT * 1000 / line.board.heartbeat_ms, 1 / crossing_s)
        fits = measured >= max(least, (1 - _RATE_TOLERANCE) * typed)
    else:  # rows are placed by the typed rate, so too many are as wrong as too few
        least = typed
        fits = abs(measured / typed - 1) <= _RATE_TOLERANCE
    if not fits:
        needed = max(least, typed)
        raise Refusal("frame-rate", measured=round(measured, 1), needed=round(needed, 1), unit=sensor.rate_unit)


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
