"""An output that format version 1 stored stays usable in every way."""

import json
import shutil
from pathlib import Path

import pytest
from commands import call, refuse, succeed, vocabulary_of
from inputs import write
from jobs import manifest_of, records_of

from gramsift.pipeline.io.manifest import Manifest
from gramsift.pipeline.loaders import tf_dataset, to_scipy, torch_loader

FIXTURE = Path(__file__).parents[1] / "fixtures/format-1"
STORED = FIXTURE / "stored"
TEXTS = [line.split(",")[1] for line in (FIXTURE / "rows.csv").read_text().splitlines()[1:]]


def test_the_manifest_the_vocabulary_and_show():
    manifest, vocabulary = Manifest.read(str(STORED)), vocabulary_of(STORED)
    assert (manifest.format_version, manifest.labels, manifest.rows["written"]) == (1, ["garden", "kitchen"], 7)
    assert all((STORED / name).is_file() for name in manifest.files)
    assert (vocabulary.size, vocabulary.oov_start, vocabulary.width) == (8, 10, 13)
    assert vocabulary.ngrams == (STORED / "vocabulary/text.txt").read_text().splitlines()
    assert vocabulary.ngrams[0] in call("show", STORED).out


def test_the_loaders_give_what_the_vocabulary_encodes():
    expected = vocabulary_of(STORED).encode(TEXTS[:6]).toarray()
    matrix, labels = to_scipy(STORED)
    assert matrix[:6].toarray() == pytest.approx(expected) and labels[:6].tolist() == [1, 1, 1, 0, 0, 0]
    assert next(iter(torch_loader(STORED, batch_size=6)))["text"].to_dense().numpy() == pytest.approx(expected)
    batch = next(iter(tf_dataset(STORED, batch_size=6)))["text"]
    assert batch.values.numpy() == pytest.approx(expected[expected > 0])


def test_encode_gives_the_stored_records(tmp_path):
    succeed("encode", vocabulary=STORED, input=FIXTURE / "rows.csv", output=tmp_path)
    assert records_of(tmp_path) == records_of(STORED)


def test_an_update_of_the_stored_counts_equals_a_new_job(tmp_path):
    inputs = [FIXTURE / "rows.csv", write(tmp_path / "more.csv", "id,text,label,w\n8,red hose 猫,garden,3\n")]
    assert "Already counted" in succeed("vocab", update=STORED, input=inputs, top_k=99, output=tmp_path / "updated")
    succeed("vocab", FIXTURE / "job.yaml", input=inputs, top_k=99, output=tmp_path / "whole")
    assert vocabulary_of(tmp_path / "updated").table == vocabulary_of(tmp_path / "whole").table


def test_a_newer_format_is_refused(tmp_path):
    newer = shutil.copytree(STORED, tmp_path / "newer")
    write(newer / "manifest.json", json.dumps(manifest_of(STORED) | {"format_version": 99}))
    assert "Upgrade gramsift" in refuse("show", newer)
