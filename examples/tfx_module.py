"""The module file of tfx_pipeline.py: what its Transform and Trainer run."""

import keras
import tensorflow as tf
import tensorflow_transform as tft

from gramsift.transforms import tft as sift


def preprocessing_fn(inputs):
    text = tf.strings.regex_replace(tf.strings.lower(tf.reshape(inputs["description"], [-1])), "[^a-z]+", " ")
    ngrams = tf.strings.ngrams(tf.strings.split(text), [1, 2]).to_sparse()
    # With labels, no n-gram may occur more often than there are rows, and in these tickets "the" does.
    distinct = tf.sets.union(ngrams, ngrams)
    # The only line that differs from a plain TFT pipeline.
    vocabulary = sift.vocabulary(distinct, top_k=100_000, labels=inputs["label"], vocab_filename="ngrams")
    return {"ids": tft.apply_vocabulary(ngrams, vocabulary, num_oov_buckets=1), "label": inputs["label"]}


def bags(ids, width):
    """For each row, a 1 for each id that it holds."""
    cells, _ = tf.unique(ids.indices[:, 0] * width + ids.values)
    indices = tf.stack([cells // width, cells % width], 1)
    return tf.sparse.reorder(tf.SparseTensor(indices, tf.ones_like(cells, tf.float32), [ids.dense_shape[0], width]))


def run_fn(args):
    transform = tft.TFTransformOutput(args.transform_output)
    width = transform.vocabulary_size_by_name("ngrams") + 1

    def batches(patterns):
        records = tf.data.TFRecordDataset(tf.io.gfile.glob(patterns), "GZIP").shuffle(10_000, seed=0).batch(64)
        rows = records.map(lambda batch: tf.io.parse_example(batch, transform.transformed_feature_spec()))
        return rows.map(lambda batch: (bags(batch["ids"], width), batch["label"]))

    model = keras.Sequential([keras.Input([width], sparse=True), keras.layers.Dense(args.custom_config["labels"])])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.02), loss, metrics=["accuracy"])
    model.fit(batches(args.train_files), epochs=3, shuffle=False, verbose=0)
    print(f"accuracy: {model.evaluate(batches(args.eval_files), verbose=0)[1]:.3f}")

    served = tf.Module()
    served.transform, served.weights = transform.transform_features_layer(), [each.value for each in model.variables]

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "description")])
    def classify(description):
        ids = served.transform({"description": description})["ids"]
        return {"label": tf.argmax(model(bags(ids, width)), axis=1)}

    tf.saved_model.save(served, args.serving_model_dir, classify)
