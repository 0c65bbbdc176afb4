"""`EncodeText`."""

import collections
import dataclasses
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.utils.shared import Shared
from apache_beam.utils.windowed_value import WindowedValue

from gramsift.transforms.core.build import inputs
from gramsift.transforms.core.build.monitor import Monitor
from gramsift.transforms.core.encode.record_encoder import RecordEncoder, refuse_collisions
from gramsift.transforms.core.encode.vocabulary import Vocabulary
from gramsift.transforms.core.settings import declare

_Given = Vocabulary | str | os.PathLike[str]


@dataclasses.dataclass(frozen=True)
class EncodedSource(inputs.RowSource):
    """A source's records. They are made as they are read, so that the next step can write them in order."""

    source: Any
    encoder: RecordEncoder
    keep: tuple[str, ...]

    def batches(self, tallies: collections.Counter[str]) -> Iterator[pa.RecordBatch]:
        return (self.encoder.encode(batch, tallies, self.keep) for batch in self.source.batches(tallies))


class _Encode(beam.DoFn):
    def __init__(self, keep: tuple[str, ...]) -> None:
        self._keep = keep
        self._shared, self._tag = Shared(), uuid.uuid4().hex
        self._encoder: Any = None

    def start_bundle(self) -> None:
        self._dicts: list[WindowedValue] = []

    def process(
        self,
        rows: Any,
        given: Any,
        timestamp: Any = beam.DoFn.TimestampParam,
        window: Any = beam.DoFn.WindowParam,
    ) -> Any:
        if self._encoder is None:
            with Monitor().guard():
                self._encoder = self._shared.acquire(lambda: self._load(given), self._tag)
        if isinstance(rows, Mapping):
            self._dicts.append(WindowedValue(rows, timestamp, [window]))
            return self._encode_dicts() if len(self._dicts) >= inputs.DICT_ROWS_AT_A_TIME else None
        if isinstance(rows, inputs.RowSource):
            return [EncodedSource(rows, self._encoder, self._keep)]
        return self._encode_batches(rows)

    def finish_bundle(self) -> Any:
        return self._encode_dicts()

    def _load(self, given: Iterable[_Given]) -> RecordEncoder:
        beam.metrics.Metrics.counter("gramsift", "vocabulary_loads").inc()
        return RecordEncoder([v if isinstance(v, Vocabulary) else Vocabulary.load(v) for v in given])

    def _encode(self, batch: pa.RecordBatch, keep: Sequence[str]) -> pa.RecordBatch:
        tallies: collections.Counter[str] = collections.Counter()
        records = self._encoder.encode(batch, tallies, keep)
        for name, count in tallies.items():
            beam.metrics.Metrics.counter("gramsift", name).inc(count)
        return records

    def _encode_batches(self, rows: pa.RecordBatch | pa.Table) -> Iterator[pa.RecordBatch]:
        with Monitor().guard():
            for batch in inputs.slices(rows, self._encoder.check):
                yield self._encode(batch, self._keep)

    def _encode_dicts(self) -> list[WindowedValue]:
        """Kept values bypass Arrow, so they can be any Python object."""
        held, self._dicts = self._dicts, []
        if not held:
            return []
        check = self._encoder.check
        with Monitor().guard():
            records = self._encode(inputs.batch_of_dicts([row.value for row in held], check), ())
            refuse_collisions(records.schema.names, self._keep)
            return [
                row.with_value(record | inputs.pick(row.value, self._keep))
                for row, record in zip(held, records.to_pylist(), strict=True)
            ]


class EncodeText(beam.PTransform):
    """Gives a record for each row: Arrow record batches for Arrow input, and dicts for dicts.

    A record has `<column>_ids`, `<column>_values`, `label_id`, `weight` and the kept columns.

    On the Direct runner, read the rows again for this transform. If one PCollection feeds both it and
    `BuildVocabulary`, that runner holds all the rows in memory until the vocabulary is ready.

    Args:
        vocabularies: The output of `BuildVocabulary`; or one or more `Vocabulary` objects or Parquet paths.
        keep: Columns to copy into the records.
    """

    def __init__(
        self, vocabularies: beam.PCollection | _Given | Sequence[_Given], *, keep: str | Sequence[str] = ()
    ) -> None:
        super().__init__()
        self._given = [vocabularies] if isinstance(vocabularies, Vocabulary | str | os.PathLike) else vocabularies
        self._keep = declare.strings(keep)

    def infer_output_type(self, input_type: Any) -> Any:
        if input_type in (pa.RecordBatch, pa.Table):
            return pa.RecordBatch
        is_dict = input_type is dict or isinstance(input_type, beam.typehints.typehints.DictConstraint)
        return dict[str, Any] if is_dict else Any

    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        given = beam.pvalue.AsIter(self._given) if isinstance(self._given, beam.PCollection) else self._given
        encode = beam.ParDo(_Encode(self._keep), given)
        return rows | "Encode" >> encode.with_output_types(self.infer_output_type(rows.element_type))
