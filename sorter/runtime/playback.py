"""Playing stored or rendered frames through a runner: as fast as they go, or at their own pace into a board."""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from typing import Any

from sorter.capture.frame import Frame, FrameSource, Gaps
from sorter.capture.pacing import paced
from sorter.capture.sides import ready_to_sort
from sorter.capture.thread import CaptureThread
from sorter.ejection.driver import BoardLink
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.monitors.notices import Notice
from sorter.pipeline import Pipeline
from sorter.runtime.arming import armed, require_no_fault
from sorter.runtime.runner import Runner, Step
from sorter.runtime.steady import steady_timing
from sorter.runtime.trust import belt_reason

_HEAD_START_S = 0.2  # for decoding to get ahead
_IDLE_S = 0.02
_SAME_NOTICE_S = 5  # one that comes back within this is listed once
_SLICES_TOGETHER = 20  # with no deadline to meet, their items are graded in one batch


class Playback:
    """Iterate over it for the steps. With a connected `link` it arms the board, and its frames are paced.

    Without `overlap` it is slower, but each step has its images, and the pipeline is as that step left it.
    """

    def __init__(
        self,
        frames: FrameSource,
        pipeline: Pipeline,
        link: BoardLink | None = None,
        *,
        pace: bool = False,
        overlap: bool = True,
    ):
        self._overlap = overlap
        self.offset_s = 0.0  # the steps' times less the frames' own
        self._gaps = Gaps()
        self._notices: list[dict[str, Any]] = []
        self._stood_s: dict[str, float] = {}  # when each code last stood
        self._judged: Grader | None = None
        self._on_belt: Notice | None = None  # why the line would not have armed with that grader
        self._frames, self._link, self._paced = frames, link, pace or link is not None
        self.runner = Runner(pipeline, link, live=self._paced)

    def __iter__(self) -> Iterator[Step]:
        runner, damage = self.runner, None
        with ExitStack() as stack:
            stack.enter_context(steady_timing())
            try:
                yield from self._paced_steps(stack) if self._paced else self._unpaced_steps(stack)
            except SorterError as error:
                damage = error  # what was seen before a damaged frame still gets its outcome
            yield from runner.finish()
            yield runner.flush()
            if self._link:
                self._link.drain()
                yield Step(None, None, runner.collect())
        if damage:
            raise damage

    def summary(self) -> dict[str, Any]:
        runner, grader = self.runner, self.runner.pipeline.grader
        fines = runner.pipeline.view.tracker.fines
        return runner.tally.summary() | {
            "fines": {"count": fines.pieces, "area_mm2": round(fines.area_mm2, 1)},
            "frames": runner.frames,
            "dropped_frames": self._gaps.dropped,
            "blocked_frames": runner.blocked_frames,
            "latency_ms": runner.latency.percentiles_ms(),
            "compute_s": round(runner.compute_s, 4),
            "paced": self._paced,
            "product": grader.product.name,
            "provider": grader.classifier.provider if grader.classifier else None,
            "notices": self._notices,
        }

    def _start(self, frame: Frame) -> list[Step]:
        steps = self.runner.start(frame, overlap=self._overlap)
        self._list_notices()
        return steps

    def _list_notices(self) -> None:
        pipeline = self.runner.pipeline
        if pipeline.grader is not self._judged:
            self._judged = pipeline.grader
            self._on_belt = belt_reason(pipeline.line, [view.reference for view in pipeline.views], pipeline.grader)
        for notice in filter(None, (self._on_belt, *self.runner.monitors.notices)):
            time_s = self.runner.pipeline.now_s - self.offset_s
            if time_s - self._stood_s.get(notice.code, -math.inf) > _SAME_NOTICE_S:
                listed = {"code": notice.code, "level": notice.level, "time_s": round(time_s, 6)}
                if notice.since_s is not None:
                    listed["since_s"] = round(notice.since_s - self.offset_s, 6)
                self._notices.append(listed | {"cause": notice.cause, "remedy": notice.remedy})
            self._stood_s[notice.code] = time_s

    def _unpaced_steps(self, stack: ExitStack) -> Iterator[Step]:
        frames, line = self._frames, self.runner.pipeline.line
        if line.sensor.decoded_ahead:
            frames = stack.enter_context(CaptureThread(frames, live=False, depth=line.sensor.decoded_ahead))
        for frame in ready_to_sort(map(self._gaps.count, frames), line, _SLICES_TOGETHER):
            yield from self._start(frame)

    def _paced_steps(self, stack: ExitStack) -> Iterator[Step]:
        line, link = self.runner.pipeline.line, self._link
        ahead = stack.enter_context(CaptureThread(self._frames, live=False))
        if not (first := ahead.get()):
            return
        if link:
            stack.enter_context(armed(link, line, bench_test=True))
        self.offset_s = time.monotonic() + _HEAD_START_S - first.time_s
        frames = paced(ready_to_sort(chain([first], ahead), line), self.offset_s, *(side.sensor for side in line.sides))
        capture = stack.enter_context(CaptureThread(frames, live=True, depth=8 * len(line.sides)))
        self.runner.open_frames.on_scored = capture.wake
        while not capture.ended:
            if frame := capture.get(_IDLE_S):
                yield from self._start(self._gaps.count(frame))
            else:
                yield from self.runner.finish(wait=False)
            if link and not frame:
                link.heartbeat()  # a recording may have longer gaps than the board allows
            if link:
                require_no_fault(link)
