"""Serializes rows as `tf.Example`, a column at a time.

tfx-bsl's encoder builds a message object for each row, which takes longer than all the rest of encoding, and writes
features in an order that changes from run to run. On the wire, every field here is a tag, a length and that many bytes:

    Example {1: Features {1: entry {1: name, 2: Feature {kind: List {1: values}}}, 1: entry …}}
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gramsift.transforms.core import ragged
from gramsift.transforms.core.jit import kernel, u64

FIRST_FIELD, SECOND_FIELD = 0x0A, 0x12
KIND_TAGS = {pa.large_binary(): 0x0A, pa.float32(): 0x12, pa.int64(): 0x1A}
_NOTHING = pa.scalar(b"", pa.large_binary())


@kernel
def _write_varints(numbers: np.ndarray, offsets: np.ndarray, data: np.ndarray, ends: np.ndarray) -> None:
    at = u64(0)
    for row in range(len(ends)):
        for index in range(offsets[row], offsets[row + 1]):
            number = u64(numbers[u64(index)])
            while number >= u64(128):
                data[at] = number | u64(128)
                number >>= u64(7)
                at += u64(1)
            data[at] = number
            at += u64(1)
        ends[row] = at


def _varints(numbers: np.ndarray, offsets: np.ndarray) -> pa.LargeBinaryArray:
    """One string for each list of numbers."""
    data, ends = np.empty(10 * len(numbers), np.uint8), np.zeros(len(offsets), np.int64)
    _write_varints(np.require(numbers, np.int64, "W"), offsets, data, ends[1:])
    return ragged.strings_from(data[: ends[-1]], ends)


def _lengths(strings: pa.Array) -> np.ndarray:
    return ragged.to_numpy(pc.binary_length(strings))


def _in_field(tag: int, parts: list, present: np.ndarray | None = None) -> list:
    """Puts the field's tag and length before its parts, which are strings for each row. Rows not `present` get none."""
    length = sum(len(part.as_py()) if isinstance(part, pa.Scalar) else _lengths(part) for part in parts)
    numbers = np.column_stack([np.full_like(length, tag), length])
    if present is None or present.all():
        return [_varints(numbers.ravel(), np.arange(0, numbers.size + 1, 2)), *parts]
    return [_varints(numbers[present].ravel(), 2 * ragged.offsets_of(present)), *parts]


def _list_message(lists: pa.LargeListArray) -> list:
    values, offsets = ragged.cells_of(lists)
    if values.type == pa.large_binary():  # each value is a field of its own; numbers are packed into one
        data, ends = ragged.bytes_of(pc.binary_join_element_wise(*_in_field(FIRST_FIELD, [values]), _NOTHING))
        return [ragged.strings_from(data, ends[offsets])]
    numbers = ragged.to_numpy(values)
    if values.type == pa.int64():
        packed = _varints(numbers, offsets)
    else:
        packed = ragged.strings_from(numbers.view(np.uint8), offsets * numbers.itemsize)
    return _in_field(FIRST_FIELD, [packed], np.diff(offsets) > 0)


def serialize(features: dict[str, pa.LargeListArray]) -> pa.LargeBinaryArray:
    """Takes lists of int64, float32 or large_binary. A null list becomes a feature with no kind."""
    entries = []
    for name, lists in features.items():
        kind = _in_field(KIND_TAGS[lists.type.value_type], _list_message(lists), ragged.to_numpy(lists.is_valid()))
        key = _in_field(FIRST_FIELD, [pa.array([name], pa.large_binary())])
        entries += _in_field(FIRST_FIELD, [*(part[0] for part in key), *_in_field(SECOND_FIELD, kind)])
    return pc.binary_join_element_wise(*_in_field(FIRST_FIELD, entries), _NOTHING)
