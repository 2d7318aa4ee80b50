"""Playing stored frames as a camera would deliver them."""

import time
from collections.abc import Iterator
from dataclasses import replace

from sorter.capture.frame import Frame, FrameSource
from sorter.config.sensor import Sensor


def paced(frames: FrameSource, offset_s: float, *sensors: Sensor) -> Iterator[Frame]:
    """Each frame moved onto the monotonic clock by `offset_s`, and held back until its last row is due.

    There is a sensor for each side.
    """
    for frame in frames:
        time_s = frame.time_s + offset_s
        due_s = time_s + sensors[frame.side].span_s(len(frame.image) - 1)
        time.sleep(max(due_s - time.monotonic(), 0))
        yield replace(frame, time_s=time_s)
