"""Each public file, against an independent reader or its published values."""

import csv
import json

import polars
import pytest
from inputs import read

from gramsift.pipeline.input.reader import Wanted


def csv_rows(path, **dialect):
    with path.open(encoding="utf-8", newline="") as file:
        return list(map(tuple, csv.reader(file, **dialect)))


def lines(path):
    return path.read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("banking77/train.csv", 10_003),
        ("banking77/test.csv", 3080),
        *((f"sib200/{language}.tsv", 701) for language in ("hin_Deva", "rus_Cyrl", "zho_Hans")),
    ],
)
def test_tables_with_a_header(public_data, name, count):
    header, *rows = csv_rows(public_data / name, delimiter="," if name.endswith("csv") else "\t")
    assert read(public_data / name, Wanted(header), shard_bytes=50_000) == rows
    assert len(rows) == count


@pytest.mark.parametrize(("name", "count"), [("train.tsv", 43_410), ("test.tsv", 5427)])
def test_goemotions(public_data, name, count):
    path = public_data / "goemotions" / name
    rows = read(path, Wanted(("text",), "labels", others=("id",)), columns="text,labels,id", shard_bytes=200_000)
    assert rows == csv_rows(path, delimiter="\t")
    assert len(rows) == count


def test_goemotions_label_names(public_data):
    path = public_data / "goemotions" / "labels.txt"
    assert read(path, Wanted(("text",))) == [(line,) for line in lines(path)]


def test_cooking(public_data):
    rows = read(public_data / "cooking", shard_bytes=200_000)
    expected = [
        line.split(b" ") for line in (public_data / "cooking/cooking.stackexchange.txt").read_bytes().splitlines()
    ]
    for (text, labels), words in zip(rows, expected, strict=True):
        assert [f"__label__{label}" for label in labels] + text.split() == b" ".join(words).decode().split()
    assert (len(rows), len({label for _, labels in rows for label in labels})) == (15_404, 736)


def test_jnli(public_data):
    path = public_data / "jnli" / "valid-v1.3.json"
    rows = read(path, Wanted(("sentence1", "sentence2"), "label"), shard_bytes=100_000)
    assert rows == [(row["sentence1"], row["sentence2"], row["label"]) for row in map(json.loads, lines(path))]
    assert len(rows) == 2434


def test_csv_spectrum(public_data):
    paths = list((public_data / "csv_spectrum" / "csvs").iterdir())
    assert len(paths) == 11
    for path in paths:
        expected = json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_bytes())
        assert read(path, Wanted(tuple(expected[0]))) == [tuple(row.values()) for row in expected], path.name


def test_parquet_testing_against_polars(public_data):
    paths = list((public_data / "parquet_testing").glob("*.parquet"))
    assert len(paths) == 7
    for path in paths:
        expected = polars.read_parquet(path)
        assert read(path, Wanted((), others=tuple(expected.columns))) == expected.rows(), path.name


@pytest.mark.parametrize("name", ["delta_byte_array", "delta_encoding_optional_column"])
def test_parquet_testing_against_its_expected_values(public_data, name):
    folder = public_data / "parquet_testing"
    header, *expected = csv_rows(folder / f"{name}_expect.csv")
    wanted = Wanted((), others=tuple(name.strip() for name in header))
    assert read(folder / f"{name}_expect.csv", Wanted(wanted.others)) == expected
    rows = read(folder / f"{name}.parquet", wanted)
    assert [tuple("" if cell is None else str(cell) for cell in row) for row in rows] == expected
