"""Counts the chosen n-grams of one batch exactly, with no sort, and cuts the counts into partitions.

Rows are read in label order. So an n-gram need only remember its last (n-gram, label) pair, to know whether the pair is
new, and a pair its last row, to know a repeat within the row. One label's pairs lie together, and stay in the cache.
"""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.arrays.jit import kernel, prefetch, u64
from gramsift.transforms.core.arrays.stable_hash import padded
from gramsift.transforms.core.arrays.string_table import StringTable
from gramsift.transforms.core.count.ngram_counts import Counts, add_pair_lists, in_partition_order
from gramsift.transforms.core.count.sketch import STRETCH, Cells, split_mask
from gramsift.transforms.core.settings.budget import Budget
from gramsift.transforms.core.tokenize.token_batch import TokenBatch
from gramsift.transforms.core.tokenize.tokens import Tokens

_AHEAD = 16  # an n-gram's last pair is prefetched this many occurrences before it is needed
# `NgramSums` is full at this many tokens of the batch for each n-gram or pair, so its memory follows the batch's.
_TOKENS_PER_NGRAM, _TOKENS_PER_PAIR = 16, 3
_NGRAM_BYTES, _PAIR_BYTES = 150, 50  # to count one and give it out, less the n-gram's text
_NGRAM, _GROUP, _LAST_ROW, _ROWS = range(4)  # what is noted of a pair


class RowsByLabel(NamedTuple):
    """A batch's rows in order of their group. Those with no label come first, as group -1."""

    groups: np.ndarray  # (rows,) int32
    weights: np.ndarray  # (rows,)
    repeats: bool  # whether a pair gets a row's weight again for each repeat within the row


@kernel
def _find_pairs(
    ngrams: np.ndarray,
    rows: np.ndarray,
    groups: np.ndarray,
    last_pairs: np.ndarray,
    progress: np.ndarray,
    found: np.ndarray,
) -> None:
    """The pair of each occurrence. It chooses by arithmetic, because a branch would often be mispredicted.

    `progress` is the number of pairs, the current group, and that group's first pair. Pair 0 stands for none.
    """
    count, group, first_pair = progress[0], progress[1], progress[2]
    for index in range(len(ngrams)):
        prefetch(last_pairs, ngrams[u64(min(index + _AHEAD, len(ngrams) - 1))])
        if groups[u64(rows[index])] != group:
            group, first_pair = groups[u64(rows[index])], count
        last = last_pairs[u64(ngrams[index])]
        new = last < first_pair
        found[index] = last_pairs[u64(ngrams[index])] = last + new * (count - last)
        count += new
    progress[0], progress[1], progress[2] = count, group, first_pair


@kernel
def _add(
    ngrams: np.ndarray,
    rows: np.ndarray,
    found: np.ndarray,
    by_row: RowsByLabel,
    notes: np.ndarray,
    weights: np.ndarray,
    repeated: np.ndarray,
) -> None:
    """`notes` has four numbers for each pair. `repeated` is each n-gram's weight from repeats within a row."""
    for index in range(len(ngrams)):
        row, pair = u64(rows[index]), u64(found[index])
        note, weight = u64(4) * pair, by_row.weights[row]
        if notes[note + u64(_LAST_ROW)] == rows[index] + 1:
            if by_row.repeats:
                weights[pair] += weight
            else:
                repeated[u64(ngrams[index])] += weight
        else:
            notes[note + u64(_NGRAM)], notes[note + u64(_GROUP)] = ngrams[index], by_row.groups[row]
            notes[note + u64(_LAST_ROW)] = rows[index] + 1
            notes[note + u64(_ROWS)] += 1
            weights[pair] += weight


@kernel
def _sum_by_ngram(notes: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    """Each n-gram's rows, weight, labeled weight and labeled pairs."""
    for pair in range(len(weights)):
        prefetch(sums, 4 * notes[min(pair + _AHEAD, len(weights) - 1), _NGRAM])
        ngram, labeled = u64(notes[pair, _NGRAM]), notes[pair, _GROUP] >= 0
        sums[ngram, 0] += notes[pair, _ROWS]
        sums[ngram, 1] += weights[pair]
        sums[ngram, 2] += weights[pair] * labeled
        sums[ngram, 3] += labeled


@kernel
def _deal(notes: np.ndarray, weights: np.ndarray, places: np.ndarray, groups: np.ndarray, dealt: np.ndarray) -> None:
    """The second half of a counting sort of the pairs by n-gram."""
    for pair in range(len(weights)):
        coming = u64(places[u64(notes[min(pair + _AHEAD, len(weights) - 1), _NGRAM])])
        prefetch(groups, coming)
        prefetch(dealt, coming)
        at = u64(places[u64(notes[pair, _NGRAM])])
        places[u64(notes[pair, _NGRAM])] += 1
        groups[at], dealt[at] = notes[pair, _GROUP], weights[pair]


def _grown(array: np.ndarray, needed: int) -> np.ndarray:
    if needed <= len(array):
        return array
    grown = np.zeros((needed + len(array) // 2, *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown


class NgramSums:
    """Counts n-grams of one length. Words keep their own ids; longer n-grams get ids from a hash table.

    It takes more when it is `full`, since it must see the whole of a row.
    """

    def __init__(self, tokens: Tokens, length: int, rows: RowsByLabel, most_ngrams: int, most_pairs: int) -> None:
        self._tokens, self._length, self._rows, self._spans = tokens, length, rows, StringTable()
        self._most_ngrams, self._most_pairs, spare = most_ngrams, most_pairs, min(len(tokens.ids), 3 * STRETCH)
        ngrams = len(tokens.words) if length == 1 else most_ngrams + spare
        self._last_pairs, self._repeated = np.zeros(ngrams, np.int32), np.zeros(ngrams, np.int64)
        self._notes = np.empty((1 + most_pairs + spare, 4), np.int32)
        self._weights = np.empty(len(self._notes), np.int64)
        self._progress = np.array([1, -1, 1])

    @property
    def full(self) -> bool:
        return bool(self._spans.size >= self._most_ngrams or self._progress[0] > self._most_pairs)

    @property
    def empty(self) -> bool:
        return bool(self._progress[0] == 1)

    def add(self, ids: np.ndarray, starts: np.ndarray, rows: np.ndarray) -> None:
        """Counts the n-grams that begin at `ids[starts]`."""
        if self._length == 1:
            ngrams = ids.take(starts)
        else:
            edges = np.empty((len(starts), 2), np.int64)
            edges[:, 0], edges[:, 1] = ids.itemsize * starts, ids.itemsize * (starts + self._length)
            ngrams = self._spans.add_spans(padded(ids.view(np.uint8)), edges.ravel(), ids.nbytes * self._length)
            self._last_pairs, self._repeated = (
                _grown(each, self._spans.size) for each in (self._last_pairs, self._repeated)
            )
        found, first_new = np.empty(len(starts), np.int32), self._progress[0]
        _find_pairs(ngrams, rows, self._rows.groups, self._last_pairs, self._progress, found)
        self._notes, self._weights = (_grown(each, self._progress[0]) for each in (self._notes, self._weights))
        self._notes[first_new : self._progress[0]] = 0  # only now, so that they are in the cache when added to
        self._weights[first_new : self._progress[0]] = 0
        _add(ngrams, rows, found, self._rows, self._notes.ravel(), self._weights, self._repeated)

    def found(self) -> tuple[np.ndarray, pa.LargeBinaryArray]:
        """The ids of the n-grams that occurred, and their text."""
        if self._length == 1:
            ids = np.flatnonzero(self._last_pairs)
            return ids, self._tokens.spell([ids])
        words = ragged.bytes_of(self._spans.strings())[0].view(np.int32).reshape(-1, self._length)
        return np.arange(len(words)), self._tokens.spell(list(words.T.copy()))

    def counts(self, ids: np.ndarray, ngrams: pa.LargeBinaryArray) -> Counts:
        """Takes all that was `found`, in any order. Groups stand in the place of labels."""
        notes, weights = self._notes[1 : self._progress[0]], self._weights[1 : self._progress[0]]
        sums = np.zeros((ids.max() + 1, 4), np.int64)
        _sum_by_ngram(notes, weights, sums)
        rows, weight, labeled_weight, pair_counts = sums.take(ids, axis=0).T.copy()
        offsets, places = ragged.offsets_of(pair_counts), np.empty(len(sums), np.int32)
        places[ids] = offsets[:-1]
        groups, dealt = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.int64)
        labeled = slice(len(weights) - len(dealt), None)
        _deal(notes[labeled], weights[labeled], places, groups, dealt)
        return Counts(ngrams, rows, weight + self._repeated.take(ids), weight, labeled_weight, offsets, groups, dealt)


class BatchCounter:
    """Counts the features of one batch. With `repeats`, a row adds to every sum but `rows` once for each occurrence."""

    def __init__(self, batch: TokenBatch, labels: pa.Array, repeats: bool = False, budget: Budget = Budget()) -> None:  # noqa: B008
        self._batch, self._memory = batch, budget.block_footprint
        self._label_ids = batch.labels.ids_among(labels).astype(np.int32, copy=False)
        label_counts = np.diff(batch.labels.offsets)
        self._several = label_counts.max(initial=0) > 1
        # A group is a label. Where rows have several labels, each row is a group, and is spread over them later.
        groups = np.full(len(label_counts), -1, np.int32)
        groups[label_counts > 0] = np.flatnonzero(label_counts) if self._several else self._label_ids
        self._order = np.argsort((groups + 1).astype(np.min_scalar_type(groups.max(initial=0) + 1)), kind="stable")
        self._rows = RowsByLabel(groups.take(self._order), batch.weights.take(self._order), repeats)

    def count(self, feature_index: int, lengths: range, mask: np.ndarray, bits: int) -> Iterator[tuple[int, Counts]]:
        """Blocks with their partitions, for the n-grams whose cell is set in `mask`. An n-gram may be in several."""
        tokens = self._in_label_order(self._batch.tokens[feature_index])
        cells, word_bytes = Cells(tokens), tokens.word_bytes()
        most_pairs = min(len(tokens.ids) // _TOKENS_PER_PAIR + STRETCH, self._memory // _PAIR_BYTES)
        at_once = min(len(tokens.ids), STRETCH + int(np.diff(tokens.run_offsets[tokens.row_offsets]).max(initial=0)))
        for length in lengths:
            room = 1 + int(self._memory / (_NGRAM_BYTES + 3 * length * word_bytes))
            most_ngrams = min(len(tokens.ids) // _TOKENS_PER_NGRAM + STRETCH, room)
            # Where one row or stretch alone may have too many n-grams, each pass takes a share of them by hash.
            passes = 1 << (min(at_once, len(tokens.words) ** length) // room).bit_length()
            for share in split_mask(mask, passes) if passes > 1 else [mask]:
                sums = NgramSums(tokens, length, self._rows, most_ngrams, most_pairs)
                for stretch, starts, rows in cells.select(share, length):
                    if sums.full and stretch.starts_row:
                        yield from self._blocks(sums, bits)
                        sums = NgramSums(tokens, length, self._rows, most_ngrams, most_pairs)
                    sums.add(stretch.ids, starts, rows)
                if not sums.empty:
                    yield from self._blocks(sums, bits)

    def _in_label_order(self, tokens: Tokens) -> Tokens:
        row_offsets, runs = ragged.take_lists(tokens.row_offsets, self._order, np.arange(len(tokens.run_offsets) - 1))
        run_offsets, ids = ragged.take_lists(tokens.run_offsets, runs, tokens.ids)
        return Tokens(tokens.words, ids, run_offsets, row_offsets)

    def _blocks(self, sums: NgramSums, bits: int) -> Iterator[tuple[int, Counts]]:
        """The n-grams are put in partition order before their pairs are listed, so that no pair moves twice."""
        ids, ngrams = sums.found()
        order, ranges = in_partition_order(ngrams, bits)
        counts = sums.counts(ids.take(order), ngrams.take(order))
        if not self._several:
            yield from counts.cut(ranges)
            return
        label_counts = np.diff(self._batch.labels.offsets)
        spread = ragged.offsets_of(ragged.sum_lists(label_counts[counts.pair_labels], counts.pair_offsets))
        for partition, first, last in ranges:
            pieces = ragged.cut_points(spread[first : last + 1], self._memory // (4 * _PAIR_BYTES))
            for _, piece in counts.cut((partition, first + low, first + high) for low, high in pieces):
                yield partition, self._spread_over_labels(piece)

    def _spread_over_labels(self, counts: Counts) -> Counts:
        """Each pair of an n-gram and a row becomes one for each of the row's labels."""
        spread, labels = ragged.take_lists(self._batch.labels.offsets, counts.pair_labels, self._label_ids)
        listed = spread[counts.pair_offsets], labels, np.repeat(counts.pair_weights, np.diff(spread))
        offsets, labels, weights = add_pair_lists(listed, np.arange(len(counts), dtype=np.int32), len(counts))
        return dataclasses.replace(counts, pair_offsets=offsets, pair_labels=labels, pair_weights=weights)
