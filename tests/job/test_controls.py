"""Job files, and the settings that control what is kept."""

import pytest
import yaml
from commands import succeed, vocabulary_of
from inputs import json_lines, write
from jobs import manifest_of, records_of

from gramsift.pipeline.job import settings

TEXTS = ["the Red cup"] * 6 + ["the blue pan"] * 6 + ["the rare"]
LABELS = ["a"] * 6 + ["b"] * 6 + ["c"]
COLUMNS = {
    "plain": {"top-k": 3},
    "per_label": {"top-k": 3, "per-label": 1},
    "reserved": {"top-k": 1, "reserved": ["<pad>", "cup"]},
    "stopped": {"stop-words": "stop.txt", "ngrams": 2},
    "ceiling": {"max-share": 0.9},
    "cased": {"keep-case": True},
    "spelled": {"char-ngrams": 4},
    "floored": {"min-rows": 2, "score": "rows"},
    "tokens": {"pretokenized": True, "score": "rows"},
}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("controls")
    tokens = {"tokens": ["ok", "", "a\rb", "x\ny", "Yes"]}
    rows = [dict.fromkeys(COLUMNS, text) | tokens | {"y": label} for text, label in zip(TEXTS, LABELS, strict=True)]
    write(folder / "rows.jsonl", json_lines(*rows))
    write(folder / "stop.txt", "Red\nblue\n")
    job = {"input": "rows.jsonl", "label": "y", "ngrams": 1, "text": COLUMNS, "output": "unused"}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        succeed("run", write(folder / "job.yaml", yaml.safe_dump(job)), output="out")
    (folder / "stop.txt").unlink()
    return folder / "out"


@pytest.mark.parametrize(
    ("column", "ngrams"),
    [
        ("plain", ["red", "pan", "cup"]),
        ("per_label", ["red", "pan", "rare"]),
        ("reserved", ["<pad>", "cup", "red"]),
        ("stopped", ["the pan", "the cup", "the rare"]),
        ("ceiling", ["red", "pan", "cup", "blue", "rare"]),
        ("cased", ["pan", "cup", "blue", "Red", "rare", "the"]),
        ("floored", ["the", "red", "pan", "cup", "blue"]),
    ],
)
def test_each_column_has_its_own_settings(out, column, ngrams):
    assert vocabulary_of(out, column).ngrams == ngrams


def test_character_ngrams_are_a_vocabulary_of_their_own(out):
    words = [f"<{word}>" for text in TEXTS for word in text.lower().split()]
    characters = vocabulary_of(out, "spelled_chars").ngrams
    assert set(characters) == {word[start : start + 4] for word in words for start in range(len(word) - 3)}
    last = records_of(out)["spelled_chars_ids"][-1].as_py()
    assert {characters[id] for id in last} == {"<the", "the>", "<rar", "rare", "are>"}
    assert "rare" in vocabulary_of(out, "spelled").ngrams


def test_tensorflow_reads_the_text_file_with_the_same_ids(out):
    import tensorflow as tf

    line = tf.lookup.TextFileIndex
    path = str(out / "vocabulary/tokens.txt")
    lines = tf.lookup.TextFileInitializer(path, tf.string, line.WHOLE_LINE, tf.int64, line.LINE_NUMBER)
    table = tf.lookup.StaticHashTable(lines, -1)
    assert vocabulary_of(out, "tokens").ngrams == ["ok", "Yes"]
    assert (table.size(), table.lookup(tf.constant(["ok", "Yes"])).numpy().tolist()) == (2, [0, 1])
    assert manifest_of(out)["columns"]["tokens"]["dropped_tokens"] == 3 * len(TEXTS)


def test_encode_applies_every_setting_again(out):
    succeed("encode", vocabulary=out, input=out.parent / "rows.jsonl", output=out.parent / "again")
    assert records_of(out.parent / "again") == records_of(out)


def test_flags_win_over_the_job_file_and_its_columns(tmp_path):
    job = write(tmp_path / "job.yaml", "{input: a, output: b, top_k: 5, text: {x: {top-k: 7, ngrams: 3}, y: , z: }}")

    def resolved(**flags):
        features = settings.resolve("run", flags, job).features
        return {each.name: (each.options.top_k, each.options.ngrams) for each in features}

    assert resolved() == {"x": (7, (3, 3)), "y": (5, (1, 2)), "z": (5, (1, 2))}
    assert resolved(top_k="9", text=["x", "y"]) == {"x": (9, (3, 3)), "y": (9, (1, 2))}


def test_one_job_file_serves_vocab_though_it_types_a_kept_column(tmp_path):
    job = write(tmp_path / "job.yaml", "{input: a, output: b, text: t, keep: zip, column-type: {zip: string}}")
    assert settings.resolve("run", {}, job).input.column_type == ("zip=string",)
    assert settings.resolve("vocab", {}, job).input.column_type == ()


def test_an_update_that_names_a_column_keeps_its_own_settings(out):
    (feature,) = settings.resolve("vocab", {"update": out, "output": "b", "text": ["cased"]}).features
    assert feature.options.keep_case
