"""Carries columns from the TF graph to Arrow. An analyzer takes only dense tensors, so each column goes as three."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import tensorflow as tf

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.errors import InputError


def to_tensors(columns: Mapping[str, tf.RaggedTensor]) -> list[tf.Tensor]:
    """For each column: the length of each row, of each string (none for numbers), and the bytes or numbers."""
    tensors = []
    for rows in columns.values():
        if rows.dtype == tf.string:
            # As one run of bytes, or TFT would make a Python object of every string.
            data = tf.io.decode_raw(tf.strings.reduce_join(rows.values), tf.uint8)
            tensors += [rows.row_lengths(), tf.strings.length(rows.values), data]
        else:
            numbers = tf.cast(rows.values, tf.float64 if rows.dtype.is_floating else tf.int64)
            tensors += [rows.row_lengths(), tf.zeros([0], tf.int32), numbers]
    return tensors


def to_arrow(names: Sequence[str], batches: Sequence[Sequence[np.ndarray]]) -> pa.RecordBatch:
    """Joins what `to_tensors` gave for several of TFT's batches, which may be small."""
    for arrays in batches:
        for name, row_lengths in zip(names, arrays[::3], strict=True):
            if len(row_lengths) != len(arrays[0]):
                raise InputError(
                    f"A batch has {len(row_lengths):,} {name} where it needs {len(arrays[0]):,}. Labels go one to a "
                    "row. So do weights, except in a vocabulary without labels, where they go one to a token."
                )
    joined = (np.concatenate(parts) for parts in zip(*batches, strict=True))
    columns = []
    for row_lengths, string_lengths, data in zip(joined, joined, joined, strict=True):
        values = ragged.strings_from(data, ragged.offsets_of(string_lengths)) if data.dtype == np.uint8 else data
        columns.append(pa.LargeListArray.from_arrays(ragged.offsets_of(row_lengths), values))
    return pa.record_batch(columns, names=names)
