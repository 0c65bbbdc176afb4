"""Counts one batch exactly.

Rows are ranked by label. One sort of packed (n-gram, rank) keys then puts an n-gram's repeats within a row side by
side, and its rows of one label too, so a single scan gives all of its counts.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gramsift.transforms.core import ragged
from gramsift.transforms.core.batches import TokenBatch
from gramsift.transforms.core.counts import Counts, sum_pairs
from gramsift.transforms.core.jit import kernel, u64
from gramsift.transforms.core.sketch import Cells
from gramsift.transforms.core.tokenizer import Tokens

_TALLY_KEYS = 1 << 20  # a tally's arrays take up to 100 bytes for each key
_PACK_KEYS = 1 << 15  # scratch arrays of this length stay in the cache


@kernel
def _tally(
    keys: np.ndarray,
    rank_bits: int,
    group_of_rank: np.ndarray,
    weight_of_rank: np.ndarray,
    repeats: bool,
    per_ngram: np.ndarray,
    pair_groups: np.ndarray,
    pair_weights: np.ndarray,
) -> tuple[int, int]:
    """Fills a row of `per_ngram` with (key, rows, occurrences, weight, labeled weight, end of its pairs).

    It writes running sums at every key and moves on only at a change, because a branch here is mispredicted too often.
    """
    ngrams = pairs = rows = occurrences = weight = labeled_weight = pair_weight = 0
    last_key = last_group = -1
    rank_mask = (1 << rank_bits) - 1
    for key in keys:
        group = group_of_rank[u64(key & rank_mask)]
        row_weight = weight_of_rank[u64(key & rank_mask) if len(weight_of_rank) > 1 else u64(0)]
        same_ngram = key >> rank_bits == last_key >> rank_bits
        new_row = key != last_key
        added = row_weight * (new_row | repeats)
        same_pair = same_ngram & (group == last_group)
        ngrams += not same_ngram
        pairs += (not same_pair) & (group >= 0)
        rows = rows * same_ngram + new_row
        occurrences = occurrences * same_ngram + row_weight
        weight = weight * same_ngram + added
        labeled_weight = labeled_weight * same_ngram + added * (group >= 0)
        pair_weight = pair_weight * same_pair + added
        at = u64(ngrams)
        per_ngram[at, 0], per_ngram[at, 1], per_ngram[at, 2] = key >> rank_bits, rows, occurrences
        per_ngram[at, 3], per_ngram[at, 4], per_ngram[at, 5] = weight, labeled_weight, pairs
        at = u64(pairs * (group >= 0))  # element 0 is a bin for the rows with no label
        pair_groups[at], pair_weights[at] = group, pair_weight
        last_key, last_group = key, group
    return ngrams, pairs


@dataclasses.dataclass
class _Keys:
    """N-grams as integers: word ids as digits, with the digits so far renumbered whenever the next would not fit."""

    tokens: Tokens
    length: int
    rank_bits: int
    renumbered: dict[int, np.ndarray] = dataclasses.field(default_factory=dict)  # before the word at this position

    def pack(self, chosen: np.ndarray) -> np.ndarray:
        """Turns [position | rank] into [n-gram | rank], in place."""
        base = limit = len(self.tokens.words)
        prefixes, done = None, 0
        for word in range(1, self.length):
            if limit * base << self.rank_bits >= 2**63:
                encoded = pa.array(self._digits(chosen >> 32, prefixes, done, word)).dictionary_encode()
                self.renumbered[word] = ragged.to_numpy(encoded.dictionary)
                prefixes, done, limit = ragged.to_numpy(encoded.indices), word, len(encoded.dictionary)
            limit *= base
        if limit << self.rank_bits >= 2**63:
            raise OverflowError("A batch has too many distinct n-grams for 64-bit keys.")
        for first in range(0, len(chosen), _PACK_KEYS):
            part = slice(first, first + _PACK_KEYS)
            keys = self._digits(chosen[part] >> 32, None if prefixes is None else prefixes[part], done, self.length)
            chosen[part] &= 0xFFFFFFFF
            chosen[part] |= keys << self.rank_bits
        return chosen

    def _digits(self, positions: np.ndarray, prefixes: np.ndarray | None, first: int, last: int) -> np.ndarray:
        ids = self.tokens.ids
        keys = (ids.take(positions) if prefixes is None else prefixes).astype(np.int64)
        for word in range(max(first, 1), last):
            keys *= len(self.tokens.words)
            keys += ids[word:].take(positions)
        return keys

    def spell(self, keys: np.ndarray) -> pa.LargeBinaryArray:
        columns = []
        for word in range(self.length - 1, 0, -1):
            keys, ids = np.divmod(keys, len(self.tokens.words))
            columns.append(ids)
            if word in self.renumbered:
                keys = self.renumbered[word][keys]
        return self.tokens.spell([np.ascontiguousarray(keys), *reversed(columns)])


class BatchCounter:
    """Counts the features of one batch. With `repeats`, a row adds to every sum but `rows` once for each occurrence."""

    def __init__(self, batch: TokenBatch, labels: pa.Array, repeats: bool = False) -> None:
        self._batch, self._repeats = batch, repeats
        self._label_ids = batch.labels.ids_among(labels)
        label_counts = np.diff(batch.labels.offsets)
        self._several = label_counts.max(initial=0) > 1
        # A group is a label. Where rows have several labels, each row is a group, and is spread over them later.
        groups = np.full(len(label_counts), -1, np.int32)
        groups[label_counts > 0] = np.flatnonzero(label_counts) if self._several else self._label_ids
        order = np.argsort(groups.astype(np.int16) if groups.max(initial=0) < 2**15 else groups, kind="stable")
        self._rank_of_row = np.empty(len(order), np.int64)
        self._rank_of_row[order] = np.arange(len(order))
        self._group_of_rank = groups[order]
        alike = (batch.weights == batch.weights[:1]).all()
        self._weight_of_rank = batch.weights[:1] if alike else batch.weights[order]

    def count(self, feature_index: int, lengths: range, mask: np.ndarray) -> Iterator[Counts]:
        """Blocks of bounded size, for the n-grams whose cell is set in `mask`."""
        tokens = self._batch.tokens[feature_index]
        cells = Cells(tokens)
        rank_of_run = self._rank_of_row[ragged.owners(tokens.row_offsets)]
        for length in lengths:
            coding = _Keys(tokens, length, len(self._rank_of_row).bit_length())
            keys = coding.pack(cells.select(mask, length, rank_of_run))
            keys.sort()
            whole_ngrams = keys[_TALLY_KEYS::_TALLY_KEYS] >> coding.rank_bits << coding.rank_bits
            for part in np.split(keys, np.searchsorted(keys, whole_ngrams)):
                if len(part):
                    yield self._block(part, coding)

    def _block(self, keys: np.ndarray, coding: _Keys) -> Counts:
        per_ngram = np.empty((len(keys) + 1, 6), np.int64)
        groups, weights = np.empty(len(keys) + 1, np.int32), np.empty(len(keys) + 1, np.int64)
        by_rank = (coding.rank_bits, self._group_of_rank, self._weight_of_rank)
        ngrams, pairs = _tally(keys, *by_rank, self._repeats, per_ngram, groups, weights)
        per_ngram[0] = 0
        columns = [per_ngram[1 : ngrams + 1, column].copy() for column in range(1, 5)]
        offsets, groups, weights = per_ngram[: ngrams + 1, 5].copy(), groups[1 : pairs + 1], weights[1 : pairs + 1]
        if self._several:
            positions, spread = ragged.gather(self._batch.labels.offsets, groups)
            pair = ragged.owners(spread)
            labels = self._label_ids[positions]
            offsets, groups, weights = sum_pairs(ragged.owners(offsets)[pair], labels, weights[pair], ngrams)
        return Counts(coding.spell(per_ngram[1 : ngrams + 1, 0]), *columns, offsets, groups, weights)  # type: ignore[call-arg]
