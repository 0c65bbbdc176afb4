"""Measures a whole process tree: wall time, CPU time and peak resident memory."""

import contextlib
import dataclasses
import itertools
import os
import re
import resource
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import psutil

GIB = 2**30
_SAMPLE_SECONDS = 0.05
_SAMPLES_PER_SEARCH = 10  # searching for children reads all of /proc, which takes time from the job


@dataclasses.dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    ended: str  # why it did not finish; empty if it did


def status_bytes(field: str, process: int | str = "self") -> int:
    return 1024 * int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{process}/status").read_text())[0])


def measure(
    command: Sequence[Any],
    cap_bytes: float = 20 * GIB,
    timeout: float = 3600,
    watch: Callable[[], None] = lambda: None,
    **popen: Any,
) -> Measurement:
    """Kills the tree past the cap or the timeout. `watch` is called with each sample."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    child = subprocess.Popen(list(map(str, command)), **popen)
    tree = [root := psutil.Process(child.pid)]
    peak, ended, samples = 0, "", itertools.count()
    while not (exited := os.wait4(child.pid, os.WNOHANG))[0]:
        with contextlib.suppress(psutil.Error):
            if next(samples) % _SAMPLES_PER_SEARCH == 0:
                tree = [root, *root.children(recursive=True)]
            tree = [process for process in tree if process.is_running()]
            peak = max(peak, sum(process.memory_info().rss for process in tree))
            if peak > cap_bytes or time.monotonic() - start > timeout:
                ended = "over the memory cap" if peak > cap_bytes else "timed out"
                for process in tree:
                    process.kill()
        watch()
        time.sleep(_SAMPLE_SECONDS)
    seconds, after = time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    child.returncode = os.waitstatus_to_exitcode(exited[1])
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    # The kernel's own high-water mark catches a peak between two samples. It starts from this process's size.
    if 1024 * exited[2].ru_maxrss > 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
        peak = max(peak, 1024 * exited[2].ru_maxrss)
    return Measurement(seconds, cpu, peak, ended or (f"exit status {child.returncode}" if child.returncode else ""))
