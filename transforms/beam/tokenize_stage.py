"""The first stage: rows become tokenized batches, which all later stages read, and their totals."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.transforms.window import GlobalWindows

from gramsift.transforms.core import files
from gramsift.transforms.core.build import inputs
from gramsift.transforms.core.build.block_store import Key, Parcel, load
from gramsift.transforms.core.build.spec import CountingJob
from gramsift.transforms.core.tokenize.corpus_totals import Totals
from gramsift.transforms.core.tokenize.token_batch import BatchBuilder

BATCH, TOTALS = "batch", "totals"


class _Gatherer:
    """Fills one batch after another, and yields each as bytes beside its totals."""

    def __init__(self, job: CountingJob) -> None:
        self._job = job
        self._builder: BatchBuilder | None = None

    def add(self, batches: Iterable[pa.RecordBatch], slack: float = 1.0) -> Iterator[tuple[Key, bytes]]:
        for batch in batches:
            if self._builder and self._builder.cost >= slack * self._job.budget.batch_bytes:
                yield from self.flush()
            self._builder = self._builder or BatchBuilder(self._job.features, self._job.rows)
            self._builder.add(batch)

    def flush(self) -> Iterator[tuple[Key, bytes]]:
        if self._builder:
            batch, self._builder = self._builder.finish(self._job.keep_every_token), None
            yield TOTALS, Totals.of(batch, self._job.features).to_bytes()
            yield BATCH, batch.to_bytes()


class Tokenize(beam.DoFn):
    """Emits (BATCH or TOTALS, parcel). Small elements of one bundle share a batch."""

    def __init__(self, job: CountingJob) -> None:
        self._job = job
        self._check = job.row_check()

    def start_bundle(self) -> None:
        self._gatherer = _Gatherer(self._job)
        self._dicts: list[Mapping[str, Any]] = []

    def process(self, rows: Any) -> Any:
        if isinstance(rows, Mapping):
            self._dicts.append(rows)
            return self._gather(self._take_dicts()) if len(self._dicts) >= inputs.DICT_ROWS_AT_A_TIME else None
        if isinstance(rows, inputs.RowSource):
            return self._read(rows)
        return self._gather(inputs.slices(rows, self._check))

    def finish_bundle(self) -> Any:
        return map(GlobalWindows.windowed_value, self._gather(self._take_dicts(), flush=True))

    def _take_dicts(self) -> Iterator[pa.RecordBatch]:
        rows, self._dicts = self._dicts, []
        if rows:
            yield inputs.batch_of_dicts(rows, self._check)

    def _gather(self, batches: Iterable[pa.RecordBatch], flush: bool = False) -> Iterator[tuple[Key, Parcel]]:
        def blocks() -> Iterator[tuple[Key, bytes]]:
            yield from self._gatherer.add(batches)
            yield from self._gatherer.flush() if flush else ()

        with self._job.monitor.guard():
            for kind, data in blocks():
                yield kind, self._job.store.put(data) if kind == BATCH else data

    def _read(self, source: inputs.RowSource) -> Iterator[tuple[Key, Parcel]]:
        tallies: collections.Counter[str] = collections.Counter()
        was_read = False

        def blocks() -> Iterator[tuple[Key, bytes]]:
            nonlocal was_read
            was_read, gatherer = True, _Gatherer(self._job)
            # A source is planned to fill about one batch. The slack spares it a second, tiny one.
            yield from gatherer.add(source.batches(tallies), slack=1.25)
            yield from gatherer.flush()
            yield TOTALS, Totals(tallies=tallies).to_bytes()

        with self._job.monitor.guard():
            yield from self._job.store.keep(f"tokens-{source.name}", blocks)
            if not was_read:
                source.skipped()


class _AddTotals(beam.CombineFn):
    def __init__(self, job: CountingJob) -> None:
        self._job = job

    def create_accumulator(self) -> Totals:
        return Totals()

    def add_input(self, totals: Totals, parcel: Parcel) -> Totals:
        return self.merge_accumulators([totals, Totals.from_bytes(load(parcel))])

    def merge_accumulators(self, parts: Iterable[Totals]) -> Totals:
        with self._job.monitor.guard():
            return Totals.add(parts, self._job.rows)

    def extract_output(self, totals: Totals) -> Totals:
        return totals


def _checked(totals: Totals, job: CountingJob) -> Totals:
    with job.monitor.guard():
        if job.earlier:
            totals = Totals.add([totals, dataclasses.replace(job.earlier.totals, tallies={})], job.rows)
        if job.totals_path:
            files.write_bytes(job.totals_path, totals.to_bytes())
        job.check(totals)
    return totals


def batches_and_totals(tokenized: beam.PCollection, job: CountingJob) -> tuple[beam.PCollection, beam.PCollection]:
    """Parts what `Tokenize` emits into the batches' parcels and one checked `Totals`."""
    batches = tokenized | "Batches" >> beam.FlatMapTuple(lambda kind, parcel: [parcel] * (kind == BATCH))
    totals = (
        tokenized
        | "Totals" >> beam.FlatMapTuple(lambda kind, parcel: [parcel] * (kind == TOTALS))
        | "AddTotals" >> beam.CombineGlobally(_AddTotals(job))
        | "CheckTotals" >> beam.Map(_checked, job)
    )
    return batches, totals
