"""Arrays as compact bytes, for spill files, an engine's shuffle and kept counts.

An array of whole numbers is stored as byte planes: its lowest bytes, then its second bytes, and no more planes than
its largest value needs. Counts and ids are mostly small, so the upper planes compress to almost nothing.
"""

import struct
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from gramsift.transforms.core import ragged

_ARRAY = struct.Struct("<QB")  # length, planes
_PLANE = struct.Struct("<Q")  # stored bytes; as many as the length where the plane is stored as it is
_SAMPLE = 4096
_TYPES = (np.uint8, np.uint16, np.uint32, np.uint32, *[np.int64] * 4)  # for 1 to 8 planes


def _plane(array: np.ndarray, index: int) -> np.ndarray:
    if not index:
        return array.astype(np.uint8)
    return np.right_shift(array, 8 * index, out=np.empty(len(array), np.uint8), casting="unsafe")


def _compressed(plane: np.ndarray) -> pa.Buffer | np.ndarray:
    """Compresses only a plane that one value dominates: on the others it gains little and takes as long."""
    sample = plane[:: len(plane) // _SAMPLE + 1]
    if len(plane) < 64 or np.bincount(sample).max() < len(sample) / 2:
        return plane
    packed = pa.Codec("zstd", 1).compress(plane)
    return packed if packed.size < len(plane) else plane


def pack(arrays: Sequence[np.ndarray]) -> bytes:
    """Takes arrays of integers that are not negative."""
    parts: list = []
    for array in arrays:
        planes = (int(array.max(initial=0)).bit_length() + 7) // 8
        parts.append(_ARRAY.pack(len(array), planes))
        for index in range(planes):
            plane = _compressed(_plane(array, index))
            parts += [_PLANE.pack(len(plane)), plane]
    return b"".join(parts)


def unpack(data: bytes | memoryview) -> Iterator[np.ndarray]:
    """The arrays again, each in the narrowest unsigned type that holds it, or as int64."""
    view, at = memoryview(data), 0
    while at < len(view):
        length, planes = _ARRAY.unpack_from(view, at)
        at += _ARRAY.size
        array = np.zeros(0 if planes else length, np.uint8)
        for index in range(planes):
            (size,) = _PLANE.unpack_from(view, at)
            stored = view[at + _PLANE.size : at + _PLANE.size + size]
            at += _PLANE.size + size
            plane = np.frombuffer(stored if size == length else pa.Codec("zstd").decompress(stored, length), np.uint8)
            if index:
                array.view(np.uint8)[index :: array.itemsize] = plane
            else:
                array = plane.astype(_TYPES[planes - 1])
        yield array


def string_arrays(strings: pa.Array) -> list[np.ndarray]:
    data, offsets = ragged.bytes_of(strings)
    return [data, np.diff(offsets)]


def next_strings(arrays: Iterator[np.ndarray]) -> pa.LargeBinaryArray:
    return ragged.strings_from(next(arrays), ragged.offsets_of(next(arrays)))


def pack_table(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def unpack_table(data: bytes) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()
