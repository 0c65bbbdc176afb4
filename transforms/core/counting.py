"""Counts one batch exactly, with no sort of its n-grams.

Rows are read in label order. So an n-gram need only remember its last row and its last (n-gram, label) pair, to know
whether it is a repeat within the row and whether the pair is new.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gramsift.transforms.core import pairs, ragged
from gramsift.transforms.core.batches import TokenBatch
from gramsift.transforms.core.counts import Counts, in_partition_order
from gramsift.transforms.core.jit import kernel, prefetch, u64
from gramsift.transforms.core.sketch import Cells
from gramsift.transforms.core.tokenizer import Tokens
from gramsift.transforms.core.words import PADDING, WordTable

_AHEAD = 16  # an n-gram's sums are prefetched this many occurrences before they are touched
# A block is given out at this many tokens of the batch for each n-gram or pair, so its memory follows the batch's.
_TOKENS_PER_NGRAM, _TOKENS_PER_PAIR = 16, 3


@kernel
def _tally(
    ngrams: np.ndarray,
    rows: np.ndarray,
    group_of_row: np.ndarray,
    weight_of_row: np.ndarray,
    repeats: bool,
    sums: np.ndarray,
    pair_keys: np.ndarray,
    pair_weights: np.ndarray,
    progress: np.ndarray,
    pending: np.ndarray,
) -> None:
    """Adds occurrences. It chooses by arithmetic, because a branch on the data would often be mispredicted.

    `sums` has four numbers for each n-gram: [last row + 1: 32 bits | last pair], rows, occurrences, weight.
    `pair_keys` is (2, pairs): n-grams and groups. Pair 0 stands for none.
    `progress` is the number of pairs, the current group, and that group's first pair.
    Pairs are written in a loop of their own: a store to an address that waits on a cache miss stalls later loads.
    """
    count, group, first_pair = progress[0], progress[1], progress[2]
    for index in range(len(ngrams)):
        prefetch(sums, 4 * ngrams[min(index + _AHEAD, len(ngrams) - 1)])
        row, at = rows[index], u64(4 * ngrams[index])
        if group_of_row[u64(row)] != group:
            group, first_pair = group_of_row[u64(row)], count
        weight, last_pair = weight_of_row[u64(row)], sums[at] & 0xFFFFFFFF
        new_row, new_pair = sums[at] >> 32 != row + 1, last_pair < first_pair
        pair = last_pair + new_pair * (count - last_pair)
        count += new_pair
        added = weight * (new_row | repeats)
        sums[at] = (row + 1) << 32 | pair
        sums[at + u64(1)] += new_row
        sums[at + u64(2)] += weight
        sums[at + u64(3)] += added
        pending[u64(index), 0], pending[u64(index), 1] = pair, added
    for index in range(len(ngrams)):
        at = u64(pending[u64(index), 0])
        pair_keys[0, at], pair_keys[1, at] = ngrams[index], group_of_row[u64(rows[index])]
        pair_weights[at] += pending[u64(index), 1]
    progress[0], progress[1], progress[2] = count, group, first_pair


class _Tally:
    """The running counts of n-grams of one length. Their ids are word ids, or number the distinct spans of those."""

    def __init__(self, tokens: Tokens, length: int, longest_stretch: int) -> None:
        self._tokens, self._length, self._spans = tokens, length, WordTable()
        self._most_ngrams = len(tokens.ids) // _TOKENS_PER_NGRAM + longest_stretch
        self._most_pairs = len(tokens.ids) // _TOKENS_PER_PAIR + longest_stretch
        ngrams = len(tokens.words) if length == 1 else self._most_ngrams + longest_stretch
        self.sums = np.zeros((ngrams, 4), np.int64)
        self._pair_keys = np.empty((2, 1 + self._most_pairs + longest_stretch), np.int32)
        self._pair_weights = np.zeros(self._pair_keys.shape[1], np.int64)
        self._progress = np.array([1, -1, 1])

    @property
    def full(self) -> bool:
        return bool(self._spans.size >= self._most_ngrams or self._progress[0] > self._most_pairs)

    @property
    def empty(self) -> bool:
        return bool(self._progress[0] == 1)

    def add(self, ids: np.ndarray, starts: np.ndarray, rows: np.ndarray, by_row: tuple) -> None:
        """Counts the n-grams that begin at `ids[starts]`."""
        if self._length == 1:
            ngrams = ids.take(starts)
        else:
            edges = np.empty((len(starts), 2), np.int64)
            edges[:, 0], edges[:, 1] = ids.itemsize * starts, ids.itemsize * (starts + self._length)
            data = np.append(ids.view(np.uint8), np.zeros(PADDING, np.uint8))
            ngrams = self._spans.add_spans(data, edges.ravel())
        pending = np.empty((len(starts), 2), np.int64)
        _tally(ngrams, rows, *by_row, self.sums.ravel(), self._pair_keys, self._pair_weights, self._progress, pending)

    def found(self) -> tuple[np.ndarray, pa.LargeBinaryArray]:
        """The ids of the n-grams that occurred, and their text."""
        if self._length == 1:
            ids = np.flatnonzero(self.sums[:, 1])
            return ids, self._tokens.spell([ids])
        words = ragged.bytes_of(self._spans.strings())[0].view(np.int32).reshape(-1, self._length)
        return np.arange(len(words)), self._tokens.spell(list(words.T.copy()))

    def pairs(self, ids: np.ndarray) -> tuple[np.ndarray, pairs.Pairs]:
        """For all n-grams found, in the order given: the weight of their rows with no label, and their groups."""
        end = self._progress[0]
        labeled = 1 + np.searchsorted(self._pair_keys[1, 1:end], np.int32(0))
        unlabeled = np.zeros(len(self.sums), np.int64)
        unlabeled[self._pair_keys[0, 1:labeled]] = self._pair_weights[1:labeled]
        ngrams, groups = self._pair_keys[:, labeled:end]
        return unlabeled.take(ids), pairs.by_ngram(ngrams, groups, self._pair_weights[labeled:end], ids)


class BatchCounter:
    """Counts the features of one batch. With `repeats`, a row adds to every sum but `rows` once for each occurrence."""

    def __init__(self, batch: TokenBatch, labels: pa.Array, repeats: bool = False) -> None:
        self._batch = batch
        self._label_ids = batch.labels.ids_among(labels).astype(np.int32)
        label_counts = np.diff(batch.labels.offsets)
        self._several = label_counts.max(initial=0) > 1
        # A group is a label. Where rows have several labels, each row is a group, and is spread over them later.
        groups = np.full(len(label_counts), -1, np.int32)
        groups[label_counts > 0] = np.flatnonzero(label_counts) if self._several else self._label_ids
        self._order = np.argsort(groups.astype(np.int16) if groups.max(initial=0) < 2**15 else groups, kind="stable")
        self._by_row = (groups[self._order], batch.weights[self._order], repeats)

    def count(self, feature_index: int, lengths: range, mask: np.ndarray, bits: int) -> Iterator[tuple[int, Counts]]:
        """Blocks with their partitions, for the n-grams whose cell is set in `mask`. An n-gram may be in several."""
        tokens = self._in_label_order(self._batch.tokens[feature_index])
        cells = Cells(tokens)
        for length in lengths:
            tally = _Tally(tokens, length, cells.longest_stretch)
            for ids, starts, rows in cells.select(mask, length):
                if tally.full and len(starts):
                    yield from self._blocks(tally, bits)
                    tally = _Tally(tokens, length, cells.longest_stretch)
                tally.add(ids, starts, rows, self._by_row)
            if not tally.empty:
                yield from self._blocks(tally, bits)

    def _in_label_order(self, tokens: Tokens) -> Tokens:
        row_offsets, runs = ragged.take_lists(tokens.row_offsets, self._order, np.arange(len(tokens.run_offsets) - 1))
        run_offsets, ids = ragged.take_lists(tokens.run_offsets, runs, tokens.ids)
        return Tokens(tokens.words, ids, run_offsets, row_offsets)

    def _blocks(self, tally: _Tally, bits: int) -> Iterator[tuple[int, Counts]]:
        """The n-grams are put in partition order before their pairs are listed, so that no pair moves twice."""
        ids, ngrams = tally.found()
        order, stretches = in_partition_order(ngrams, bits)
        ids, ngrams = ids.take(order), ngrams.take(order)
        _, rows, occurrences, weight = tally.sums.take(ids, axis=0).T.copy()
        unlabeled, listed = tally.pairs(ids)
        if self._several:
            offsets, groups, weights = listed
            spread, labels = ragged.take_lists(self._batch.labels.offsets, groups, self._label_ids)
            listed = spread[offsets], labels, np.repeat(weights, np.diff(spread))
            listed = pairs.add_lists(listed, np.arange(len(ids), dtype=np.int32), len(ids))
        return Counts(ngrams, rows, occurrences, weight, weight - unlabeled, *listed).cut(stretches)
