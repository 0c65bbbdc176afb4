"""Folders that hold a table with a catalogue of its own, so that not every file in them is data."""

import collections
import dataclasses
import functools
import json
import os
import re
import tempfile
import urllib.parse
from collections.abc import Callable

import pyarrow as pa

from gramsift.pipeline.input.globs import matching_files
from gramsift.pipeline.input.input_file import InputFile
from gramsift.transforms.core import files
from gramsift.transforms.core.errors import InputError, printable, require_extra

_DELTA_LOG = "_delta_log"
_EXPORT = "Export its current rows to a folder of Parquet files, and read that."
_ICEBERG_METADATA = re.compile(r"(.*)/metadata/[^/]+\.metadata\.json")
_TOP = re.compile(r"/*|azfs://[^/]+/[^/]+|\w+:/*[^/]*")  # a folder with none above it
_HUGGING_FACE = ("state.json", "dataset_info.json", "dataset_dict.json")


def live_files(found: list[InputFile], pattern: str) -> list[InputFile]:
    """Those of the files that belong to their table now. The others hold rows that were deleted or have moved."""
    for file in found:
        if table := _ICEBERG_METADATA.fullmatch(files.absolute(file.path)):
            raise _unsupported(table[1], "an Iceberg table")

    @functools.cache
    def root_of(folder: str) -> str | None:
        try:
            return _delta_root(folder, root_of)
        except OSError:  # a user may read a folder and not those above it
            return None

    tables = collections.defaultdict(list)
    for file in _without_hugging_faces_own(found):
        folder = re.sub(r"(/[^/=]+=[^/]*)+$", "", os.path.dirname(files.absolute(file.path)))
        tables[root_of(folder) if file.path.endswith(".parquet") else None].append(file)
    others = tables.pop(None, [])
    return others + [file for root, own in tables.items() for file in _live_in_delta(str(root), own, pattern)]


def _unsupported(folder: str, what: str) -> InputError:
    return InputError(
        f"{folder} is {what}, whose files also hold deleted rows, and gramsift cannot tell which. {_EXPORT}"
    )


def _without_hugging_faces_own(found: list[InputFile]) -> list[InputFile]:
    """A folder from `save_to_disk` lists its data in state.json. Beside that may lie the caches of `map`."""
    paths = {file.path for file in found}
    data: dict[str, set[str]] = {}
    for folder in {os.path.dirname(path) for path in paths if path.endswith(".arrow")}:
        if files.exists(state := files.join(folder, _HUGGING_FACE[0])):
            try:
                data[folder] = {each["filename"] for each in json.loads(files.read_bytes(state))["_data_files"]}
            except (ValueError, KeyError, TypeError):
                continue  # some other program's
    parents = set(map(os.path.dirname, data))

    def is_data(folder: str, name: str) -> bool:
        return name in data[folder] if folder in data else not (folder in parents and name in _HUGGING_FACE)

    return [file for file in found if is_data(*os.path.split(file.path))]


def _delta_root(folder: str, root_of: Callable[[str], str | None]) -> str | None:
    """The Delta table that a folder of Parquet files is part of. `root_of` is this function, with its answers kept."""
    parent = os.path.dirname(folder)
    if folder.endswith("/data") and matching_files(files.join(parent, "metadata", "*.metadata.json")):
        raise _unsupported(parent, "an Iceberg table")
    if files.exists(files.join(folder, ".hoodie")):
        raise _unsupported(folder, "a Hudi table")
    return (
        folder if files.exists(files.join(folder, _DELTA_LOG)) else None if _TOP.fullmatch(folder) else root_of(parent)
    )


def _live_in_delta(root: str, found: list[InputFile], pattern: str) -> list[InputFile]:
    require_extra("deltalake", "delta", f"The Delta table {root}")
    import deltalake

    # The library gets a copy of the log, and so needs no way of its own to reach the store.
    with tempfile.TemporaryDirectory() as copy:
        names = files.list_files(log := files.join(root, _DELTA_LOG))
        checkpoints = [name[:20] for name in names if re.fullmatch(r"\d{20}\.checkpoint\.parquet", name)]
        for name in (
            name for name in names if name[:20] >= max(checkpoints, default="") and name != "_last_checkpoint"
        ):
            files.write_bytes(os.path.join(copy, _DELTA_LOG, name), files.read_bytes(files.join(log, name)))
        try:
            table = deltalake.DeltaTable(copy)
            protocol, mapping = table.protocol(), table.metadata().configuration.get("delta.columnMapping.mode", "none")
            actions = pa.table(table.get_add_actions(flatten=True))
        except deltalake.exceptions.DeltaError as error:
            raise InputError(f"Cannot read the log of the Delta table {root}: {printable(str(error))}") from None
    if "deletionVectors" in (protocol.reader_features or ()):
        raise _unsupported(root, "a Delta table with deletion vectors")
    if mapping != "none":
        raise InputError(f"{root} is a Delta table with column mapping, which gramsift cannot read. {_EXPORT}")
    columns = {
        name.removeprefix("partition."): actions[name].cast(pa.string()).to_pylist()
        for name in actions.column_names
        if name.startswith("partition.")
    }
    live = {
        files.join(root, urllib.parse.unquote(path)): tuple((name, values[row]) for name, values in columns.items())
        for row, path in enumerate(actions["path"].to_pylist())
    }
    kept = [
        dataclasses.replace(file, partition=live[path]) for file in found if (path := files.absolute(file.path)) in live
    ]
    if f"{root}/".startswith(files.join(files.absolute(pattern), "")) and len(kept) < len(live):
        missing = min(live.keys() - {files.absolute(file.path) for file in kept})
        raise InputError(f"The log of the Delta table {root} names {missing}, which is not there.")
    return kept
