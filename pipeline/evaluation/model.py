"""Trains a linear SVM for each label against the rest, and scores its answers."""

import warnings
from typing import NamedTuple

import numpy as np
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.svm import LinearSVC

from gramsift.pipeline.evaluation.records import Records

_RESAMPLES = 100


class Answers(NamedTuple):
    right: np.ndarray  # (rows,) whether the model's best label is one of the row's own
    predicted: scipy.sparse.csc_matrix  # (rows, labels): the best, and with several labels a row any that it affirms


def answers(train: Records, test: Records, columns: np.ndarray, several_labels: bool) -> Answers:
    """From these columns alone, as binary tf-idf. One label is trained at a time, so memory does not grow with them."""
    present = [each.features[:, columns].sign().astype(np.float64) for each in (train, test)]
    features, test_features = map(TfidfTransformer().fit(present[0]).transform, present)
    rows, labels = test.labels.shape
    best, best_margin, affirmed = np.zeros(rows, int), np.full(rows, -np.inf), [np.zeros(0, int)] * labels
    weights = train.weights / train.weights.mean()
    for label in range(labels):
        has_it = train.labels[:, label].toarray().ravel() > 0
        if not weights[has_it].any():
            continue
        margins = np.ones(rows)
        if weights[~has_it].any():
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model = LinearSVC(dual=True, tol=0.1, max_iter=50, random_state=0).fit(features, has_it, weights)
            margins = test_features @ model.coef_[0] + model.intercept_[0]
        best[margins > best_margin], best_margin = label, np.maximum(margins, best_margin)
        affirmed[label] = np.flatnonzero(margins > 0) if several_labels else affirmed[label]
    cells = (
        np.concatenate([np.arange(rows), *affirmed]),
        np.append(best, np.repeat(np.arange(labels), list(map(len, affirmed)))),
    )
    predicted = scipy.sparse.csc_matrix((np.ones(len(cells[0])), cells), (rows, labels)).sign()
    return Answers(np.asarray(test.labels[np.arange(rows), best]).ravel() > 0, predicted)


def mean_and_error(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    mean = np.average(values, weights=weights)
    return float(mean), float(np.linalg.norm(weights * (values - mean)) / weights.sum())


def f1_of_labels(found: Answers, test: Records, weights: np.ndarray) -> np.ndarray:
    """NaN for a label that no row has."""
    true, predicted, both = (
        weights @ each for each in (test.labels, found.predicted, test.labels.multiply(found.predicted))
    )
    return np.divide(2 * both, true + predicted, out=np.full(len(true), np.nan), where=true > 0)


def macro_f1_and_error(found: Answers, test: Records) -> tuple[float, float]:
    """The error is that of a seeded bootstrap."""
    rng = np.random.default_rng(0)
    weights = [test.weights]
    resamples = (test.weights * rng.exponential(size=len(test.weights)) for _ in range(_RESAMPLES))
    means = [np.nanmean(f1_of_labels(found, test, each)) for group in (weights, resamples) for each in group]
    return float(means[0]), float(np.std(means[1:]))
