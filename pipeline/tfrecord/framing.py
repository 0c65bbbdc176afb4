"""TFRecord framing: a 64-bit length, its masked CRC32C, the payload, and its masked CRC32C."""

import numpy as np
import pyarrow as pa

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.arrays.jit import kernel, load_u64, u64

HEADER, FOOTER = 12, 4
OVERHEAD = HEADER + FOOTER
WHOLE, BAD_LENGTH, TOO_LONG = range(3)  # why a walk ended


def _crc_tables() -> np.ndarray:
    """[8, 256]: row k is a byte's effect on the checksum after k more bytes, so that a step takes eight."""
    first = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        first = np.where(first & 1, (first >> 1) ^ 0x82F63B78, first >> 1)
    rows = [first]
    for _ in range(7):
        rows.append((rows[-1] >> 8) ^ first[rows[-1] & 255])
    return np.stack(rows)


_TABLES = _crc_tables()


@kernel
def _checksum(data: np.ndarray, start: int, stop: int) -> int:
    """The CRC32C of `data[start:stop]`, masked as TFRecord does it."""
    crc = u64(0xFFFFFFFF)
    while start + 8 <= stop:
        word = load_u64(data, start) ^ crc
        crc = u64(0)
        for byte in range(8):
            crc ^= u64(_TABLES[7 - byte, (word >> u64(8 * byte)) & u64(255)])
        start += 8
    for position in range(start, stop):
        crc = (crc >> u64(8)) ^ u64(_TABLES[0, (crc ^ u64(data[u64(position)])) & u64(255)])
    crc ^= u64(0xFFFFFFFF)
    return ((crc >> u64(15) | crc << u64(17)) + u64(0xA282EAD8)) & u64(0xFFFFFFFF)


@kernel
def _is_sealed(data: np.ndarray, start: int, stop: int) -> bool:
    """Whether `data[start:stop]` is followed by its checksum. Four bytes must precede `stop`."""
    return _checksum(data, start, stop) == load_u64(data, stop - 4) >> u64(32)


@kernel
def _walk(data: np.ndarray, longest: int, ends: np.ndarray, damaged: np.ndarray) -> tuple[int, int]:
    """Writes the end of each whole record, and whether it is damaged. Returns their number, and why it stopped."""
    count = start = 0
    while start + HEADER <= len(data):
        if not _is_sealed(data, start, start + 8):
            return count, BAD_LENGTH
        if load_u64(data, start) > u64(longest):
            return count, TOO_LONG
        end = start + OVERHEAD + np.int64(load_u64(data, start))
        if end > len(data):
            break
        damaged[count] = not _is_sealed(data, start + HEADER, end - FOOTER)
        ends[count] = start = end  # type: ignore[assignment]
        count += 1
    return count, WHOLE


@kernel
def _sole_cover(data: np.ndarray, position: int, longest: int) -> int:
    """The end of the record that holds `position`, or -1 unless exactly one sound header claims that byte."""
    found = -1
    for start in range(min(position + 1, len(data) - HEADER + 1)):
        if load_u64(data, start) <= u64(longest):
            end = start + OVERHEAD + np.int64(load_u64(data, start))
            if end > position and _is_sealed(data, start, start + 8):
                if found >= 0:
                    return -1
                found = end  # type: ignore[assignment]
    return found


@kernel
def _seal(payloads: np.ndarray, offsets: np.ndarray, data: np.ndarray) -> None:
    """Writes each payload as a record: its length, that checksum, itself, and its checksum."""
    start = 0
    for row in range(len(offsets) - 1):
        first, length = offsets[row], offsets[row + 1] - offsets[row]
        for byte in range(8):
            data[start + byte] = (length >> 8 * byte) & 255
        for byte in range(length):
            data[u64(start + HEADER + byte)] = payloads[u64(first + byte)]
        for stop in (start + 8, start + HEADER + length):
            crc = _checksum(data, start, stop)
            for byte in range(4):
                data[stop + byte] = (crc >> u64(8 * byte)) & u64(255)
            start = stop + 4


def starts_with_record(data: bytes) -> bool:
    # The last bytes of any real length are zero, which spares other formats the kernel's start-up.
    return len(data) >= HEADER and data[5:8] == bytes(3) and walk(data[:HEADER], 2**40)[2] == WHOLE


def walk(data: bytes, longest: int) -> tuple[np.ndarray, np.ndarray, int]:
    """The end of each whole record, whether its payload fails its checksum, and why the walk ended."""
    ends, damaged = np.empty(len(data) // OVERHEAD, np.int64), np.empty(len(data) // OVERHEAD, np.uint8)
    count, outcome = _walk(np.frombuffer(data, np.uint8), longest, ends, damaged)
    return ends[:count], damaged[:count], outcome


def end_of_record_at(data: bytes, position: int, longest: int) -> int | None:
    """Where the record that holds byte `position` ends, if `data` reaches back to that record's start.

    A payload can imitate a header, so the answer is None unless just one header claims the byte.
    """
    end = _sole_cover(np.frombuffer(data, np.uint8), position, longest)
    return None if end < 0 else end


def frame(payloads: pa.Array) -> np.ndarray:
    """The bytes of a file with one record for each of `payloads`, a large_binary array."""
    content, offsets = ragged.bytes_of(payloads)
    data = np.empty(len(content) + OVERHEAD * len(payloads), np.uint8)
    _seal(content, offsets, data)
    return data
