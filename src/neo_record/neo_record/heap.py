"""Makes the C library give back what a take's buffers used.

By itself it keeps each thread's largest use for good, and every take has new threads.
"""

import ctypes

_LIBC = ctypes.CDLL(None)
_M_ARENA_MAX = -8


def share_heap() -> None:
    """Call before any thread starts. Only the main thread's heap can be given back whole."""
    _LIBC.mallopt(_M_ARENA_MAX, 1)


def trim_heap() -> None:
    _LIBC.malloc_trim(0)
