"""A TFX pipeline, from TFRecords of the sample tickets to an exported model that classifies raw text."""

import argparse
import csv
from pathlib import Path

import tensorflow as tf
from tensorflow_transform.tf_metadata import schema_utils
from tfx import v1 as tfx

HERE = Path(__file__).resolve().parent
FEATURES = {"description": tf.io.FixedLenFeature([], tf.string), "label": tf.io.FixedLenFeature([], tf.int64)}


def write_sample(folder: Path) -> list[str]:
    """Writes the tickets as tf.Examples, and returns the topic that each label stands for."""
    with (HERE / "tickets.csv").open(encoding="utf-8", newline="") as file:
        tickets = list(csv.DictReader(file))
    topics = sorted({ticket["topic"] for ticket in tickets})
    for split, rows in {"train": tickets[300:], "eval": tickets[:300]}.items():
        (folder / f"Split-{split}").mkdir(parents=True, exist_ok=True)
        with tf.io.TFRecordWriter(str(folder / f"Split-{split}" / "tickets.tfrecord")) as writer:
            for row in rows:
                example = tf.train.Example()
                example.features.feature["description"].bytes_list.value.append(row["message"].encode())
                example.features.feature["label"].int64_list.value.append(topics.index(row["topic"]))
                writer.write(example.SerializeToString())
    return topics


def copied(data: Path):
    """On the Direct runner, this holds all the records in memory to shuffle them."""
    splits = [tfx.proto.Input.Split(name=name, pattern=f"Split-{name}/*") for name in ("train", "eval")]
    node = tfx.components.ImportExampleGen(str(data), input_config=tfx.proto.Input(splits=splits))
    return node, node.outputs["examples"]


def in_place(data: Path):
    """Registers the files where they lie, and reads none of them."""
    node = tfx.dsl.Importer(
        str(data), tfx.types.standard_artifacts.Examples, properties={"split_names": '["train", "eval"]'}
    ).with_id("Examples")
    return node, node.outputs["result"]


def run(components, work: Path, beam_args: list[str] | None = None) -> None:
    pipeline = tfx.dsl.Pipeline(
        pipeline_name="tickets",
        pipeline_root=str(work / "pipeline"),
        components=components,
        metadata_connection_config=tfx.orchestration.metadata.sqlite_metadata_connection_config(str(work / "db")),
        beam_pipeline_args=beam_args or ["--runner=FnApiRunner", "--direct_num_workers=0"],
    )
    tfx.orchestration.LocalDagRunner().run(pipeline)


def import_schema(work: Path):
    schema = schema_utils.schema_from_feature_spec(FEATURES)
    (work / "schema.pbtxt").write_text(str(schema))
    return tfx.components.ImportSchemaGen(str(work / "schema.pbtxt"))


def main(work: Path, source=copied, beam_args: list[str] | None = None) -> None:
    topics = write_sample(work / "data")
    (importer, examples), schema = source(work / "data"), import_schema(work)
    module_file = str(HERE / "tfx_module.py")
    transform = tfx.components.Transform(examples, schema.outputs["schema"], module_file, disable_statistics=True)
    trainer = tfx.components.Trainer(
        examples=transform.outputs["transformed_examples"],
        transform_graph=transform.outputs["transform_graph"],
        module_file=module_file,
        custom_config={"labels": len(topics)},
    )
    folder = tfx.proto.PushDestination.Filesystem(base_directory=str(work / "serving"))
    pusher = tfx.components.Pusher(
        trainer.outputs["model"], push_destination=tfx.proto.PushDestination(filesystem=folder)
    )
    run([importer, schema, transform, trainer, pusher], work, beam_args)

    model = tf.saved_model.load(max((work / "serving").iterdir()))
    answer = model.signatures["serving_default"](description=tf.constant(["Can I return the kettle for a refund?"]))
    print("prediction:", topics[answer["label"][0]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to Beam, such as --runner.")
    parser.add_argument("work", type=Path, help="the folder for data, artifacts and the model")
    parser.add_argument("--in-place", action="store_true", help="import the records without ImportExampleGen")
    args, beam_args = parser.parse_known_args()
    main(args.work.resolve(), in_place if args.in_place else copied, beam_args)
