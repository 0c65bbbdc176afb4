"""Turns a batch of rows into a batch of records."""

import collections
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.encode.vocabulary import Vocabulary
from gramsift.transforms.core.errors import InputError, unknown_name
from gramsift.transforms.core.settings.features import Feature, RowOptions
from gramsift.transforms.core.tokenize.labels import read_labels, read_weights
from gramsift.transforms.core.tokenize.row_check import RowCheck


def refuse_collisions(ours: Sequence[str], keep: Sequence[str]) -> None:
    for name in keep:
        if name in (*ours, "label_id"):
            raise InputError(f"--keep {name!r} collides with a column of the records. Rename it in the input.")


def record_schema(features: Sequence[Feature], options: RowOptions, rows: pa.Schema, keep: Sequence[str]) -> pa.Schema:
    """The records' columns, for rows with these columns. Rows to encode may lack labels and weights."""
    fields = []
    for feature in sorted(features, key=lambda feature: feature.name):
        fields.append(pa.field(f"{feature.name}_ids", pa.list_(pa.int32())))
        if feature.options.values != "sequence":
            fields.append(pa.field(f"{feature.name}_values", pa.list_(pa.float32())))
    if options.label in rows.names:
        fields.append(pa.field("label_id", pa.list_(pa.int64()) if options.several_labels else pa.int64()))
    if options.weight in rows.names:
        fields.append(pa.field("weight", pa.float32()))
    refuse_collisions([field.name for field in fields], keep)
    for name in keep:
        if name not in rows.names:
            raise InputError(f"The rows have {unknown_name('column', name, rows.names)}")
    return pa.schema([*fields, *(pa.field(name, rows.field(name).type) for name in keep)])


def _lists(offsets: np.ndarray, values: np.ndarray) -> pa.ListArray:
    return pa.ListArray.from_arrays(pa.array(offsets).cast(pa.int32()), values)


class RecordEncoder:
    """Encodes with the vocabularies of one job. Threads may share it."""

    def __init__(self, vocabularies: Sequence[Vocabulary]) -> None:
        if not vocabularies:
            raise InputError("There is no vocabulary to encode with.")
        first = vocabularies[0]
        if any((each.labels, each.row_options) != (first.labels, first.row_options) for each in vocabularies):
            raise InputError("These vocabularies have different labels. Encode with the vocabularies of one job.")
        ordered = sorted(vocabularies, key=lambda vocabulary: vocabulary.name)
        self._encoders = [vocabulary.encoder for vocabulary in ordered]
        self._labels = pa.array(map(str, first.labels), pa.large_string())
        self.check = RowCheck(tuple(each.feature for each in ordered), first.row_options, labels_required=False)

    def encode(self, batch: pa.RecordBatch, tallies: collections.Counter[str], keep: Sequence[str]) -> pa.RecordBatch:
        """Takes a batch that has passed `check`, and counts its rows with no label or an unknown one."""
        options = self.check.options
        schema = record_schema(self.check.features, options, batch.schema, keep)
        columns = []
        for feature, encoder in zip(self.check.features, self._encoders, strict=True):
            encoded = encoder.encode(batch[feature.column])
            columns += [_lists(encoded.offsets, part) for part in (encoded.ids, encoded.values) if part is not None]
        if options.label in batch.schema.names:
            labels = read_labels(batch[options.label], options)
            ids, labeled = labels.ids_among(self._labels).astype(np.int64), np.diff(labels.offsets) > 0
            tallies["unlabeled"] += int((~labeled).sum())
            tallies["unknown_label"] += int(np.count_nonzero(ragged.sum_lists(ids < 0, labels.offsets)))
            if options.several_labels:
                columns.append(_lists(labels.offsets, ids[np.lexsort((ids, ragged.owners(labels.offsets)))]))
            else:
                columns.append(np.where(labeled, np.append(ids, -1)[labels.offsets[:-1]], -1))
        if options.weight in batch.schema.names:
            columns.append(read_weights(batch[options.weight]).astype(np.float32))
        return pa.record_batch([*columns, *(batch[name] for name in keep)], schema=schema)
