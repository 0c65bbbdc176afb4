"""Whole jobs on public data, against scikit-learn and dense NumPy."""

import csv

import numpy as np
import pytest
import scipy.special
import yaml
from commands import succeed, vocabulary_of
from inputs import write
from jobs import manifest_of, records_of
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import MultiLabelBinarizer

from gramsift.pipeline.loaders import to_scipy

WORDS = {"token_pattern": "[a-z]+", "ngram_range": (1, 2)}


def test_counts_and_tfidf_equal_scikit_learn(public_data, tmp_path):
    path = public_data / "banking77/train.csv"
    with path.open(newline="") as file:
        texts, labels = zip(*list(csv.reader(file))[1:], strict=True)
    succeed("run", input=path, text="text", label="category", split_on="[^a-z]+", top_k=2000, output=tmp_path / "count")
    succeed("encode", vocabulary=tmp_path / "count", input=path, values="tfidf", output=tmp_path / "tfidf")
    vocabulary = vocabulary_of(tmp_path / "count")
    for values, peer in (("count", CountVectorizer), ("tfidf", TfidfVectorizer)):
        matrix, label_ids = to_scipy(tmp_path / values)
        assert matrix.shape == (10_003, 2000)
        assert abs(matrix - peer(vocabulary=vocabulary.ngrams, **WORDS).fit_transform(texts)).max() < 1e-6
        assert tuple(vocabulary.labels[id] for id in label_ids) == labels


def one_table_for_each_label(holds, has):
    """Scores of every n-gram, from (n-grams, labels) arrays for the four cells."""
    total, both = len(has), holds.T @ has
    holding, labeled = np.asarray(holds.sum(axis=0)).T, has.sum(axis=0)
    seen = np.array([both, holding - both, labeled - both, total - holding - labeled + both])
    expected = np.array([g * y for g in (holding, total - holding) for y in (labeled, total - labeled)]) / total
    bits = scipy.special.rel_entr(seen, expected) / np.log(2)
    chi2 = (seen - expected) ** 2 / expected
    return {"mi": bits[0].sum(axis=1), "info-gain": bits.sum(axis=(0, 2)), "chi2": chi2.sum(axis=(0, 2))}


@pytest.mark.parametrize("name", ["goemotions", pytest.param("cooking", marks=pytest.mark.slow)])
def test_rankings_with_several_labels_equal_a_dense_computation(public_data, tmp_path, name):
    if name == "goemotions":
        path, job = public_data / "goemotions/test.tsv", {"columns": "text,label,id", "label-separator": ","}
        with path.open(newline="") as file:
            texts, labels = zip(*((row[0], row[1].split(",")) for row in csv.reader(file, delimiter="\t")), strict=True)
    else:
        path, job = public_data / "cooking/cooking.stackexchange.txt", {"multi-label": True}
        lines = path.read_text().splitlines()
        labels = [[word[9:] for word in line.split() if word.startswith("__label__")] for line in lines]
        texts = [line.split(" ", len(own))[-1] for line, own in zip(lines, labels, strict=True)]
    job |= {"input": str(path), "text": "text", "label": "label", "split-on": "[^a-z]+", "min-rows": 10, "top-k": 200}
    succeed("run", write(tmp_path / "job.yaml", yaml.safe_dump(job)), keep_counts=True, output=tmp_path / "mi")
    for score in ("info-gain", "chi2"):
        succeed("vocab", update=tmp_path / "mi", score=score, output=tmp_path / score)

    vectorizer = CountVectorizer(binary=True, min_df=10, **WORDS)
    holds, has = vectorizer.fit_transform(texts), MultiLabelBinarizer().fit_transform(labels)
    for score, expected in one_table_for_each_label(holds, has).items():
        vocabulary = vocabulary_of(tmp_path / score)
        found = vocabulary.table["score"].to_numpy()
        assert found == pytest.approx(expected[[vectorizer.vocabulary_[gram] for gram in vocabulary.ngrams]], rel=1e-8)
        assert found == pytest.approx(np.sort(expected)[::-1][:200], rel=1e-8)
    names = list(map(str, manifest_of(tmp_path / "mi")["labels"]))
    written = records_of(tmp_path / "mi")["label_id"].to_pylist()
    assert [{names[id] for id in ids} for ids in written] == list(map(set, labels))
