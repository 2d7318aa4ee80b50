"""Line-scan frames in slices, so that an item need not wait for the end of its frame."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from sorter.capture.frame import Frame, FrameSource
from sorter.config.sensor import Sensor
from sorter.items import Pixels

_MOST_REPEATS = 3  # in a row; then the camera is frozen
_ITEM_LEVELS = 30  # a bare belt varies less along the travel, and a codec may well give it twice alike


def sliced(frames: FrameSource, sensor: Sensor, together: int = 1) -> Iterator[Frame]:
    """Slices, or runs of them `together`, numbered so that a dropped frame leaves a gap. Area frames pass through."""
    rows, added = together * sensor.slice_rows, 0
    for frame in frames if sensor.shows_speed else _without_repeats(frames, rows):
        if len(frame.image) <= rows and not added:
            yield frame
            continue
        firsts = range(0, len(frame.image), rows)
        for sequence, first in enumerate(firsts, frame.sequence + added):
            time_s = frame.time_s + sensor.span_s(first)
            yield Frame(frame.image[first : first + rows], time_s, sequence, frame.conditions)
        added += len(firsts) - 1


def _without_repeats(frames: FrameSource, slice_rows: int) -> Iterator[Frame]:
    """A repeated frame would bring its items twice, so it counts as dropped."""
    before: Pixels | None = None
    repeats = 0
    for frame in frames:
        repeats = repeats + 1 if before is not None and _repeats(frame.image, before) else 0
        before = frame.image
        if not repeats:
            yield frame
        elif repeats > _MOST_REPEATS:
            yield replace(frame, image=frame.image[:slice_rows])  # the same slice each time, for the monitor to see


def _repeats(image: Pixels, before: Pixels) -> bool:
    if image.shape != before.shape or image[0].tobytes() != before[0].tobytes():
        return False  # one row settles nearly every frame
    return not cv2.norm(image, before, cv2.NORM_INF) and bool(np.ptp(image, axis=0).max() > _ITEM_LEVELS)
