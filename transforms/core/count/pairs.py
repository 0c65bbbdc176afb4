"""Adds up lists of (n-gram, label) pairs in linear time. Labels are int32 and weights int64 throughout."""

import numpy as np

from gramsift.transforms.core.arrays.jit import kernel, trailing_zeros, u64

Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]  # each n-gram's offsets; the labels; the weights


@kernel
def _link(targets: np.ndarray, firsts: np.ndarray, nexts: np.ndarray) -> None:
    """Chains the lists of each target. -1 ends a chain."""
    for source in range(len(targets)):
        nexts[source] = firsts[u64(targets[source])]
        firsts[u64(targets[source])] = source


@kernel
def _add_chains(
    firsts: np.ndarray, nexts: np.ndarray, listed: Pairs, sums: np.ndarray, met: np.ndarray, summed: Pairs
) -> None:
    """Adds a chain's weights into `sums`, by label, and takes them out again in label order.

    `met[0]` has a bit for each label that occurred, and `met[1]` a bit for each word of those, so that labels which
    never occur cost next to nothing.
    """
    (offsets, labels, weights), (summed_offsets, summed_labels, summed_weights) = listed, summed
    count = u64(0)
    for target in range(len(firsts)):
        source = firsts[target]
        while source >= 0:
            for pair in range(offsets[u64(source)], offsets[u64(source + 1)]):
                label = u64(labels[u64(pair)])
                sums[label] += weights[u64(pair)]
                met[0, label >> u64(6)] |= u64(1) << (label & u64(63))
                met[1, label >> u64(12)] |= u64(1) << (label >> u64(6) & u64(63))
            source = nexts[u64(source)]
        for top in range((len(sums) >> 12) + 1):
            words, met[1, top] = met[1, top], 0
            while words:
                word, words = u64(top << 6) | trailing_zeros(words), words & (words - u64(1))
                bits, met[0, word] = met[0, word], 0
                while bits:
                    label, bits = word << u64(6) | trailing_zeros(bits), bits & (bits - u64(1))
                    summed_labels[count], summed_weights[count], sums[label] = label, sums[label], 0
                    count += u64(1)
        summed_offsets[target + 1] = count


def add_lists(listed: Pairs, targets: np.ndarray, target_count: int) -> Pairs:
    """Adds each list to its target's, which then has each label once, and in order."""
    _, labels, weights = listed
    firsts, nexts = np.full(target_count, -1), np.empty(len(targets), np.int64)
    _link(targets, firsts, nexts)
    sums = np.zeros(labels.max(initial=0) + 1, np.int64)
    met = np.zeros((2, len(sums) // 64 + 1), np.uint64)
    offsets, labels, weights = summed = (
        np.zeros(target_count + 1, np.int64),
        np.empty_like(labels),
        np.empty_like(weights),
    )
    _add_chains(firsts, nexts, listed, sums, met, summed)
    return offsets, labels[: offsets[-1]], weights[: offsets[-1]]
