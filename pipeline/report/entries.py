"""What a vocabulary's own counts say: each entry's rank, the entries that mark a label, and likely leaks."""

import numpy as np
import pyarrow as pa

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.encode import feature_names
from gramsift.transforms.core.encode.vocabulary import Vocabulary

MARKER_ROWS = 3  # in fewer rows, an n-gram agrees with one label by chance too easily
LEAK_ROWS = 8
LEAK_RECALL = 0.02
WIDE_RECALL = 0.3  # a suspect in so many of a label's rows is worth an alert
_LEAK_DOUBT = 0.02  # against the other labels' share of all rows, so that a dominant label alone is no leak
_BY_CHANCE = 0.01  # the most that so many rows of one label may be expected of any entry at all


def column(vocabulary: Vocabulary, name: str) -> np.ndarray:
    """One column of the entries, with NaN for the score that a reserved entry lacks."""
    return ragged.to_numpy(vocabulary.table[name], np.nan)


def by_rank(vocabulary: Vocabulary) -> np.ndarray:
    """The ids, best first. That is id order, unless an update kept the old ids."""
    return np.argsort(-ragged.to_numpy(vocabulary.table["score"], np.inf), kind="stable")


def ranks(vocabulary: Vocabulary) -> np.ndarray:
    """Each id's rank, from 1."""
    return np.argsort(by_rank(vocabulary), kind="stable") + 1


def _label_shares(vocabulary: Vocabulary) -> np.ndarray:
    """For each id, the share of all rows that its label has."""
    labeled_rows = max(1, min(sum(vocabulary.label_rows), vocabulary.counted_rows))
    return np.append(vocabulary.label_rows, 0)[column(vocabulary, "label_id")] / labeled_rows


def by_label(vocabulary: Vocabulary) -> pa.LargeListArray:
    """For each label, the ids that point to it. Precision above chance counts most, or `the` would lead every label."""
    labels, precision, recall = (column(vocabulary, name) for name in ("label_id", "precision", "recall"))
    worth = recall * np.maximum(precision - _label_shares(vocabulary), 0) ** 2
    order = np.argsort(labels - worth / 2, kind="stable")  # one key sorts faster than two
    offsets = np.searchsorted(labels[order], np.arange(len(vocabulary.labels) + 1))
    return pa.LargeListArray.from_arrays(offsets, order)


def marked_labels(vocabulary: Vocabulary) -> np.ndarray:
    """For each id, the label that most of its rows have, if it is a marker; otherwise -1."""
    is_marker = (column(vocabulary, "precision") > 0.5) & (column(vocabulary, "rows") >= MARKER_ROWS)
    return np.where(is_marker, column(vocabulary, "label_id"), -1)


def leaks(vocabulary: Vocabulary) -> np.ndarray:
    """The ids that are in hardly any rows but one label's, and not by chance. The surest and widest come first.

    Of entries with the same label and the same figures, as the n-grams of one phrase have, only the best is given.
    """
    labels, rows, precision, recall = (column(vocabulary, name) for name in ("label_id", "rows", "precision", "recall"))
    shares = _label_shares(vocabulary)
    sure = (1 - precision <= _LEAK_DOUBT * (1 - shares)) & (shares ** (rows * precision) * vocabulary.size < _BY_CHANCE)
    found = np.flatnonzero(sure & (labels >= 0) & (recall >= LEAK_RECALL) & (rows >= LEAK_ROWS))
    found = found[np.sort(np.unique(np.stack([labels, rows, recall], 1)[found], axis=0, return_index=True)[1])]
    surely = (rows * precision + 1) / (rows + 2)  # the rule of succession: few rows prove less than many
    return found[np.argsort(-(surely * recall)[found], kind="stable")]


def wide_leaks(vocabulary: Vocabulary) -> np.ndarray:
    found = leaks(vocabulary)
    return found[column(vocabulary, "recall")[found] >= WIDE_RECALL]


def column_names(vocabulary: Vocabulary) -> list[str]:
    return feature_names.column_names(vocabulary.table, vocabulary.oov_start, vocabulary.width)


def described(vocabulary: Vocabulary, ids: np.ndarray) -> list[dict]:
    """A few entries, each with the name of its label or None."""
    return [
        entry | {"label": str(vocabulary.labels[entry["label_id"]]) if entry["label_id"] >= 0 else None}
        for entry in vocabulary.table.take(ids).to_pylist()
    ]
