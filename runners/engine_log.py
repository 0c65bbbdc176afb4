"""A file for all that an engine and its workers print."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from typing import IO

from gramsift.runners.failures import explain_failure
from gramsift.transforms.core.errors import InputError


@contextlib.contextmanager
def engine_log(say: Callable[[str], None]) -> Iterator[IO[str]]:
    """It is kept only if it may explain a failure."""
    handle, path = tempfile.mkstemp(prefix="gramsift-engine-", suffix=".log")
    os.close(handle)
    keep = False
    with open(path, "a", encoding="utf-8", errors="replace", buffering=1) as log:
        try:
            yield log
        except Exception as error:
            keep = os.path.getsize(path) > 0 and not isinstance(explain_failure(error), InputError)
            raise
        finally:
            say(f"The engine's log is in {path}") if keep else os.remove(path)
