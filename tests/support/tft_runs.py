"""Runs a `preprocessing_fn` under real TFT, and reads what it leaves."""

from pathlib import Path

import apache_beam as beam
import pyarrow as pa
import tensorflow as tf
import tensorflow_transform as tft
import tensorflow_transform.beam as tft_beam


class _Options(beam.options.pipeline_options.PipelineOptions):
    """Beam makes a new argument parser for each view, which is half the time that a large graph takes to build."""

    def view_as(self, cls):
        # The view holds the values, so their id is not used again.
        key = id(self._all_options), cls
        if key not in _VIEWS:
            _VIEWS[key] = super().view_as(cls)
        return _VIEWS[key]


_VIEWS = {}


def direct():
    return beam.Pipeline("FnApiRunner", _Options([]))


def metadata(spec):
    return tft.DatasetMetadata.from_feature_spec(spec)


def analyze(preprocessing_fn, rows, spec, folder, pipeline=None, batch_size=64, **context):
    """`rows` are dicts. Returns the export."""
    folder = Path(folder)
    with (
        pipeline or direct() as pipeline,
        tft_beam.Context(str(folder / "temp"), desired_batch_size=batch_size, **context),
    ):
        dataset = (pipeline | beam.Create(rows, reshuffle=False), metadata(spec))
        dataset | tft_beam.AnalyzeDataset(preprocessing_fn) | tft_beam.WriteTransformFn(str(folder / "export"))
    return tft.TFTransformOutput(str(folder / "export"))


def stored(export, name):
    """A vocabulary's file, uncompressed if it is TFRecords."""
    path = export.vocabulary_file_by_name(name)
    if path.endswith(".tfrecord.gz"):
        return list(tf.data.TFRecordDataset(path, "GZIP").as_numpy_iterator())
    return Path(path).read_bytes().split(b"\n")[:-1]


def scored(export, name):
    return {token: float(score) for score, token in (line.split(b" ", 1) for line in stored(export, name))}


def as_lists(encoded):
    """The ids and the values of each row, from TF, SciPy or Arrow. A sequence has no values."""
    if isinstance(encoded, tf.RaggedTensor):
        return encoded.to_list(), None
    if isinstance(encoded, pa.Array):
        return encoded.to_pylist(), None
    if isinstance(encoded, tf.SparseTensor):
        rows = tf.RaggedTensor.from_value_rowids(encoded.values, encoded.indices[:, 0], encoded.dense_shape[0])
        return rows.with_values(encoded.indices[:, 1]).to_list(), rows.to_list()
    return [row.indices.tolist() for row in encoded], [row.data.tolist() for row in encoded]
