"""A seeded sample of a split's labeled records, of bounded size."""

from typing import Any, Literal, NamedTuple

import numpy as np
import scipy.sparse

from gramsift.pipeline.loaders import to_scipy

_BATCH_ROWS = 4096
_VALUES_OF_A_ROW = 4  # what a row costs, beside its own


class Records(NamedTuple):
    features: scipy.sparse.csr_matrix
    labels: scipy.sparse.csc_matrix  # (rows, labels) of 0 and 1
    weights: np.ndarray


def sample_records(output: str, split: Literal["train", "eval"], most_values: int) -> Records:
    """Each row draws a number, and those with the least are kept: a uniform sample, in one pass."""
    batches = to_scipy(output, split=split, supervised=True, keep=(), batch_size=_BATCH_ROWS, buffer="16MiB")
    rng, held, held_values, limit = np.random.default_rng(0), list[tuple[Any, ...]](), 0, 1.0
    for batch in batches:
        draws = rng.random(batch.X.shape[0])
        labels = batch.y if scipy.sparse.issparse(batch.y) else _one_hot(batch.y, len(batches.labels))
        weights = np.ones(len(draws)) if batch.weight is None else batch.weight
        held.append(tuple(part[draws < limit] for part in (batch.X, labels, weights, draws)))
        if (held_values := held_values + _sizes(held[-1][0]).sum()) > 1.5 * most_values:
            held = [_cut(held, most_values)]
            held_values, limit = most_values, held[0][3].max()
    features, labels, weights, _ = _cut(held, most_values)
    return Records(features, labels.tocsc(), weights.astype(np.float64))


def _one_hot(ids: np.ndarray, labels: int) -> scipy.sparse.csr_matrix:
    return scipy.sparse.csr_matrix((np.ones(len(ids), np.float32), ids, np.arange(len(ids) + 1)), (len(ids), labels))


def _sizes(features: scipy.sparse.csr_matrix) -> np.ndarray:
    return np.diff(features.indptr) + _VALUES_OF_A_ROW


def _cut(held: list[tuple[Any, ...]], most_values: int) -> tuple[Any, ...]:
    features, labels, weights, draws = (
        scipy.sparse.vstack(parts, "csr") if scipy.sparse.issparse(parts[0]) else np.concatenate(parts)
        for parts in zip(*held, strict=True)
    )
    order = np.argsort(draws)
    kept = np.sort(order[: max(1, np.searchsorted(np.cumsum(_sizes(features)[order]), most_values, "right"))])
    return features[kept], labels[kept], weights[kept], draws[kept]
