"""Adds up the blocks that an engine would carry, by running `gramsift vocab` on Direct, which spills the same blocks.

python tests/engines/shuffle_bytes.py [JOB.yaml] [flags of gramsift vocab, less --output]
"""

import collections
import sys
import tempfile
from unittest import mock

from gramsift.pipeline.cli import main
from gramsift.pipeline.io.manifest import Manifest
from gramsift.transforms.beam.store import Store

KINDS = {"tokens": "Tokenized batches", "count": "Counts", "recount": "Counts"}
OTHERS = "Sketches and shortlists"


def measure(arguments):
    """The rows read, and the bytes of each kind of block."""
    blocks, keep = [], Store.keep

    def tallied(store, name, work):
        parcels = keep(store, name, work)
        blocks.extend((KINDS.get(str(name).partition("-")[0], OTHERS), parcel.length) for _, parcel in parcels)
        return parcels

    with tempfile.TemporaryDirectory() as folder, mock.patch.object(Store, "keep", tallied):
        if status := main(["vocab", *arguments, "--output", f"{folder}/out", "--quiet"]):
            sys.exit(status)
        rows = Manifest.read(f"{folder}/out").rows["read"]
    sizes = collections.Counter()
    for kind, size in blocks:
        sizes[kind] += size
    return rows, sizes


if __name__ == "__main__":
    rows, sizes = measure(sys.argv[1:])
    print("| Blocks | MB | Bytes a row |\n| --- | --- | --- |")
    for kind, size in sizes.items():
        print(f"| {kind} | {size / 1e6:,.1f} | {size / rows:,.1f} |")
