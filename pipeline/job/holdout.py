"""Chooses the rows of the eval split by a hash that never changes, so that equal keys stay on one side."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.arrays.stable_hash import ODD_A, ODD_B, hash_strings


def is_held_out(keys: Sequence[pa.Array], share: float) -> np.ndarray:
    """A key hashes alike as an integer, as its digits, and as a list of that one value. A null is an empty text."""
    state = np.zeros(len(keys[0]), np.uint64)
    for key in keys:
        cells, offsets = ragged.cells_of(key)
        if "binary" not in str(cells.type):
            cells = cells.cast(pa.large_string())
        hashes = hash_strings(cells) * (np.diff(ragged.bytes_of(cells)[1]) > 0)
        positions = np.arange(len(cells)) - offsets[ragged.owners(offsets)]
        summed = ragged.sum_lists(hashes.view(np.int64) * (2 * positions + 1), offsets).view(np.uint64)
        state = (state * ODD_B + summed) * ODD_A
    return (state >> np.uint64(11)) < share * 2**53
