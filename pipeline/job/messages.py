"""What the user is told: our own lines, and Beam's log."""

import contextlib
import logging
import sys
from collections.abc import Iterator
from typing import TextIO

from gramsift.transforms.core.errors import printable


def say(text: str, stream: TextIO | None = None) -> None:
    """A message may quote the user's data, which must not steer the terminal."""
    shown = "\n".join(printable(line, len(line)) for line in text.split("\n"))
    # A job goes on when nobody listens, as after `2>&1 | head` or with its log on a full disk.
    with contextlib.nullcontext() if stream else contextlib.suppress(OSError):
        print(shown, file=stream or sys.stderr, flush=True)


@contextlib.contextmanager
def beams_log(shown: bool) -> Iterator[None]:
    """Where the root logger has no handler, Beam adds one for good. This one stands in for as long as the job runs."""
    root, handler = logging.getLogger(), logging.StreamHandler() if shown else logging.NullHandler()
    level = root.level
    if not root.handlers:
        root.addHandler(handler)
    root.setLevel(min(level, logging.INFO) if shown else level)
    try:
        yield
    finally:
        root.removeHandler(handler)
        root.setLevel(level)


class Advice(str):
    """A note on an exception that is meant for the user, unlike the notes of libraries."""
