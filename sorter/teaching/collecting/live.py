"""Running one grade through the machine to teach it. No shot is ever sent."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

from sorter.capture.sides import ready_to_sort
from sorter.capture.thread import CaptureThread
from sorter.ejection.driver import BoardLink
from sorter.errors import SorterError
from sorter.pipeline import Pipeline
from sorter.runtime.arming import armed, require_no_fault
from sorter.runtime.devices import StandIns, capture_all, hold_devices, open_board
from sorter.runtime.machine import Machine
from sorter.runtime.runner import Runner, Step
from sorter.teaching.collecting.lesson import Lesson, no_grading
from sorter.teaching.collecting.open_lot import open_lots_recorder
from sorter.teaching.sets.teaching_set import check_scale
from sorter.vision.belt.background import Belts
from sorter.vision.belt.learning import learn_background

_FIRST_ITEM_S = 60
_FRAME_WAIT_S = 5


def teach_live(
    lesson: Lesson, machine: Machine, stand_ins: StandIns, data: Path, idle_s: float, on_ready: Callable[[], None]
) -> None:
    """Until the lesson is full, or no item has come for `idle_s`. With no board in the line file, feed by hand."""
    line, link = machine.line, None
    check_scale(lesson.folder, line.camera.mm_per_px)
    with ExitStack() as stack:
        stack.enter_context(hold_devices(line, machine.path))
        records = stack.enter_context(open_lots_recorder(data, line))
        if line.board.port:
            link = stack.enter_context(stack.enter_context(open_board(line, stand_ins)))
            link.set_outputs(light=True)
        feeding = False
        cameras, capture = stack.enter_context(capture_all(line, machine.path.parent, stand_ins, 16, lambda: feeding))
        belts = []
        for side, (own, camera) in enumerate(zip(machine.sides, cameras, strict=True)):
            own.require_fit(camera.settings)
            background = own.background or learn_background((each for each in capture if each.side == side), own.line)
            belts.append(Belts(background, background))
        # The runner has no link, so nothing can reach a valve.
        runner = Runner(Pipeline.of(line.sides, no_grading(machine), belts), live=False)
        if link:
            stack.enter_context(armed(link, line, feeder=True))
        feeding = True
        if records:
            records.teaching()
        on_ready()
        is_real = all(camera.real for camera in cameras)
        identity = machine.identity if is_real else None
        steps = _steps(capture, runner, link, idle_s)
        lesson.from_steps(steps, runner.pipeline.views, time.strftime("%Y%m%d-%H%M%S"), not is_real, identity)


def _steps(capture: CaptureThread, runner: Runner, link: BoardLink | None, idle_s: float) -> Iterator[Step]:
    until_s = time.monotonic() + max(_FIRST_ITEM_S, idle_s)
    while time.monotonic() < until_s:
        frame = capture.get(_FRAME_WAIT_S)
        if frame is None:
            if capture.ended:
                break
            raise SorterError("The camera has stopped giving frames. Check its cable, and teach the rest again.")
        for part in ready_to_sort([frame], runner.pipeline.line):
            step = runner.step(part)
            if step.settled:
                until_s = time.monotonic() + idle_s
            if link:
                link.heartbeat()
                require_no_fault(link)
            yield step
    yield runner.flush()
