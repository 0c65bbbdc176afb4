"""`ReadRows`."""

import os
from collections.abc import Sequence
from typing import Any

import apache_beam as beam
import pyarrow as pa

from gramsift.pipeline.input.options import InputOptions
from gramsift.pipeline.input.plan import plan_input
from gramsift.pipeline.input.reader import Wanted
from gramsift.transforms.core.errors import refuse_unknown_settings
from gramsift.transforms.core.settings import declare
from gramsift.transforms.core.settings.budget import Budget

_NEED_A_JOB = ("input", "on_error", "max_rejected")  # only a job has somewhere to put rejected rows


class ReadRows(beam.PTransform):
    """Reads files as Arrow record batches, spread over all workers.

    Each application reads the files anew, so apply it once for `BuildVocabulary` and once for `EncodeText`. If one
    PCollection feeds both, the Direct runner holds all the rows in memory until the vocabulary is ready.

    Args:
        input: Files, folders or globs.
        text, label, weight, keep: The columns to read.
        **settings: The command line's settings for files, such as `format`, `delimiter` and `encoding`.
    """

    def __init__(
        self,
        input: str | os.PathLike[str] | Sequence[str],
        *,
        text: str | Sequence[str],
        label: str | None = None,
        weight: str | None = None,
        keep: str | Sequence[str] = (),
        **settings: Any,
    ) -> None:
        super().__init__()
        known = [name for name in InputOptions.names() if name not in _NEED_A_JOB]
        refuse_unknown_settings("ReadRows", settings, known)
        wanted = Wanted(declare.strings(text), label, weight, declare.strings(keep))
        options = InputOptions.among({"input": input, **settings})
        self._shards = plan_input(options, wanted, Budget().batch_bytes, os.cpu_count() or 1).shards

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        read = beam.FlatMap(lambda shard: shard.batches()).with_output_types(pa.RecordBatch)
        return begin | "Plan" >> beam.Create(self._shards) | "Read" >> read
