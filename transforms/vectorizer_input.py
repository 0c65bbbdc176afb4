"""scikit-learn's `X`, `y` and `sample_weight` as Arrow columns, with the errors that its users know."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse
from sklearn.utils import column_or_1d

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.errors import InputError
from gramsift.transforms.core.tokenize.columns import arrow_column


def text_column(texts: Iterable[Any]) -> pa.ChunkedArray:
    if isinstance(texts, str | bytes):
        raise InputError("Iterable over raw text documents expected, string object received.")
    if len(shape := getattr(texts, "shape", ())) > 1:
        raise InputError(
            f"Expected 1D array, got {len(shape)}D array instead: X has the shape {tuple(shape)}. Pass one column of "
            'texts, as in df["text"]. In a ColumnTransformer, name the column as a string and not in a list.'
        )
    return arrow_column(texts, "X")


def label_column(y: Any) -> pa.ChunkedArray:
    """A label for each row, or a list of them. A matrix of 0 and 1 has a column for each label."""
    if len(getattr(y, "shape", ())) > 1:
        if y.shape[1] > 1 or scipy.sparse.issparse(y):
            return _marked_labels(y)
        y = column_or_1d(y, warn=True)
    labels = arrow_column(y, "y")
    kind = labels.type.value_type if ragged.is_list(labels.type) else labels.type
    plain = pa.int64() if kind == pa.bool_() else pa.large_string() if pa.types.is_temporal(kind) else kind
    return labels.cast(pa.large_list(plain) if ragged.is_list(labels.type) else plain)


def _marked_labels(y: Any) -> pa.ChunkedArray:
    marks = scipy.sparse.csr_array(y if scipy.sparse.issparse(y) else np.asarray(y), copy=True)
    marks.eliminate_zeros()
    if (marks.data != 1).any():
        raise InputError(
            "Unknown label type: multioutput. A two-dimensional y must hold only 0 and 1, with a column for each label."
        )
    return pa.chunked_array([pa.LargeListArray.from_arrays(marks.indptr, marks.indices)])


def is_continuous(labels: pa.ChunkedArray) -> bool:
    cells = ragged.cells_of(labels)[0]
    return pa.types.is_floating(cells.type) and bool((ragged.to_numpy(cells, 0) % 1 > 0).any())


def table_of(columns: dict[str, pa.ChunkedArray]) -> pa.Table:
    if len(set(lengths := list(map(len, columns.values())))) > 1:
        raise InputError(f"Found input variables with inconsistent numbers of samples: {lengths}")
    return pa.table(columns)
