"""The hash of a string. It decides holdouts and the partitions of saved counts, so its values may never change."""

import numpy as np
import pyarrow as pa

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.arrays.jit import kernel, load_u64, u64

PADDING = 16  # kernels read eight bytes at a time, up to this far past a string's start
LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
ODD_A, ODD_B = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)  # multipliers that mix bits well


@kernel
def hash_span(data: np.ndarray, start: int, end: int) -> int:
    """The hash of `data[start:end]`, mixed in eight bytes at a time. `data` is `padded`."""
    state = (end - start + u64(1)) * ODD_B
    while start < end:
        state = (state ^ (load_u64(data, start) & LOW_BYTES[min(end - start, u64(8))])) * ODD_A
        state ^= state >> u64(29)
        start += u64(8)
    state *= ODD_B
    return state ^ (state >> u64(32))  # type: ignore[no-any-return]


@kernel
def _hash_all(data: np.ndarray, offsets: np.ndarray, hashes: np.ndarray) -> None:
    """Writes the hash of each string."""
    for index in range(len(hashes)):
        hashes[index] = hash_span(data, u64(offsets[index]), u64(offsets[index + 1]))


def padded(data: np.ndarray) -> np.ndarray:
    return np.concatenate([data, np.zeros(PADDING, np.uint8)])


def hash_strings(strings: pa.Array) -> np.ndarray:
    """A 64-bit hash of each string that is the same on every worker. Two strings may share one."""
    data, offsets = ragged.bytes_of(strings)
    hashes = np.empty(len(strings), np.uint64)
    _hash_all(padded(data), offsets, hashes)
    return hashes
