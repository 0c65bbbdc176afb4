"""`sift.vocabulary` on an engine."""

import apache_beam as beam
import pytest
from jobs import build_without_beam, random_rows

pytestmark = pytest.mark.engine


def test_a_labeled_vocabulary(engine, tmp_path):
    import tensorflow as tf
    import tensorflow_transform as tft
    from tft_runs import analyze, stored

    from gramsift.transforms import tft as sift

    def preprocessing_fn(inputs):
        ngrams = tft.bag_of_words(tf.strings.split(inputs["text"]).to_sparse(), (1, 2), " ")
        sift.vocabulary(ngrams, labels=inputs["label"], top_k=150, min_diff_from_avg=0, vocab_filename="ngrams")
        return {"label": inputs["label"]}

    rows = random_rows(1, rows=1000, words=400, labels=7, unlabeled=0).select(["text", "label"])
    spec = {"text": tf.io.FixedLenFeature([], tf.string), "label": tf.io.FixedLenFeature([], tf.int64)}
    with engine.launch() as options:
        export = analyze(preprocessing_fn, rows.to_pylist(), spec, tmp_path, beam.Pipeline(options=options))
    expected = build_without_beam(rows, label="label", top_k=150)
    assert stored(export, "ngrams") == [ngram.encode() for ngram in expected.ngrams]
