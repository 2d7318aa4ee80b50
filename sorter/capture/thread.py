"""The capture thread and its bounded queue."""

import threading
from collections import deque
from collections.abc import Generator, Iterator
from typing import Self

from sorter.capture.frame import Frame, FrameSource, Gaps

_JOIN_S = 1.0  # a camera's read can block for many seconds; the thread is then left to end by itself


class CaptureThread:
    """Reads a source ahead. When the queue is full a live source loses its oldest frame; a stored one waits."""

    def __init__(self, source: FrameSource, *, live: bool, depth: int = 4) -> None:
        self.ended = False
        self._source, self._live = source, live
        self._queue: deque[Frame] = deque(maxlen=depth)
        self._changed = threading.Condition()
        self._exhausted = self._closing = False
        self._error: Exception | None = None
        self._gaps = Gaps()
        self._thread = threading.Thread(target=self._read, name="capture", daemon=True)

    @property
    def dropped(self) -> int:
        """Frames lost by the source or by the queue."""
        return self._gaps.dropped

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join(_JOIN_S)

    def __iter__(self) -> Iterator[Frame]:
        while frame := self.get():
            yield frame

    def get(self, timeout_s: float | None = None) -> Frame | None:
        """The next frame, or None on a time-out or at the end. The source's error is raised after its last frame."""
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._exhausted, timeout_s)
            if not self._queue:
                self.ended = self._exhausted
                if self._error:
                    raise self._error
                return None
            frame = self._queue.popleft()
            self._changed.notify_all()
        return self._gaps.count(frame)

    def _read(self) -> None:
        frames = iter(self._source)
        try:
            for frame in frames:
                with self._changed:
                    self._changed.wait_for(self._may_go_on)
                    if self._closing:
                        break
                    self._queue.append(frame)
                    self._changed.notify_all()
            if isinstance(frames, Generator):
                frames.close()
        except Exception as error:
            self._error = error
        finally:
            with self._changed:
                self._exhausted = True
                self._changed.notify_all()

    def _may_go_on(self) -> bool:
        return self._live or self._closing or len(self._queue) != self._queue.maxlen
