"""The `mi` that an n-gram would get by chance, which `ami` takes off."""

import math
from collections.abc import Callable

import numpy as np

from gramsift.transforms.core.arrays.jit import kernel

_NEGLIGIBLE = 1e-18  # of the likeliest count's probability
_PAIRS_AT_A_TIME = 1 << 20


@kernel
def _expect(total: float, holding: np.ndarray, labeled: np.ndarray, expected: np.ndarray) -> None:
    """Walks outwards from the likeliest count by the ratio of neighbouring probabilities.

    That needs no factorials, whose logarithms lose all precision at a billion rows.
    """
    for index in range(len(expected)):
        n, m = holding[index], labeled[index]
        mean = n * m / total
        least, most = max(0.0, n + m - total), min(n, m)
        likeliest = min(max(np.floor((n + 1) * (m + 1) / (total + 2)), least), most)
        mass = information = 0.0
        for direction in (1.0, -1.0):
            count, chance = likeliest, 1.0
            while mean > 0 and least <= count <= most and chance > _NEGLIGIBLE:
                if direction > 0 or count != likeliest:
                    mass += chance
                    # Taking off count - mean, whose expectation is 0, leaves no terms that cancel.
                    gain = count * math.log1p((count - mean) / mean) if count else 0.0
                    information += chance * (gain - (count - mean))
                if direction > 0:
                    chance *= (n - count) * (m - count) / ((count + 1) * (total - n - m + count + 1))
                else:
                    chance *= count * (total - n - m + count) / ((n - count + 1) * (m - count + 1))
                count += direction
        expected[index] = information / mass / math.log(2) if mass else 0.0


def expected_terms(total: float, holding: np.ndarray, labeled: np.ndarray) -> np.ndarray:
    """For each n(g) and n(y), the expectation of n(g,y)·log2(n(g,y)·N / (n(g)·n(y))) under the hypergeometric law."""
    holding, labeled = (np.array(array, np.float64) for array in np.broadcast_arrays(holding, labeled))
    expected = np.empty(holding.shape)
    _expect(float(total), holding.ravel(), labeled.ravel(), expected.ravel())
    return expected


class OverAllLabels:
    """Sums a function of n(g) and n(y) over every label, once for each distinct n(g) and n(y) that occur."""

    _MOST_REMEMBERED = 1 << 18

    def __init__(self, label_weights: np.ndarray, term: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        self._weights, self._times = np.unique(label_weights, return_counts=True)
        self._term = term
        self._known: dict[float, float] = {}

    def __call__(self, holding: np.ndarray) -> np.ndarray:
        values, index = np.unique(holding, return_inverse=True)
        sums = np.array([self._known.get(value, np.nan) for value in values.tolist()])
        missing = np.flatnonzero(np.isnan(sums))
        step = max(1, _PAIRS_AT_A_TIME // max(len(self._weights), 1))
        for first in range(0, len(missing), step):
            part = missing[first : first + step]
            sums[part] = (self._term(values[part, None], self._weights) * self._times).sum(axis=1)
        if len(self._known) + len(missing) <= self._MOST_REMEMBERED:
            self._known.update(zip(values[missing].tolist(), sums[missing].tolist(), strict=True))
        return sums[index]
