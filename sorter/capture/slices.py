"""Line-scan frames in slices, so that an item need not wait for the end of its frame."""

from collections.abc import Iterator

from sorter.capture.frame import Frame, FrameSource
from sorter.config.sensor import Sensor


def sliced(frames: FrameSource, sensor: Sensor, together: int = 1) -> Iterator[Frame]:
    """Slices, or runs of them `together`, numbered so that a dropped frame leaves a gap. Area frames pass through."""
    rows, added = together * sensor.slice_rows, 0
    for frame in frames:
        if len(frame.image) <= rows and not added:
            yield frame
            continue
        firsts = range(0, len(frame.image), rows)
        for sequence, first in enumerate(firsts, frame.sequence + added):
            time_s = frame.time_s + sensor.span_s(first)
            yield Frame(frame.image[first : first + rows], time_s, sequence, frame.conditions)
        added += len(firsts) - 1
