"""`BatchTFXIO` gives TFT what `TFExampleRecord` does."""

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
import tensorflow_transform as tft
import tensorflow_transform.beam as tft_beam
from jobs import build_without_beam, collect
from tft_runs import metadata
from tfx_bsl.public import tfxio

from gramsift import InputError
from gramsift.pipeline.output.part_files import PartWriter
from gramsift.pipeline.tfx import BatchTFXIO
from gramsift.transforms import tft as sift

ROWS = pa.table(
    {
        "text": ["red cup", "red pan", "blue cup", "blue pan", ""],
        "label": [0, 0, 1, 1, 1],
        "sizes": pa.array([[1.5], [], None, [2, 3], [4]], pa.list_(pa.float32())),
        "image": [b"\xff", b"", None, b"a", b"b"],
    }
)
SPEC = {"text": tf.io.FixedLenFeature([], tf.string), "label": tf.io.FixedLenFeature([], tf.int64)}
SPEC |= {"sizes": tf.io.VarLenFeature(tf.float32), "image": tf.io.VarLenFeature(tf.string)}


@pytest.fixture
def records(tmp_path):
    with PartWriter(path := str(tmp_path / "rows.tfrecord"), "tfrecord", ROWS.schema) as part:
        part.write(ROWS.to_batches()[0])
    return path


def read(source, batch_size=None):
    return collect(lambda pipeline: pipeline | source.BeamSource(batch_size))[0]


def test_the_batches_are_those_of_tfts_own_source(records, tmp_path):
    schema = metadata(SPEC | {"absent": tf.io.VarLenFeature(tf.int64)}).schema
    theirs = pa.Table.from_batches(read(tfxio.TFExampleRecord(records, schema=schema)))
    ours = read(BatchTFXIO(records, schema), 2)
    assert pa.Table.from_batches(ours) == theirs and list(map(len, ours)) == [2, 2, 1]

    pq.write_table(ROWS, tmp_path / "rows.parquet")
    projected = BatchTFXIO(tmp_path / "rows.parquet", schema).Project(["sizes", "text"])
    assert pa.Table.from_batches(read(projected)) == theirs.select(["sizes", "text"])
    with pytest.raises(InputError, match=r"rows\.parquet has no column 'absent'"):
        read(BatchTFXIO(tmp_path / "rows.parquet", schema))


@pytest.mark.slow
def test_analyzing_and_transforming(records, tmp_path):
    source = BatchTFXIO(records, metadata(SPEC).schema)

    def preprocessing_fn(inputs):
        return sift.text_features(inputs["text"], inputs["label"]) | {"sizes": inputs["sizes"]}

    def both(pipeline):
        analyzed, transformed = (
            (pipeline | name >> source.BeamSource(2), source.TensorAdapterConfig()) for name in "ab"
        )
        transform_fn = analyzed | tft_beam.AnalyzeDataset(preprocessing_fn)
        _ = transform_fn | tft_beam.WriteTransformFn(str(tmp_path / "export"))
        batches, _ = (transformed, transform_fn) | tft_beam.TransformDataset(output_record_batches=True)
        return batches | beam.FlatMap(lambda batch: batch[0].to_pylist())

    with tft_beam.Context(str(tmp_path / "temp")):
        rows, _ = collect(both)
    expected = build_without_beam(ROWS, label="label")
    assert tft.TFTransformOutput(str(tmp_path / "export")).vocabulary_by_name("text") == [
        each.encode() for each in expected.ngrams
    ]
    assert [row["text$sparse_indices_0"] for row in rows] == [
        row.indices.tolist() for row in expected.encode(ROWS["text"])
    ]
    assert [row["sizes"] for row in rows] == [[1.5], [], [], [2, 3], [4]]
