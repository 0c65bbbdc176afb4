"""The examples of docs/serving.md and docs/tfx.md."""

import csv
import shlex
from pathlib import Path

import pytest
import tensorflow as tf
from manual import ROOT, blocks
from tft_runs import analyze

from gramsift.pipeline import cli

pytestmark = pytest.mark.slow


def test_serving(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    assert cli.main(shlex.split(blocks("serving.md", "sh")[0])[1:]) == 0
    names = {}
    exec("\n".join(blocks("serving.md", "python")), names)
    assert names["scores"].shape == (1, 8) and names["bags"].dense_shape[0] == 2
    assert names["lists"].keys() == {"ids", "values", "row_splits"}


def test_tfx(tmp_path):
    with (ROOT / "examples" / "tickets.csv").open(encoding="utf-8", newline="") as file:
        rows = [
            {"description": row["message"].replace(" the ", " "), "label": int(row["topic"] == "refund")}
            for row in csv.DictReader(file)  # with "the", some n-gram would occur more often than there are rows
        ]
    spec = {"description": tf.io.FixedLenFeature([], tf.string), "label": tf.io.FixedLenFeature([], tf.int64)}
    names = {}
    for index, block in enumerate(blocks("tfx.md", "python")):
        exec(block, names)
        export = analyze(names["preprocessing_fn"], rows, spec, tmp_path / str(index), batch_size=1000)
        assert b"refund" in export.vocabulary_by_name("ngrams")[:5]
    assert index == 1
