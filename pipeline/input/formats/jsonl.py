"""JSON lines. Arrow parses each block; one that it refuses is gone through line by line."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from gramsift.pipeline.input import column_types, streams
from gramsift.pipeline.input.formats.blocks import LATE_FIELD, Block, BlockReader, joined
from gramsift.pipeline.input.reader import RawRows, Wanted
from gramsift.transforms.core.errors import InputError, printable

_SCALARS = {str: column_types.STRING, int: pa.int64(), float: pa.float64(), bool: pa.bool_(), type(None): pa.null()}


def _fields(line: bytes) -> dict[str, Any]:
    """A line's values by dotted name. Raises ValueError with the cause."""

    def flatten(value: dict[str, Any], above: str) -> Iterator[tuple[str, Any]]:
        for key, inner in value.items():
            yield from flatten(inner, f"{above}{key}.") if isinstance(inner, dict) and inner else [(above + key, inner)]

    try:
        value = json.loads(line.decode())
        if not isinstance(value, dict):
            raise ValueError("it holds another kind of value")
        return dict(flatten(value, ""))
    except UnicodeDecodeError:
        raise ValueError(f"the line {streams.NOT_UTF8}") from None
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
        raise ValueError(f"the line is not one JSON object: {cause}") from None


def _type_of(value: Any) -> pa.DataType | None:
    """None for what is neither a scalar nor a list of scalars."""
    if not isinstance(value, list):
        return _SCALARS.get(type(value))
    kinds = {_SCALARS.get(type(item)) for item in value}
    inner = None if None in kinds else column_types.common_type(kinds)
    return None if inner is None else pa.large_list(inner)


def _fitted(value: Any, kind: pa.DataType) -> Any:
    """`value` as Arrow takes it for `kind`. Raises ValueError if that would lose something."""
    if value is None:
        return None
    if column_types.is_list(kind):
        return [_fitted(item, kind.value_type) for item in (value if isinstance(value, list) else [value])]
    if kind == column_types.STRING and not isinstance(value, list | dict):
        return (value if isinstance(value, str) else json.dumps(value)).encode()  # fails on half a surrogate pair
    if kind == pa.float64() and (type(value) is float or (type(value) is int and abs(value) < 2**1023)):
        return float(value)
    if kind == pa.int64() and type(value) in (int, float) and abs(value) < 2**63 and value == int(value):
        return int(value)
    if kind == pa.bool_() and type(value) is bool:
        return value
    raise ValueError


def _nested_schema(types: dict[str, pa.DataType]) -> list[pa.Field]:
    inner: dict[str, dict[str, pa.DataType]] = {}
    for name, kind in types.items():
        top, dot, rest = name.partition(".")
        if dot:
            inner.setdefault(top, {})[rest] = kind
    # Arrow's parser knows no large lists. A dotted name can be one key or several, so both are asked for.
    fields = [
        pa.field(name, pa.list_(kind.value_type) if column_types.is_list(kind) else kind)
        for name, kind in types.items()
    ]
    return fields + [pa.field(top, pa.struct(_nested_schema(rest))) for top, rest in inner.items() if top not in types]


def _pick(struct: pa.StructArray, name: str) -> pa.Array:
    whole, (top, dot, rest) = pc.struct_field(struct, [name]), name.partition(".")
    if not dot or not pa.types.is_struct(struct.type.field(top).type):
        return whole
    return pc.coalesce(whole, _pick(pc.struct_field(struct, [top]), rest))


class JsonReader(BlockReader):
    missing_hint = LATE_FIELD

    def inspect(self, wanted: Wanted) -> list[str] | None:
        if self.read_head().lstrip().startswith(b"["):
            raise InputError(f"{self.file.path} holds a JSON array, not one object a line. jq -c '.[]' converts it.")
        seen: dict[str, dict[pa.DataType, None]] = {}  # each field's types, in order of appearance
        first_fault, empty = None, True
        for block in self.samples():
            for row in self._filled(block).tolist():
                empty = False
                try:
                    for name, value in _fields(block.raw[row].as_py()).items():
                        if (kind := _type_of(value)) is not None:
                            seen.setdefault(name, {})[kind] = None
                except ValueError as error:
                    first_fault = first_fault or f"{self.file.path}, {block.place(row)}: {error}."
            self.stored_as = column_types.match_names(wanted.names, list(seen), self.file.path)
            self.types = {
                name: self._reading_type(name, list(seen[own]), wanted) for name, own in self.stored_as.items()
            }
            if all(self.types.get(name, pa.null()) != pa.null() for name in wanted.names):
                break
        if first_fault and not self.types:
            raise InputError(first_fault)
        return None if empty else list(seen)

    def _reading_type(self, name: str, kinds: list[pa.DataType], wanted: Wanted) -> pa.DataType:
        known = [kind.value_type if column_types.is_list(kind) else kind for kind in kinds]
        inner = column_types.common_type(known)
        declared = self.options.declared_types.get(name, "")
        if declared == "string" or name in wanted.text or inner is None:
            inner = column_types.STRING  # holds any scalar
        if inner == pa.int64() and (name == wanted.weight or declared.startswith("float")):
            inner = pa.float64()
        return pa.large_list(inner) if any(map(column_types.is_list, kinds)) else inner

    def expect(self, name: str, stored: str, kind: pa.DataType) -> bool:
        inner = kind.value_type if column_types.is_list(kind) else kind
        # A field that was only ever null in the samples may hold any scalar later.
        inner = {pa.null(): column_types.STRING, pa.float32(): pa.float64()}.get(inner, inner)
        self.types[name] = pa.large_list(inner) if column_types.is_list(kind) else inner
        self.stored_as.setdefault(name, stored)
        return True

    @staticmethod
    def _filled(block: Block) -> np.ndarray:
        blank = pc.ascii_is_space(block.raw.view(column_types.STRING))
        return np.flatnonzero(~blank.to_numpy(zero_copy_only=False))

    def read(self, start: int, stop: int | None) -> Iterator[RawRows]:
        types = {self.stored_as[name]: kind for name, kind in self.types.items()}
        for block in self.blocks(start, stop):
            kept, faults = self._filled(block), dict[int, str]()
            try:
                found = self._parse_block(block.raw if len(kept) == len(block.raw) else block.raw.take(kept), types)
            except ValueError:
                found = self._parse_lines(block, kept, types, faults)
                kept = np.setdiff1d(kept, list(faults))
            yield block.rows(kept, {name: found[stored] for name, stored in self.stored_as.items()}, faults)

    @staticmethod
    def _parse_block(lines: pa.Array, types: dict[str, pa.DataType]) -> dict[str, pa.Array]:
        trimmed = pc.ascii_trim_whitespace(lines.cast(column_types.STRING))
        if not pc.all(pc.and_(pc.starts_with(trimmed, "{"), pc.ends_with(trimmed, "}"))).as_py():
            raise ValueError("Arrow takes any run of values, wherever the lines break")
        data = joined(lines)
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=data.size + 1),
            pyarrow.json.ParseOptions(pa.schema(_nested_schema(types)), unexpected_field_behavior="ignore"),
        )
        if table.num_rows != len(lines):
            raise ValueError("a line holds several objects")
        table.validate(full=True)
        struct = table.to_struct_array().combine_chunks()
        return {name: _pick(struct, name) for name in types}

    @staticmethod
    def _parse_lines(
        block: Block, rows: np.ndarray, types: dict[str, pa.DataType], faults: dict[int, str]
    ) -> dict[str, pa.Array]:
        def cell(fields: dict[str, Any], name: str) -> Any:
            try:
                if name not in fields and any(key.startswith(f"{name}.") for key in fields):
                    raise ValueError
                return _fitted(fields.get(name), types[name])
            except ValueError:
                shown = printable(repr(fields.get(name, "an object")), 100)
                raise ValueError(column_types.misfit(name, shown, types[name])) from None

        good = []
        for row, line in zip(rows.tolist(), block.raw.take(rows).to_pylist(), strict=True):
            try:
                fields = _fields(line)
                good.append([cell(fields, name) for name in types])
            except ValueError as error:
                faults[row] = str(error)
        return {name: pa.array([cells[i] for cells in good], kind) for i, (name, kind) in enumerate(types.items())}
