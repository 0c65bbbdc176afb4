"""Output folders with known contents, written by the product's own writers, for the loaders' tests."""

import dataclasses

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from inputs import write_part

from gramsift.pipeline.output.manifest import Column, Manifest, Part, Records

WIDTH = 12
LABELS = ["ant", "bee", "cow"]


def bags(dense, name="text"):
    ids = [np.flatnonzero(row) for row in dense]
    values = [row[own] for row, own in zip(dense, ids, strict=True)]
    return {
        f"{name}_ids": pa.array(ids, pa.list_(pa.int32())),
        f"{name}_values": pa.array(values, pa.list_(pa.float32())),
    }


def random_counts(rows, seed=0):
    """The second row is empty."""
    random = np.random.default_rng(seed)
    dense = (random.integers(1, 9, (rows, WIDTH)) * (random.random((rows, WIDTH)) < 0.3)).astype(np.float32)
    dense[1:2] = 0
    return dense


def numbered(rows, **columns):
    """Bags, labels, and each row's number as the kept column `row`."""
    return {**bags(random_counts(rows)), "label_id": np.arange(rows) % 3, "row": np.arange(rows), **columns}


def write_output(folder, columns, format="parquet", cuts=(), splits=None, group_rows=4):
    """Parts end at `cuts`. Every vocabulary has 9 entries, room for one more and 2 buckets."""
    table = pa.table(columns)
    names = [name.removesuffix("_ids") for name in table.column_names if name.endswith("_ids")]
    ours = {"label_id", "weight", *(f"{name}_{suffix}" for name in names for suffix in ("ids", "values"))}
    label = None
    if "label_id" in columns:
        label = "multi" if pa.types.is_list(table["label_id"].type) else "single"
    parts = []
    for index, (start, stop) in enumerate(zip([0, *cuts], [*cuts, len(table)], strict=True)):
        rows, path = table[start:stop], f"records/part-{index}.{format}"
        write_part(str(folder / path), format, rows.to_batches(group_rows), table.schema)
        labeled = sum(np.any(np.array(ids) >= 0).item() for ids in rows["label_id"].to_pylist()) if label else 0
        parts.append(Part(path, splits and splits[index], len(rows), labeled, (folder / path).stat().st_size))
    pq.write_table(pa.table({"id": range(9), "ngram": list("abcdefghi")}), folder / "vocabulary.parquet")
    column = Column(9, 10, WIDTH, "count", "vocabulary.parquet", 0)
    sequence = dataclasses.replace(column, values="sequence")
    kept = {field.name: str(field.type) for field in table.schema if field.name not in ours}
    Manifest(
        settings={},
        labels=LABELS if label else [],
        label_rows=[],
        rows={},
        columns={name: column if f"{name}_values" in columns else sequence for name in names},
        records=Records(format, label, "weight" in columns, kept, parts),
        files=[],
    ).write(str(folder))
    return folder


def checked_dense(tensor):
    """A PyTorch sparse tensor made dense, after PyTorch's own checks of sorted, distinct indices."""
    import torch

    options = {"size": tensor.shape, "check_invariants": True}
    if tensor.layout == torch.sparse_coo:
        return torch.sparse_coo_tensor(tensor.indices(), tensor.values(), is_coalesced=True, **options).to_dense()
    by_row = tensor.layout in (torch.sparse_csr, torch.sparse_bsr)
    indices = (tensor.crow_indices(), tensor.col_indices()) if by_row else (tensor.ccol_indices(), tensor.row_indices())
    return torch.sparse_compressed_tensor(*indices, tensor.values(), layout=tensor.layout, **options).to_dense()
