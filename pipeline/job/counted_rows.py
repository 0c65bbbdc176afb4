"""Records from the word ids that counting left in the spill, so that no text is tokenized twice."""

import collections
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from gramsift.pipeline.input.plan import InputPlan
from gramsift.pipeline.input.shards import Shard
from gramsift.transforms.core.build import tokenizing
from gramsift.transforms.core.build.block_store import BlockStore, load
from gramsift.transforms.core.encode.record_encoder import RecordEncoder
from gramsift.transforms.core.errors import JobError
from gramsift.transforms.core.tokenize.token_batch import TokenBatch


class CountedRows(NamedTuple):
    """Where the word ids of one shard are."""

    store: BlockStore
    name: str
    features: tuple[str, ...]  # in the order of a batch's tokens

    def encoded(self, encoder: RecordEncoder, tallies: collections.Counter[str]) -> Iterator[pa.RecordBatch] | None:
        """The records' first columns, with no names. None if the spill is gone."""
        if (blocks := self.store.finished(self.name)) is None:
            return None
        return (
            pa.record_batch(columns, names=[""] * len(columns))
            for kind, parcel in blocks
            if kind == tokenizing.BATCH
            for columns in encoder.encode_counted(TokenBatch.from_bytes(load(parcel)), self.features, tallies)
        )


def extent(shard: Shard) -> tuple[tuple[str, int, int | None], ...]:
    """Equal for shards of two plans that have the same rows."""
    return tuple((each.reader.file.name, each.start, each.stop) for each in shard.ranges)


def counted_rows(plan: InputPlan, store: BlockStore, features: tuple[str, ...]) -> dict[object, CountedRows]:
    """By each shard's `extent`."""
    return {extent(shard): CountedRows(store, tokenizing.WORK_PREFIX + shard.name, features) for shard in plan.shards}


def beside(
    rows: Iterator[pa.RecordBatch], encoded: Iterator[pa.RecordBatch]
) -> Iterator[tuple[pa.RecordBatch, list[pa.Array]]]:
    """Each batch of rows, with as many of the encoded ones."""
    held = next(encoded, None)
    for batch in rows:
        pieces, missing = [], len(batch)
        while missing:
            if held is None:
                raise JobError("The input has more rows than were counted. Did it change while the job ran?")
            pieces.append(held[:missing])
            held, missing = held[missing:] if missing < len(held) else next(encoded, None), missing - len(pieces[-1])
        yield batch, [pa.concat_arrays(list(column)) for column in zip(*(each.columns for each in pieces), strict=True)]
