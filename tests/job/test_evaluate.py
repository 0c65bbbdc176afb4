"""`gramsift evaluate`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from commands import call, refuse
from jobs import random_rows
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import f1_score
from sklearn.svm import LinearSVC

import gramsift
from gramsift.pipeline.evaluation.records import sample_records
from gramsift.pipeline.loaders import to_scipy

JOB = {"text": "text", "label": "label", "holdout": 0.3}


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    rows = random_rows(0, rows=12_000, words=200, labels=20, topical=0.5, skew=0.5)
    return gramsift.run(rows, top_k=512, output=tmp_path_factory.mktemp("evaluated"), **JOB).output


def svm_answers(output, size):
    train, test = (to_scipy(output, split=split, supervised=True) for split in ("train", "eval"))
    tfidf = TfidfTransformer().fit(train.X[:, :size].sign())
    model = LinearSVC().fit(tfidf.transform(train.X[:, :size].sign()), train.y)
    return test.y, model.predict(tfidf.transform(test.X[:, :size].sign()))


def test_the_curve_is_scikit_learns_and_reaches_the_report(output):
    found = json.loads(call("evaluate", output, json=True).out)
    assert [each["size"] for each in found["sizes"]] == [512, 256, 128, 64, 32, 16]
    for each in found["sizes"][::4]:
        true, predicted = svm_answers(output, each["size"])
        assert each["accuracy"] == pytest.approx(np.mean(true == predicted), abs=0.015)
        assert each["macro_f1"] == pytest.approx(f1_score(true, predicted, average="macro"), abs=0.015)
        assert each["accuracy_error"] == pytest.approx((each["accuracy"] * (1 - each["accuracy"]) / len(true)) ** 0.5)
    assert 64 <= found["advised_size"] < 512 and not found["still_rising"]  # 20 labels have three words each
    advice = f"--top-k {found['advised_size']} is the smallest size"
    assert advice in call("evaluate", output).out
    report = Path(output, "report.html").read_text()
    assert report.count(advice) == 1 and "has not been measured" not in report


def test_a_sample_is_bounded_seeded_and_spread(output):
    first, second, whole = (sample_records(output, "train", most) for most in (5000, 5000, 10**9))
    assert 4900 < first.features.nnz + 4 * len(first.weights) <= 5000 and (first.features != second.features).nnz == 0
    assert (first.features != whole.features[: len(first.weights)]).nnz


def test_weights_several_labels_and_several_columns(tmp_path):
    rows = random_rows(1, rows=1500, words=150, labels=15, several=True, topical=0.6)
    rows = rows.append_column("same", pa.array(["x"] * len(rows)))
    job = JOB | {"text": ["same", "text"], "multi_label": True, "weight": "weight", "top_k": 32}
    found = gramsift.evaluate(gramsift.run(rows, output=tmp_path, **job))
    assert found.still_rising and found.sizes[0].accuracy > 0.6 and "larger --top-k" in found.conclusions()[1]
    assert [each.f1 for each in found.worst_labels] == sorted(each.f1 for each in found.worst_labels)


def test_outputs_of_format_1(tmp_path):
    fixtures = Path(__file__).parents[1] / "fixtures"
    assert "--holdout 0.2" in refuse("evaluate", fixtures / "format-1/stored")
    copy = shutil.copytree(fixtures / "format-1-holdout/stored", tmp_path / "copy")
    assert gramsift.evaluate(copy).sizes[0].size == 40 and "worth" in (copy / "report.html").read_text()


@pytest.mark.slow
def test_on_banking77_the_advised_size_is_within_a_point(public_data, tmp_path):
    job = JOB | {"label": "category", "holdout": 0.2, "top_k": 16_000}
    result = gramsift.run(public_data / "banking77/train.csv", output=tmp_path, **job)
    advised = gramsift.evaluate(result).advised_size
    small, full = (np.mean(np.equal(*svm_answers(result, size))) for size in (advised, 16_000))
    assert advised < 16_000 and small > full - 0.01
