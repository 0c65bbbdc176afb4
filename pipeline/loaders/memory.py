"""Refuses a dense array that cannot fit, before the system kills the process for it."""

import os
from pathlib import Path

from gramsift.transforms.core.errors import InputError

CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def require_memory(what: str, rows: int, columns: int, cell_bytes: int, advice: str) -> None:
    limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if CONTAINER_LIMIT.exists() and (text := CONTAINER_LIMIT.read_text().strip()).isdigit():
        limit = min(limit, int(text))
    needed = rows * columns * cell_bytes
    if needed > limit:
        raise InputError(
            f"{what} of {rows:,} × {columns:,} cells takes {needed / 2**30:,.1f} GiB, and this machine has "
            f"{limit / 2**30:,.1f} GiB of memory. {advice}"
        )
