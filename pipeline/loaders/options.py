"""The options that all loaders share."""

import dataclasses
import operator
from collections.abc import Sequence
from typing import Any

from gramsift.transforms.core.errors import InputError, unknown_name
from gramsift.transforms.core.settings import declare


def require_whole(name: str, value: Any, low: int) -> None:
    try:
        if operator.index(value) >= low:
            return
    except TypeError:
        pass
    raise InputError(f"{name} is {value!r}, but must be a whole number of at least {low}.")


@dataclasses.dataclass(frozen=True)
class LoaderOptions:
    """Which records to read, and in what order."""

    split: str | None = None  # "train" or "eval", for an output made with --holdout
    supervised: bool = False  # give (x, y) or (x, y, weight), and leave out rows with no label
    text: Sequence[str] | None = None  # the vocabularies to read; by default all
    numeric: Sequence[str] = ()  # kept columns to stack as further features
    numeric_dtype: str = "float32"
    keep: Sequence[str] | None = None  # kept columns to pass on as they are; by default all
    shuffle: bool = False
    seed: int = 0
    epoch: int = 0  # of the first pass; each pass adds one
    buffer: int | str = "64MiB"  # about this much is read, and shuffled, at once
    rank: int = 0
    world_size: int = 1
    equal_batches: bool = False  # the same number of batches on every rank

    @classmethod
    def parse(cls, options: dict[str, Any]) -> "LoaderOptions":
        """Takes its own from a loader's arguments, whose `unknown` must be empty."""
        known = [field.name for field in dataclasses.fields(cls)]
        for name in options["unknown"]:
            raise InputError(f"There is {unknown_name('option', name, known)}")
        return cls(**{name: options[name] for name in known})

    def __post_init__(self) -> None:
        for name, low in (("seed", 0), ("epoch", 0), ("rank", 0), ("world_size", 1)):
            require_whole(name, getattr(self, name), low)
        if self.rank >= self.world_size:
            raise InputError(f"rank is {self.rank}, but must be below world_size, which is {self.world_size}.")
        if self.numeric_dtype not in ("float32", "float64"):
            raise InputError(f'numeric_dtype is {self.numeric_dtype!r}, but must be "float32" or "float64".')

    @property
    def buffer_bytes(self) -> int:
        try:
            return declare.byte_size(self.buffer)
        except ValueError as error:
            raise InputError(f"buffer is {self.buffer!r}, but must be {error}.") from None
