"""Arrays as compact bytes, for spill files, an engine's shuffle and kept counts.

Whole numbers go in blocks of 128: a byte that says how many bits the largest takes, then each in that many bits.
Counts, ids and lengths are mostly small, and this is far quicker than a general compressor.

Users store kept counts in this layout, so a change to it needs a new format version.
"""

import io
import struct
from typing import Self

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.arrays.jit import kernel, leading_zeros, load_u64, read_only, store_u64, u64

_HEADER = struct.Struct("<QQ")  # the array's length, and the bytes that follow
_BLOCK = 128
_WIDEST_SHIFTED = 56  # with the 7 bits that may precede it, a number must fit one load. A wider one takes all 64.
_SPARE = 9  # a block's first byte, and a last load or store of eight


@kernel
def _pack(values: np.ndarray, first: int, block: np.ndarray, packed: np.ndarray) -> int:
    """With `first` 1, it packs the differences between neighbours."""
    at = u64(0)
    for start in range(first, len(values), _BLOCK):
        count, seen = min(_BLOCK, len(values) - start), u64(0)
        for index in range(count):
            block[index] = values[u64(start + index)] - (values[u64(start + index - first)] & -first)
            seen |= block[index]
        width = u64(64) - leading_zeros(seen)
        width = width if width <= _WIDEST_SHIFTED else u64(64)
        packed[at] = width
        at += u64(1)
        pending = filled = u64(0)
        for index in range(count if width else 0):
            pending |= block[index] << filled
            store_u64(packed, at, pending)
            filled += width
            half = filled >> u64(3) << u64(2)  # a shift by all 64 bits is undefined, so it takes two
            at, pending, filled = at + (filled >> u64(3)), pending >> half >> half, filled & u64(7)
        at += u64(filled > 0)
    return at  # type: ignore[no-any-return]


@kernel
def _unpack(packed: np.ndarray, at: int, first: int, values: np.ndarray) -> None:
    """With `first` 1, it writes running sums from `values[1]` on."""
    for start in range(first, len(values), _BLOCK):
        count, width, bit = min(_BLOCK, len(values) - start), u64(packed[at]), u64(8 * (at + 1))
        mask = ~u64(0) >> (u64(64) - width) if width else u64(0)
        if first:
            value = u64(values[start - 1])
            for index in range(count):
                value += load_u64(packed, bit >> u64(3)) >> (bit & u64(7)) & mask
                values[u64(start + index)] = value
                bit += width
        else:
            for index in range(count):
                values[u64(start + index)] = load_u64(packed, bit >> u64(3)) >> (bit & u64(7)) & mask
                bit += width
        at = np.int64((bit + u64(7)) >> u64(3))  # type: ignore[assignment]


class Packer:
    """Takes arrays one after another. An `Unpacker` must ask for them in the same order."""

    def __init__(self) -> None:
        self._parts: list = []
        self._block = np.empty(_BLOCK, np.uint64)

    def numbers(self, *arrays: np.ndarray) -> Self:
        for values in arrays:
            self._add(values, 0)
        return self

    def offsets(self, *arrays: np.ndarray) -> Self:
        """They come back starting from 0."""
        for offsets in arrays:
            self._add(offsets, 1)
        return self

    def strings(self, strings: pa.Array) -> Self:
        data, offsets = ragged.bytes_of(strings)
        self._parts += [_HEADER.pack(len(data), len(data)), data]
        return self.offsets(offsets)

    def to_bytes(self) -> bytes:
        return b"".join([*self._parts, bytes(_SPARE)])

    def _add(self, values: np.ndarray, first: int) -> None:
        packed = np.empty(values.nbytes + len(values) // _BLOCK + _SPARE, np.uint8)
        size = _pack(read_only(values), first, self._block, packed)
        packed.resize(size, refcheck=False)
        self._parts += [_HEADER.pack(len(values), size), packed]


class Unpacker:
    def __init__(self, data: bytes | memoryview) -> None:
        self._data, self._at = np.frombuffer(data, np.uint8), 0

    def numbers(self, dtype: npt.DTypeLike = np.int64) -> np.ndarray:
        return self._take(dtype, 0)

    def offsets(self) -> np.ndarray:
        return self._take(np.int64, 1)

    def strings(self) -> pa.LargeBinaryArray:
        start, length = self._next()
        return ragged.strings_from(self._data[start : start + length].copy(), self.offsets())

    def _next(self) -> tuple[int, int]:
        length, size = _HEADER.unpack_from(self._data.data, self._at)
        self._at += _HEADER.size + size
        return self._at - size, length

    def _take(self, dtype: npt.DTypeLike, first: int) -> np.ndarray:
        start, length = self._next()
        values = np.empty(length, dtype)
        values[:first] = 0
        _unpack(self._data, start, first, values)
        return values


def pack_table(table: pa.Table) -> bytes:
    with pa.ipc.new_stream(sink := io.BytesIO(), table.schema) as writer:  # Arrow's own sink would be copied again
        writer.write_table(table)
    return sink.getvalue()


def unpack_table(data: bytes) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()
