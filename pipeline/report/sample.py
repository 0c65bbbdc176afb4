"""A seeded sample of the input's rows, which costs about the same however large the input is."""

import dataclasses
import itertools
import math
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from gramsift.pipeline.input.plan import InputPlan
from gramsift.pipeline.input.reader import BATCH_BYTES

_SEED = 0
_ROWS = 10_000  # a share of all rows is then known to within a point
_KEPT_BYTES = 2 * 2**20  # so that long texts are encoded as quickly as short ones
_READ_BYTES = 8 * BATCH_BYTES
_OPENING_BYTES = 2**15  # opening a file takes about as long as reading this much
_KIND = b"gramsift.sample"


def draw_sample(plan: InputPlan, cost_of_a_byte: int = 1) -> pa.Table:
    """The text and label of some rows. A small input is read whole; of a large one, a batch here and there."""
    rng = np.random.default_rng(_SEED)
    single_ranges = [
        dataclasses.replace(shard, ranges=(file_range,)) for shard in plan.shards for file_range in shard.ranges
    ]
    sizes = np.array([single.ranges[0].size for single in single_ranges])
    wanted = plan.shards[0].wanted
    names = [name for name in plan.schema.names if name in (*wanted.text, wanted.label)]

    def rows_of(batches: Iterable[pa.RecordBatch]) -> pa.Table:
        return pa.Table.from_batches(batches, plan.schema).select(names)

    kept_bytes = _KEPT_BYTES // max(1, cost_of_a_byte // 4)
    whole = _all_batches(plan) if np.maximum(sizes, _OPENING_BYTES).sum() <= _READ_BYTES // 2 else None
    if whole is not None:
        sample = _some(rows := rows_of(whole), 1.0, kept_bytes, rng)
        kind = "all {rows} rows" if len(sample) == len(rows) else "a seeded, uniform sample of {rows} rows"
    else:
        # Evenly spaced marks over the input's bytes. A range gives rows in proportion to the marks in it.
        count = int(_READ_BYTES / np.average(np.clip(sizes, _OPENING_BYTES, BATCH_BYTES), weights=sizes + 1))
        marks = (np.arange(count) + rng.random()) / count * sizes.sum()
        places, hits = np.unique(np.searchsorted(np.cumsum(sizes), marks), return_counts=True)
        firsts = (rows_of(itertools.islice(single_ranges[place].batches(), 1)) for place in places)
        sample = pa.concat_tables(
            [_some(rows, hit / count, kept_bytes, rng) for rows, hit in zip(firsts, hits, strict=True)]
        )
        sample = _some(sample, 1.0, kept_bytes, rng) if sample.nbytes > 2 * kept_bytes else sample  # of long rows
        where = f"{len(places):,} places spread over the input" if len(places) > 1 else "one place in the input"
        kind = f"a seeded sample of {{rows}} rows from {where} (not a uniform one, so a sorted input skews it)"
    return sample.replace_schema_metadata({_KIND: kind.format(rows=f"{len(sample):,}")})


def _all_batches(plan: InputPlan) -> list[pa.RecordBatch] | None:
    """None if they turn out too many: the size of a compressed file is only a guess."""
    batches, size = [], 0
    for batch in (batch for shard in plan.shards for batch in shard.batches()):
        batches.append(batch)
        if (size := size + batch.nbytes) > _READ_BYTES:
            return None
    return batches


def describe(sample: pa.Table) -> str:
    """How the sample was drawn, as a phrase."""
    return str((sample.schema.metadata or {}).get(_KIND, b"").decode() or f"a sample of {len(sample):,} rows")


def _some(rows: pa.Table, share_of_sample: float, kept_bytes: int, rng: np.random.Generator) -> pa.Table:
    count = math.ceil(share_of_sample * min(_ROWS, kept_bytes * len(rows) / max(rows.nbytes, 1)))
    return rows if count >= len(rows) else rows.take(np.sort(rng.choice(len(rows), count, replace=False)))
