"""The thread that runs the model while the frame thread tracks the next frames."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from sorter.grading.card import Scores

Scorer = Callable[[], tuple[Scores, Scores]]


class Scored(NamedTuple):
    answers: tuple[Scores, Scores]
    started_s: float
    ended_s: float


class GradingThread:
    """It only runs the model. Each step of Python on it would fight the frame thread for the interpreter."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.on_scored: Callable[[], None] = lambda: None
        self._clock, self._thread = clock, ThreadPoolExecutor(1, "grading")

    def wake(self) -> None:
        """So that it exists before threads are given their priority."""
        self._thread.submit(int).result()

    def hand_over(self, scorer: Scorer) -> Future[Scored]:
        scoring = self._thread.submit(timed, scorer, self._clock)
        scoring.add_done_callback(lambda _: self.on_scored())
        return scoring


def timed(scorer: Scorer, clock: Callable[[], float]) -> Scored:
    started_s = clock()
    return Scored(scorer(), started_s, clock())
