"""A planned shard as the transforms take it: with progress, rejected rows set aside, and the holdout applied."""

import collections
import contextlib
import dataclasses
import json
import pickle
import zlib
from collections.abc import Iterator, Mapping
from typing import BinaryIO

import pyarrow as pa

from gramsift.pipeline.input.plan import InputPlan
from gramsift.pipeline.input.reader import Rejected
from gramsift.pipeline.input.shards import Shard
from gramsift.pipeline.job.counted_rows import CountedRows, extent
from gramsift.pipeline.job.holdout import is_held_out
from gramsift.pipeline.job.resources import Resources, RowLimit
from gramsift.pipeline.job.settings import Settings
from gramsift.transforms.core import files
from gramsift.transforms.core.build.inputs import RowSource
from gramsift.transforms.core.build.monitor import Monitor
from gramsift.transforms.core.tokenize.row_costs import slices_costing

HELD_OUT = "\0held out"  # a column beside the user's, whose names hold no NUL


@dataclasses.dataclass
class ShardRows(RowSource):
    """For counting, it leaves the eval split out. For encoding, it marks that split in the column HELD_OUT."""

    planned: dataclasses.InitVar[Shard]
    stage: str  # "read" or "encode"
    share: float  # of the whole input
    holdout: float | None
    holdout_keys: tuple[str, ...]
    rejected_folder: str
    monitor: Monitor
    limit: RowLimit
    counted: CountedRows | None = None

    def __post_init__(self, planned: Shard) -> None:
        self.name = planned.name
        # Packed once, since Beam encodes its elements many times over, and a shard can list thousands of files.
        self._shard = zlib.compress(pickle.dumps(planned), 1)

    def skipped(self) -> None:
        self.monitor.advance(self.stage, self.share)

    def batches(self, tallies: collections.Counter[str]) -> Iterator[pa.RecordBatch]:
        shard, left = pickle.loads(zlib.decompress(self._shard)), self.share
        with contextlib.ExitStack() as stack:
            log: list[BinaryIO] = []

            def reject(rows: list[Rejected]) -> None:
                if not log:
                    log.append(
                        stack.enter_context(files.create(files.join(self.rejected_folder, f"{self.name}.jsonl")))
                    )
                log[0].write("".join(json.dumps(dataclasses.asdict(row)) + "\n" for row in rows).encode())
                tallies.update(read=len(rows), rejected=len(rows))

            limit, most = self.limit, self.limit.resources.budget.batch_bytes
            whole = shard.batches(reject, limit)
            for batch in (part for each in whole for part in slices_costing(most, each, limit.features, limit.rows)):
                tallies["read"] += len(batch)
                step = min(self.share * batch.nbytes / max(shard.size, 1), left)
                left -= step
                self.monitor.advance(self.stage, step, len(batch))
                yield self._split(batch)
        self.monitor.advance(self.stage, left)

    def _split(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if not self.holdout:
            return batch
        held_out = is_held_out([batch[name] for name in self.holdout_keys], self.holdout)
        return batch.append_column(HELD_OUT, pa.array(held_out)) if self.stage == "encode" else batch.filter(~held_out)


def shard_rows(
    plan: InputPlan,
    settings: Settings,
    stage: str,
    rejected: str,
    monitor: Monitor,
    resources: Resources,
    counted: Mapping[object, CountedRows] | None = None,
) -> list[ShardRows]:
    job, size = settings.job, max(sum(shard.size for shard in plan.shards), 1)
    keys = (job.holdout_key,) if job.holdout_key else tuple(sorted(job.text or ()))
    limit = RowLimit(settings.features, settings.rows, resources)
    return [
        ShardRows(
            shard,
            stage,
            shard.size / size,
            job.holdout,
            keys,
            rejected,
            monitor,
            limit,
            counted.get(extent(shard)) if counted else None,
        )
        for shard in plan.shards
    ]
