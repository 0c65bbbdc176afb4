"""The settings that say where the input is and how to read it."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from gramsift.pipeline.input.format_table import FORMATS
from gramsift.transforms.core.settings import declare
from gramsift.transforms.core.settings.declare import Declared, setting

COLUMN_TYPES = ("int64", "float32", "float64", "string")


def _character(value: Any) -> str:
    character = "\t" if value in ("tab", r"\t") else str(value)
    if len(character) != 1 or not character.isascii() or character in "\r\n\0":
        raise ValueError("one ASCII character")
    return character


def _quote(value: Any) -> str:
    return "none" if value == "none" else _character(value)


def _encoding(value: Any) -> str:
    try:
        "a".encode(declare.string(value))
    except LookupError:
        raise ValueError("the name of a text encoding, such as utf-8, cp1252 or utf-16") from None
    return str(value)


def _names(value: Any) -> tuple[str, ...]:
    listed = value if isinstance(value, list | tuple) else declare.string(value).split(",")
    names = [declare.string(name).strip() for name in listed]
    if len(set(names)) < len(names):
        raise ValueError("names that differ from each other")
    return tuple(names)


def _column_types(value: Any) -> tuple[str, ...]:
    pairs = declare.strings([f"{name}={kind}" for name, kind in value.items()] if isinstance(value, Mapping) else value)
    if any("=" not in pair or pair.rpartition("=")[2] not in COLUMN_TYPES for pair in pairs):
        raise ValueError("COLUMN=TYPE, with one of the types " + ", ".join(COLUMN_TYPES))
    return pairs


def _row_limit(value: Any) -> int:
    if not 1 <= declare.byte_size(value) <= 2**29:  # a block of rows must fit the 32-bit sizes of Arrow's parsers
        raise ValueError("a size of at most 512MiB")
    return declare.byte_size(value)


@dataclasses.dataclass(frozen=True)
class InputOptions(Declared):
    """Which files to read, how, and what to do with a bad row."""

    input: tuple[str, ...] = setting((), declare.strings, "a file, folder or glob, local or in a store", "PATH")
    format: str | None = setting(
        None, declare.one_of(*FORMATS), f"{', '.join(FORMATS)} (default: from the files)", "FORMAT"
    )
    delimiter: str | None = setting(None, _character, "between CSV cells, or 'tab' (default: from the header)", "CHAR")
    quote: str | None = setting(None, _quote, "around CSV cells, or 'none' (default: the double quote)", "CHAR")
    escape: str | None = setting(None, _character, "before a quote within a CSV cell (default: a second quote)", "CHAR")
    encoding: str = setting("utf-8", _encoding, "the encoding of text files", "NAME")
    columns: tuple[str, ...] = setting((), _names, "the names of the columns of a CSV file with no header", "A,B")
    column_type: tuple[str, ...] = setting(
        (), _column_types, f"read a column as {', '.join(COLUMN_TYPES)} (default: from the first rows)", "COLUMN=TYPE"
    )
    on_error: str = setting("stop", declare.one_of("stop", "skip"), "at a bad row: stop, or skip it", "ACTION")
    max_rejected: float = setting(0.01, declare.share, "fail if more than this share of rows is skipped", "SHARE")
    max_row_bytes: int = setting(16 * 2**20, _row_limit, "refuse a row that is larger than this", "SIZE")

    @property
    def declared_types(self) -> dict[str, str]:
        return {name: kind for name, _, kind in (pair.rpartition("=") for pair in self.column_type)}
