"""Exact pruning: finds the few n-grams that could reach the top k, without counting the others.

Every score has an upper bound that is a sum over the n-gram's rows. A sketch adds those up in cells chosen by hash, so
a cell is at least the score of any n-gram in it. The n-grams of the highest cells are counted first. The k-th best of
them is a floor that the final k-th best cannot fall below, and a second round counts the other cells that reach it.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.arrays.jit import kernel, prefetch, u64
from gramsift.transforms.core.arrays.stable_hash import hash_strings
from gramsift.transforms.core.settings.features import Feature
from gramsift.transforms.core.tokenize.tokens import Stretch, Tokens

FULL = 2**16 - 1  # a cell stops here, and then counts as reaching any floor
STRETCH = 1 << 16  # tokens whose cells are worked out at a time; they stay in the cache
_ODD = np.uint32(0x9E3779B1)
_AHEAD = 24  # cells are prefetched this many n-grams before they are touched


@kernel
def _cells_of(
    word_hashes: np.ndarray, ids: np.ndarray, length: int, shift: int, hashes: np.ndarray, cells: np.ndarray
) -> None:
    """The cell of the n-gram at each position. All but the first of these loops become vector instructions."""
    for start in range(len(ids)):
        hashes[u64(start)] = word_hashes[u64(ids[u64(start)])]
    for word in range(length):
        for start in range(len(ids) - word):
            cells[u64(start)] = cells[u64(start)] * _ODD + hashes[u64(start + word)]
    for start in range(len(ids)):
        cells[u64(start)] >>= shift


@kernel
def _add(cells: np.ndarray, offsets: np.ndarray, length: int, steps: np.ndarray, sketch: np.ndarray) -> None:
    """Adds each run's step to the cell of every n-gram in the run. A cell stops at FULL."""
    for run in range(len(steps)):
        step = steps[run]
        for start in range(offsets[run], offsets[run + 1] - length + 1):
            prefetch(sketch, cells[u64(start + _AHEAD)])
            cell = cells[u64(start)]
            sketch[cell] = min(sketch[cell] + step, FULL)


@kernel
def _select(
    cells: np.ndarray, offsets: np.ndarray, length: int, mask: np.ndarray, rows: np.ndarray, chosen: np.ndarray
) -> int:
    """First turns each cell into its bit of the mask, so that no look-up waits for the one before."""
    for start in range(offsets[len(rows)]):
        prefetch(mask, cells[u64(start + _AHEAD)] >> 3)
        cell = u64(cells[u64(start)])
        cells[u64(start)] = u64(mask[cell >> u64(3)]) >> (cell & u64(7)) & u64(1)
    count = u64(0)
    for run in range(len(rows)):
        row = rows[run]
        for start in range(offsets[run], offsets[run + 1] - length + 1):
            chosen[0, count], chosen[1, count] = start, row
            count += u64(cells[u64(start)])
    return count  # type: ignore[no-any-return]


def _word_hashes(words: pa.Array) -> np.ndarray:
    return hash_strings(words).astype(np.uint32)


def _cells(word_hashes: np.ndarray, length: int, cell_count: int, ids: np.ndarray | None = None) -> np.ndarray:
    """Without `ids`, the words are taken in their own order."""
    ids = np.arange(len(word_hashes), dtype=np.int32) if ids is None else ids
    cells = np.zeros(len(ids) + _AHEAD, np.uint32)
    _cells_of(word_hashes, ids, length, 33 - cell_count.bit_length(), np.empty_like(cells), cells)
    return cells


class Cells:
    """Hashes the n-grams of a batch to the cells of a sketch, a stretch at a time.

    Single words go through a table with a place for each distinct word, which is far smaller than the sketch.
    """

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._hashes = _word_hashes(tokens.words)

    def _each(self, length: int, cell_count: int) -> Iterator[tuple[Stretch, np.ndarray]]:
        for stretch in self._tokens.stretches(STRETCH, length):
            if length == 1:
                yield stretch, np.append(stretch.ids.view(np.uint32), np.zeros(_AHEAD, np.uint32))
            else:
                yield stretch, _cells(self._hashes, length, cell_count, stretch.ids)

    def add_to(self, sketch: np.ndarray, lengths: range, run_steps: np.ndarray) -> None:
        for length in lengths:
            sums = sketch if length > 1 else np.zeros(len(self._hashes), np.uint16)
            for stretch, cells in self._each(length, len(sketch)):
                _add(cells, stretch.offsets, length, run_steps[stretch.runs], sums)
            if length == 1:
                _add(_cells(self._hashes, 1, len(sketch)), np.arange(len(sums) + 1), 1, sums.astype(np.int64), sketch)

    def select(self, mask: np.ndarray, length: int) -> Iterator[tuple[Stretch, np.ndarray, np.ndarray]]:
        """Each stretch, with the starts and rows of its n-grams whose cell's bit is set in `mask`."""
        cell_count, row_of_run = 8 * len(mask), ragged.owners(self._tokens.row_offsets)
        if length == 1:
            cells = _cells(self._hashes, 1, cell_count)
            mask = np.packbits(mask[cells >> 3] >> (cells & 7) & 1, bitorder="little")
        for stretch, cells in self._each(length, cell_count):
            chosen = np.empty((2, len(stretch.ids) + 1), np.int64)
            count = _select(cells, stretch.offsets, length, mask, row_of_run[stretch.runs], chosen)
            yield stretch, chosen[0, :count], chosen[1, :count]


def split_mask(mask: np.ndarray, parts: int) -> Iterator[np.ndarray]:
    """Masks that share its n-grams about evenly. `parts` is a power of two."""
    if parts > len(mask):  # a cell is the leading bits of a hash, so it can be cut into finer ones
        mask = np.packbits(np.unpackbits(mask, bitorder="little").repeat(parts), bitorder="little")
    for part in range(parts):
        own = np.zeros_like(mask)
        own[part::parts] = mask[part::parts]
        yield own


EVERYTHING = np.array([255], np.uint8)  # a mask of eight cells


def cells_of_entries(entries: tuple[str, ...], feature: Feature, cell_count: int) -> np.ndarray:
    cells = np.zeros(len(entries), np.uint32)
    for index, entry in enumerate(entries):
        words = entry.split(" ") if feature.options.ngrams[1] > 1 else [entry]
        cells[index] = _cells(_word_hashes(pa.array(words)), len(words), cell_count)[0]
    return cells


def add_sketches(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first + np.minimum(second, FULL - first)


@kernel
def _count_values(cells: np.ndarray, counts: np.ndarray) -> None:
    """Counts the cells of each value."""
    for cell in cells:
        counts[cell] += 1


def histogram(cells: np.ndarray) -> np.ndarray:
    """How many cells have each value. `np.bincount` would first widen them all, and holds the GIL."""
    counts = np.zeros(int(cells.max()) + 1, np.int64)
    _count_values(cells, counts)
    return counts


def add_histograms(histograms: Iterable[np.ndarray]) -> np.ndarray:
    total = np.zeros(1, np.int64)
    for each in histograms:
        total = np.pad(total, (0, max(len(each) - len(total), 0)))
        total[: len(each)] += each
    return total


def least_of_top_cells(histogram: np.ndarray, wanted: int) -> int:
    """The highest value that at least `wanted` cells reach, or 0."""
    reaching = np.cumsum(histogram[::-1])[::-1]
    return max(int(np.count_nonzero(reaching >= wanted)) - 1, 0)
