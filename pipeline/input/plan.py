"""Looks at the input before any worker starts: its files, their format, one schema, and the shards."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa

from gramsift.pipeline.input import column_types, streams
from gramsift.pipeline.input.format_table import FORMATS
from gramsift.pipeline.input.formats.detect import common_format, format_of
from gramsift.pipeline.input.input_file import InputFile
from gramsift.pipeline.input.listing import find_files, without_links_to_others
from gramsift.pipeline.input.options import InputOptions
from gramsift.pipeline.input.reader import FileReader, Wanted
from gramsift.pipeline.input.shards import Shard, cut_evenly
from gramsift.transforms.core import files
from gramsift.transforms.core.errors import InputError, unknown_name

_SAMPLED_FILES = 8  # the others show only their first few rows, so that many files are planned quickly
_REQUESTS = 16  # at a time to an object store, where the cost is waiting


@dataclasses.dataclass(frozen=True)
class InputPlan:
    format: str
    files: list[InputFile]
    schema: pa.Schema  # of every batch of every shard
    shards: list[Shard]  # in the input's order
    label_names: list[str]  # of the labels 0, 1 and so on, where the files have them
    columns: list[str]  # all that were seen, wanted or not


def plan_input(options: InputOptions, wanted: Wanted, shard_bytes: int, workers: int) -> InputPlan:
    """Raises InputError for whatever can be seen to be wrong without reading all the rows."""
    for name in options.declared_types.keys() - wanted.names:
        raise InputError(f"--column-type: the job reads {unknown_name('column', name, wanted.names)}")
    listed = find_files(options.input)
    local = all(files.is_local(file.path) for file in listed)
    with ThreadPoolExecutor(_REQUESTS) as pool:
        each: Callable[..., Iterator[Any]] = map if local else pool.map
        probes = list(each(lambda file: format_of(file, options, wanted), listed))
        format = options.format or common_format(listed, [format for format, _ in probes], wanted)
        probe_of = dict(zip(listed, probes, strict=True))
        listed = without_links_to_others(listed, FORMATS[format].file_is_row)
        probes = list(map(probe_of.__getitem__, listed))
        spacing = math.ceil(len(listed) / _SAMPLED_FILES)
        readers = [
            FORMATS[format].reader_class()(file, options, compression, thorough=number % spacing == 0)
            for number, (file, (own_format, compression)) in enumerate(zip(listed, probes, strict=True))
            if own_format or FORMATS[format].file_is_row
        ]
        found = zip(readers, each(lambda reader: _inspect(reader, wanted), readers), strict=True)
        filled = [(reader, names) for reader, names in found if names is not None]
        if not filled:
            raise InputError(f"The input holds no rows: {', '.join(options.input)}")
        kinds = {name: _column_type(name, filled, wanted, options) for name in wanted.names}
        schema = pa.schema({name: kind for name, kind in kinds.items() if kind is not None})
        groups = cut_evenly([reader for reader, _ in filled], shard_bytes, workers, each)
    shards = [
        Shard(index, round(sum(file_range.size for file_range in ranges)), tuple(ranges), schema, wanted)
        for index, ranges in enumerate(groups)
    ]
    columns = dict.fromkeys(name for reader, names in filled for name in (*names, *reader.file.path_values()))
    return InputPlan(format, listed, schema, shards, _label_names([reader for reader, _ in filled]), list(columns))


def _label_names(readers: list[FileReader]) -> list[str]:
    named = {tuple(reader.label_names): reader.file.name for reader in readers if reader.label_names}
    longest = max(named, key=len, default=())
    for names in (names for names in named if names != longest[: len(names)]):
        raise InputError(
            f"{named[names]} and {named[longest]} number their classes differently, so their labels cannot be mixed."
        )
    return list(longest)


def _inspect(reader: FileReader, wanted: Wanted) -> list[str] | None:
    with streams.blaming(reader.file.name):
        return reader.inspect(wanted)


def _column_type(
    name: str, inspected: list[tuple[FileReader, list[str]]], wanted: Wanted, options: InputOptions
) -> pa.DataType | None:
    """The column's type in every batch, or None for an optional column that no file has."""
    kinds: dict[pa.DataType, str] = {}  # each with a file that has it
    for reader, _ in inspected:
        if name in reader.types:
            kinds.setdefault(column_types.plain_type(reader.types[name]), reader.file.name)
        elif name in (in_path := reader.file.path_values()):
            guessed = column_types.guess_type([in_path[name]])
            is_name = name in wanted.text or (
                name == wanted.label and guessed == pa.float64() and float(in_path[name] or 0) % 1
            )
            kinds.setdefault(column_types.STRING if is_name else guessed, reader.file.name)
    kind = column_types.common_type(kinds)
    if kind is None:
        where = " and ".join(f"{kind} in {path}" for kind, path in kinds.items())
        raise InputError(f"Column {name!r} holds {where}. No one type holds them all.")
    alias = options.declared_types.get(name)
    declared = column_types.plain_type(pa.type_for_alias(alias)) if alias else wanted.types.get(name)
    if declared and kind in (pa.null(), pa.large_list(pa.null())):
        kind = pa.large_list(declared) if column_types.is_list(kind) else declared
    known = bool(kinds or declared)

    stored = next((reader.stored_as[name] for reader, _ in inspected if name in reader.stored_as), name)
    for reader, names in inspected:
        if name not in reader.types and name in reader.file.path_values():
            continue
        related = reader.stored_as or not names or declared  # a file with other fields and none of ours is a stray
        if known and related and reader.expect(name, stored, kind):
            kind = pa.large_list(kind) if reader.only_lists and not column_types.is_list(kind) else kind
        elif name not in reader.types and name in wanted.required:
            missing = unknown_name("column", name, [*names, *reader.file.path_values()])
            if inner := [each for each in names if each.startswith(f"{name}.")]:
                raise InputError(
                    f"In {reader.file.name}, {name!r} holds objects. Name one of their fields: {inner[:20]}."
                )
            raise InputError(f"{reader.file.name} has {missing}{reader.missing_hint}")
    if declared:
        kind = pa.large_list(declared) if column_types.is_list(kind) else declared
    return column_types.type_for_role(name, kind, wanted) if known else None
