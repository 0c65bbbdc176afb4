"""The bounded top-k. Order is by score, then by the n-gram's bytes, both descending."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.settings.features import Feature

# A shortlist holds candidates for places of three kinds. A place of 0 or more is the id of the label that it is for.
OPEN, RESERVED = -1, -2
SHORTLIST = pa.schema(
    {
        "ngram": pa.large_binary(),
        "score": pa.float64(),
        "rows": pa.int64(),
        "label_id": pa.int32(),  # the label that it points to most, or -1
        "precision": pa.float32(),  # n(g,y) / n(g) for that label
        "recall": pa.float32(),  # n(g,y) / n(y)
        "place": pa.int32(),
        "merit": pa.float64(),  # what it competes with for the place
    }
)
_CONDITIONAL_CANDIDATES = 10  # for each entry


def open_places(feature: Feature) -> int:
    return feature.options.top_k * (_CONDITIONAL_CANDIDATES if feature.score == "conditional-gain" else 1)


def in_order(table: pa.Table, by: str = "score") -> pa.Table:
    return table.sort_by([(by, "descending"), ("ngram", "descending")])


def best_indices(scores: np.ndarray, ngrams: pa.Array, count: int) -> np.ndarray:
    """The indices of the `count` best, in no order. Only the ties at the cut are compared as text."""
    if len(scores) <= count:
        return np.arange(len(scores))
    cut = np.partition(scores, -count)[-count] if count else np.inf
    above, tied = np.flatnonzero(scores > cut), np.flatnonzero(scores == cut)
    order = ragged.to_numpy(pc.array_sort_indices(ngrams.take(tied), order="descending"))
    return np.concatenate([above, tied[order[: count - len(above)]]])


def best(table: pa.Table, count: int) -> pa.Table:
    if len(table) <= count:
        return table
    kept = np.zeros(len(table), bool)
    kept[best_indices(ragged.to_numpy(table["score"]), table["ngram"], count)] = True
    return table.filter(kept)


def trim(shortlists: Iterable[pa.Table], feature: Feature) -> pa.Table:
    """Joins shortlists, and keeps no more candidates than there are places."""
    table = pa.concat_tables([SHORTLIST.empty_table(), *shortlists])
    places = ragged.to_numpy(table["place"])
    order = [("place", "ascending"), ("merit", "descending"), ("ngram", "descending")]
    for_labels = table.filter(places >= 0).sort_by(order)
    for_labels = for_labels.filter(
        ragged.ranks_within_runs(ragged.to_numpy(for_labels["place"])) < feature.options.per_label
    )
    for_open = best(table if (places == OPEN).all() else table.filter(places == OPEN), open_places(feature))
    return pa.concat_tables([table.filter(places == RESERVED), for_labels, for_open])


def entries(shortlist: pa.Table, feature: Feature) -> pa.Table:
    """The final entries in id order: the reserved ones, then the top k with each label's own among them."""
    options, places = feature.options, ragged.to_numpy(shortlist["place"])
    table = shortlist.drop_columns(["place", "merit"]).combine_chunks()
    guaranteed = table.filter(places >= 0)
    guaranteed = guaranteed.take(pc.index_in(pc.unique(guaranteed["ngram"]), guaranteed["ngram"]))
    others = table.filter((places == OPEN) & ~ragged.to_numpy(pc.is_in(table["ngram"], guaranteed["ngram"])))
    ranked = in_order(pa.concat_tables([guaranteed, best(others, options.top_k - len(guaranteed))]))
    if options.min_score is not None:
        ranked = ranked.filter(pc.field("score") >= options.min_score)

    names, counted = pa.array(options.reserved, pa.large_binary()), table.filter(places == RESERVED)
    reserved = counted.take(pc.index_in(names, counted["ngram"]))
    defaults = {"rows": 0, "label_id": -1, "precision": 0, "recall": 0}
    filled = [reserved[name].fill_null(value) for name, value in defaults.items()]
    return pa.concat_tables(
        [pa.table([names, pa.nulls(len(names), pa.float64()), *filled], schema=table.schema), ranked]
    )
