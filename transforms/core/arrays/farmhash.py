"""FarmHash's Fingerprint64, which `tf.strings.to_hash_bucket_fast` uses, over a whole Arrow array.

The libraries that offer it take one Python string for each call.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.arrays.stable_hash import padded

_K0, _K1, _K2 = (np.uint64(prime) for prime in (0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F))
_Words = Any  # uint64, one for each string; all arithmetic wraps around


def _rotate(value: _Words, bits: int) -> _Words:
    return value >> bits | value << (64 - bits)


def _fold(value: _Words) -> _Words:
    return value ^ value >> 47


def _combine(first: _Words, second: _Words, factor: _Words) -> _Words:
    return _fold((second ^ _fold((first ^ second) * factor)) * factor) * factor


def _up_to_3(at: _Words, start: np.ndarray, length: np.ndarray) -> _Words:
    first, middle, last = (at[start + step] & 0xFF for step in (0, length // 2, length - 1))
    return _fold((first + (middle << 8)) * _K2 ^ (length.astype(np.uint64) + (last << 2)) * _K0) * _K2


def _factor(length: np.ndarray) -> _Words:
    return _K2 + 2 * length.astype(np.uint64)


def _up_to_7(at: _Words, start: np.ndarray, length: np.ndarray) -> _Words:
    first, last = at[start] & 0xFFFFFFFF, at[start + length - 4] & 0xFFFFFFFF
    return _combine(length.astype(np.uint64) + (first << 3), last, _factor(length))


def _up_to_16(at: _Words, start: np.ndarray, length: np.ndarray) -> _Words:
    factor, first, last = _factor(length), at[start] + _K2, at[start + length - 8]
    return _combine(_rotate(last, 37) * factor + first, (_rotate(first, 25) + last) * factor, factor)


def _four_words(a: _Words, b: _Words, c: _Words, d: _Words, extra: _Words, factor: _Words) -> tuple[_Words, _Words]:
    mixed = _rotate(a + b, 43) + _rotate(c, 30) + d
    return mixed, _combine(mixed, a + _rotate(b + extra, 18) + c, factor)


def _up_to_32(at: _Words, start: np.ndarray, length: np.ndarray) -> _Words:
    factor, end = _factor(length), start + length
    return _four_words(at[start] * _K1, at[start + 8], at[end - 8] * factor, at[end - 16] * _K2, _K2, factor)[1]


def _up_to_64(at: _Words, start: np.ndarray, length: np.ndarray) -> _Words:
    factor, end, first = _factor(length), start + length, at[start] * _K2
    y, z = _four_words(first, at[start + 8], at[end - 8] * factor, at[end - 16] * _K2, _K2, factor)
    c, d = (y + at[end - 32]) * factor, (z + at[end - 24]) * factor
    return _four_words(at[start + 16] * factor, at[start + 24], c, d, first, factor)[1]


def _absorb_32(at: _Words, start: np.ndarray, a: _Words, b: _Words) -> tuple[_Words, _Words]:
    a = a + at[start]
    b = _rotate(b + a + at[start + 24], 21)
    total = a + at[start + 8] + at[start + 16]
    return total + at[start + 24], b + _rotate(total, 44) + a


def _absorb_64(at: _Words, start: np.ndarray, state: np.ndarray, factor: _Words, times: int) -> np.ndarray:
    x, y, z, v0, v1, w0, w1 = state
    x = _rotate(x + y + v0 + at[start + 8], 37) * factor ^ w1 * np.uint64(times)
    y = _rotate(y + v1 + at[start + 48], 42) * factor + v0 * np.uint64(times) + at[start + 40]
    z = _rotate(z + w0, 33) * factor
    v = _absorb_32(at, start, v1 * factor, x + w0)
    w = _absorb_32(at, start + 32, z + w1, y + at[start + 16])
    return np.stack([z, y, x, *v, *w])


def _longer(at: _Words, start: np.ndarray, length: np.ndarray) -> _Words:
    state = np.zeros((7, len(start)), np.uint64)
    seed = np.full(len(start), 81, np.uint64)
    state[0], state[1] = seed * _K2 + at[start], seed * _K1 + 113
    state[2] = _fold(state[1] * _K2 + 113) * _K2
    blocks = (length - 1) // 64
    for block in range(blocks.max()):
        going = np.flatnonzero(blocks > block)
        state[:, going] = _absorb_64(at, start[going] + 64 * block, state[:, going], _K1, 1)
    factor = _K1 + ((state[2] & 0xFF) << 1)
    state[5] += ((length - 1) & 63).astype(np.uint64)
    state[3] += state[5]
    state[5] += state[3]
    x, y, z, v0, v1, w0, w1 = _absorb_64(at, start + length - 64, state, factor, 9)
    return _combine(_combine(v0, w0, factor) + _fold(y) * _K0 + z, _combine(v1, w1, factor) + x, factor)


def farmhash64(strings: pa.Array) -> np.ndarray:
    data, offsets = ragged.bytes_of(strings)
    at = np.ndarray(len(data) + 1, "<u8", padded(data), strides=(1,))  # the eight bytes from each position
    lengths = np.diff(offsets)
    hashes = np.full(len(strings), _K2)  # that of the empty string
    methods = np.searchsorted([0, 3, 7, 16, 32, 64], lengths)
    for index, method in enumerate((_up_to_3, _up_to_7, _up_to_16, _up_to_32, _up_to_64, _longer), start=1):
        if len(chosen := np.flatnonzero(methods == index)):
            hashes[chosen] = method(at, offsets[chosen], lengths[chosen])
    return hashes
