"""Parquet. Arrow decodes a number of rows and not of bytes, so that number is chosen with care."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from gramsift.pipeline.input.formats.columnar import ColumnarReader
from gramsift.pipeline.input.reader import BATCH_BYTES, RawRows, Wanted
from gramsift.transforms.core.arrays import ragged

_FIRST_ROWS = 16  # read first, to learn how large a row is
_MOST_ROWS = 2048  # in one step, about a writer's page of long rows. Short rows say nothing of those that follow.
_MOST_GATHERED = 2**17  # rows
_REPETITIVE = 16  # stored bytes a value, below which a dictionary must stand for most of the text
_LARGE_VALUE, _LARGE_CHUNK = 4096, 32 << 20  # bytes; below either, no page is worth a look


def _above_lists(schema: pa.Schema, path: tuple[str, ...]) -> str:
    """The dotted name down to the first list. Below one, Parquet has names that differ from writer to writer."""
    kind = schema.field(path[0]).type
    for depth, name in enumerate(path[1:], 1):
        if ragged.is_list(kind):
            return ".".join(path[:depth])
        kind = kind.field(name).type
    return ".".join(path)


def _page_size(stream: pa.NativeFile, start: int) -> int:
    """Unpacked, which Arrow does not tell. A page's header starts with its type and that size, as Thrift varints."""
    digits = stream.read_at(8, start)[3:]
    last = next((place for place, byte in enumerate(digits) if byte < 128), 0)
    return sum((byte & 127) << 7 * place for place, byte in enumerate(digits[: last + 1])) >> 1


def _chunk_size(chunk: Any) -> int:
    """A dictionary hides the size of repeated text. Its least and greatest values are then the only sample."""
    each = 8
    if chunk.physical_type == "BYTE_ARRAY" and chunk.total_uncompressed_size < each * chunk.num_values:
        known = chunk.is_stats_set and chunk.statistics.has_min_max
        each += (len(chunk.statistics.min_raw) + len(chunk.statistics.max_raw)) // 2 if known else 0
    return max(chunk.total_uncompressed_size, each * chunk.num_values)


def _is_repetitive(chunk: Any) -> bool:
    """Whether its rows may be far larger than it is, and so are better read as a dictionary and decoded in runs."""
    if chunk.physical_type != "BYTE_ARRAY" or not chunk.has_dictionary_page:
        return False
    dictionary = chunk.data_page_offset - chunk.dictionary_page_offset
    mostly = (
        chunk.total_uncompressed_size < _REPETITIVE * chunk.num_values or 2 * dictionary > chunk.total_compressed_size
    )
    return bool(mostly and min(chunk.num_values, _MOST_ROWS) * chunk.total_uncompressed_size > 64 * BATCH_BYTES)


@dataclasses.dataclass
class ParquetReader(ColumnarReader):
    read_as: list[str] = dataclasses.field(default_factory=list)  # the columns to ask the file for
    leaves: list[int] = dataclasses.field(default_factory=list)  # the file's numbers for those

    def inspect(self, wanted: Wanted) -> list[str] | None:
        with self._open_seekable() as stream:
            file = pq.ParquetFile(stream)
            names, metadata = self._match(file.schema_arrow, wanted), file.metadata
            self.read_as = sorted({_above_lists(file.schema_arrow, path) for path in self.paths.values()})
            prefixes = tuple(f"{stored}." for stored in self.read_as)
            paths = [f"{metadata.schema.column(leaf).path}." for leaf in range(metadata.num_columns)]
            self.leaves = [leaf for leaf, path in enumerate(paths) if path.startswith(prefixes)]
            texts = tuple(f"{self.stored_as[name]}." for name in wanted.text if name in self.stored_as)
            for group in map(metadata.row_group, range(metadata.num_row_groups)):
                chunks = list(map(group.column, self.leaves))
                self.group_sizes.append(sum(map(_chunk_size, chunks)))
                for chunk in chunks:
                    self._note_if_large(stream, chunk, group.num_rows, f"{chunk.path_in_schema}.".startswith(texts))
        return names if metadata.num_rows else None

    def _note_if_large(self, stream: pa.NativeFile, chunk: Any, rows: int, is_text: bool) -> None:
        """A writer's pages are alike, so the first of each kind stands for the others."""
        size = chunk.total_uncompressed_size
        if is_text:
            self.long_text = max(self.long_text, min(size // max(rows, 1), self.options.max_row_bytes))
        if size > max(_LARGE_CHUNK, _LARGE_VALUE * chunk.num_values):
            for start in filter(None, (chunk.dictionary_page_offset, chunk.data_page_offset)):
                self.largest_page = max(self.largest_page, _page_size(stream, start))

    def read(self, start: int, stop: int | None) -> Iterator[RawRows]:
        with self._open_seekable() as stream:
            metadata = pq.read_metadata(stream)
            first = sum(metadata.row_group(group).num_rows for group in range(start))
            for group in range(start, metadata.num_row_groups if stop is None else stop):
                for batch in self._batches(stream, metadata, group):
                    yield from self._runs(*self._pick(batch), first)
                    first += batch.num_rows

    def _batches(self, stream: pa.NativeFile, metadata: pq.FileMetaData, group: int) -> Iterator[pa.RecordBatch]:
        stored = metadata.row_group(group)
        repetitive = [leaf for leaf in self.leaves if _is_repetitive(stored.column(leaf))]
        file = pq.ParquetFile(  # with a buffer, Arrow streams a row group's pages and does not load it whole
            stream,
            metadata=metadata,
            read_dictionary=repetitive,
            buffer_size=2**20,
            pre_buffer=False,
            page_checksum_verification=True,
        )
        most = _MOST_ROWS
        if self.group_sizes[group] <= 2 * BATCH_BYTES and (repetitive or stored.num_rows <= _MOST_ROWS):
            step = most = _MOST_GATHERED
        else:
            step = max(1, min(_FIRST_ROWS, BATCH_BYTES * stored.num_rows // max(1, self.group_sizes[group])))
        held: list[pa.RecordBatch] = []
        rows = size = 0
        for batch in file.iter_batches(step, [group], self.read_as, use_threads=False):
            held.append(batch)
            last = batch.get_total_buffer_size() - sum(map(_dictionary_bytes, batch.columns))
            rows, size = rows + len(batch), size + last
            if repetitive or size >= BATCH_BYTES or rows >= _MOST_GATHERED:
                yield _joined(held)
                held, rows, size = [], 0, 0
            step = max(1, min(16 * step, most, BATCH_BYTES * len(batch) // max(1, last)))
            file.reader.set_batch_size(step)
        if held:
            yield _joined(held)


def _dictionary_bytes(values: pa.Array) -> int:
    """They come with every step, however few its rows."""
    return values.dictionary.get_total_buffer_size() if pa.types.is_dictionary(values.type) else 0


def _joined(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    return batches[0] if len(batches) == 1 else pa.Table.from_batches(batches).combine_chunks().to_batches()[0]
