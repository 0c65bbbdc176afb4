"""Finds where CSV rows end, by the rules of Arrow's parser, which itself cannot say where a row lies."""

from typing import NamedTuple

import numpy as np

from gramsift.transforms.core.arrays.jit import kernel, u64

# A row's mark is its number of cells, shifted left past these flags.
FILLED, STRAY_QUOTE, SEVERAL_LINES = 1, 2, 4
CELLS_SHIFT = 3
_CELL = 1 << CELLS_SHIFT
_LF, _CR, _SPACE = 10, 13, 32
_NONE, _DROPPED = -1, 256


class Dialect(NamedTuple):
    delimiter: str = ","
    quote: str | None = '"'
    escape: str | None = None  # within quotes, it stands before a quote or before itself
    spaced: bool = False  # spaces at the start of a cell are not part of it

    @property
    def codes(self) -> tuple[int, int, int, int]:
        delimiter, quote, escape = (ord(each) if each else _NONE for each in self[:3])
        return delimiter, quote, escape, int(self.spaced)


@kernel
def _scan(
    data: np.ndarray,
    dialect: tuple[int, int, int, int],
    quoted: bool,
    last: bool,
    ends: np.ndarray,
    marks: np.ndarray,
    plain: np.ndarray,
) -> int:
    """Writes the end and the mark of each whole row, and returns how many there are.

    Unless `plain` is empty, it is a copy of `data`, in which escapes become doubled quotes and spare bytes are marked.
    """
    delimiter, quote, escape, spaced = dialect
    size = len(data)
    count = at = 0
    mark = _CELL
    while at < size or (last and mark != _CELL):  # one cell a turn
        while spaced and not quoted and at < size and data[u64(at)] == _SPACE:
            if len(plain):
                plain[u64(at)] = _DROPPED
            at += 1
        if not quoted and at < size and data[u64(at)] == quote:
            quoted = True
            at += 1
        was_quoted = quoted
        while quoted:
            if at == size:
                return count
            byte = data[u64(at)]
            at += 1
            if byte == escape and at < size and (data[u64(at)] == quote or data[u64(at)] == escape):
                if len(plain):
                    plain[u64(at - 1)] = quote if data[u64(at)] == quote else _DROPPED
                at += 1
            elif byte == quote:
                quoted = at < size and data[u64(at)] == quote  # a doubled quote is one quote of the text
                at += quoted
            elif byte in (_LF, _CR):
                mark |= SEVERAL_LINES
        while at < size and data[u64(at)] == _SPACE and delimiter != _SPACE:
            at += 1
        start = at
        while at < size and data[u64(at)] != delimiter and data[u64(at)] != _LF and data[u64(at)] != _CR:
            at += 1
        if was_quoted or at > start:
            mark |= FILLED | (STRAY_QUOTE if was_quoted and at > start else 0)
        if at < size and data[u64(at)] == delimiter:
            mark += _CELL
            at += 1
            continue
        if at == size and not last:
            break
        at += 2 if at + 1 < size and data[u64(at)] == _CR and data[u64(at + 1)] == _LF else at < size
        ends[count], marks[count] = at, mark
        count += 1
        mark = _CELL
    return count


def scan_rows(data: bytes, dialect: Dialect, last: bool, quoted: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The end and the mark of each whole row. `last`: nothing follows. `quoted`: `data` starts inside quotes."""
    return _scanned(np.frombuffer(data, np.uint8), dialect, last, quoted, np.zeros(0, np.int16))


def as_plain_csv(rows: bytes, dialect: Dialect) -> bytes:
    """Whole rows with no escapes and no spaces before cells. Arrow's own escapes would also apply outside quotes."""
    array = np.frombuffer(rows, np.uint8)
    _scanned(array, dialect, True, False, plain := array.astype(np.int16))
    return plain[plain != _DROPPED].astype(np.uint8).tobytes()


def _scanned(
    array: np.ndarray, dialect: Dialect, last: bool, quoted: bool, plain: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    most = np.count_nonzero(array <= _CR) + 1
    ends, marks = np.empty(most, np.int64), np.empty(most, np.int64)
    count = _scan(array, dialect.codes, quoted, last, ends, marks, plain)
    return ends[:count], marks[:count]
