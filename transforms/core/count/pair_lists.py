"""Adds up lists of (label, weight)."""

import numpy as np

from gramsift.transforms.core.arrays.jit import kernel, prefetch, trailing_zeros, u64

Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]  # each n-gram's offsets; the labels as int32; the weights as int64
_AHEAD = 8  # a list is prefetched this many lists before it is added
_FEW_LABELS = 256


@kernel
def _sort_by_target(targets: np.ndarray, ends: np.ndarray, order: np.ndarray) -> None:
    """A counting sort. Each target's lists then end at its place in `ends`."""
    for source in range(len(targets)):
        ends[u64(targets[source] + 1)] += 1
    for target in range(1, len(ends)):
        ends[target] += ends[target - 1]
    for source in range(len(targets)):
        order[u64(ends[u64(targets[source])])] = source
        ends[u64(targets[source])] += 1


@kernel
def _add_lists(
    order: np.ndarray, ends: np.ndarray, listed: Pairs, sums: np.ndarray, met: np.ndarray, summed: Pairs
) -> None:
    """Adds a target's weights into `sums`, by label, and takes them out again in label order.

    `met[0]` has a bit for each label that occurred, and `met[1]` a bit for each word of those, so that labels which
    never occur cost next to nothing.
    """
    (offsets, labels, weights), (summed_offsets, summed_labels, summed_weights) = listed, summed
    count, next_list, few = u64(0), 0, len(sums) <= _FEW_LABELS
    for target in range(len(ends) - 1):
        first = offsets[u64(order[u64(next_list)])]
        if ends[target] == next_list + 1 and offsets[u64(order[u64(next_list)] + 1)] == first + 1:  # one rare n-gram
            summed_labels[count], summed_weights[count] = labels[u64(first)], weights[u64(first)]
            count, next_list = count + u64(1), next_list + 1
            summed_offsets[target + 1] = count
            continue
        while next_list < ends[target]:
            prefetch(offsets, order[u64(next_list + 2 * _AHEAD)])
            coming, source = offsets[u64(order[u64(next_list + _AHEAD)])], u64(order[u64(next_list)])
            prefetch(labels, coming)
            prefetch(weights, coming)
            prefetch(weights, coming + 8)
            for pair in range(offsets[source], offsets[source + u64(1)]):
                label = u64(labels[u64(pair)])
                sums[label] += weights[u64(pair)]
                met[0, label >> u64(6)] |= u64(1) << (label & u64(63))
                if not few:
                    met[1, label >> u64(12)] |= u64(1) << (label >> u64(6) & u64(63))
            next_list += 1
        for top in range((len(sums) >> 12) + 1):
            words, met[1, top] = u64((2 << (len(sums) >> 6)) - 1) if few else met[1, top], 0
            while words:
                word, words = u64(top << 6) | trailing_zeros(words), words & (words - u64(1))
                bits, met[0, word] = met[0, word], 0
                while bits:
                    label, bits = word << u64(6) | trailing_zeros(bits), bits & (bits - u64(1))
                    summed_labels[count], summed_weights[count], sums[label] = label, sums[label], 0
                    count += u64(1)
        summed_offsets[target + 1] = count


def add_pair_lists(listed: Pairs, targets: np.ndarray, target_count: int) -> Pairs:
    """Adds each list of (label, weight) to its target's, which then has each label once, in order."""
    _, labels, weights = listed
    ends, order = np.zeros(target_count + 1, np.int32), np.zeros(len(targets) + 2 * _AHEAD, np.int32)
    _sort_by_target(targets, ends, order)
    sums = np.zeros(labels.max(initial=0) + 1, np.int64)
    met = np.zeros((2, len(sums) // 64 + 1), np.uint64)
    offsets, labels, weights = summed = (
        np.zeros(target_count + 1, np.int64),
        np.empty_like(labels),
        np.empty_like(weights),
    )
    _add_lists(order, ends, listed, sums, met, summed)
    return offsets, labels[: offsets[-1]], weights[: offsets[-1]]
