"""Child processes that cannot outlive their parent."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from typing import IO

_GRACE_SECONDS = 5
# A watcher waits on a pipe from the parent, then kills the process group. The pipe closes however the parent
# ends, SIGKILL included, which no handler in the parent could cover.
_WATCHED = 'exec 3<&0; (trap "" TERM; read _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'


def ending_of(status: int) -> str:
    if status == -signal.SIGKILL:
        return "was killed, perhaps for lack of memory"
    return f"ended on signal {-status}" if status < 0 else f"ended with status {status}"


class Child:
    """A command in a process group of its own, so that its own children end with it."""

    def __init__(self, command: Sequence[object], log: IO[str], env: Mapping[str, str] | None = None) -> None:
        self.process = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHED, "sh", *map(str, command)],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env={**os.environ, **(env or {})},
            start_new_session=True,
        )

    def ending(self) -> str | None:
        """How the command ended, or None while it runs."""
        status = self.process.poll()
        return None if status is None else ending_of(status)

    def stop(self) -> None:
        assert self.process.stdin
        if self.process.stdin.closed:
            return
        with self.process.stdin, contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(self.process.pid, signal.SIGTERM)
            self.process.wait(_GRACE_SECONDS)
        self.process.kill()
        self.process.wait()
