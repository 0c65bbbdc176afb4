"""A TFX pipeline from files, through `NgramTransform`, to a pushed model that classifies raw text."""

import argparse
from pathlib import Path

import keras
import tensorflow as tf
from tensorflow_metadata.proto.v0 import schema_pb2
from tensorflow_transform.tf_metadata import schema_utils
from tfx import v1 as tfx
from tfx_bsl.public import tfxio

from gramsift import Vocabulary
from gramsift.pipeline.tfx import NgramTransform


def run_fn(args):
    """What Trainer runs."""
    schema = tfx.utils.parse_pbtxt_file(args.schema_path, schema_pb2.Schema())
    width = schema_utils.schema_as_feature_spec(schema).feature_spec["message"].size[0]

    def batches(patterns):
        options = tfxio.TensorFlowDatasetOptions(batch_size=64, num_epochs=1, label_key="label_id", shuffle_seed=0)
        return args.data_accessor.tf_dataset_factory(patterns, options, schema).map(lambda x, y: (x["message"], y))

    model = keras.Sequential([keras.Input([width], sparse=True), keras.layers.Dense(args.custom_config["labels"])])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.02), loss, metrics=["accuracy"])
    model.fit(batches(args.train_files), epochs=3, shuffle=False, verbose=0)
    print(f"accuracy: {model.evaluate(batches(args.eval_files), verbose=0)[1]:.3f}")

    served = tf.Module()
    served.encoder, served.weights = tf.saved_model.load(args.base_model), [each.value for each in model.variables]

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "message")])
    def classify(message):
        return {"label_id": tf.argmax(model(served.encoder({"message": message})["message"]), axis=1)}

    tf.saved_model.save(served, args.serving_model_dir, classify)


def main(work: Path, beam_args: list[str] | None = None) -> None:
    tickets = Path(__file__).resolve().with_name("tickets.csv")
    ngrams = NgramTransform(input=tickets, text="message", label="topic", holdout=0.2, top_k=2000, values="binary")
    trainer = tfx.components.Trainer(
        examples=ngrams.outputs["transformed_examples"],
        schema=ngrams.outputs["schema"],
        base_model=ngrams.outputs["encoder"],
        run_fn="tfx_component.run_fn",
        custom_config={"labels": 6},
    )
    folder = tfx.proto.PushDestination.Filesystem(base_directory=str(work / "serving"))
    pusher = tfx.components.Pusher(
        trainer.outputs["model"], push_destination=tfx.proto.PushDestination(filesystem=folder)
    )
    pipeline = tfx.dsl.Pipeline(
        pipeline_name="tickets",
        pipeline_root=str(work / "pipeline"),
        components=[ngrams, trainer, pusher],
        metadata_connection_config=tfx.orchestration.metadata.sqlite_metadata_connection_config(str(work / "db")),
        beam_pipeline_args=beam_args,
    )
    tfx.orchestration.LocalDagRunner().run(pipeline)

    labels = Vocabulary.load(max(work.glob("pipeline/NgramTransform/vocabulary/*/vocabulary/message.parquet"))).labels
    model = tf.saved_model.load(max((work / "serving").iterdir()))
    answer = model.signatures["serving_default"](message=tf.constant(["Can I return the kettle for a refund?"]))
    print("prediction:", labels[answer["label_id"][0]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to Beam, such as --runner.")
    parser.add_argument("work", type=Path, help="the folder for artifacts and the model")
    args, beam_args = parser.parse_known_args()
    main(args.work.resolve(), beam_args)
