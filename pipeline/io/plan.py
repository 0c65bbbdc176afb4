"""Looks at the input before any worker starts: its files, their format, one schema, and the shards."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from gramsift.pipeline.io import columns, streams
from gramsift.pipeline.io.formats.detect import SOURCES, common_format, format_of
from gramsift.pipeline.io.listing import InputFile, find_files
from gramsift.pipeline.io.options import InputOptions
from gramsift.pipeline.io.shards import Shard, cut_evenly
from gramsift.pipeline.io.source import Rejected, Source, Wanted
from gramsift.transforms.core import files
from gramsift.transforms.core.errors import InputError, unknown_name

__all__ = ["InputFile", "InputPlan", "Rejected", "Shard", "Wanted", "plan_input"]

_REQUESTS = 16  # at a time to an object store, where the cost is waiting


@dataclasses.dataclass(frozen=True)
class InputPlan:
    format: str
    files: list[InputFile]
    schema: pa.Schema  # of every batch of every shard
    shards: list[Shard]  # in the input's order


def plan_input(options: InputOptions, wanted: Wanted, shard_bytes: int, workers: int) -> InputPlan:
    """Raises InputError for whatever can be seen to be wrong without reading all the rows."""
    for name in options.declared_types.keys() - wanted.names:
        raise InputError(f"--column-type: the job reads {unknown_name('column', name, wanted.names)}")
    listed = find_files(options.input)
    local = all(files.is_local(file.path) for file in listed)
    with ThreadPoolExecutor(1 if local else _REQUESTS) as pool:
        probes = list(pool.map(lambda file: format_of(file, options), listed))
        format = options.format or common_format(listed, [format for format, _ in probes], wanted)
        sources = [
            SOURCES[format](file, options, compression)
            for file, (own_format, compression) in zip(listed, probes, strict=True)
            if own_format or format == "folders"  # there, an empty file is an empty text
        ]
        found = zip(sources, pool.map(lambda source: _inspect(source, wanted), sources), strict=True)
        filled = [(source, names) for source, names in found if names is not None]
        if not filled:
            raise InputError(f"The input holds no rows: {', '.join(options.input)}")
        schema = _schema(filled, wanted, options)
        groups = cut_evenly([source for source, _ in filled], shard_bytes, workers, pool)
    shards = [
        Shard(index, round(sum(piece.size for piece in pieces)), tuple(pieces), schema, wanted)
        for index, pieces in enumerate(groups)
    ]
    return InputPlan(format, listed, schema, shards)


def _inspect(source: Source, wanted: Wanted) -> list[str] | None:
    with streams.blaming(source.file.path):
        return source.inspect(wanted)


def _schema(inspected: list[tuple[Source, list[str]]], wanted: Wanted, options: InputOptions) -> pa.Schema:
    fields = {}
    for name in wanted.names:
        kinds: dict[pa.DataType, str] = {}  # each with a file that has it
        lacking = []
        for source, names in inspected:
            if name in source.types:
                kinds.setdefault(columns.plain_type(source.types[name]), source.file.path)
            elif name in (in_path := source.file.path_values()):
                kinds.setdefault(columns.guess_type([in_path[name]]), source.file.path)
            else:
                lacking.append((source, [*names, *in_path]))
        if lacking and name in wanted.required and not (kinds and lacking[0][0].schemaless):
            source, names = lacking[0]
            raise InputError(f"{source.file.path} has {unknown_name('column', name, names)}{source.missing_hint}")
        if not kinds:
            continue
        kind = columns.common_type(kinds)
        if kind is None:
            where = " and ".join(f"{kind} in {path}" for kind, path in kinds.items())
            raise InputError(f"Column {name!r} holds {where}. No one type holds them all.")
        if name in options.declared_types:
            declared = columns.plain_type(pa.type_for_alias(options.declared_types[name]))
            kind = pa.large_list(declared) if columns.is_list(kind) else declared
        fields[name] = columns.type_for_role(name, kind, wanted)
    return pa.schema(fields)
