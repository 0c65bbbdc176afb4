"""Lets entries that say the same about the label share a column: k-means under the Kullback-Leibler divergence.

Its floating-point steps are single additions and products in a fixed order, and its logarithms are rounded, so every
machine finds the same columns.
"""

import numpy as np

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.arrays.jit import kernel, u64
from gramsift.transforms.core.count.pair_lists import Pairs

MOST_CELLS = 1 << 23  # labels × columns, each some 20 bytes
_ROUNDS = 12
_SHAPING = 12  # entries for each column that shape the columns, the best ones. The others only choose among them.
_LOG_STEPS = 4096


@kernel
def _choose(pairs: Pairs, logs: np.ndarray, fits: np.ndarray, columns: np.ndarray) -> None:
    """Writes the first column under which each entry's labels are likeliest. `logs` is (labels, columns)."""
    offsets, labels, weights = pairs
    for entry in range(len(columns)):
        for column in range(len(fits)):
            fits[u64(column)] = 0
        for pair in range(offsets[entry], offsets[entry + 1]):
            weight, label = weights[u64(pair)], u64(labels[u64(pair)])
            for column in range(len(fits)):
                fits[u64(column)] += weight * logs[label, u64(column)]
        best, best_fit = 0, fits[0]
        for column in range(len(fits)):
            if fits[u64(column)] > best_fit:
                best, best_fit = column, fits[u64(column)]
        columns[entry] = best


def shared_columns(pairs: Pairs, label_weights: np.ndarray, row_weight: float, width: int) -> np.ndarray:
    """Each entry's column, from its n(g,y), best entry first. Columns are in the order of their best entries."""
    offsets, labels, weights = pairs
    entries = len(offsets) - 1
    if entries <= width:
        return np.arange(entries, dtype=np.int32)
    in_rows = offsets, labels, (weights / row_weight).astype(np.float32)
    owners, prior = ragged.owners(offsets), (label_weights + 1) / (label_weights + 1).sum()

    def chosen(count: int, columns: np.ndarray) -> np.ndarray:
        """For the best `count` entries, among the columns that these make."""
        own = slice(offsets[len(columns)])
        cells = labels[own].astype(np.int64) * width + columns[owners[own]]
        sums = np.bincount(cells, in_rows[2][own], len(prior) * width).reshape(-1, width)
        shares = (sums + prior[:, None]) / (
            sums.sum(0) + 1
        )  # as if each column had one more row, of no label in particular
        logs = (np.rint(np.log(shares) * _LOG_STEPS) / _LOG_STEPS).astype(np.float32)
        _choose(in_rows, logs, np.empty(width, np.float32), found := np.empty(count, np.int64))
        return found

    columns = np.arange(width)
    for _ in range(_ROUNDS):
        before, columns = columns, chosen(min(entries, _SHAPING * width), columns)
        if np.array_equal(before, columns):
            break
    columns = chosen(entries, columns) if len(columns) < entries else columns
    _, best_entries, index = np.unique(columns, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(best_entries))[index].astype(np.int32)
