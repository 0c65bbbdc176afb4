"""A batch of records as NumPy arrays, which each loader then wraps for its framework."""

import dataclasses
from typing import Any

import numpy as np
import pyarrow as pa

from gramsift.pipeline.input.column_types import is_number
from gramsift.pipeline.loaders.casts import numeric_column
from gramsift.pipeline.loaders.memory import require_memory
from gramsift.pipeline.loaders.options import LoaderOptions, require_whole
from gramsift.pipeline.loaders.stacking import stack_columns
from gramsift.pipeline.loaders.stored_records import LABEL, WEIGHT, StoredRecords
from gramsift.transforms.core.errors import InputError

NUMERIC = "numeric"


@dataclasses.dataclass(frozen=True)
class IdRows:
    """Row i has the ids `ids[offsets[i]:offsets[i + 1]]`. A sequence has no values."""

    offsets: np.ndarray
    ids: np.ndarray
    values: np.ndarray | None
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.offsets) - 1, self.width

    def row_of_each_id(self) -> np.ndarray:
        return np.repeat(np.arange(self.shape[0]), np.diff(self.offsets))

    def to_csr(self) -> Any:
        """As a SciPy matrix with arrays of its own. A sequence becomes its counts."""
        import scipy.sparse

        values = np.ones(len(self.ids), np.float32) if self.values is None else self.values
        matrix = scipy.sparse.csr_matrix((values, self.ids, self.offsets), self.shape, copy=True)
        matrix.sum_duplicates()
        return matrix


def column_of(table: pa.Table, name: str) -> pa.Array:
    column = table[name]
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def offsets_of(lists: pa.Array) -> np.ndarray:
    """Where each list starts in `lists.flatten()`, and where the last ends."""
    if pa.types.is_fixed_size_list(lists.type) or lists.null_count:
        return np.concatenate([[0], np.cumsum(lists.value_lengths().fill_null(0).to_numpy())])
    offsets = lists.offsets.to_numpy()
    return offsets - offsets[0]


def text_rows(table: pa.Table, name: str, source: StoredRecords) -> IdRows:
    column, ids = source.text[name], column_of(table, f"{name}_ids")
    values = None if column.values == "sequence" else column_of(table, f"{name}_values").flatten().to_numpy()
    return IdRows(offsets_of(ids), ids.flatten().to_numpy(), values, column.width)


def label_matrix(table: pa.Table, source: StoredRecords) -> Any:
    """Several labels a row, as a multi-hot SciPy matrix."""
    labels = column_of(table, LABEL)
    ids = labels.flatten().to_numpy()
    known = ids >= 0
    offsets = np.concatenate([[0], np.cumsum(known)])[offsets_of(labels)]
    return IdRows(offsets, ids[known], None, len(source.manifest.labels)).to_csr().sign()


def numeric_block(table: pa.Table, source: StoredRecords, dtype: str) -> np.ndarray:
    numbers = {name: numeric_column(name, column_of(table, name), dtype) for name in source.numeric}
    return stack_columns(pa.table(numbers), dtype=dtype)


def kept_numbers(name: str, column: pa.Array) -> np.ndarray:
    """A kept column of numbers in its own type, which must be the same in every batch."""
    if column.null_count and not pa.types.is_floating(column.type):
        raise InputError(
            f"The kept column {name!r} has nulls, which a tensor of {column.type} cannot hold. "
            "Leave it out of `keep`; in `numeric` its nulls become NaN."
        )
    return column.to_numpy(zero_copy_only=False, writable=True)


def pair_options(options: dict[str, Any]) -> LoaderOptions:
    """The options of a loader whose `(x, y)` pairs have no place for kept columns."""
    parsed = LoaderOptions.parse(options)
    if parsed.supervised and parsed.keep:
        raise InputError("With supervised=True a batch has no place for `keep`. Use `numeric`, or supervised=False.")
    return dataclasses.replace(parsed, keep=()) if parsed.supervised else parsed


@dataclasses.dataclass(frozen=True)
class TensorFields:
    """Turns a batch of records into the fields of a batch of tensors."""

    source: StoredRecords
    options: LoaderOptions
    batch_size: int
    sequence_length: int | None
    mask_zero: bool

    def __post_init__(self) -> None:
        source = self.source
        sequences = any(column.values == "sequence" for column in source.text.values())
        if not sequences and (self.sequence_length is not None or self.mask_zero):
            raise InputError("sequence_length and mask_zero need records made with --values sequence.")
        if self.sequence_length is not None:
            require_whole("sequence_length", self.sequence_length, 1)
            self.require_dense("A padded batch", self.sequence_length, 8, "Lower batch_size or sequence_length.")
        if source.records.label == "multi":
            self.require_dense("A batch of multi-hot labels", len(source.manifest.labels), 4, "Lower batch_size.")
        names = [*source.text, *[NUMERIC] * bool(source.numeric), *source.keep]
        names += [name for name in (LABEL, WEIGHT) if name in source.stored_types and name not in source.records.kept]
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"Two fields of a batch would be named {name!r}. Leave one out of `keep` or `text`.")

    def require_dense(self, what: str, columns: int, cell_bytes: int, advice: str) -> None:
        require_memory(what, min(self.batch_size, self.source.rows), columns, cell_bytes, advice)

    def of(self, table: pa.Table) -> dict[str, IdRows | np.ndarray | pa.Array]:
        """Kept columns other than numbers stay Arrow arrays. Every NumPy array is writable, and no view of `table`."""
        source = self.source
        fields: dict[str, Any] = {name: self._text(text_rows(table, name, source)) for name in source.text}
        if source.numeric:
            fields[NUMERIC] = numeric_block(table, source, self.options.numeric_dtype)
        if source.records.label == "multi":
            fields[LABEL] = label_matrix(table, source).toarray()
        elif source.records.label:
            fields[LABEL] = np.array(column_of(table, LABEL))
        if source.records.weight:
            fields[WEIGHT] = np.array(column_of(table, WEIGHT))
        for name in source.keep:
            column = column_of(table, name)
            column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
            fields[name] = kept_numbers(name, column) if is_number(column.type) else column
        return fields

    def arrange(self, tensors: dict[str, Any]) -> Any:
        """The dict itself, or what `fit` takes: `(x, y)` or `(x, y, weight)`, where x is a dict only if it must be."""
        if not self.options.supervised:
            return tensors
        features = {name: tensors[name] for name in [*self.source.text, *[NUMERIC] * bool(self.source.numeric)]}
        x = features if len(features) > 1 else next(iter(features.values()))
        return (x, tensors[LABEL], tensors[WEIGHT]) if self.source.records.weight else (x, tensors[LABEL])

    def _text(self, rows: IdRows) -> IdRows | np.ndarray:
        if rows.values is not None:
            return rows
        if self.mask_zero:
            rows = IdRows(rows.offsets, rows.ids + 1, None, rows.width + 1)
        if self.sequence_length is None:
            return rows
        positions = rows.offsets[:-1, None] + np.arange(self.sequence_length)  # [rows, length], into ids
        filled = positions < rows.offsets[1:, None]
        padded = np.full(filled.shape, 0 if self.mask_zero else rows.width, np.int64)
        padded[filled] = rows.ids[positions[filled]]
        return padded
