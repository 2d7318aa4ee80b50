"""How long a request that carries no time may have waited before this process read it."""

import time
from collections import deque
from collections.abc import Callable

BEAT_S = 0.02


class ArrivalClock:
    """A process that is awake reads a request within `beats` beats of its arrival.

    A paused process does not beat, so what it reads just after a pause is dated before the pause.
    """

    def __init__(self, beats: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._beats_s = deque([clock()], maxlen=beats)

    def beat(self) -> None:
        """The loop that takes requests in calls it every `BEAT_S`, or oftener."""
        now_s = self._clock()
        if now_s - self._beats_s[-1] >= BEAT_S:
            self._beats_s.append(now_s)

    @property
    def earliest_s(self) -> float:
        """The earliest that a request which is read now can have arrived."""
        return self._beats_s[0]
