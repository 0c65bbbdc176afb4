"""Finds where CSV rows end, by the rules of Arrow's parser, which itself cannot say where a row lies."""

import numpy as np

from gramsift.transforms.core.arrays.jit import kernel, u64

# A row's mark is its number of cells, shifted left past these flags.
FILLED, STRAY_QUOTE, SEVERAL_LINES = 1, 2, 4
CELLS_SHIFT = 3
_CELL = 1 << CELLS_SHIFT
_LF, _CR, _SPACE = 10, 13, 32


@kernel
def _scan(
    data: np.ndarray, delimiter: int, quote: int, quoted: bool, last: bool, ends: np.ndarray, marks: np.ndarray
) -> int:
    """Writes the end and the mark of each whole row, and returns how many there are."""
    size = len(data)
    count = at = 0
    mark = _CELL
    while at < size or (last and mark != _CELL):  # one cell a turn
        if not quoted and at < size and data[u64(at)] == quote:
            quoted = True
            at += 1
        was_quoted = quoted
        while quoted:
            if at == size:
                return count
            byte = data[u64(at)]
            at += 1
            if byte == quote:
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


def scan_rows(
    data: bytes, delimiter: str, quote: str | None, last: bool, quoted: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The end and the mark of each whole row. `last`: nothing follows. `quoted`: `data` starts inside quotes."""
    array = np.frombuffer(data, np.uint8)
    most = np.count_nonzero(array <= _CR) + 1
    ends, marks = np.empty(most, np.int64), np.empty(most, np.int64)
    count = _scan(array, ord(delimiter), ord(quote) if quote else -1, quoted, last, ends, marks)
    return ends[:count], marks[:count]
