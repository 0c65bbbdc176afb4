import datetime

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from loader_outputs import LABELS, WIDTH, numbered, write_output

from gramsift.pipeline.loaders import tf_dataset, to_scipy
from gramsift.transforms.core.errors import InputError


def test_epochs_equal_those_of_to_scipy(tmp_path, format):
    write_output(tmp_path, numbered(11), format, cuts=[5])
    dataset = tf_dataset(tmp_path, batch_size=4, shuffle=True, seed=3)
    assert (len(dataset), dataset.labels, dataset.widths) == (3, LABELS, {"text": WIDTH})
    assert dataset.element_spec["text"] == tf.SparseTensorSpec([None, WIDTH], tf.float32)
    for epoch in range(2):
        X, y = to_scipy(tmp_path, shuffle=True, seed=3, epoch=epoch)
        batches = list(dataset)
        np.testing.assert_array_equal(np.vstack([tf.sparse.to_dense(batch["text"]) for batch in batches]), X.toarray())
        np.testing.assert_array_equal(np.hstack([batch["label_id"] for batch in batches]), y)


def test_sequences(tmp_path):
    write_output(tmp_path, {"text_ids": pa.array([[3, 0, 3], [], [11]], pa.list_(pa.int32()))})
    assert [batch["text"].to_list() for batch in tf_dataset(tmp_path, batch_size=2)] == [[[3, 0, 3], []], [[11]]]
    padded = tf_dataset(tmp_path, batch_size=3, sequence_length=2, mask_zero=True)
    assert padded.element_spec["text"].shape.as_list() == [None, 2]
    assert next(iter(padded))["text"].numpy().tolist() == [[4, 1], [0, 0], [12, 0]]


def test_kept_columns(tmp_path):
    kept = {"name": [None, "é\0"], "tags": [None, ["x", "y"]], "day": [None, datetime.date(2020, 1, 2)]}
    write_output(tmp_path, numbered(2, **kept, price=[None, 1.5], nested=[{"a": 1}] * 2))
    [batch] = tf_dataset(tmp_path, batch_size=2, keep=[*kept, "price"])
    assert batch["name"].numpy().tolist() == [b"", "é\0".encode()]
    assert batch["tags"].to_list() == [[], [b"x", b"y"]]
    assert batch["day"].numpy().tolist() == [b"", b"2020-01-02"]
    np.testing.assert_array_equal(batch["price"], [np.nan, 1.5])
    with pytest.raises(InputError, match="No tensor can hold the kept column 'nested'"):
        tf_dataset(tmp_path, batch_size=2)


def test_fit_takes_the_batches_as_they_are(tmp_path):
    import keras

    columns = numbered(9, label_id=[0, 1, -1] * 3, weight=np.float32([2, 4, 100] * 3))
    dataset = tf_dataset(write_output(tmp_path, columns), batch_size=3, supervised=True, numeric=["row"])
    inputs = {"text": keras.Input([WIDTH], sparse=True, name="text"), "numeric": keras.Input([1], name="numeric")}
    scores = keras.layers.add([keras.layers.Dense(3, kernel_initializer="zeros")(x) for x in inputs.values()])
    model = keras.Model(inputs, scores)
    model.compile(keras.optimizers.SGD(0.0), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    losses = model.fit(dataset, epochs=2, verbose=0, shuffle=False).history["loss"]
    assert losses == pytest.approx([3 * np.log(3)] * 2), "the mean weight of the labeled rows is 3"
    assert dataset.unlabeled_rows == 3


def test_a_part_lost_during_training_stops_the_epoch(tmp_path):
    dataset = tf_dataset(write_output(tmp_path, numbered(9), cuts=[4]), batch_size=2)
    (tmp_path / "records/part-1.parquet").unlink()
    with pytest.raises(tf.errors.OpError, match=r"part-1\.parquet is missing"):
        list(dataset)
