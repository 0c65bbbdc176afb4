"""To all that comes after it, ours is a TFT vocabulary."""

import shutil

import apache_beam as beam
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_transform as tft
import tensorflow_transform.beam as tft_beam
from jobs import build_without_beam, random_rows
from tensorflow_transform.beam import analyzer_cache
from tft_runs import analyze, as_lists, direct, metadata, scored, stored

from gramsift.transforms import tft as sift

pytestmark = pytest.mark.slow

TABLE = random_rows(3, rows=200, words=40, unlabeled=0)
ROWS = TABLE.to_pylist()
SPEC = {
    "text": tf.io.FixedLenFeature([], tf.string),
    "label": tf.io.FixedLenFeature([], tf.int64),
    "weight": tf.io.FixedLenFeature([], tf.float32),
}


def words_of(inputs):
    return tf.strings.split(inputs["text"]).to_sparse()


def test_tfts_mappers_and_look_ups_after_the_export_is_moved(tmp_path):
    def preprocessing_fn(inputs):
        words, outputs = words_of(inputs), {}
        for name, library in (("theirs", tft), ("ours", sift)):
            path = library.vocabulary(words, top_k=15, vocab_filename=f"{name}/words")
            ids = tft.apply_vocabulary(words, path, num_oov_buckets=1)
            size = tft.experimental.get_vocabulary_size_by_name(f"{name}/words")
            outputs[f"{name}_ids"], outputs[f"{name}_tfidf"] = tft.tfidf(ids, 16)
            outputs[f"{name}_size"] = tf.fill(tf.shape(inputs["label"]), size)
        # A second phase, whose input depends on the first.
        outputs["again"] = sift.compute_and_apply_vocabulary(ids, top_k=3, vocab_filename="again")
        return outputs

    analyze(preprocessing_fn, ROWS, SPEC, tmp_path / "work")
    shutil.move(tmp_path / "work" / "export", tmp_path / "moved")
    shutil.rmtree(tmp_path / "work")
    export = tft.TFTransformOutput(str(tmp_path / "moved"))
    assert export.vocabulary_by_name("ours/words") == export.vocabulary_by_name("theirs/words")
    assert export.vocabulary_size_by_name("ours/words") == 15
    found = export.transform_features_layer()(
        {name: tf.constant(TABLE[name].to_pylist(), SPEC[name].dtype) for name in SPEC}
    )
    for name in ("ids", "tfidf"):
        assert as_lists(found[f"ours_{name}"]) == as_lists(found[f"theirs_{name}"])
    assert found["ours_size"].numpy().tolist() == [15] * len(ROWS)
    assert sorted(export.vocabulary_by_name("again")) == [b"0", b"1", b"15"]


def test_a_rows_weight_counts_for_each_of_its_tokens(tmp_path):
    def preprocessing_fn(inputs):
        words = tft.bag_of_words(words_of(inputs), (1, 1), " ")
        labels, weights = tf.cast(inputs["label"] * 500_000_000 - 7, tf.int32), inputs["weight"]
        sift.vocabulary(
            words, labels=labels, weights=weights, min_diff_from_avg=0, store_frequency=True, vocab_filename="v"
        )
        return {"label": inputs["label"]}

    expected = build_without_beam(TABLE, label="label", weight="weight", ngrams=1).table.to_pydict()
    found = scored(analyze(preprocessing_fn, ROWS, SPEC, tmp_path), "v")
    assert [token.decode() for token in found] == expected["ngram"]
    np.testing.assert_allclose(list(found.values()), expected["score"])


def analyze_spans(preprocessing_fn, spans, folder, cache):
    """Reads and adds to the cache in the folder `cache`. Returns the export, and the spans that had to be read."""
    keys = {analyzer_cache.DatasetKey(name): rows for name, rows in spans.items()}
    with direct() as pipeline, tft_beam.Context(str(folder / "temp")):
        cached = pipeline | analyzer_cache.ReadAnalysisCacheFromFS(str(cache), list(keys))
        specs = {name: tf.TensorSpec([None], feature.dtype) for name, feature in SPEC.items()}
        needed = tft_beam.analysis_graph_builder.get_analysis_dataset_keys(
            preprocessing_fn, specs, list(keys), cached, force_tf_compat_v1=False
        )
        data = {key: pipeline | key.key >> beam.Create(rows) if key in needed else None for key, rows in keys.items()}
        transform_fn, new = (data, cached, metadata(SPEC)) | tft_beam.AnalyzeDatasetWithCache(
            preprocessing_fn, pipeline=pipeline
        )
        transform_fn | tft_beam.WriteTransformFn(str(folder / "export"))
        new | analyzer_cache.WriteAnalysisCacheToFS(pipeline, str(cache))
    shutil.rmtree(folder / "temp")
    return tft.TFTransformOutput(str(folder / "export")), sorted(key.key for key in needed)


def labeled(top_k, cache_dir):
    def preprocessing_fn(inputs):
        words = tft.bag_of_words(words_of(inputs), (1, 1), " ")
        settings = {"min_diff_from_avg": 0, "top_k": top_k, "vocab_filename": "v", "cache_dir": cache_dir}
        sift.vocabulary(words, labels=inputs["label"], **settings)
        return {"label": inputs["label"]}

    return preprocessing_fn


def expected(top_k):
    return [ngram.encode() for ngram in build_without_beam(TABLE, label="label", ngrams=1, top_k=top_k).ngrams]


def test_a_cached_span_is_not_read_again(tmp_path):
    cache, lasting, spans = tmp_path / "cache", tmp_path / "lasting", {"old": ROWS[:120], "new": ROWS[120:]}
    analyze_spans(labeled(5, lasting), {"old": spans["old"]}, tmp_path / "first", cache)
    export, read = analyze_spans(labeled(20, lasting), spans, tmp_path / "second", cache)
    assert read == ["new"] and stored(export, "v") == expected(20)

    shutil.rmtree(lasting)
    with pytest.raises(Exception, match=r"analyzer cache refers to .*lasting.*name a new `cache_dir`"):
        analyze_spans(labeled(20, lasting), spans, tmp_path / "third", cache)


def test_with_no_lasting_folder_every_span_is_read_and_nothing_is_left(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    spans = {"old": ROWS[:120], "new": ROWS[120:]}
    for run in ("first", "second"):
        export, read = analyze_spans(labeled(20, None), spans, tmp_path / run, tmp_path / "cache")
        assert read == ["new", "old"] and stored(export, "v") == expected(20)
    assert not list(tmp_path.glob("gramsift-*"))
