"""Finds a vocabulary's n-grams in text, without ever spelling them out."""

import dataclasses

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.arrays.farmhash import fingerprint64
from gramsift.transforms.core.arrays.jit import kernel, u64
from gramsift.transforms.core.arrays.string_table import ODD_A, WordTable
from gramsift.transforms.core.settings.features import Feature
from gramsift.transforms.core.tokenize.tokenizer import Tokens, tokenize


@dataclasses.dataclass(frozen=True)
class Encoded:
    offsets: np.ndarray  # (rows + 1,)
    ids: np.ndarray  # int32
    values: np.ndarray | None  # float32; a sequence has none


@kernel
def _walk(
    words: np.ndarray,
    run_offsets: np.ndarray,
    low: int,
    high: int,
    edges: np.ndarray,
    shift: int,
    entry_of_node: np.ndarray,
    keep_unknown: bool,
    found: np.ndarray,
    found_ends: np.ndarray,
) -> None:
    """Follows the trie from each token, and writes ids by start and then length. Node 0 is the dead end.

    An unknown n-gram is written as ~(8 · start + length), so that its text can be found again.
    """
    count = 0
    for run in range(len(found_ends)):
        end = run_offsets[run + 1]
        for start in range(run_offsets[run], end):
            node = u64(words[u64(start)])
            for length in range(1, min(high, end - start) + 1):
                if length > 1:
                    edge = node << u64(32) | u64(words[u64(start + length - 1)])
                    slot = (edge * ODD_A >> u64(shift)) << u64(1)
                    while edges[slot] != edge and edges[slot]:
                        slot += u64(2)
                    node = edges[slot + u64(1)]
                entry = entry_of_node[node]
                found[u64(count)] = entry if entry >= 0 else ~(8 * start + length)
                count += (length >= low) & ((entry >= 0) | keep_unknown)
        found_ends[run] = count


def _edge_table(edges: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, int]:
    """A linear-probing table of (edge, node) that runs on past its end, and its hash shift.

    It is at most an eighth full: most look-ups miss, and a miss ends only at an empty slot.
    """
    bits = (8 * len(edges) + 1).bit_length()
    homes = (edges * ODD_A >> np.uint64(64 - bits)).astype(np.int64)
    order = np.argsort(homes)
    slots = np.maximum.accumulate(homes[order] - np.arange(len(edges))) + np.arange(len(edges))
    table = np.zeros((max(1 << bits, slots.max(initial=0) + 1) + 1, 2), np.uint64)
    table[slots, 0], table[slots, 1] = edges[order], nodes[order]
    return table.ravel(), 64 - bits


class Encoder:
    """A trie over a vocabulary's entries. A word's node is its id plus 1. Threads may share one encoder."""

    def __init__(self, feature: Feature, ngrams: pa.Array, idf: np.ndarray, unknown_idf: float, oov_start: int) -> None:
        self._feature, self._oov_start = feature, oov_start
        self._idf = np.append(idf, unknown_idf)
        longest = feature.options.ngrams[1]
        words, offsets = ragged.cells_of(pc.split_pattern(ngrams, " ") if longest > 1 else ngrams)
        self._words = WordTable()
        word_nodes = self._words.add(words).astype(np.uint64) + 1
        node_of_entry, edges = word_nodes[offsets[:-1]], np.zeros(0, np.uint64)
        first_inner_node = self._words.size + 1
        for position in range(1, np.diff(offsets).max(initial=0)):
            going = np.flatnonzero(np.diff(offsets) > position)
            steps = node_of_entry[going] << 32 | word_nodes[offsets[going] + position]
            new_edges, index = np.unique(steps, return_inverse=True)
            node_of_entry[going] = first_inner_node + len(edges) + index
            edges = np.append(edges, new_edges)
        self._edges, self._shift = _edge_table(edges, first_inner_node + np.arange(len(edges)))
        self._entry_of_node = np.full(first_inner_node + len(edges), -1, np.int32)
        self._entry_of_node[node_of_entry] = np.arange(len(ngrams))

    def encode(self, column: pa.Array) -> Encoded:
        offsets, ids = self._sequences(tokenize(column, self._feature.options))
        kind = self._feature.options.values
        if kind == "sequence":
            return Encoded(offsets, ids, None)
        shape = (len(offsets) - 1, self._oov_start + self._feature.buckets)
        offsets = offsets.astype(np.int32) if len(ids) < 2**31 else offsets  # or SciPy would widen the ids
        bags = scipy.sparse.csr_array((np.ones(len(ids), np.float32), ids, offsets), shape=shape)
        bags.sum_duplicates()
        offsets, ids, values = bags.indptr.astype(np.int64), bags.indices.astype(np.int32, copy=False), bags.data
        if kind == "binary":
            values[:] = 1
        elif kind == "tfidf":
            weighted = values * self._idf.take(ids, mode="clip")
            norms = np.sqrt(ragged.sum_lists(weighted**2, offsets))
            values = (weighted / np.repeat(norms, np.diff(offsets))).astype(np.float32)
        return Encoded(offsets, ids, values)

    def _sequences(self, tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
        (low, high), buckets = self._feature.options.ngrams, self._feature.buckets
        words = (self._words.find(tokens.words) + 1).take(tokens.ids)
        found = np.empty(len(words) * (high - low + 1) + 1, np.int64)
        run_offsets = np.zeros(len(tokens.run_offsets), np.int64)
        trie = (self._edges, self._shift, self._entry_of_node)
        _walk(words, tokens.run_offsets, low, high, *trie, buckets > 0, found, run_offsets[1:])
        found = found[: run_offsets[-1]]
        if buckets == 1:
            found[found < 0] = self._oov_start
        elif buckets:
            for length in range(low, high + 1):
                unknown = np.flatnonzero((found < 0) & (~found & 7 == length))
                starts = ~found[unknown] >> 3
                text = tokens.spell([tokens.ids[starts + word] for word in range(length)])
                found[unknown] = self._oov_start + fingerprint64(text) % np.uint64(buckets)
        return run_offsets[tokens.row_offsets], found.astype(np.int32)
