"""A name for each column of a matrix, in a form that XGBoost accepts."""

from collections.abc import Iterable

# XGBoost refuses `[`, `]` and `<`, and character n-grams mark a word's edges with `<` and `>`.
_LOOKALIKES = str.maketrans("<>[]", "‹›⟦⟧")


def column_names(entries: list[str], oov_start: int, width: int) -> list[str]:
    """Of one vocabulary's ids."""
    free = [f"(free {index})" for index in range(oov_start - len(entries))]
    return [*entries, *free, *(f"(unknown {index})" for index in range(width - oov_start))]


def acceptable(names: Iterable[str]) -> list[str]:
    """A name that came before gets the number of its column added, since XGBoost also refuses repeats."""
    found: dict[str, None] = {}
    for name in names:
        name = name.translate(_LOOKALIKES)
        while name in found:
            name += f" #{len(found)}"
        found[name] = None
    return list(found)
