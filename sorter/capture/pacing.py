"""Playing stored frames as a camera would deliver them."""

import time
from collections.abc import Iterator
from dataclasses import replace

from sorter.capture.frame import Frame, FrameSource


def paced(frames: FrameSource, offset_s: float, lines_per_s: float | None = None) -> Iterator[Frame]:
    """Each frame moved onto the monotonic clock by `offset_s`, and held back until its last row is due."""
    for frame in frames:
        time_s = frame.time_s + offset_s
        due_s = time_s + (len(frame.image) - 1) / lines_per_s if lines_per_s else time_s
        time.sleep(max(due_s - time.monotonic(), 0))
        yield replace(frame, time_s=time_s)
