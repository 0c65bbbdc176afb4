"""The graph from tokenized batches to each feature's final shortlist."""

import functools
import itertools
from collections.abc import Iterable
from typing import Any

import apache_beam as beam
import pyarrow as pa

from gramsift.transforms.beam.conditional import Rescore
from gramsift.transforms.beam.counting import MERGED, SHORTLIST, CountRound
from gramsift.transforms.beam.job import CountingJob
from gramsift.transforms.beam.sketching import Pruner
from gramsift.transforms.beam.store import Parcel, load
from gramsift.transforms.core import packing

_Shortlist = tuple[int, Parcel | pa.Table]  # with its feature


class _KeepBest(beam.CombineFn):
    """The top-k of one feature. It holds a few shortlists at most, and each of those has O(k) candidates."""

    _MOST_HELD = 4

    def __init__(self, job: CountingJob) -> None:
        self._job = job

    def create_accumulator(self) -> list[_Shortlist]:
        return []

    def add_input(self, held: list[_Shortlist], shortlist: _Shortlist) -> list[_Shortlist]:
        return [*held, shortlist] if len(held) < self._MOST_HELD else self.compact([*held, shortlist])

    def merge_accumulators(self, parts: Iterable[list[_Shortlist]]) -> list[_Shortlist]:
        return functools.reduce(self.add_input, itertools.chain.from_iterable(parts), [])

    def compact(self, held: list[_Shortlist]) -> list[_Shortlist]:
        return [(held[0][0], self._job.store.put(packing.pack_table(self.extract_output(held))))] if held else []

    def extract_output(self, held: list[_Shortlist]) -> pa.Table:
        tables = [part if isinstance(part, pa.Table) else packing.unpack_table(load(part)) for _, part in held]
        return self._job.trim(held[0][0], tables)


def _best(label: str, shortlists: list[beam.PCollection], job: CountingJob) -> beam.PCollection:
    keyed = beam.Map(lambda shortlist: (shortlist[0], shortlist)).with_output_types(tuple[int, Any])
    return (
        shortlists
        | f"{label}Candidates" >> beam.Flatten()
        | f"{label}ByFeature" >> keyed
        | f"{label}TopK" >> beam.CombinePerKey(_KeepBest(job))
    )


def rank(batches: beam.PCollection, totals: beam.pvalue.AsSingleton, job: CountingJob) -> beam.PCollection:
    """(feature, shortlist) for every feature, from the parcels of all batches."""
    features = range(len(job.features))
    # A feature with no n-gram at all still gets its shortlist.
    empty = batches.pipeline | "NoCandidates" >> beam.Create(features, reshuffle=False)
    empty |= "EmptyShortlists" >> beam.Map(lambda feature: (feature, job.trim(feature, [])))
    pruner = Pruner(batches, totals, job) if any(map(job.pruned, features)) else None
    rounds = [batches | "FirstRound" >> CountRound(job, totals, pruner and pruner.first_masks(), first_round=True)]
    shortlists = _best("First", [empty, rounds[0][SHORTLIST]], job)
    if pruner:
        masks = pruner.second_masks(shortlists)
        rounds.append(batches | "SecondRound" >> CountRound(job, totals, masks, first_round=False))
        shortlists = _best("Second", [shortlists, rounds[1][SHORTLIST]], job)
    if any(feature.score == "conditional-gain" for feature in job.features):
        merged = [each[MERGED] for each in rounds] | "MergedCounts" >> beam.Flatten()
        shortlists = merged | Rescore(job, totals, shortlists)
    return shortlists
