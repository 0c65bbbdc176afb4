"""One TFT analysis of TFRecords on the Direct runner. tft_vocabulary.py measures it."""

import argparse
import os

import apache_beam as beam
import tensorflow as tf
import tensorflow_transform as tft
import tensorflow_transform.beam as tft_beam
from tensorflow_transform.beam import analyzer_cache
from tfx_bsl.public import tfxio

SPEC = {"description": tf.io.FixedLenFeature([], tf.string), "label": tf.io.FixedLenFeature([], tf.int64)}


def preprocessing(call: str, labeled: bool, **more):
    def preprocessing_fn(inputs):
        library, labels = tft, inputs["label"] if labeled else None
        if call != "tft":
            from gramsift.transforms import tft as library
        if call == "text_features":
            return library.text_features(inputs["description"], labels, name="ngrams", split_on="[^a-z]+", **more)
        text = tf.strings.regex_replace(tf.strings.lower(inputs["description"]), "[^a-z]+", " ")
        ngrams = tf.strings.ngrams(tf.strings.split(text), [1, 2])
        library.vocabulary(ngrams.to_sparse(), top_k=100_000, labels=labels, vocab_filename="ngrams", **more)
        return {"label": inputs["label"]}

    return preprocessing_fn


def main(call: str, corpus: str, work: str, unlabeled: bool, cache: bool, fast: bool) -> None:
    schema = tft.DatasetMetadata.from_feature_spec(SPEC).schema
    # One pattern for each span, as in TFX. The Direct runner would join a list of them in memory.
    spans = {"even": "*[02468]", "odd": "*[13579]"} if cache else {"all": "*"}
    kind = tfxio.TFExampleRecord
    if fast:
        from gramsift.pipeline.tfx import BatchTFXIO as kind
    sources = {name: kind(f"{corpus}/{glob}.tfrecord", schema=schema) for name, glob in spans.items()}
    adapter = next(iter(sources.values())).TensorAdapterConfig()
    options = beam.options.pipeline_options.PipelineOptions(["--direct_num_workers=0"])
    with beam.Pipeline("FnApiRunner", options) as pipeline, tft_beam.Context(os.path.join(work, "temp")):
        data = {analyzer_cache.DatasetKey(name): pipeline | name >> each.BeamSource() for name, each in sources.items()}
        if cache:
            preprocessing_fn = preprocessing(call, not unlabeled, cache_dir=os.path.join(work, "tokens"))
            transform_fn, entries = (data, {}, adapter) | tft_beam.AnalyzeDatasetWithCache(preprocessing_fn)
            _ = entries | analyzer_cache.WriteAnalysisCacheToFS(pipeline, os.path.join(work, "cache"))
        else:
            transform_fn = (*data.values(), adapter) | tft_beam.AnalyzeDataset(preprocessing(call, not unlabeled))
        _ = transform_fn | tft_beam.WriteTransformFn(os.path.join(work, "export"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("call", choices=["tft", "sift", "text_features"])
    parser.add_argument("work")
    parser.add_argument("corpus", help="a folder of TFRecords")
    parser.add_argument("--unlabeled", action="store_true")
    parser.add_argument("--cache", action="store_true", help="as two spans, with the analyzer cache on")
    parser.add_argument("--fast", action="store_true", help="read with BatchTFXIO")
    main(**vars(parser.parse_args()))
