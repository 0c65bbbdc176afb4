"""Real TFX pipelines. TFX is imported inside the tests, as other environments collect this file too."""

import importlib
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.tfx

EXAMPLES = Path(__file__).parents[2] / "examples"

RAW_TEXT_MODULE = """
from gramsift.transforms import tft as sift

def preprocessing_fn(inputs, custom_config):
    return sift.text_features(inputs["description"], inputs["label"], **custom_config) | {"label": inputs["label"]}
"""


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module("tfx_pipeline")


@pytest.mark.parametrize(
    "beam_args", [None, ["--runner=gramsift.runners.spark.PySparkRunner"]], ids=["direct", "spark"]
)
def test_the_example_trains_and_exports_a_model(example, tmp_path, capsys, beam_args):
    example.main(tmp_path, beam_args=beam_args)
    printed = capsys.readouterr().out
    assert float(re.search(r"^accuracy: (.*)", printed, re.MULTILINE)[1]) > 0.8
    assert "prediction: refund" in printed


def test_raw_text_imported_in_place_as_two_cached_spans(example, tmp_path):
    import pyarrow.csv
    import tensorflow as tf
    import tensorflow_transform as tft
    from jobs import build_without_beam
    from tft_runs import as_lists
    from tfx import v1 as tfx

    example.write_sample(tmp_path / "data")
    (tmp_path / "module").mkdir()
    (tmp_path / "module" / "raw_text_module.py").write_text(RAW_TEXT_MODULE)
    settings = {"score": "conditional-gain", "values": "tfidf", "top_k": 200}

    def components(name, **arguments):
        (importer, examples), schema = example.in_place(tmp_path / "data"), example.import_schema(tmp_path)
        node = tfx.components.Transform(
            examples,
            schema.outputs["schema"],
            str(tmp_path / "module" / "raw_text_module.py"),
            splits_config=tfx.proto.SplitsConfig(analyze=["train", "eval"], transform=["eval"]),
            custom_config=settings | {"cache_dir": str(tmp_path / "tokens")},
            **arguments,
        ).with_id(name)
        return [importer, schema, node]

    def token_files():
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "tokens").iterdir()}

    example.run(components("First"), tmp_path)
    written = token_files()
    (cache,) = tmp_path.glob("pipeline/First/updated_analyzer_cache/*")
    cached = tfx.dsl.Importer(str(cache), tfx.types.standard_artifacts.TransformCache).with_id("Cache")
    second = components("Second", analyzer_cache=cached.outputs["result"], disable_statistics=True)
    example.run([cached, *second], tmp_path)
    assert token_files() == written and len(written) >= 2

    tickets = pyarrow.csv.read_csv(EXAMPLES / "tickets.csv").rename_columns(["id", "text", "label"])
    expected = build_without_beam(tickets, label="label", **settings)
    for name in ("First", "Second"):
        export = tft.TFTransformOutput(str(*tmp_path.glob(f"pipeline/{name}/transform_graph/*")))
        assert export.vocabulary_by_name("text") == [ngram.encode() for ngram in expected.ngrams]
        parts = list(map(str, tmp_path.glob(f"pipeline/{name}/transformed_examples/*/Split-eval/*")))
        found = tf.io.parse_example(list(tf.data.TFRecordDataset(parts, "GZIP")), export.transformed_feature_spec())
        rows = [
            sorted(zip(*as_lists(bags), strict=True))
            for bags in (found["text"], expected.encode(tickets["text"][:300]))
        ]
        assert rows[0] == rows[1]
