import threading

import numpy as np
import pytest

from sorter.capture.frame import Frame
from sorter.capture.slices import sliced
from sorter.capture.thread import CaptureThread
from sorter.config.sensor import ScanSensor
from sorter.errors import SorterError


def frames(numbers, rows=1):
    return [Frame(np.zeros((rows, 2, 3), np.uint8), float(number), number) for number in numbers]


def test_a_live_source_loses_its_oldest_frames_and_they_are_counted():
    first_read, all_sent = threading.Event(), threading.Event()

    def camera():
        yield from frames([0])
        first_read.wait()
        yield from frames(range(1, 20))
        all_sent.set()

    with CaptureThread(camera(), live=True, depth=3) as capture:
        assert capture.get().sequence == 0
        first_read.set()
        assert all_sent.wait(30)
        assert [frame.sequence for frame in capture] == [17, 18, 19]
        assert capture.dropped == 16


def test_a_stored_source_loses_nothing_and_its_error_comes_last():
    def damaged():
        yield from frames(range(50))
        raise SorterError("cut short")

    seen = []
    with CaptureThread(damaged(), live=False, depth=2) as capture, pytest.raises(SorterError, match="cut short"):
        seen.extend(frame.sequence for frame in capture)
    assert seen == list(range(50))


def test_slices_last_at_most_5_ms_and_keep_a_gap():
    slices = list(sliced(frames([0, 1, 3], rows=12), ScanSensor(1000)))
    assert [len(each.image) for each in slices] == [5, 5, 2] * 3
    assert [each.sequence for each in slices] == [0, 1, 2, 3, 4, 5, 7, 8, 9]
    assert slices[4].time_s == pytest.approx(1.005)
