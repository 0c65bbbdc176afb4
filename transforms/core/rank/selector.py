"""Turns complete counts into a shortlist: the n-grams that could take a place in the vocabulary."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.arrays.jit import kernel, u64
from gramsift.transforms.core.count.ngram_counts import Counts
from gramsift.transforms.core.rank.scores import Scorer, rounded
from gramsift.transforms.core.rank.selection import OPEN, RESERVED, SHORTLIST, best_indices, open_places, trim
from gramsift.transforms.core.settings.features import Feature, RowOptions
from gramsift.transforms.core.tokenize.corpus_totals import Totals


def _near_top_of_label(labels: np.ndarray, merits: np.ndarray, count: int) -> np.ndarray:
    """A cheap superset of each label's `count` best pairs, found by sorting positive merits as float32 bits."""
    keys = labels.astype(np.int64) << 32 | (2**31 - 1 - merits.astype(np.float32).view(np.int32))
    ordered = np.sort(keys)
    last_kept = ordered[ragged.ranks_within_runs(ordered >> 32) == count - 1]
    limits = np.full(int(labels.max(initial=0)) + 1, 2**63 - 1)
    limits[last_kept >> 32] = last_kept
    return keys <= limits[labels]


@kernel
def _find_highest(terms: np.ndarray, offsets: np.ndarray, tops: np.ndarray) -> None:
    """Where each list first has its highest term, if that is positive."""
    for index in range(len(tops)):
        highest, top = np.float32(0), -1
        for at in range(offsets[index], offsets[index + 1]):
            top = at if terms[u64(at)] > highest else top
            highest = max(highest, terms[u64(at)])
        tops[index] = top


class Selector:
    """Makes shortlists of one feature's counts. It leaves out what its own earlier shortlists are sure to beat."""

    def __init__(self, feature: Feature, options: RowOptions, totals: Totals) -> None:
        self._feature, self._totals = feature, totals
        self.scorer = Scorer(totals, options)
        self._best_scores = np.zeros(0)

    def shortlist(self, counts: Counts) -> pa.Table:
        """Takes counts that are complete for each of their n-grams, and that it has not had before."""
        feature, options = self._feature, self._feature.options
        scores = self.scorer.score(feature.score, counts)
        eligible = (counts.rows >= options.min_rows) & (counts.rows / self._totals.rows <= options.max_share)
        if options.min_score is not None and feature.score != "conditional-gain":
            eligible &= scores >= options.min_score
        if feature.counted_lengths.start < options.ngrams[0]:
            eligible &= ragged.to_numpy(pc.count_substring(counts.ngrams, " ")) + 1 >= options.ngrams[0]

        shortlists = []
        if options.reserved:
            reserved = ragged.to_numpy(pc.is_in(counts.ngrams, pa.array(options.reserved, pa.large_binary())))
            eligible &= ~reserved
            shortlists.append(self._entries(counts, scores, np.flatnonzero(reserved), RESERVED, 0.0))
        if options.per_label:
            merits, ngram_of_pair = rounded(self.scorer.mi_terms(counts)), ragged.owners(counts.pair_offsets)
            pairs = np.flatnonzero((merits > 0) & eligible[ngram_of_pair])
            pairs = pairs[_near_top_of_label(counts.pair_labels[pairs], merits[pairs], options.per_label)]
            places = counts.pair_labels[pairs]
            shortlists.append(self._entries(counts, scores, ngram_of_pair[pairs], places, merits[pairs]))
        eligible &= scores >= self._floor_with(scores[eligible])
        chosen = best_indices(np.where(eligible, scores, -np.inf), counts.ngrams, open_places(feature))
        chosen = np.sort(chosen[eligible[chosen]])
        return trim([*shortlists, self._entries(counts, scores, chosen, OPEN, 0.0)], feature)

    def _floor_with(self, scores: np.ndarray) -> float:
        """The least score that still has an open place, of these and all before."""
        places, scores = open_places(self._feature), np.append(self._best_scores, scores)
        self._best_scores = scores if len(scores) < places else np.partition(scores, -places)[-places:]
        return -np.inf if len(scores) < places else self._best_scores[0]

    def _entries(
        self,
        counts: Counts,
        scores: np.ndarray,
        chosen: np.ndarray,
        place: np.ndarray | int,
        merit: np.ndarray | float,
    ) -> pa.Table:
        counts = counts.take(chosen)
        label, precision, recall = np.full(len(counts), -1), np.zeros(len(counts)), np.zeros(len(counts))
        terms = self.scorer.mi_terms(counts).astype(np.float32)  # coarse, so that the last bit picks no label
        tops = np.empty(len(counts), np.int64)
        _find_highest(terms, counts.pair_offsets, tops)
        pointing = np.flatnonzero(tops >= 0)
        label[pointing], both = counts.pair_labels[tops[pointing]], counts.pair_weights[tops[pointing]]
        precision[pointing] = both / counts.labeled_weight[pointing]
        recall[pointing] = both / self._totals.label_weights[label[pointing]]
        columns = [scores[chosen], counts.rows, label, precision, recall]
        columns += [np.full(len(counts), value) for value in (place, merit)]
        return pa.table([counts.ngrams, *columns], names=SHORTLIST.names).cast(SHORTLIST)
