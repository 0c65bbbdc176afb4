"""The pruning stages: a sketch of every n-gram's bound, and from it the masks that say which n-grams to count."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.transforms.window import GlobalWindows

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.arrays.bitpacking import Packer, Unpacker
from gramsift.transforms.core.build.block_store import Key, Parcel, load, load_table, name_after
from gramsift.transforms.core.build.spec import CountingJob
from gramsift.transforms.core.count import sketch
from gramsift.transforms.core.rank import selection
from gramsift.transforms.core.tokenize.corpus_totals import Totals
from gramsift.transforms.core.tokenize.token_batch import TokenBatch

_SLICE = 1 << 20  # cells that travel together
_FIRST_ROUND_CELLS = 5  # for each place. More slow the first round a little; fewer risk a second read of every batch.

Slice = tuple[tuple[int, int], Parcel]  # (feature, its first cell), the cells
MaskSlice = tuple[int, int, bytes]  # feature, first cell, a bit for each cell


def _cells(parcel: Parcel) -> np.ndarray:
    return Unpacker(load(parcel)).numbers(np.uint16)


def _packed(cells: np.ndarray) -> bytes:
    return Packer().numbers(cells).to_bytes()


class _Sketch(beam.DoFn):
    """Adds all of a bundle's batches to one sketch for each feature.

    Spilled batches wait for the bundle's end. The work can then be named after them all, and found again on a rerun.
    """

    def __init__(self, job: CountingJob) -> None:
        self._job = job

    def start_bundle(self) -> None:
        self._sketches: dict[int, np.ndarray] = {}
        self._waiting: list[Parcel] = []

    def process(self, parcel: Parcel, totals: Totals) -> None:
        self._totals = totals
        if self._job.store.folder:
            self._waiting.append(parcel)
        else:
            with self._job.monitor.guard():
                self._add(parcel)

    def finish_bundle(self) -> Iterator[Any]:
        if self._waiting or self._sketches:
            with self._job.monitor.guard():
                for key, parcel in self._job.store.keep(name_after("sketch", self._waiting), self._slices):
                    yield GlobalWindows.windowed_value((tuple(key), parcel))

    def _add(self, parcel: Parcel) -> None:
        job, totals, batch = self._job, self._totals, TokenBatch.from_bytes(load(parcel))
        for feature in filter(job.pruned, range(len(job.features))):
            if feature not in self._sketches:
                self._sketches[feature] = np.zeros(job.sketch_cells(feature, totals), np.uint16)
            tokens = batch.tokens[feature]
            steps = job.bound(feature, totals).steps(batch, totals)[ragged.owners(tokens.row_offsets)]
            sketch.Cells(tokens).add_to(self._sketches[feature], job.features[feature].counted_lengths, steps)
        job.monitor.advance("sketch", len(batch.weights) / totals.rows, len(batch.weights))

    def _slices(self) -> Iterator[tuple[Key, bytes]]:
        for parcel in self._waiting:
            self._add(parcel)
        sketches, self._sketches = self._sketches, {}
        for feature, cells in sketches.items():
            for first in range(0, len(cells), _SLICE):
                yield (feature, first), _packed(cells[first : first + _SLICE])


class _AddSlices(beam.CombineFn):
    _MOST_HELD = 8

    def __init__(self, job: CountingJob) -> None:
        self._job = job

    def create_accumulator(self) -> list[Parcel]:
        return []

    def add_input(self, held: list[Parcel], parcel: Parcel) -> list[Parcel]:
        return [*held, parcel] if len(held) < self._MOST_HELD else [self.extract_output([*held, parcel])]

    def merge_accumulators(self, parts: Iterable[list[Parcel]]) -> list[Parcel]:
        return functools.reduce(self.add_input, itertools.chain.from_iterable(parts), [])

    def extract_output(self, held: list[Parcel]) -> Parcel:
        with self._job.monitor.guard():
            return self._job.store.put(_packed(functools.reduce(sketch.add_sketches, map(_cells, held))))


def _add_histograms(histograms: Iterable[np.ndarray]) -> np.ndarray:
    total = np.zeros(1, np.int64)
    for histogram in histograms:
        total = np.pad(total, (0, max(len(histogram) - len(total), 0)))
        total[: len(histogram)] += histogram
    return total


def _first_cut(cells: tuple[int, np.ndarray], job: CountingJob, totals: Totals) -> tuple[int, int]:
    feature, histogram = cells
    each = job.features[feature]
    places = selection.open_places(each) + each.options.per_label * len(totals.labels)
    return feature, sketch.least_of_top_cells(histogram, _FIRST_ROUND_CELLS * places)


def _second_cut(best: tuple[int, Parcel], job: CountingJob, totals: Totals) -> list[tuple[int, int]]:
    feature, shortlist = best
    return [(feature, job.least_cell_to_count(feature, load_table(shortlist), totals))] if job.pruned(feature) else []


def _mask(
    piece: Slice, job: CountingJob, totals: Totals, cuts: dict[int, int], counted: dict[int, int] | None = None
) -> Iterator[MaskSlice]:
    """The cells that reach their feature's cut, less those that an earlier round `counted`."""
    (feature, first), parcel = piece
    cut = cuts.get(feature, 0)
    if counted is not None and cut >= counted[feature]:
        return
    cells, each = _cells(parcel), job.features[feature]
    wanted = cells >= cut if counted is None else (cells >= cut) & (cells < counted[feature])
    # Reserved entries need their counts whatever their score, and get them in the first round.
    reserved = (
        sketch.cells_of_entries(each.options.reserved, each, job.sketch_cells(feature, totals)).astype(int) - first
    )
    wanted[reserved[(reserved >= 0) & (reserved < len(cells))]] = counted is None
    if wanted.any():
        yield feature, first, np.packbits(wanted, bitorder="little").tobytes()


def assemble_masks(slices: Iterable[MaskSlice], job: CountingJob, totals: Totals) -> dict[int, np.ndarray]:
    masks: dict[int, np.ndarray] = {}
    for feature, first, bits in slices:
        if feature not in masks:
            masks[feature] = np.zeros(job.sketch_cells(feature, totals) // 8, np.uint8)
        masks[feature][first // 8 : first // 8 + len(bits)] = np.frombuffer(bits, np.uint8)
    return masks


class Pruner:
    """Adds the sketch to the graph, and then the masks of each round."""

    def __init__(self, batches: beam.PCollection, totals: beam.pvalue.AsSingleton, job: CountingJob) -> None:
        self._shared = (job, totals)
        self._slices = (
            batches
            | "Sketch" >> beam.ParDo(_Sketch(job), totals).with_output_types(tuple[tuple[int, int], Any])
            | "AddSketches" >> beam.CombinePerKey(_AddSlices(job))
        )
        self._first_cuts = beam.pvalue.AsDict(
            self._slices
            | "Histogram" >> beam.MapTuple(lambda key, parcel: (key[0], sketch.histogram(_cells(parcel))))
            | "AddHistograms" >> beam.CombinePerKey(_add_histograms)
            | "FirstCut" >> beam.Map(_first_cut, *self._shared)
        )

    def first_masks(self) -> beam.PCollection:
        return self._slices | "FirstMasks" >> beam.FlatMap(_mask, *self._shared, self._first_cuts)

    def second_masks(self, shortlists: beam.PCollection) -> beam.PCollection:
        cuts = beam.pvalue.AsDict(shortlists | "SecondCut" >> beam.FlatMap(_second_cut, *self._shared))
        return self._slices | "SecondMasks" >> beam.FlatMap(_mask, *self._shared, cuts, self._first_cuts)
