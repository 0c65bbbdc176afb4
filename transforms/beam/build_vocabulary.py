"""`BuildVocabulary`."""

import dataclasses
import os
from typing import Any

import apache_beam as beam

from gramsift.transforms.beam.graph import rank
from gramsift.transforms.beam.tokenize_stage import Tokenize, batches_and_totals
from gramsift.transforms.core.build.block_store import Parcel, Store, load_table
from gramsift.transforms.core.build.spec import CountingJob
from gramsift.transforms.core.encode.vocabulary import Vocabulary
from gramsift.transforms.core.errors import InputError, refuse_unknown_settings
from gramsift.transforms.core.rank import selection
from gramsift.transforms.core.settings.budget import DEFAULT_WORKER_MEMORY, Budget
from gramsift.transforms.core.settings.features import Columns, RowOptions, TextOptions, features_of
from gramsift.transforms.core.tokenize import splitting
from gramsift.transforms.core.tokenize.corpus_totals import Totals


def _vocabulary(best: tuple[int, Parcel], job: CountingJob, totals: Totals) -> Vocabulary:
    feature, shortlist = best
    with job.monitor.guard():
        each = job.features[feature]
        return Vocabulary.of(selection.entries(load_table(shortlist), each), each, job.rows, totals)


@beam.typehints.with_output_types(Vocabulary)
class BuildVocabulary(beam.PTransform):
    """Takes Arrow record batches, Arrow tables or dict rows, and gives one `Vocabulary` for each text column.

    Args:
        text: A column, several, or a mapping from each column to settings of its own.
        worker_memory: What each worker may use, in bytes or as in "512MiB".
        spill_dir: Where a local runner spills; by default the system's temporary folder.
        **settings: The command line's settings for rows and text, such as `label`, `ngrams`, `top_k` and `score`.
    """

    def __init__(
        self,
        text: Columns,
        *,
        worker_memory: int | str = DEFAULT_WORKER_MEMORY,
        spill_dir: str | os.PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__()
        refuse_unknown_settings("BuildVocabulary", settings, [*RowOptions.names(), *TextOptions.names()])
        rows = RowOptions.among(settings)
        features = features_of(text, TextOptions.among(settings), rows)
        for feature in features:
            splitting.check_pattern(feature.options.split_on)
        self._job = CountingJob(features, rows, Budget.of(worker_memory))
        self._spill_dir, self._owns_store = spill_dir, True

    @classmethod
    def _of(cls, job: CountingJob) -> "BuildVocabulary":
        """For the command line, which keeps the spill folder of a job that fails."""
        transform = cls.__new__(cls)
        beam.PTransform.__init__(transform)
        transform._job, transform._owns_store = job, False
        return transform

    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        if not rows.is_bounded or not rows.windowing.is_default():
            raise InputError("BuildVocabulary needs a bounded PCollection in the global window.")
        job = self._job
        if self._owns_store:
            job = dataclasses.replace(job, store=Store.for_pipeline(rows.pipeline, self._spill_dir))
        batches, totals = batches_and_totals(rows | "Tokenize" >> beam.ParDo(Tokenize(job)), job)
        totals = beam.pvalue.AsSingleton(totals)
        vocabularies = rank(batches, totals, job) | "Entries" >> beam.Map(_vocabulary, job, totals)
        if self._owns_store:
            job.store.remove_after(vocabularies)
        return vocabularies
