"""Making a run, and winding it up. The state machine says when."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple

from sorter.daemon import checks
from sorter.daemon.camera import CameraState
from sorter.daemon.frames import FrameLoop
from sorter.daemon.products import Products
from sorter.daemon.recordings import Recordings
from sorter.daemon.run import Run
from sorter.daemon.statistics import Statistics
from sorter.monitors.monitor import Duty
from sorter.monitors.notices import Notice
from sorter.pipeline import Pipeline
from sorter.runtime.devices import has_real_camera
from sorter.runtime.loaded_product import LoadedProduct
from sorter.runtime.machine import Machine
from sorter.runtime.runner import Runner, ShotLink
from sorter.runtime.trust import reasons_not_to_sort
from sorter.vision.belt.background import Background

_FLUSH_S = 0.5  # a hung pipeline never ends its run


class _Unsaved(NamedTuple):
    run: Run
    alarm_code: str
    latest_s: float


class Runs:
    def __init__(
        self,
        machine: Machine,
        cameras: Sequence[CameraState],
        frames: FrameLoop,
        products: Products,
        recordings: Recordings,
        statistics: Statistics,
        clock: Callable[[], float],
    ) -> None:
        self._machine, self._cameras, self._frames = machine, cameras, frames
        self._products, self._recordings, self._statistics = products, recordings, statistics
        self._clock = clock
        self._checker = ThreadPoolExecutor(1, "checks")
        self._unsaved: _Unsaved | None = None
        self._belts: list[Background] = []  # as the last start found them

    @property
    def product(self) -> LoadedProduct:
        return self._products.current

    @property
    def settled(self) -> bool:
        """Whether every item of the last run has its outcome, and its alarm's recording has been begun."""
        last = self._frames.run
        return not self._unsaved and (last is None or last.settled)

    def reasons_not_to_sort(self, product: LoadedProduct) -> list[Notice]:
        return reasons_not_to_sort(self._machine, product.grader, self._belts)

    def check(self) -> Future[Pipeline]:
        """The checks before arming, on a thread of their own."""
        return self._checker.submit(self._check)

    def make(self, pipeline: Pipeline, board: ShotLink | None, dry: bool) -> Run:
        """Without a board it is not armed, and so is dry."""
        statistics = self._statistics
        dry = dry or board is None
        runner = Runner(
            pipeline, board, live=True, dry=dry, tally=statistics.tally, latency=statistics.latency, clock=self._clock
        )
        runner.open_frames.start_thread()
        run = Run(runner, board is not None, [camera.losses for camera in self._cameras], self._clock())
        runner.monitors.duty = Duty(run.armed, expects_items=run.sorts and has_real_camera(self._machine.line))
        self._recordings.begin(run, self.product)
        return run

    def begin(self, run: Run) -> None:
        """Hand it to the frame thread."""
        run.started_s = run.progress_s = run.last_item_s = self._clock()
        self._frames.begin(run)

    def keep_last_frames(self, run: Run, alarm_code: str) -> None:
        self._unsaved = _Unsaved(run, alarm_code, self._clock() + _FLUSH_S)

    def tick(self) -> None:
        if (unsaved := self._unsaved) and (unsaved.run.ended or self._clock() > unsaved.latest_s):
            self._recordings.save_ring(unsaved.run, unsaved.alarm_code)
            self._unsaved = None

    def _check(self) -> Pipeline:
        last = self._frames.run
        drifted = [view.belt_colour for view in last.runner.pipeline.views] if last else []
        pipeline = checks.prepare(
            self._machine, self.product.grader, self._cameras, lambda side: closing(self._frames.sample(side)), drifted
        )
        for view, earlier in zip(pipeline.views, last.runner.pipeline.views if last else (), strict=False):
            view.blur.go_on_from(earlier.blur)
        self._belts = [view.reference for view in pipeline.views]
        return pipeline
