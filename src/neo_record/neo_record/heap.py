"""Makes the C library give back what a take's buffers used.

By itself it keeps the largest use of each thread's heap, and takes are written by changing threads.
"""

import ctypes

_LIBC = ctypes.CDLL(None)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# Room for a flush of two hands' cameras, which would be slow if its pages were new every time.
_KEPT_BYTES = 16 << 20


def trim_heap() -> None:
    """Call from the thread that wrote the take."""
    _LIBC.malloc_trim(0)
    # That leaves the top of this thread's heap, which is cut back only as over 64 kB is freed.
    _LIBC.mallopt(_M_TRIM_THRESHOLD, 0)
    bytearray(100_000)
    # Once one threshold has been set, the library adjusts neither.
    _LIBC.mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
    _LIBC.mallopt(_M_MMAP_THRESHOLD, _KEPT_BYTES // 2)
