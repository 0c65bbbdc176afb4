"""TFRecord files of `tf.Example`, which tfx-bsl decodes without TensorFlow."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from gramsift.pipeline.io import columns, streams
from gramsift.pipeline.io.formats import framing
from gramsift.pipeline.io.formats.blocks import LATE_FIELD, Block, BlockSource, Scan, slices
from gramsift.pipeline.io.source import Rows, Wanted, find_failures
from gramsift.transforms.core.errors import require_extra

BAD_CHECKSUM = "the record does not match its checksum, so the file is damaged"
_KINDS = {columns.BINARY: "BYTES", pa.int64(): "INT", pa.float32(): "FLOAT"}


def example_coders() -> Any:
    require_extra("tfx_bsl", "tf", "TFRecord")
    from tfx_bsl.coders import example_coder

    return example_coder


def decode(payloads: pa.Array, types: Mapping[str, pa.DataType] | None = None) -> pa.RecordBatch:
    """A list column for each feature in `types`, or else for every feature that occurs."""
    coders = example_coders()
    schema = None
    if types is not None:
        features = [{"name": name, "type": _KINDS[kind.value_type]} for name, kind in types.items()]
        schema = coders.schema_pb2.Schema(feature=features).SerializeToString()
    return coders.ExamplesToRecordBatchDecoder(schema).DecodeBatch(payloads.to_numpy(zero_copy_only=False).tolist())


def payloads_of(block: Block, rows: np.ndarray) -> pa.Array:
    bounds = np.column_stack([block.edges[:-1] + framing.HEADER, block.edges[1:] - framing.FOOTER])
    return slices(block.data, bounds.ravel()).take(2 * rows)  # the odd slices are the framing between payloads


class TfRecordSource(BlockSource):
    only_lists = True
    missing_hint = LATE_FIELD
    block_bytes = 2**20  # the decoder is a fifth faster while its messages fit the cache
    textual = False
    overhead = framing.OVERHEAD

    def inspect(self, wanted: Wanted) -> list[str] | None:
        seen: dict[str, pa.DataType] = {}
        empty = True
        for block in self.samples():
            empty = False
            for field in self._fields(payloads_of(block, np.flatnonzero(block.marks == 0))):
                if seen.get(field.name, pa.null()) == pa.null():
                    seen[field.name] = field.type
            self.stored_as = columns.match_names(wanted.names, list(seen), self.file.path)
            self.types = {name: seen[stored] for name, stored in self.stored_as.items()}
            if all(self.types.get(name, pa.null()) != pa.null() for name in wanted.names):
                break
        return None if empty else list(seen)

    def expect(self, name: str, stored: str, kind: pa.DataType) -> bool:
        if self.types.get(name, pa.null()) == pa.null():
            inner = kind.value_type if columns.is_list(kind) else kind
            inner = pa.float32() if pa.types.is_floating(inner) else inner
            self.types[name] = pa.large_list(inner if inner in _KINDS else columns.BINARY)
            self.stored_as.setdefault(name, stored)
        return True

    def _fields(self, payloads: pa.Array) -> list[pa.Field]:
        """The features of those records that can be decoded, in order of appearance where their kinds conflict."""
        try:
            return list(decode(payloads).schema)
        except (RuntimeError, UnicodeDecodeError):
            half = len(payloads) // 2
            return self._fields(payloads[:half]) + self._fields(payloads[half:]) if half else []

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

    def read(self, start: int, stop: int | None) -> Iterator[Rows]:
        types = {self.stored_as[name]: kind for name, kind in self.types.items()}
        for block in self.blocks(start, stop):
            faults = dict.fromkeys(np.flatnonzero(block.marks).tolist(), BAD_CHECKSUM)
            kept = np.flatnonzero(block.marks == 0)
            payloads = payloads_of(block, kept)
            try:
                batch = decode(payloads, types)
            except RuntimeError:
                failed = find_failures(lambda some: decode(some, types), payloads)
                for row, cause in failed.items():
                    faults[int(kept[row])] = f"not a tf.Example like the first ones ({streams.printable(cause)})"
                kept = np.delete(kept, list(failed))
                batch = decode(payloads_of(block, kept), types)
            found = {name: batch[stored] for name, stored in self.stored_as.items()}
            yield block.rows(kept, found, faults)
