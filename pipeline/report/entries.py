"""What a vocabulary's own counts say: each entry's rank, the entries that mark a label, and likely leaks."""

import numpy as np
import pyarrow as pa

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.encode.vocabulary import Vocabulary

MARKER_ROWS = 3  # in fewer rows, an n-gram agrees with one label by chance too easily
LEAK_ROWS = 20
LEAK_RECALL = 0.5
LEAK_DOUBT = 0.02  # against the other labels' share of all rows, so that a dominant label alone is no leak


def column(vocabulary: Vocabulary, name: str) -> np.ndarray:
    """One column of the entries, with NaN for the score that a reserved entry lacks."""
    return ragged.to_numpy(vocabulary.table[name], np.nan)


def by_rank(vocabulary: Vocabulary) -> np.ndarray:
    """The ids, best first. That is id order, unless an update kept the old ids."""
    return np.argsort(-ragged.to_numpy(vocabulary.table["score"], np.inf), kind="stable")


def ranks(vocabulary: Vocabulary) -> np.ndarray:
    """Each id's rank, from 1."""
    return np.argsort(by_rank(vocabulary), kind="stable") + 1


def by_label(vocabulary: Vocabulary) -> pa.LargeListArray:
    """For each label, the ids that point to it, by the harmonic mean of their precision and recall."""
    labels, precision, recall = (column(vocabulary, name) for name in ("label_id", "precision", "recall"))
    harmonic_mean = 2 * precision * recall / np.maximum(precision + recall, 1e-30)
    order = np.argsort(labels - harmonic_mean.astype(np.float64) / 2, kind="stable")  # one key sorts faster than two
    offsets = np.searchsorted(labels[order], np.arange(len(vocabulary.labels) + 1))
    return pa.LargeListArray.from_arrays(offsets, order)


def marked_labels(vocabulary: Vocabulary) -> np.ndarray:
    """For each id, the label that most of its rows have, if it is a marker; otherwise -1."""
    is_marker = (column(vocabulary, "precision") > 0.5) & (column(vocabulary, "rows") >= MARKER_ROWS)
    return np.where(is_marker, column(vocabulary, "label_id"), -1)


def leaks(vocabulary: Vocabulary) -> np.ndarray:
    """The ids that are in most rows of a label and in hardly any others, the widest first."""
    labels, recall = column(vocabulary, "label_id"), column(vocabulary, "recall")
    labeled_rows = max(1, min(sum(vocabulary.label_rows), vocabulary.counted_rows))
    others = 1 - np.append(vocabulary.label_rows, 0)[labels] / labeled_rows
    sure = 1 - column(vocabulary, "precision") <= LEAK_DOUBT * others
    found = np.flatnonzero(sure & (recall >= LEAK_RECALL) & (column(vocabulary, "rows") >= LEAK_ROWS))
    return found[np.argsort(-recall[found], kind="stable")]


def described(vocabulary: Vocabulary, ids: np.ndarray) -> list[dict]:
    """A few entries, each with the name of its label or None."""
    return [
        entry | {"label": str(vocabulary.labels[entry["label_id"]]) if entry["label_id"] >= 0 else None}
        for entry in vocabulary.table.take(ids).to_pylist()
    ]
