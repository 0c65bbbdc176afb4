"""Lines for the user."""

import sys
from typing import TextIO


def say(text: str, stream: TextIO | None = None) -> None:
    """A message may quote the user's data, which must not steer the terminal."""
    shown = "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text)
    print(shown, file=stream or sys.stderr, flush=True)
