"""TFRecord files of `tf.Example`."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gramsift.pipeline.input import column_types, streams
from gramsift.pipeline.input.formats.blocks import LATE_FIELD, Block, BlockReader, Scan
from gramsift.pipeline.input.reader import RawRows, Wanted
from gramsift.pipeline.tfrecord import framing
from gramsift.pipeline.tfrecord.example_parser import ExampleParser
from gramsift.pipeline.tfrecord.example_writer import KIND_TAGS
from gramsift.transforms.core.errors import InputError

_BAD_CHECKSUM = "the record does not match its checksum, so the file is damaged"


def _examples_of(block: Block, rows: np.ndarray) -> ExampleParser:
    return ExampleParser(block.data, block.edges[rows] + framing.HEADER, block.edges[rows + 1] - framing.FOOTER)


def decode(
    block: Block, rows: np.ndarray, types: dict[str, pa.DataType], nothing_else: bool = False
) -> tuple[dict[str, pa.Array], dict[int, str]]:
    """A list column for each of `types`, and what is wrong with any of the block's `rows`, by its place among them."""
    examples = _examples_of(block, rows)
    for name in sorted(set(examples.names) - types.keys()) if nothing_else else ():
        raise InputError(
            f"{block.path} has the feature {name!r} only after {block.place(0)}, too late to learn its type. "
            "Name it in --keep and --column-type, or list the others in --keep to leave it out."
        )
    features = {name: examples.feature(name, kind) for name, kind in types.items()}
    return features, examples.faults | dict.fromkeys(np.flatnonzero(block.marks[rows]).tolist(), _BAD_CHECKSUM)


class TfRecordReader(BlockReader):
    only_lists = True
    missing_hint = LATE_FIELD
    textual = False
    overhead = framing.OVERHEAD
    nothing_else = False

    def inspect(self, wanted: Wanted) -> list[str] | None:
        seen: dict[str, pa.DataType] = {}
        self.nothing_else = wanted.nothing_else
        plain_names, empty = set(map(column_types.plain_name, wanted.names)), True
        for block in self.samples():
            empty = False
            examples = _examples_of(block, np.flatnonzero(block.marks == 0))
            for name in examples.names:
                if seen.get(name, pa.null()) == pa.null():
                    seen[name] = examples.type_of(name) if column_types.plain_name(name) in plain_names else pa.null()
            self.stored_as = column_types.match_names(wanted.names, list(seen), self.file.name)
            self.types = {name: seen[stored] for name, stored in self.stored_as.items()}
            if not self.nothing_else and all(self.types.get(name, pa.null()) != pa.null() for name in wanted.names):
                break
        return None if empty else list(seen)

    def expect(self, name: str, stored: str, kind: pa.DataType) -> bool:
        if self.types.get(name, pa.null()) == pa.null():
            inner = kind.value_type if column_types.is_list(kind) else kind
            inner = pa.float32() if pa.types.is_floating(inner) else inner
            self.types[name] = pa.large_list(inner if inner in KIND_TAGS else column_types.BINARY)
            self.stored_as.setdefault(name, stored)
        return True

    def scan(self, data: bytes, last: bool) -> Scan:
        ends, damaged, outcome = framing.walk(data, self.options.max_row_bytes)
        damage = None
        if outcome == framing.BAD_LENGTH:
            damage = "a record's length does not match its checksum: the file is damaged, or is not a TFRecord file."
        elif outcome == framing.TOO_LONG:
            damage = self.too_long()
        elif last and len(data) > (ends[-1] if len(ends) else 0):
            damage = "the file is cut off in the middle of a record."
        return Scan(ends, damaged, damage)

    def row_start_near(self, position: int) -> int | None:
        start = max(0, position - self.options.max_row_bytes - framing.OVERHEAD)
        window = streams.read_range(self.file.path, start, position - start + framing.HEADER)
        end = framing.end_of_record_at(window, position - start, self.options.max_row_bytes)
        return None if end is None else start + end

    def read(self, start: int, stop: int | None) -> Iterator[RawRows]:
        types = {self.stored_as[name]: kind for name, kind in self.types.items()}
        for block in self.blocks(start, stop):
            rows = np.arange(len(block.marks))
            features, faults = decode(block, rows, types, self.nothing_else)
            if faults:
                rows = np.delete(rows, list(faults))
                features = {name: lists.take(rows) for name, lists in features.items()}
            yield block.rows(rows, {name: features[stored] for name, stored in self.stored_as.items()}, faults)
