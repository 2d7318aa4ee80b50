"""Settings of the interpreter and its libraries for work with deadlines."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
from threadpoolctl import threadpool_limits

from sorter.allocator import keep_freed_memory

_KEPT_BYTES = 2**25


@contextmanager
def steady_timing() -> Iterator[None]:
    """Keep the interpreter, OpenCV and numpy from stalling a frame. Enter it once everything is loaded."""
    switch_s, threads = sys.getswitchinterval(), cv2.getNumThreads()
    keep_freed_memory(_KEPT_BYTES)
    gc.freeze()  # or a full collection takes the whole budget
    sys.setswitchinterval(0.0002)  # or each numpy call may wait 5 ms for another thread to give the GIL back
    cv2.setNumThreads(1)  # waking its pool costs more than it saves on pictures this small
    try:
        with threadpool_limits(1, "blas"):  # after one large product, its threads spin on every core for 0.1 s
            yield
    finally:
        cv2.setNumThreads(threads)
        sys.setswitchinterval(switch_s)
        gc.unfreeze()
