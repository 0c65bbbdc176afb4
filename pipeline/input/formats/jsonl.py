"""JSON lines, and documents rewritten as such. Arrow parses each block; one that it refuses is read line by line."""

import dataclasses
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from gramsift.pipeline.input import column_types
from gramsift.pipeline.input.formats import json_document, json_values, nested
from gramsift.pipeline.input.formats.blocks import HEAD_BYTES, LATE_FIELD, Block, BlockReader, joined
from gramsift.pipeline.input.reader import RawRows, Wanted
from gramsift.transforms.core.errors import InputError, printable


def _nested_schema(types: dict[str, pa.DataType], object_lists: set[str], above: str = "") -> list[pa.Field]:
    inner: dict[str, dict[str, pa.DataType]] = {}
    for name, kind in types.items():
        top, dot, rest = name.partition(".")
        if dot and top not in types:
            in_list = above + top in object_lists and column_types.is_list(kind)
            inner.setdefault(top, {})[rest] = kind.value_type if in_list else kind
    # Arrow's parser knows no large lists. A dotted name can be one key or several, so both are asked for.
    fields = [
        pa.field(name, pa.list_(kind.value_type) if column_types.is_list(kind) else kind)
        for name, kind in types.items()
    ]
    for top, below in inner.items():
        struct = pa.struct(_nested_schema(below, object_lists, f"{above}{top}."))
        fields.append(pa.field(top, pa.list_(struct) if above + top in object_lists else struct))
    return fields


def _pick(struct: pa.StructArray, name: str) -> pa.Array:
    whole, (top, dot, rest) = pc.struct_field(struct, [name]), name.partition(".")
    below = pc.struct_field(struct, [top]) if dot else whole
    if pa.types.is_struct(below.type):
        return pc.coalesce(whole, _pick(below, rest))
    if dot and column_types.is_list(below.type) and pa.types.is_struct(below.type.value_type):
        if whole.null_count < len(whole) or "." in rest:
            raise ValueError("only the way by lines takes this")
        return nested.pick(below, [rest])
    return pc.if_else(pc.is_nan(whole), None, whole) if pa.types.is_floating(whole.type) else whole


@dataclasses.dataclass
class JsonReader(BlockReader):
    object_lists: set[str] = dataclasses.field(default_factory=set)  # the fields that hold lists of objects

    missing_hint = LATE_FIELD

    def _is_document(self) -> bool:
        """Whether the file is one JSON value, and not one object a line."""
        head = self.read_head().lstrip()
        if head.startswith(b"[") or (head and self.options.format == "json"):
            return True
        if self.options.format or not head.startswith(b"{") or re.search(r"\.(jsonl|ndjson)\b", self.file.name.lower()):
            return False
        if b"\n" not in head.rstrip() and len(head) >= HEAD_BYTES - 8:  # a long first line: look for a second
            head = self.read_head(json_document.LIMIT + HEAD_BYTES).lstrip()
        first, _, rest = head.partition(self.newline)
        return not (rest.strip() and (first.rstrip().endswith(b"}") or rest.lstrip().startswith(b'{"')))

    def inspect(self, wanted: Wanted) -> list[str] | None:
        if self._is_document():
            self.rewrite, self.first_row, self.newline = (json_document.as_lines, tuple(wanted.names)), 0, b"\n"
        seen: dict[str, dict[pa.DataType, None]] = {}  # each field's types, in order of appearance
        first_fault, empty = None, True
        for block in self.samples():
            for row in self._filled(block).tolist():
                empty = False
                try:
                    for name, value in json_values.fields(block.raw[row].as_py()).items():
                        if (kind := json_values.type_of(value)) is not None:
                            seen.setdefault(name, {})[kind] = None
                        elif json_values.is_list_of_objects(value):
                            self.object_lists.add(name)
                except ValueError as error:
                    first_fault = first_fault or f"{self.file.name}, {block.place(row)}: {error}."
            # An empty list of objects looks like any other empty list.
            seen = {name: kinds for name, kinds in seen.items() if name not in self.object_lists}
            self.stored_as = column_types.match_names(wanted.names, list(seen), self.file.name)
            self.types = {
                name: self._reading_type(name, list(seen[own]), wanted) for name, own in self.stored_as.items()
            }
            if all(self.types.get(name, pa.null()) != pa.null() for name in wanted.names):
                break
        if first_fault and not seen:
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

    def _parse_block(self, lines: pa.Array, types: dict[str, pa.DataType]) -> dict[str, pa.Array]:
        trimmed = pc.ascii_trim_whitespace(lines.cast(column_types.STRING))
        if not pc.all(pc.and_(pc.starts_with(trimmed, "{"), pc.ends_with(trimmed, "}"))).as_py():
            raise ValueError("Arrow takes any run of values, wherever the lines break")
        data = joined(lines)
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=data.size + 1),
            pyarrow.json.ParseOptions(
                pa.schema(_nested_schema(types, self.object_lists)), unexpected_field_behavior="ignore"
            ),
        )
        if table.num_rows != len(lines):
            raise ValueError("a line holds several objects")
        table.validate(full=True)
        struct = table.to_struct_array().combine_chunks()
        return {name: _pick(struct, name) for name in types}

    def _parse_lines(
        self, block: Block, rows: np.ndarray, types: dict[str, pa.DataType], faults: dict[int, str]
    ) -> dict[str, pa.Array]:
        def cell(fields: dict[str, Any], name: str) -> Any:
            try:
                if name not in fields and any(key.startswith(f"{name}.") for key in fields):
                    raise ValueError
                in_objects = any(name.startswith(f"{each}.") for each in self.object_lists)  # as `nested.pick` gives it
                return json_values.fitted(fields.get(name, [] if in_objects else None), types[name])
            except ValueError:
                shown = printable(repr(fields.get(name, "an object")), 100)
                raise ValueError(column_types.misfit(name, shown, types[name])) from None

        good = []
        for row, line in zip(rows.tolist(), block.raw.take(rows).to_pylist(), strict=True):
            try:
                fields = json_values.fields(line)
                good.append([cell(fields, name) for name in types])
            except ValueError as error:
                faults[row] = str(error)
        return {name: pa.array([cells[i] for cells in good], kind) for i, (name, kind) in enumerate(types.items())}
