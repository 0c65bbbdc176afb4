"""The second stage of `conditional-gain`, which brings each candidate's counts to those of its parts."""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam

from gramsift.transforms.core.arrays import bitpacking
from gramsift.transforms.core.build.block_store import Key, Parcel, load, load_table
from gramsift.transforms.core.build.spec import CountingJob
from gramsift.transforms.core.count import ngram_counts
from gramsift.transforms.core.count.ngram_counts import Counts
from gramsift.transforms.core.rank import conditional_gain
from gramsift.transforms.core.rank.scores import Scorer
from gramsift.transforms.core.tokenize.corpus_totals import Totals

_MOST_BITS = 5  # the candidates are O(k) however large the input is, so a few partitions do


class _Route(beam.DoFn):
    def __init__(self, job: CountingJob) -> None:
        self._job = job

    def start_bundle(self) -> None:
        self._candidates: dict[int, conditional_gain.Candidates] = {}

    def process(self, merged: tuple[int, Parcel], totals: Totals, shortlists: dict[int, Parcel]) -> Iterator[Any]:
        job, (feature, parcel) = self._job, merged
        if feature not in self._candidates:
            self._candidates[feature] = conditional_gain.Candidates(
                load_table(shortlists[feature]), job.features[feature]
            )

        def blocks() -> Iterator[tuple[Key, bytes]]:
            bits = min(job.partition_bits(feature, totals)[1], _MOST_BITS)
            for partition, role, block in self._candidates[feature].route(Counts.from_bytes(load(parcel)), bits):
                yield (partition, role), block.to_bytes()

        with job.monitor.guard():
            for (partition, role), piece in job.store.keep(None, blocks):
                yield (feature, partition), (role, piece)
            job.monitor.advance("rescore")


def _gains(group: tuple[Any, Iterable[Any]], job: CountingJob, totals: Totals) -> Iterator[tuple[int, Any]]:
    (feature, _), pieces = group
    by_role: dict[int, list[Parcel]] = {}
    for role, piece in pieces:
        by_role.setdefault(role, []).append(piece)
    with job.monitor.guard():
        scorer = Scorer(totals, job.rows)
        parts = ngram_counts.concatenate(
            [Counts.from_bytes(load(piece)) for piece in by_role.pop(conditional_gain.PART)]
        )
        for role, parcels in by_role.items():
            blocks = (Counts.from_bytes(load(piece)) for piece in parcels)
            for longer in ngram_counts.coalesce(blocks, job.budget.block_footprint // 2):
                yield feature, job.store.put(bitpacking.pack_table(conditional_gain.gains(parts, longer, role, scorer)))


def _rescored(best: tuple[int, Parcel], job: CountingJob, gains: Iterable[tuple[int, Parcel]]) -> tuple[int, Parcel]:
    feature, shortlist = best
    if job.features[feature].score != "conditional-gain":
        return best
    with job.monitor.guard():
        tables = (load_table(parcel) for owner, parcel in gains if owner == feature)
        return feature, job.store.put(bitpacking.pack_table(conditional_gain.rescored(load_table(shortlist), tables)))


class Rescore(beam.PTransform):
    """Takes (feature, parcel) of all merged counts, and gives the shortlists with their final scores."""

    def __init__(self, job: CountingJob, totals: beam.pvalue.AsSingleton, shortlists: beam.PCollection) -> None:
        super().__init__()
        self._job, self._totals, self._shortlists = job, totals, shortlists

    def expand(self, merged: beam.PCollection) -> beam.PCollection:
        route = beam.ParDo(_Route(self._job), self._totals, beam.pvalue.AsDict(self._shortlists))
        gains = (
            merged
            | "Route" >> route.with_output_types(tuple[tuple[int, int], Any])
            | "MeetParts" >> beam.GroupByKey()
            | "Gains" >> beam.FlatMap(_gains, self._job, self._totals)
        )
        return self._shortlists | "Rescore" >> beam.Map(_rescored, self._job, beam.pvalue.AsIter(gains))
