"""Sparse counts of n-grams and of the (n-gram, label) pairs that occur, and how they are cut and merged."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.arrays.bitpacking import Packer, Unpacker
from gramsift.transforms.core.arrays.stable_hash import hash_strings
from gramsift.transforms.core.arrays.string_table import StringTable, among
from gramsift.transforms.core.count.pair_lists import add_pair_lists

_PER_NGRAM = ("rows", "occurrences", "weight", "labeled_weight")
PartitionRange = tuple[int, int, int]  # a partition, its first n-gram, and the one after its last


@dataclasses.dataclass(frozen=True)
class Counts:
    """All but `rows` are sums of weights. Once merged, each n-gram's pairs are in label order."""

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
        taken = ragged.take_lists(self.pair_offsets, indices, self.pair_labels, self.pair_weights)
        return Counts(self.ngrams.take(indices), *columns, *taken)

    def without(self, indices: np.ndarray) -> "Counts":
        """For a few ascending indices: what lies between them is copied in runs."""
        edges = np.concatenate([[0], np.stack([indices, indices + 1], 1).ravel(), [len(self)]])
        runs, wanted = np.arange(0, len(edges), 2), np.ones(len(self), bool)
        wanted[indices] = False
        whole = (getattr(self, name) for name in _PER_NGRAM)
        _, *columns, pair_counts = ragged.take_lists(edges, runs, *whole, np.diff(self.pair_offsets))
        _, *pairs = ragged.take_lists(self.pair_offsets[edges], runs, self.pair_labels, self.pair_weights)
        return Counts(self.ngrams.filter(wanted), *columns, ragged.offsets_of(pair_counts), *pairs)  # type: ignore[call-arg]

    def cut(self, ranges: Iterable[PartitionRange]) -> Iterator[tuple[int, "Counts"]]:
        """Each partition with its counts, which are views."""
        for partition, first, last in ranges:
            columns = [getattr(self, name)[first:last] for name in ("ngrams", *_PER_NGRAM)]
            offsets = self.pair_offsets[first : last + 1]
            own = slice(offsets[0], offsets[-1])
            yield partition, Counts(*columns, offsets - offsets[0], self.pair_labels[own], self.pair_weights[own])  # type: ignore[call-arg]

    def to_bytes(self) -> bytes:
        # Differences, because most are zero.
        repeated, unlabeled = self.occurrences - self.weight, self.weight - self.labeled_weight
        packer = Packer().strings(self.ngrams).numbers(self.rows, self.weight, repeated, unlabeled)
        return packer.offsets(self.pair_offsets).numbers(self.pair_labels, self.pair_weights).to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> "Counts":
        arrays = Unpacker(data)
        ngrams, (rows, weight, repeated, unlabeled) = arrays.strings(), (arrays.numbers() for _ in range(4))
        listed = arrays.offsets(), arrays.numbers(np.int32), arrays.numbers()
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
    table = StringTable(len(counts))
    ids = table.add(counts.ngrams)
    sums = np.zeros((len(_PER_NGRAM), table.size), np.int64)
    for name, total in zip(_PER_NGRAM, sums, strict=True):
        np.add.at(total, ids, getattr(counts, name))
    summed = add_pair_lists((counts.pair_offsets, counts.pair_labels, counts.pair_weights), ids, table.size)
    return Counts(table.strings(), *sums, *summed)  # type: ignore[call-arg]


def _add_to_sum(summed: Counts, block: Counts) -> Counts:
    """Most of a large sum's n-grams are not in the block, and are left as they are."""
    shared = np.flatnonzero(among(summed.ngrams, block.ngrams))
    return concatenate([summed.without(shared), _sum_equal(concatenate([summed.take(shared), block]))])


def merge(
    blocks: Iterable[Counts], size: int, flush: bool, summed: Iterable[Counts] = ()
) -> Iterator[tuple[Counts, bool]]:
    """Adds up blocks, taking in a footprint of `size` at a time. Yields each sum, and whether it covers all blocks.

    With `flush`, a sum that outgrows `size` is given out early, so that memory stays bounded whatever comes.
    `summed` are earlier sums, which share no n-gram with each other. They join the last sum.
    """
    merged: list[Counts] = []
    whole = True
    for block in coalesce(blocks, size):
        if flush and merged and merged[0].footprint > size:
            whole = False
            yield merged.pop(), whole
        merged = [_sum_equal(concatenate([*merged, block]))]
    if earlier := list(summed):
        earlier = [concatenate(earlier)]
        merged = [_add_to_sum(earlier.pop(), merged.pop())] if merged else earlier
    if merged:
        yield merged.pop(), whole


def partition_of(ngrams: pa.Array, bits: int) -> np.ndarray:
    """The first `bits` bits of each n-gram's hash. So a partition with more bits lies within one with fewer."""
    leading = hash_strings(ngrams) >> np.uint64(32) >> np.uint64(32 - bits)
    return leading.astype(np.min_scalar_type(2**bits - 1))  # NumPy sorts narrow types by radix


def in_partition_order(ngrams: pa.Array, bits: int) -> tuple[np.ndarray, list[PartitionRange]]:
    """The indices that sort the n-grams by partition, and where each partition then lies."""
    partitions = partition_of(ngrams, bits)
    order = np.argsort(partitions, kind="stable")
    edges = [*ragged.run_starts(partitions.take(order)).tolist(), len(order)]
    return order, [(int(partitions[order[first]]), first, last) for first, last in itertools.pairwise(edges)]
