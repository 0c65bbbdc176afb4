"""One round of exact counting: count each batch, cut it by hash, merge each partition and shortlist it.

A batch is cut into a few coarse partitions only, or the pieces would grow as the square of the input. A coarse
partition that turns out too large for one worker is cut again, and merged in a second step.
"""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np

from gramsift.transforms.beam.sketch_stage import MaskSlice, assemble_masks
from gramsift.transforms.core.arrays import bitpacking
from gramsift.transforms.core.build.block_store import Key, Parcel, load, name_after
from gramsift.transforms.core.build.spec import CountingJob
from gramsift.transforms.core.count import ngram_counts, sketch
from gramsift.transforms.core.count.batch_counter import BatchCounter
from gramsift.transforms.core.count.ngram_counts import Counts
from gramsift.transforms.core.count.saved_counts import KeptPart
from gramsift.transforms.core.tokenize.corpus_totals import Totals
from gramsift.transforms.core.tokenize.token_batch import TokenBatch

Address = tuple[int, int, int]  # feature, partition, lane
Piece = Parcel | KeptPart
SHORTLIST, MERGED, UNFINISHED = "shortlist", "merged", "unfinished"


def _lanes(job: CountingJob, feature: int, totals: Totals) -> int:
    """An engine holds a key's blocks in memory, so there each coarse partition is spread over several keys."""
    coarse, fine = job.partition_bits(feature, totals)
    return 1 if job.store.folder else 1 << fine - coarse


class _Count(beam.DoFn):
    def __init__(self, job: CountingJob, first_round: bool) -> None:
        self._job, self._first_round = job, first_round

    def start_bundle(self) -> None:
        self._masks: dict[int, np.ndarray] | None = None

    def process(self, parcel: Parcel, totals: Totals, masks: Iterable[MaskSlice] = ()) -> Iterator[tuple[Key, Parcel]]:
        job, step = self._job, "count" if self._first_round else "recount"
        if self._masks is None:
            unpruned = [
                feature for feature in range(len(job.features)) if self._first_round and not job.pruned(feature)
            ]
            self._masks = dict.fromkeys(unpruned, sketch.EVERYTHING) | assemble_masks(masks, job, totals)
        if self._masks:
            with job.monitor.guard():
                for address, piece in job.store.keep(
                    name_after(step, [parcel]), lambda: self._count(parcel, totals, step)
                ):
                    yield tuple(address), piece

    def _count(self, parcel: Parcel, totals: Totals, step: str) -> Iterator[tuple[Address, bytes]]:
        job = self._job
        batch = TokenBatch.from_bytes(load(parcel))
        counter = BatchCounter(batch, totals.labels, job.repeats)
        checksum = zlib.crc32(parcel) if isinstance(parcel, bytes) else 0  # the same when a task is retried
        for feature, mask in (self._masks or {}).items():
            lane, (bits, _) = checksum % _lanes(job, feature, totals), job.partition_bits(feature, totals)
            for partition, block in counter.count(feature, job.features[feature].counted_lengths, mask, bits):
                yield (feature, partition, lane), block.to_bytes()
        job.monitor.advance(step, len(batch.weights) / totals.rows, len(batch.weights))


class _Merge(beam.DoFn):
    """Emits (feature, parcel) as SHORTLIST and as MERGED counts, and (address, parcel) as UNFINISHED."""

    def __init__(self, job: CountingJob, step: str, fine: bool) -> None:
        self._job, self._step, self._fine = job, step, fine

    def start_bundle(self) -> None:
        self._selectors: dict[int, Any] = {}

    def process(self, group: tuple[Address, Iterable[Piece]], totals: Totals) -> Iterator[Any]:
        job, (address, pieces) = self._job, group
        name = None
        if job.store.folder:
            pieces = sorted(pieces, key=repr)
            name = name_after("merge-{}-{}-{}".format(*address), pieces)
        with job.monitor.guard():
            for (tag, key), parcel in job.store.keep(name, lambda: self._merge(address, pieces, totals)):
                yield beam.pvalue.TaggedOutput(tag, (tuple(key) if tag == UNFINISHED else key, parcel))
            if not self._fine:
                keys = _lanes(job, address[0], totals) * len(job.features) << job.partition_bits(address[0], totals)[0]
                job.monitor.advance(self._step, 1 / keys)

    def _merge(self, address: Address, pieces: Iterable[Piece], totals: Totals) -> Iterator[tuple[Key, bytes]]:
        job, (feature, partition, _) = self._job, address
        coarse, fine = job.partition_bits(feature, totals)
        bits = fine if self._fine else coarse

        def read(piece: Piece) -> Counts:
            if isinstance(piece, KeptPart):
                assert job.earlier
                return piece.read(bits, partition, job.earlier.label_ids_among(totals.labels))
            return Counts.from_bytes(load(piece))

        for merged, whole in ngram_counts.merge(map(read, pieces), job.budget.block_footprint, flush=bits < fine):
            job.monitor.advance(self._step)
            if not whole or (not self._fine and _lanes(job, feature, totals) > 1):
                order, stretches = ngram_counts.in_partition_order(merged.ngrams, fine)
                for finer, block in merged.take(order).cut(stretches):
                    yield (UNFINISHED, (feature, finer, 0)), block.to_bytes()
                continue
            if feature not in self._selectors:
                self._selectors[feature] = job.selector(feature, totals)
            yield (SHORTLIST, feature), bitpacking.pack_table(self._selectors[feature].shortlist(merged))
            if job.features[feature].score == "conditional-gain":
                yield (MERGED, feature), merged.to_bytes()
            if job.keep_counts_in:
                KeptPart(feature, bits, partition, job.keep_counts_in).write(merged)


def _addressed(part: KeptPart, job: CountingJob, totals: Totals) -> Iterator[tuple[Address, Piece]]:
    for partition in part.overlapping(job.partition_bits(part.feature, totals)[0]):
        yield (part.feature, partition, part.partition % _lanes(job, part.feature, totals)), part


class CountRound(beam.PTransform):
    """Takes the batches' parcels. Gives (feature, parcel) of each partition's SHORTLIST, and of its MERGED counts."""

    def __init__(
        self, job: CountingJob, totals: beam.pvalue.AsSingleton, masks: beam.PCollection | None, first_round: bool
    ) -> None:
        super().__init__()
        self._job, self._totals, self._masks, self._first_round = job, totals, masks, first_round

    def expand(self, batches: beam.PCollection) -> Any:
        job, totals, addressed = self._job, self._totals, tuple[Address, Any]
        masks = [] if self._masks is None else [beam.pvalue.AsIter(self._masks)]
        count = beam.ParDo(_Count(job, self._first_round), totals, *masks)
        pieces = batches | "Count" >> count.with_output_types(addressed)
        if job.earlier:
            kept = batches.pipeline | "KeptParts" >> beam.Create(job.earlier.parts)
            kept |= "AddressKeptParts" >> beam.FlatMap(_addressed, job, totals).with_output_types(addressed)
            pieces = (pieces, kept) | "WithKeptParts" >> beam.Flatten()

        def merge(pieces: beam.PCollection, level: str) -> Any:
            merger = _Merge(job, "merge" if self._first_round else "remerge", fine=level == "Fine")
            return (
                pieces
                | f"Key{level}" >> beam.Map(lambda piece: piece).with_output_types(addressed)
                | f"Group{level}" >> beam.GroupByKey()
                | f"Merge{level}" >> beam.ParDo(merger, totals).with_outputs(SHORTLIST, MERGED, UNFINISHED)
            )

        coarse = merge(pieces, "Coarse")
        fine = merge(coarse[UNFINISHED], "Fine")
        return {tag: (coarse[tag], fine[tag]) | f"All {tag}" >> beam.Flatten() for tag in (SHORTLIST, MERGED)}
