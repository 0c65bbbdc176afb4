"""TFT's score for a token, from the core's terms.

It differs from the core's `mi` and `ami` in three ways. A token counts once for each occurrence. Rows with no label
count in N and n(g). And a label adds nothing where n(g,y) lies within `min_diff_from_avg` of what chance would give.
"""

import dataclasses

import numpy as np
from tensorflow_transform import analyzers, info_theory

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.count.ngram_counts import Counts
from gramsift.transforms.core.errors import InputError
from gramsift.transforms.core.rank.expected_mi import OverAllLabels, expected_terms
from gramsift.transforms.core.rank.scores import Scorer, rounded
from gramsift.transforms.core.settings.features import RowOptions
from gramsift.transforms.core.tokenize.corpus_totals import Totals

_FEW_ROWS = 100  # past this weight, a fraction of a row hardly moves an expectation


def over_all_rows(totals: Totals) -> Totals:
    return dataclasses.replace(totals, labeled_rows=totals.rows, labeled_weight=totals.weight)


class LabelScorer:
    def __init__(self, totals: Totals, options: RowOptions, adjusted: bool, min_diff: float | None) -> None:
        self._core = Scorer(over_all_rows(totals), options)
        self._total = self._core.total
        self._adjusted = adjusted and len(totals.labels) > 0
        recommended = analyzers.calculate_recommended_min_diff_from_avg(self._total)
        self._min_diff = recommended if min_diff is None else min_diff
        self._if_never_met = OverAllLabels(self._core.label_totals, self._chance_if_never_met)

    def __call__(self, counts: Counts) -> np.ndarray:
        core, counts = self._core, dataclasses.replace(counts, labeled_weight=counts.weight)
        holding = counts.weight / core.unit
        excess = np.rint(holding) - round(self._total)
        if excess.max(initial=0) > 0:
            index = int(excess.argmax())
            raise InputError(
                f"The token {counts.ngrams[index].as_py()[:80]!r} occurs {holding[index]:,.0f} times in "
                f"{self._total:,.0f} rows. With labels, TFT's score needs no more occurrences than rows. Drop the "
                "repeats within each row, as `tf.sets.union(x, x)` does, or use `text_features`."
            )
        if not self._total:
            return np.zeros(len(counts))
        pair_holding = np.repeat(holding, np.diff(counts.pair_offsets))
        labeled = core.label_totals.take(counts.pair_labels)
        by_chance = pair_holding * labeled / self._total
        far = np.abs(by_chance - counts.pair_weights / core.unit) >= self._min_diff
        terms = core.mi_terms(counts) * far
        if self._adjusted:
            # Every label is first taken as never met. These are the pairs for which that was wrong.
            wrong = np.flatnonzero(far != (by_chance >= self._min_diff))
            terms[wrong] -= np.where(far[wrong], 1, -1) * self._chance(pair_holding[wrong], labeled[wrong])
        scores = ragged.sum_lists(terms, counts.pair_offsets) - (self._if_never_met(holding) if self._adjusted else 0)
        return rounded(np.where(excess == 0, 0.0, scores))

    def _chance_if_never_met(self, holding: np.ndarray, labeled: np.ndarray) -> np.ndarray:
        holding, labeled = np.broadcast_arrays(holding, labeled)
        far = holding * labeled / self._total >= self._min_diff
        terms = np.zeros(far.shape)
        terms[far] = self._chance(holding[far], labeled[far])
        return terms

    def _chance(self, holding: np.ndarray, labeled: np.ndarray) -> np.ndarray:
        """The expected term, worked out once for each distinct n(g) and n(y)."""
        distinct, index = np.unique(holding + 1j * labeled, return_inverse=True)
        holding, labeled, total = distinct.real, distinct.imag, self._total
        terms = expected_terms(total, holding, labeled)
        # The law has no meaning for fractions of rows. TFT gives it one, which matters where the counts are small.
        fractional = (holding % 1 + labeled % 1 + total % 1 > 0) & (holding < total)
        for at in np.flatnonzero(fractional & (np.minimum(holding, labeled) < _FEW_ROWS)):
            terms[at] = info_theory.calculate_partial_expected_mutual_information(total, holding[at], labeled[at])
        return terms[index]
