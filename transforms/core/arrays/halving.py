"""Arrow refuses an array quickly but does not say where it failed, so halve the array until it does."""

from collections.abc import Callable

import pyarrow as pa


def find_failures(attempt: Callable[[pa.Array], object], values: pa.Array, first: int = 0) -> dict[int, str]:
    """The values that make a vectorized call fail, each with its message."""
    try:
        attempt(values)
    except ValueError as error:
        if len(values) <= 1:
            return {first: str(error)}
        half = len(values) // 2
        return find_failures(attempt, values[:half], first) | find_failures(attempt, values[half:], first + half)
    return {}
