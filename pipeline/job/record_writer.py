"""Writes each shard's records as part files, with a receipt that a later run and the driver can read."""

import collections
import contextlib
import dataclasses
import json
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from gramsift.pipeline.job import counted_rows
from gramsift.pipeline.job.shard_tasks import HELD_OUT, ShardRows
from gramsift.pipeline.output.manifest import Part
from gramsift.pipeline.output.part_files import PartWriter
from gramsift.transforms.core import files
from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.encode.record_encoder import RecordEncoder
from gramsift.transforms.core.errors import JobError


@dataclasses.dataclass(frozen=True)
class RecordWriter:
    """A retried task writes the same files again, so counts that are read from the receipts stay exact."""

    folder: str  # of the whole result
    receipts: str
    format: str
    schema: pa.Schema
    kept: tuple[str, ...]
    splits: tuple[str | None, ...]

    def receipt(self, name: str) -> tuple[list[Part], dict[str, int]] | None:
        """The parts and tallies of a shard, if it is wholly written."""
        path = files.join(self.receipts, f"{name}.json")
        with contextlib.suppress(ValueError):
            if files.exists(path):
                parts, tallies = json.loads(files.read_bytes(path))
                if all(files.size(files.join(self.folder, part["path"])) == part["bytes"] for part in parts):
                    return [Part(**part) for part in parts], tallies
        return None

    def all_receipts(self, shards: Iterable[ShardRows]) -> tuple[list[Part], collections.Counter[str]]:
        parts, tallies = [], collections.Counter[str]()
        for shard in shards:
            if not (receipt := self.receipt(shard.name)):
                raise JobError(f"The runner finished without writing {shard.name}. Can its workers reach the output?")
            parts += receipt[0]
            tallies.update(receipt[1])
        return parts, tallies

    def write(self, shard: ShardRows, encoder: RecordEncoder) -> None:
        if self.receipt(shard.name):
            shard.skipped()
            return
        tallies: collections.Counter[str] = collections.Counter()
        records = (self._tallied(batch, tallies) for batch in self._records(shard, encoder, tallies))
        parts = self._write_parts(shard.name, records)
        tallies["written"] = sum(part.rows for part in parts)
        receipt = json.dumps([list(map(dataclasses.asdict, parts)), tallies])
        files.write_bytes(files.join(self.receipts, f"{shard.name}.json"), receipt.encode())
        if shard.counted:
            shard.counted.store.discard(shard.counted.name)

    def _records(
        self, shard: ShardRows, encoder: RecordEncoder, tallies: collections.Counter[str]
    ) -> Iterator[pa.RecordBatch]:
        encoded = shard.counted and shard.counted.encoded(encoder, tallies)
        if not encoded:
            kept = (*self.kept, HELD_OUT) if any(self.splits) else self.kept
            yield from (encoder.encode(batch, tallies, kept) for batch in shard.batches(tallies))
        elif self.kept or encoder.check.options.weight:
            for batch, columns in counted_rows.beside(shard.batches(tallies), encoded):
                yield pa.record_batch([*columns, *encoder.passed_on(batch, self.kept)], schema=self.schema)
        else:
            for batch in encoded:
                tallies["read"] += len(batch)
                shard.monitor.advance(shard.stage, rows=len(batch))
                yield pa.record_batch(batch.columns, schema=self.schema)
            shard.monitor.advance(shard.stage, shard.share)

    def _tallied(self, records: pa.RecordBatch, tallies: collections.Counter[str]) -> pa.RecordBatch:
        return records

    def _path(self, split: str | None, name: str) -> str:
        return f"records/split={split}/{name}.{self.format}" if split else f"records/{name}.{self.format}"

    def _write_parts(self, name: str, records: Iterable[pa.RecordBatch]) -> list[Part]:
        paths = {split: self._path(split, name) for split in self.splits}
        rows, labeled = collections.Counter[str | None](), collections.Counter[str | None]()
        with contextlib.ExitStack() as stack:
            writers = {
                split: stack.enter_context(PartWriter(files.join(self.folder, path), self.format, self.schema))
                for split, path in paths.items()
            }
            for batch in records:
                for split, writer in writers.items():
                    part = batch.filter(ragged.to_numpy(batch[HELD_OUT]) == (split == "eval")) if split else batch
                    writer.write(part.select(self.schema.names))
                    rows[split] += len(part)
                    labeled[split] += _labeled_rows(part)
        sizes = {split: files.size(files.join(self.folder, path)) or 0 for split, path in paths.items()}
        return [Part(path, split, rows[split], labeled[split], sizes[split]) for split, path in paths.items()]


def _labeled_rows(records: pa.RecordBatch) -> int:
    if "label_id" not in records.schema.names:
        return 0
    ids, offsets = ragged.cells_of(records["label_id"])
    return int(np.count_nonzero(ragged.sum_lists(ragged.to_numpy(ids) >= 0, offsets)))
