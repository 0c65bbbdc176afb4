"""Sets up a job's process: its memory allocator, a quick import of Beam, and a quick exit."""

import atexit
import contextlib
import ctypes
import gc
import os
import platform
import sys
from collections.abc import Iterator

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8  # from glibc's malloc.h
_MOST_IDLE_BYTES = 1 << 30
# Beam, Arrow and Numba import each of these if they can, which doubles their time. A local job uses none.
_CLOUDS = ("apache_beam.io.gcp.", "apitools.", "azure.", "boto3.", "google.auth.", "google.cloud.")
_OPTIONAL = (*_CLOUDS, "bson.", "cffi.", "pandas.", "pymongo.")


def share_one_heap() -> None:
    """Lets each batch reuse what any thread or library has freed, which spares page faults and lowers the peak."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_ARENA_MAX, 1), (_MMAP_MAX, 0), (_TRIM_THRESHOLD, _MOST_IDLE_BYTES)):
            ctypes.CDLL(None).mallopt(option, value)


class _Hider:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if f"{name}.".startswith(_OPTIONAL):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def hide_optional_packages() -> None:
    """Only for a process that will run one local job and end: it can no longer reach a cloud."""
    sys.meta_path.insert(0, _Hider())


def end_quickly() -> None:
    """Spares the process a search for garbage as it exits."""
    atexit.register(gc.freeze)


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """Importing Beam makes millions of objects and no garbage, so collecting would only slow it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
