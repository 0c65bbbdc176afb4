"""Lines for the user."""

import contextlib
import sys
from typing import TextIO

from gramsift.transforms.core.errors import printable


def say(text: str, stream: TextIO | None = None) -> None:
    """A message may quote the user's data, which must not steer the terminal."""
    shown = "\n".join(printable(line, len(line)) for line in text.split("\n"))
    # A job goes on when nobody listens, as after `2>&1 | head` or with its log on a full disk.
    with contextlib.nullcontext() if stream else contextlib.suppress(OSError):
        print(shown, file=stream or sys.stderr, flush=True)
