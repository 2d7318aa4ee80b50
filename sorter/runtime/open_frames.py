"""Frames that have been cut and are yet to be concluded, and the thread that runs the model on them meanwhile."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

from sorter.capture.frame import Conditions, Frame
from sorter.grading.card import Scores
from sorter.items import State
from sorter.pipeline import CutItems
from sorter.runtime.busy_time import BusyTime

StateCopier = Callable[[State], State]


class TimedScores(NamedTuple):
    answers: tuple[Scores, Scores]
    took_s: float


@dataclass(slots=True)
class OpenFrame:
    frame: Frame | None  # None at the end of a run
    batch: CutItems
    conditions: Conditions
    tracking_s: float
    cutting_s: float
    copy_state: StateCopier | None = None
    sighted_state: State | None = None
    scoring: Future[TimedScores] | None = None

    @property
    def recorded(self) -> Frame | None:
        """With the conditions that it is decided under."""
        if self.frame is None or self.frame.conditions is self.conditions:
            return self.frame
        return replace(self.frame, conditions=self.conditions)


class OpenFrames:
    """Each is given to `conclude` once, in order, by the thread that has `held`. `conclude` must not raise.

    On a `live` line the grading thread concludes what it has scored, so that no shot waits for a later frame's
    tracking. Stored frames are concluded by the frame thread alone, so that the monitors see the same in every replay.
    """

    def __init__(self, conclude: Callable[[OpenFrame], None], busy: BusyTime, *, live: bool) -> None:
        self.on_scored: Callable[[], None] = lambda: None  # called on the grading thread
        self.waiting: deque[OpenFrame] = deque()
        self._conclude, self._busy, self._live = conclude, busy, live
        self.held = threading.Lock()
        self._thread = ThreadPoolExecutor(1, "grading")

    def start_thread(self) -> None:
        """Now and not at its first use, so that it is there when threads are given their priority."""
        self._thread.submit(int).result()

    def hand_over(self, score: Callable[[], TimedScores]) -> None:
        """The newest frame's."""
        self.waiting[-1].scoring = scoring = self._thread.submit(self._score, score)
        scoring.add_done_callback(self._after_scoring)

    def conclude(self, but: int = 0) -> None:
        """All but so many of the newest. It waits for the model."""
        while len(self.waiting) > but:
            self._conclude(self.waiting.popleft())

    def conclude_scored(self) -> None:
        while self._live and self.waiting and ((scoring := self.waiting[0].scoring) is None or scoring.done()):
            self._conclude(self.waiting.popleft())

    def _score(self, score: Callable[[], TimedScores]) -> TimedScores:
        with self._busy:
            return score()

    def _after_scoring(self, _: Future[TimedScores]) -> None:
        # Whoever holds the lock may be waiting for this thread.
        if self._live and self.held.acquire(blocking=False):
            try:
                with self._busy:
                    self.conclude_scored()
            finally:
                self.held.release()
        self.on_scored()
