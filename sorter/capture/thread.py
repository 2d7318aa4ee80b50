"""The capture thread and its bounded queue."""

import threading
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Self

from sorter.capture.frame import Frame, FrameSource, Gaps

_JOIN_S = 1.0  # a camera's read can block for many seconds; the thread is then left to end by itself


class CaptureThread:
    """Reads a source ahead. When the queue is full a live source loses its oldest frame; a stored one waits.

    An `opposite` camera has a thread and a queue of its own, and its frames are marked with their side.
    """

    def __init__(self, source: FrameSource, *, live: bool, depth: int = 4, opposite: FrameSource | None = None) -> None:
        self.ended = False
        self._live = live
        sources = [source] if opposite is None else [source, opposite]
        self._queues: list[deque[Frame]] = [deque(maxlen=depth) for _ in sources]
        self._changed = threading.Condition()
        self._exhausted = self._closing = self._woken = False
        self._error: Exception | None = None
        self._gaps = Gaps()
        self._threads = [
            threading.Thread(target=self._read, args=(each, side), name="capture", daemon=True)
            for side, each in enumerate(sources)
        ]

    @property
    def dropped(self) -> int:
        """Frames lost by the source or by the queue."""
        return self._gaps.dropped

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join(_JOIN_S)

    def __iter__(self) -> Iterator[Frame]:
        while frame := self.get():
            yield frame

    def get(self, timeout_s: float | None = None) -> Frame | None:
        """The oldest frame, or None on a time-out, a `wake` or the end. A source's error comes after its frames."""
        with self._changed:
            self._changed.wait_for(lambda: any(self._queues) or self._exhausted or self._woken, timeout_s)
            self._woken = False
            if not any(self._queues):
                self.ended = self._exhausted
                if self._error:
                    raise self._error
                return None
            frame = min(filter(None, self._queues), key=lambda queue: queue[0].time_s).popleft()
            self._changed.notify_all()
        return self._gaps.count(frame)

    def wake(self) -> None:
        """From any thread."""
        with self._changed:
            self._woken = True
            self._changed.notify_all()

    def _read(self, source: FrameSource, side: int) -> None:
        frames, queue = iter(source), self._queues[side]
        try:
            for frame in frames:
                with self._changed:
                    self._changed.wait_for(lambda: self._live or self._closing or len(queue) != queue.maxlen)
                    if self._closing or self._exhausted:
                        break
                    queue.append(replace(frame, side=side) if side else frame)
                    self._changed.notify_all()
            if isinstance(frames, Generator):
                frames.close()
        except Exception as error:
            self._error = error
        finally:
            with self._changed:
                self._exhausted = True
                self._changed.notify_all()
