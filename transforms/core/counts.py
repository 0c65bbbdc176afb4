"""Sparse counts of n-grams and of the (n-gram, label) pairs that occur, and how they are cut and merged."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from gramsift.transforms.core import packing, pairs, ragged
from gramsift.transforms.core.words import WordTable, hash_strings

_PER_NGRAM = ("rows", "occurrences", "weight", "labeled_weight")


@dataclasses.dataclass(frozen=True)
class Counts:
    """All but `rows` are sums of weights. Each n-gram's pairs are in label order."""

    ngrams: pa.LargeBinaryArray
    rows: np.ndarray  # (n-grams,) rows that hold it
    occurrences: np.ndarray  # (n-grams,) with every repeat within a row
    weight: np.ndarray  # (n-grams,) once for each row
    labeled_weight: np.ndarray  # (n-grams,) once for each row that has a label: n(g)
    pair_offsets: np.ndarray  # (n-grams + 1,)
    pair_labels: np.ndarray  # (pairs,) int32
    pair_weights: np.ndarray  # (pairs,) n(g, y)

    def __len__(self) -> int:
        return len(self.ngrams)

    @property
    def footprint(self) -> int:
        """About the bytes that merging or scoring these counts takes, scratch arrays included."""
        return 3 * self.ngrams.nbytes + 120 * len(self) + 50 * len(self.pair_labels)

    def take(self, indices: np.ndarray) -> "Counts":
        columns = [getattr(self, name).take(indices) for name in _PER_NGRAM]
        taken = pairs.take_lists(self.pair_offsets, indices, self.pair_labels, self.pair_weights)
        return Counts(self.ngrams.take(indices), *columns, *taken)

    def to_bytes(self) -> bytes:
        # Differences, because most are zero.
        repeated, unlabeled = self.occurrences - self.weight, self.weight - self.labeled_weight
        per_ngram = [self.rows, self.weight, repeated, unlabeled, np.diff(self.pair_offsets)]
        return packing.pack([*packing.string_arrays(self.ngrams), *per_ngram, self.pair_labels, self.pair_weights])

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> "Counts":
        arrays = packing.unpack(data)
        ngrams = packing.next_strings(arrays)
        *per_ngram, pair_counts, labels, weights = arrays
        rows, weight, repeated, unlabeled = (column.astype(np.int64) for column in per_ngram)
        listed = ragged.offsets_of(pair_counts), labels.astype(np.int32), weights.astype(np.int64)
        return cls(ngrams, rows, weight + repeated, weight, weight - unlabeled, *listed)


def concatenate(blocks: Sequence[Counts]) -> Counts:
    """Lays blocks end to end. An n-gram that is in several stays there several times."""
    if len(blocks) == 1:
        return blocks[0]

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(block, name) for block in blocks])

    offsets = ragged.offsets_of(np.concatenate([np.diff(block.pair_offsets) for block in blocks]))
    ngrams = pa.concat_arrays([block.ngrams for block in blocks])
    return Counts(ngrams, *map(joined, _PER_NGRAM), offsets, joined("pair_labels"), joined("pair_weights"))  # type: ignore[call-arg]


def coalesce(blocks: Iterable[Counts], size: int) -> Iterator[Counts]:
    """Joins neighbouring blocks until the footprint of each is at least `size`."""
    held: list[Counts] = []
    held_bytes = 0
    for block in blocks:
        held.append(block)
        held_bytes += block.footprint
        if held_bytes >= size:
            joined, held, held_bytes = concatenate(held), [], 0
            yield joined
    if held:
        yield concatenate(held)


def _sum_equal(counts: Counts) -> Counts:
    table = WordTable(len(counts) // 2)
    ids = table.add(counts.ngrams)
    sums = np.zeros((len(_PER_NGRAM), table.size), np.int64)
    for name, total in zip(_PER_NGRAM, sums, strict=True):
        np.add.at(total, ids, getattr(counts, name))
    pair_ngrams = np.repeat(ids, np.diff(counts.pair_offsets))
    summed = pairs.sum_any(pair_ngrams, counts.pair_labels, counts.pair_weights, table.size)
    return Counts(table.strings(), *sums, *summed)  # type: ignore[call-arg]


def merge(blocks: Iterable[Counts], size: int, flush: bool) -> Iterator[tuple[Counts, bool]]:
    """Adds up blocks, taking in a footprint of `size` at a time. Yields each sum, and whether it covers all blocks.

    With `flush`, a sum that outgrows `size` is given out early, so that memory stays bounded whatever comes.
    """
    merged: list[Counts] = []
    whole = True
    for block in coalesce(blocks, size):
        if flush and merged and merged[0].footprint > size:
            whole = False
            yield merged.pop(), whole
        merged = [_sum_equal(concatenate([*merged, block]))]
    if merged:
        yield merged.pop(), whole


def partition_of(ngrams: pa.Array, bits: int) -> np.ndarray:
    """The first `bits` bits of each n-gram's hash. So a partition with more bits lies within one with fewer."""
    return (hash_strings(ngrams) >> np.uint64(32) >> np.uint64(32 - bits)).astype(
        np.uint16 if bits <= 16 else np.uint32
    )


def members(partitions: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each partition that occurs, with the indices of its n-grams."""
    order = np.argsort(partitions, kind="stable")
    starts = ragged.run_starts(partitions[order])
    yield from zip(partitions[order[starts]].tolist(), np.split(order, starts[1:]), strict=False)
