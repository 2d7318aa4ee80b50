"""The wall time in which any of several threads is at work."""

import threading
from collections.abc import Callable


class BusyTime:
    """Each thread enters it while it works."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.total_s = 0.0
        self._clock, self._lock = clock, threading.Lock()
        self._at_work, self._since_s = 0, 0.0

    def __enter__(self) -> None:
        with self._lock:
            if not self._at_work:
                self._since_s = self._clock()
            self._at_work += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._at_work -= 1
            if not self._at_work:
                self.total_s += self._clock() - self._since_s
