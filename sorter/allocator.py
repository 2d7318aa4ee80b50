"""Keeping freed memory for the next frame or training step."""

import ctypes
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4
_LARGEST_THRESHOLD = 2**25  # that glibc takes


def keep_freed_memory(most_bytes: int) -> None:
    """glibc hands large arrays back to the kernel, and faulting them in again is up to a quarter of the work."""
    if sys.platform == "linux":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, most_bytes)
        if most_bytes <= _LARGEST_THRESHOLD:
            mallopt(_M_MMAP_THRESHOLD, most_bytes)
        else:
            mallopt(_M_MMAP_MAX, 0)
