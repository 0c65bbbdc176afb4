"""Adds up and moves (n-gram, label) pairs in linear time. Labels are int32 and weights int64 throughout."""

import numpy as np

from gramsift.transforms.core import ragged
from gramsift.transforms.core.jit import kernel, prefetch, u64

Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]  # each n-gram's offsets; the labels; the weights
_AHEAD = 16  # memory is prefetched this many steps before it is touched


@kernel
def _deal(
    ngrams: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    places: np.ndarray,
    dealt_ngrams: np.ndarray,
    dealt_weights: np.ndarray,
) -> None:
    """The second half of a counting sort by label."""
    for pair in range(len(labels)):
        at = u64(places[u64(labels[pair])])
        places[u64(labels[pair])] += 1
        dealt_ngrams[at], dealt_weights[at] = ngrams[pair], weights[pair]


@kernel
def _measure(ngrams: np.ndarray, labels: np.ndarray, lists: np.ndarray) -> None:
    """A row of `lists` is (the last label seen + 1, how many labels)."""
    for pair in range(len(labels)):
        ngram = u64(ngrams[pair])
        lists[ngram, 1] += lists[ngram, 0] != labels[pair] + 1
        lists[ngram, 0] = labels[pair] + 1


@kernel
def _fill(
    ngrams: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    lists: np.ndarray,
    summed_labels: np.ndarray,
    sums: np.ndarray,
) -> None:
    """A row of `lists` is (the last label seen + 1, the end of its pairs so far)."""
    for pair in range(len(labels)):
        coming = u64(lists[u64(ngrams[min(pair + _AHEAD, len(labels) - 1)]), 1])
        prefetch(summed_labels, coming)
        prefetch(sums, coming)
        ngram = u64(ngrams[pair])
        end = lists[ngram, 1] + (lists[ngram, 0] != labels[pair] + 1)
        lists[ngram, 0], lists[ngram, 1] = labels[pair] + 1, end
        summed_labels[u64(end - 1)] = labels[pair]
        sums[u64(end - 1)] += weights[pair]


def sum_ordered(ngrams: np.ndarray, labels: np.ndarray, weights: np.ndarray, ngram_count: int) -> Pairs:
    """Adds up equal pairs that come in label order, and lists them by n-gram."""
    if len(labels) >= 2**31:
        raise OverflowError("A block has too many pairs for 32-bit offsets.")
    lists = np.zeros((ngram_count, 2), np.int32)
    _measure(ngrams, labels, lists)
    offsets = ragged.offsets_of(lists[:, 1])
    lists[:, 0], lists[:, 1] = 0, offsets[:-1]
    summed_labels, sums = np.empty(offsets[-1], np.int32), np.zeros(offsets[-1], np.int64)
    _fill(ngrams, labels, weights, lists, summed_labels, sums)
    return offsets, summed_labels, sums


def sum_any(ngrams: np.ndarray, labels: np.ndarray, weights: np.ndarray, ngram_count: int) -> Pairs:
    """As `sum_ordered`, for pairs in any order."""
    sizes = np.bincount(labels)
    dealt_ngrams, dealt_weights = np.empty_like(ngrams), np.empty_like(weights)
    _deal(ngrams, labels, weights, ragged.offsets_of(sizes), dealt_ngrams, dealt_weights)
    return sum_ordered(
        dealt_ngrams, np.repeat(np.arange(len(sizes), dtype=np.int32), sizes), dealt_weights, ngram_count
    )


@kernel
def _locate(offsets: np.ndarray, lists: np.ndarray, starts: np.ndarray, taken: np.ndarray) -> None:
    end = 0
    for index in range(len(lists)):
        prefetch(offsets, lists[min(index + _AHEAD, len(lists) - 1)])
        starts[index] = offsets[u64(lists[index])]
        end += offsets[u64(lists[index] + 1)] - starts[index]
        taken[index + 1] = end


@kernel
def _copy_lists(values: np.ndarray, starts: np.ndarray, offsets: np.ndarray, copied: np.ndarray) -> None:
    for index in range(len(starts)):
        prefetch(values, starts[min(index + _AHEAD, len(starts) - 1)])
        shift = starts[index] - offsets[index]
        for at in range(offsets[index], offsets[index + 1]):
            copied[u64(at)] = values[u64(at + shift)]


def take_lists(offsets: np.ndarray, lists: np.ndarray, *columns: np.ndarray) -> tuple[np.ndarray, ...]:
    """The chosen lists laid end to end: their offsets, and then their elements of each column."""
    starts, taken = np.empty(len(lists), np.int64), np.zeros(len(lists) + 1, np.int64)
    _locate(offsets, lists.astype(np.int64, copy=False), starts, taken)
    copies = [np.empty(taken[-1], column.dtype) for column in columns]
    for column, copied in zip(columns, copies, strict=True):
        _copy_lists(column, starts, taken, copied)
    return taken, *copies
