"""Playing stored or rendered frames through a runner: as fast as they go, or at their own pace into a board."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from typing import Any

from sorter.capture.frame import FrameSource
from sorter.capture.pacing import paced
from sorter.capture.slices import sliced
from sorter.capture.thread import CaptureThread
from sorter.ejection.driver import BoardLink
from sorter.errors import SorterError
from sorter.pipeline import Pipeline
from sorter.runtime.runner import Runner, Step, steady_timing

_HEAD_START_S = 0.2  # for decoding to get ahead
_IDLE_S = 0.02


class Playback:
    """Iterate over it for the steps. With a connected `link` it arms the board, and its frames are paced."""

    def __init__(self, frames: FrameSource, pipeline: Pipeline, link: BoardLink | None = None, *, pace: bool = False):
        self.offset_s = 0.0  # the steps' times less the frames' own
        self.dropped = 0
        self._frames, self._link, self._paced = frames, link, pace or link is not None
        self.runner = Runner(pipeline, link, live=self._paced)

    def __iter__(self) -> Iterator[Step]:
        runner, damage = self.runner, None
        with ExitStack() as stack:
            stack.enter_context(steady_timing())
            capture = self._start(stack)
            try:
                yield from self._steps(capture)
            except SorterError as error:
                damage = error  # what was seen before a damaged frame still gets its outcome
            self.dropped = capture.dropped
            yield runner.flush()
            if self._link:
                self._link.drain()
                yield Step(None, None, runner.collect())
        if damage:
            raise damage

    def summary(self) -> dict[str, Any]:
        runner, grader = self.runner, self.runner.pipeline.grader
        return runner.tally.summary() | {
            "frames": runner.frames,
            "dropped_frames": self.dropped,
            "latency_ms": runner.latency.percentiles_ms(),
            "compute_s": round(runner.compute_s, 4),
            "paced": self._paced,
            "product": grader.product.name,
            "provider": grader.classifier.provider if grader.classifier else None,
        }

    def _start(self, stack: ExitStack) -> CaptureThread:
        lines_per_s = self.runner.pipeline.line.camera.lines_per_s
        ahead = stack.enter_context(CaptureThread(self._frames, live=False))
        if not self._paced:
            return ahead
        first = ahead.get()
        if self._link:
            self._link.clear_fault()
            self._link.arm()
            stack.callback(self._link.disarm)
        self.offset_s = time.monotonic() + _HEAD_START_S - (first.time_s if first else 0)
        frames = paced(sliced(chain([first] if first else [], ahead), lines_per_s), self.offset_s, lines_per_s)
        return stack.enter_context(CaptureThread(frames, live=True, depth=8))

    def _steps(self, capture: CaptureThread) -> Iterator[Step]:
        if not self._paced:
            yield from map(self.runner.step, sliced(capture, self.runner.pipeline.line.camera.lines_per_s))
            return
        while not capture.ended:
            if frame := capture.get(_IDLE_S):
                yield self.runner.step(frame)
            elif self._link:
                self._link.heartbeat()  # a recording may have longer gaps than the board allows
            if self._link and (fault := self._link.status.fault):
                raise SorterError(f"The board stopped: {fault.cause} {fault.remedy}")
