"""The graph from tokenized batches to each feature's final shortlist."""

import functools
import itertools
from collections.abc import Iterable
from typing import Any

import apache_beam as beam

from gramsift.transforms.beam.count_stage import MERGED, SHORTLIST, CountRound
from gramsift.transforms.beam.rescore_stage import Rescore
from gramsift.transforms.beam.sketch_stage import Pruner
from gramsift.transforms.core.arrays import bitpacking
from gramsift.transforms.core.build.block_store import Parcel, load_table
from gramsift.transforms.core.build.spec import CountingJob

# With its feature. It stays a parcel between stages, since a local runner holds on to all that passes between them.
_Shortlist = tuple[int, Parcel]


def _joined(feature: int, job: CountingJob, parcels: Iterable[Parcel] = ()) -> _Shortlist:
    with job.monitor.guard():
        return feature, job.store.put(bitpacking.pack_table(job.trim(feature, map(load_table, parcels))))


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
        return [_joined(held[0][0], self._job, [parcel for _, parcel in held])] if len(held) > 1 else held

    def extract_output(self, held: list[_Shortlist]) -> Parcel:
        return self.compact(held)[0][1]


def _best(label: str, shortlists: list[beam.PCollection], job: CountingJob) -> beam.PCollection:
    keyed = beam.Map(lambda shortlist: (shortlist[0], shortlist)).with_output_types(tuple[int, Any])
    return (
        shortlists
        | f"{label}Candidates" >> beam.Flatten()
        | f"{label}ByFeature" >> keyed
        | f"{label}TopK" >> beam.CombinePerKey(_KeepBest(job))
    )


def rank(batches: beam.PCollection, totals: beam.pvalue.AsSingleton, job: CountingJob) -> beam.PCollection:
    """(feature, parcel of its shortlist) for every feature, from the parcels of all batches."""
    features = range(len(job.features))
    # A feature with no n-gram at all still gets its shortlist.
    empty = batches.pipeline | "NoCandidates" >> beam.Create(features, reshuffle=False)
    empty |= "EmptyShortlists" >> beam.Map(_joined, job)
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
