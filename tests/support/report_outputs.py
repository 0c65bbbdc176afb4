"""Small jobs' results to report on, made without the cost of starting Beam."""

import dataclasses

import numpy as np
import pyarrow as pa
from jobs import build_without_beam

from gramsift.pipeline.output.manifest import Column, Manifest
from gramsift.pipeline.report import page

COLOURS = {"text": ["red red red cup", "red pan", "blue cup", "blue pan"], "label": ["A", "A", "B", "B"]}
MARKUP = [
    "</script><script>window.ran=1</script>",
    "<img/src=x/onerror=window.ran=1>",
    "<!--<script>",
    "&lt;\"'{{7*7}}",
]


def vocabulary_of(rows, **settings):
    return build_without_beam(rows, **({"label": "label"} if "label" in pa.table(rows).column_names else {}) | settings)


def renamed(vocabulary, name):
    return dataclasses.replace(vocabulary, feature=dataclasses.replace(vocabulary.feature, name=name))


def manifest_for(*vocabularies, **rows):
    columns = {
        each.name: Column(each.size, each.oov_start, each.width, "count", f"vocabulary/{place}.parquet", 0)
        for place, each in enumerate(vocabularies)
    }
    first, files = vocabularies[0], [column.vocabulary for column in columns.values()]
    rows = {"read": first.counted_rows, "written": 0, "rejected": 0} | rows
    return Manifest({"top_k": 7}, first.labels, first.label_rows, rows, columns, None, [*files, "report.html"])


def save(folder, *vocabularies):
    manifest = manifest_for(*vocabularies)
    for each in vocabularies:
        each.save(folder / manifest.columns[each.name].vocabulary)
    manifest.write(str(folder))
    return str(folder)


def render(rows, rejected=(), **settings):
    vocabulary = vocabulary_of(rows, **settings)
    return page.render(manifest_for(vocabulary, rejected=len(rejected)), [vocabulary], pa.table(rows), list(rejected))


def with_entries(vocabulary, size):
    """The vocabulary with `size` entries: `w0 x0`, `w1 x1` and so on, with the labels in turn."""
    ids = np.arange(size)
    columns = {
        "id": ids,
        "ngram": [f"w{id} x{id % 1000}" for id in ids],
        "score": 1e6 / (ids + 1),
        "rows": ids + 1,
        "idf": np.ones(size),
        "label_id": ids % len(vocabulary.labels),
        "precision": np.full(size, 0.75),
        "recall": np.full(size, 0.25),
    }
    return dataclasses.replace(vocabulary, table=pa.table(columns).cast(vocabulary.table.schema), oov_start=size)
