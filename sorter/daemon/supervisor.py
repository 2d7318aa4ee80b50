"""The main thread's loop: it ticks the state machine, counts what was sorted, and answers to systemd and signals."""

import signal
import time
from collections import deque

from sorter.daemon import service
from sorter.daemon.frames import FrameLoop
from sorter.daemon.review import Review
from sorter.daemon.runs import Runs
from sorter.daemon.states import State, StateMachine
from sorter.daemon.statistics import Statistics
from sorter.daemon.status import StatusKeeper
from sorter.items import Decisions

_TICK_S, _COUNT_S, _NOTIFY_S = 0.02, 0.2, 0.5
_SETTLE_S = 2


class Supervisor:
    """The frame thread adds to `final`, and this empties it."""

    def __init__(
        self,
        states: StateMachine,
        runs: Runs,
        frames: FrameLoop,
        final: deque[Decisions],
        statistics: Statistics,
        review: Review,
        status: StatusKeeper,
    ) -> None:
        self._states, self._runs, self._frames, self._final = states, runs, frames, final
        self._statistics, self._review, self._status = statistics, review, status
        self._counted_s, self._notified_s = time.monotonic(), 0.0

    def run(self, signals: list[int]) -> None:
        """Until a signal has stopped the line in order, or a second one has come."""
        stopped_s = None
        while len(signals) < 2:
            self._frames.wake.wait(_TICK_S)
            self._frames.wake.clear()
            if signals:
                self._states.stop(signal.Signals(signals[0]).name)
            self._states.tick()
            now_s = time.monotonic()
            if now_s - self._counted_s >= _COUNT_S:
                self._count(now_s)
            if now_s - self._notified_s >= _NOTIFY_S:
                self._notify(now_s, ending=bool(signals))
            if signals and self._states.state in (State.STOPPED, State.FAULTED):
                stopped_s = stopped_s or now_s
                if self._runs.settled or now_s - stopped_s > _SETTLE_S:
                    self._count(time.monotonic())
                    return

    def _count(self, now_s: float) -> None:
        final = [self._final.popleft() for _ in range(len(self._final))]
        grader = self._runs.product.grader
        self._statistics.add(self._frames.run, final, now_s - self._counted_s, grader.product.grams_per_mm2)
        self._statistics.add_to_present(self._frames.run, final, grader, self._frames.dropped)
        self._review.add(final, grader)
        self._counted_s = now_s
        self._status.refresh()

    def _notify(self, now_s: float, ending: bool) -> None:
        # The watchdog hears only of a frame thread that still comes round.
        alive = "WATCHDOG=1\n" if self._frames.turned_s > self._notified_s else ""
        state = "STOPPING=1" if ending else f"STATUS={self._states.alarm or self._states.state}"
        service.notify(alive + state)
        self._notified_s = now_s
