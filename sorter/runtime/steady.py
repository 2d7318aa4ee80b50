"""Settings of the interpreter and OpenCV for work with deadlines."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import cv2


@contextmanager
def steady_timing() -> Iterator[None]:
    """Keep the interpreter and OpenCV from stalling a frame. Enter it once everything is loaded."""
    switch_s, threads = sys.getswitchinterval(), cv2.getNumThreads()
    gc.freeze()  # or a full collection takes the whole budget
    sys.setswitchinterval(0.0002)  # or each numpy call may wait 5 ms for another thread to give the GIL back
    cv2.setNumThreads(1)  # waking its pool costs more than it saves on pictures this small
    try:
        yield
    finally:
        cv2.setNumThreads(threads)
        sys.setswitchinterval(switch_s)
        gc.unfreeze()
