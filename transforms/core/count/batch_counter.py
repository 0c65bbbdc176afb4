"""Counts the chosen n-grams of one batch exactly, and cuts the counts into partitions."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.count import pairs
from gramsift.transforms.core.count.ngram_counts import Counts, in_partition_order
from gramsift.transforms.core.count.sketch import Cells
from gramsift.transforms.core.count.tally import Rows, Tally
from gramsift.transforms.core.tokenize.token_batch import TokenBatch
from gramsift.transforms.core.tokenize.tokenizer import Tokens


class BatchCounter:
    """Counts the features of one batch. With `repeats`, a row adds to every sum but `rows` once for each occurrence."""

    def __init__(self, batch: TokenBatch, labels: pa.Array, repeats: bool = False) -> None:
        self._batch = batch
        self._label_ids = batch.labels.ids_among(labels).astype(np.int32, copy=False)
        label_counts = np.diff(batch.labels.offsets)
        self._several = label_counts.max(initial=0) > 1
        # A group is a label. Where rows have several labels, each row is a group, and is spread over them later.
        groups = np.full(len(label_counts), -1, np.int32)
        groups[label_counts > 0] = np.flatnonzero(label_counts) if self._several else self._label_ids
        self._order = np.argsort((groups + 1).astype(np.min_scalar_type(groups.max(initial=0) + 1)), kind="stable")
        self._rows = Rows(groups.take(self._order), batch.weights.take(self._order), repeats)

    def count(self, feature_index: int, lengths: range, mask: np.ndarray, bits: int) -> Iterator[tuple[int, Counts]]:
        """Blocks with their partitions, for the n-grams whose cell is set in `mask`. An n-gram may be in several."""
        tokens = self._in_label_order(self._batch.tokens[feature_index])
        cells = Cells(tokens)
        for length in lengths:
            tally = Tally(tokens, length, self._rows, cells.longest_stretch)
            for ids, starts, rows in cells.select(mask, length):
                if tally.full and len(starts):
                    yield from self._blocks(tally, bits)
                    tally = Tally(tokens, length, self._rows, cells.longest_stretch)
                tally.add(ids, starts, rows)
            if not tally.empty:
                yield from self._blocks(tally, bits)

    def _in_label_order(self, tokens: Tokens) -> Tokens:
        row_offsets, runs = ragged.take_lists(tokens.row_offsets, self._order, np.arange(len(tokens.run_offsets) - 1))
        run_offsets, ids = ragged.take_lists(tokens.run_offsets, runs, tokens.ids)
        return Tokens(tokens.words, ids, run_offsets, row_offsets)

    def _blocks(self, tally: Tally, bits: int) -> Iterator[tuple[int, Counts]]:
        """The n-grams are put in partition order before their pairs are listed, so that no pair moves twice."""
        ids, ngrams = tally.found()
        order, stretches = in_partition_order(ngrams, bits)
        counts = tally.counts(ids.take(order), ngrams.take(order))
        return (self._spread_over_labels(counts) if self._several else counts).cut(stretches)

    def _spread_over_labels(self, counts: Counts) -> Counts:
        """Each pair of an n-gram and a row becomes one for each of the row's labels."""
        spread, labels = ragged.take_lists(self._batch.labels.offsets, counts.pair_labels, self._label_ids)
        listed = spread[counts.pair_offsets], labels, np.repeat(counts.pair_weights, np.diff(spread))
        offsets, labels, weights = pairs.add_lists(listed, np.arange(len(counts), dtype=np.int32), len(counts))
        return dataclasses.replace(counts, pair_offsets=offsets, pair_labels=labels, pair_weights=weights)
