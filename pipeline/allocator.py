"""Sets up the memory allocator of a job's own process."""

import ctypes
import os
import platform

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8  # from glibc's malloc.h
_MOST_IDLE_BYTES = 1 << 30


def share_one_heap() -> None:
    """Lets each batch reuse what any thread or library has freed, which spares page faults and lowers the peak."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_ARENA_MAX, 1), (_MMAP_MAX, 0), (_TRIM_THRESHOLD, _MOST_IDLE_BYTES)):
            ctypes.CDLL(None).mallopt(option, value)
