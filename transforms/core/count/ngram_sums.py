"""Adds up the occurrences of n-grams of one length, with no sort and one look-up for each.

Rows come in label order. So an n-gram's last row tells both whether an occurrence repeats it within a row, and whether
it begins a new (n-gram, label) pair. A new pair is noted with the n-gram's weight so far, and its own weight is the
difference to the next one.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.arrays.jit import kernel, prefetch, u64
from gramsift.transforms.core.arrays.stable_hash import padded
from gramsift.transforms.core.arrays.string_table import StringTable
from gramsift.transforms.core.count.ngram_counts import Counts
from gramsift.transforms.core.tokenize.tokens import Tokens

_AHEAD = 32  # an n-gram's sums are prefetched this many occurrences before they are needed
# An n-gram's sums are four numbers. The second is [pairs: 32 bits | rows: 32 bits].
_LAST_ROW, _PAIRS_AND_ROWS, _WEIGHT, _OCCURRENCES = map(np.uint64, range(4))
_LOW_HALF = 2**32 - 1
_SPARE_PAIRS = 1 << 18  # for the stretch that fills it


class RowsByLabel(NamedTuple):
    """A batch's rows in order of their group. Those with no label come first, as group -1."""

    groups: np.ndarray  # (rows,) int32
    weights: np.ndarray  # (rows,)
    repeats: bool  # whether a pair gets a row's weight again for each repeat within the row


@kernel
def _add(
    ngrams: np.ndarray,
    places: np.ndarray,
    rows: np.ndarray,
    by_row: RowsByLabel,
    sums: np.ndarray,
    progress: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """Counts `ngrams[places]`. It chooses by arithmetic, because a branch would often be mispredicted.

    `progress` is the number of pairs, the current group, and that group's first row.
    A pair is two numbers: [group: 32 bits | n-gram: 32 bits], and the n-gram's weight before it.
    """
    count, group, first_row = u64(progress[0]), progress[1], progress[2]
    groups, weights, repeats = by_row
    for index in range(len(rows)):
        prefetch(sums, 4 * ngrams[u64(places[u64(min(index + _AHEAD, len(rows) - 1))])])
        ngram, row = ngrams[u64(places[index])], rows[index]
        if groups[u64(row - 1)] != group:
            group, first_row = groups[u64(row - 1)], row
        at, weight = u64(4 * ngram), weights[u64(row - 1)]
        last_row, before = sums[at + _LAST_ROW], sums[at + _WEIGHT]
        new_pair, new_row = last_row < first_row, last_row != row
        pairs[u64(2) * count], pairs[u64(2) * count + u64(1)] = group << 32 | ngram, before
        count += u64(new_pair)
        sums[at + _LAST_ROW] = row
        sums[at + _PAIRS_AND_ROWS] += new_pair << 32 | new_row
        sums[at + _WEIGHT] = before + weight * (new_row | repeats)
        sums[at + _OCCURRENCES] += weight
    progress[0], progress[1], progress[2] = count, group, first_row


@kernel
def _deal(pairs: np.ndarray, places: np.ndarray, groups: np.ndarray, befores: np.ndarray) -> None:
    """The second half of a counting sort of the pairs by n-gram."""
    for pair in range(len(groups)):
        prefetch(places, pairs[u64(2 * min(pair + 2 * _AHEAD, len(groups) - 1))] & _LOW_HALF)
        coming = u64(places[u64(pairs[u64(2 * min(pair + _AHEAD, len(groups) - 1))] & _LOW_HALF)])
        prefetch(groups, coming)
        prefetch(befores, coming)
        ngram = u64(pairs[u64(2 * pair)] & _LOW_HALF)
        at = u64(places[ngram])
        places[ngram] += 1
        groups[at], befores[at] = pairs[u64(2 * pair)] >> 32, pairs[u64(2 * pair + 1)]


@kernel
def _find_edges(starts: np.ndarray, length: int, edges: np.ndarray) -> None:
    """In bytes, of each n-gram's word ids."""
    for index in range(len(starts)):
        edges[u64(2 * index)], edges[u64(2 * index + 1)] = 4 * starts[index], 4 * (starts[index] + length)


def _grown(array: np.ndarray, needed: int) -> np.ndarray:
    if needed <= len(array):
        return array
    grown = np.zeros(needed + len(array) // 2, array.dtype)
    grown[: len(array)] = array
    return grown


class NgramSums:
    """Words keep their own ids; longer n-grams get ids from a hash table.

    It takes more when it is `full`, since it must see the whole of a row.
    """

    def __init__(self, tokens: Tokens, length: int, rows: RowsByLabel, most_ngrams: int, most_pairs: int) -> None:
        self._tokens, self._length, self._rows, self._spans = tokens, length, rows, StringTable()
        self._most_ngrams, self._most_pairs = most_ngrams, most_pairs
        self._sums = np.zeros(4 * len(tokens.words) if length == 1 else 0, np.int64)
        self._pairs = np.empty(2 * (most_pairs + min(len(tokens.ids), _SPARE_PAIRS)), np.int64)
        self._progress = np.array([0, -1, 0])
        self.empty = True

    @property
    def full(self) -> bool:
        return bool(self._spans.size >= self._most_ngrams or self._progress[0] >= self._most_pairs)

    def add(self, ids: np.ndarray, starts: np.ndarray, rows: np.ndarray) -> None:
        """Counts the n-grams that begin at `ids[starts]`. Rows are counted from 1."""
        if self._length > 1:
            _find_edges(starts, self._length, edges := np.empty(2 * len(starts), np.int64))
            ids = self._spans.add_spans(padded(ids.view(np.uint8)), edges, ids.nbytes * self._length)
            starts = np.arange(len(ids), dtype=np.int32)
            self._sums = _grown(self._sums, 4 * self._spans.size)
        self._pairs = _grown(self._pairs, 2 * (self._progress[0] + len(starts)))
        _add(ids, starts, rows, self._rows, self._sums, self._progress, self._pairs)
        self.empty &= not len(starts)

    def found(self) -> tuple[np.ndarray, pa.LargeBinaryArray]:
        """The ids of the n-grams that occurred, and their text."""
        if self._length == 1:
            ids = np.flatnonzero(self._sums[_LAST_ROW::4])
            return ids, self._tokens.spell([ids])
        words = ragged.bytes_of(self._spans.strings())[0].view(np.int32).reshape(-1, self._length)
        return np.arange(len(words)), self._tokens.spell(list(words.T))

    def counts(self, ids: np.ndarray, ngrams: pa.LargeBinaryArray) -> Counts:
        """Takes all that was `found`, in any order. Groups stand in the place of labels."""
        sums = self._sums[: 4 * (ids.max() + 1)].reshape(-1, 4)
        _, pairs_and_rows, weight, occurrences = sums.take(ids, axis=0).T
        offsets, places = ragged.offsets_of(pairs_and_rows >> 32), np.empty(len(sums), np.int32)
        places[ids], weight = offsets[:-1], weight.copy()
        groups, befores = np.empty(offsets[-1], np.int32), np.empty(offsets[-1] + 1, np.int64)
        _deal(self._pairs, places, groups, befores)
        labeled = pairs_and_rows > _LOW_HALF
        lasts, pair_weights = offsets[1:][labeled] - 1, np.diff(befores)
        pair_weights[lasts] = weight[labeled] - befores.take(lasts)
        labeled_weight = (weight - befores.take(offsets[:-1])) * labeled
        rows = pairs_and_rows & _LOW_HALF
        return Counts(ngrams, rows, occurrences.copy(), weight, labeled_weight, offsets, groups, pair_weights)
