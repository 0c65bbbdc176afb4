"""Times the loaders against what users write without them, on shuffled batches, and measures their memory.

python benchmarks/loaders.py --data DIR    makes its corpora and records in DIR, and uses them again if they are there

Every way runs at the first of --rows. The later sizes show how memory grows, so only ours run there, for one epoch.
"""

import argparse
import itertools
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from meter import measure
from workload import corpus

from gramsift.pipeline.loaders import tf_dataset, to_scipy, torch_loader
from gramsift.pipeline.output.manifest import MANIFEST, Manifest

BATCH = 1024
TEXT = "description"
PER_ROW_BATCHES = 100  # a whole epoch would take minutes, at the same rate


def per_row_dataset(output: str) -> Iterable[Any]:
    """The matrix is in memory before the clock starts."""
    import torch

    X, y = to_scipy(output)
    ids, values, offsets = torch.from_numpy(X.indices).long()[None], torch.from_numpy(X.data), X.indptr.tolist()

    class Rows(torch.utils.data.Dataset):
        def __len__(self) -> int:
            return len(y)

        def __getitem__(self, row: int) -> tuple[torch.Tensor, int]:
            own = slice(offsets[row], offsets[row + 1])
            return torch.sparse_coo_tensor(ids[:, own], values[own], X.shape[1:], check_invariants=False), y[row]

    def collate(rows: list[Any]) -> dict[str, torch.Tensor]:
        bags, labels = zip(*rows, strict=True)
        return {TEXT: torch.stack(bags), "label_id": torch.tensor(labels)}

    return torch.utils.data.DataLoader(Rows(), BATCH, shuffle=True, collate_fn=collate)


def batched_features(output: str) -> Iterable[Any]:
    import tensorflow as tf

    manifest = Manifest.read(output)
    assert manifest.records
    features = {
        TEXT: tf.io.SparseFeature(
            f"{TEXT}_ids", f"{TEXT}_values", tf.float32, manifest.columns[TEXT].width, already_sorted=True
        ),
        "label_id": tf.io.FixedLenFeature([], tf.int64),
    }
    paths = [f"{output}/{part.path}" for part in manifest.records.parts]
    threads = {"reader_num_threads": tf.data.AUTOTUNE, "parser_num_threads": tf.data.AUTOTUNE}
    return tf.data.experimental.make_batched_features_dataset(paths, BATCH, features, num_epochs=1, **threads)


def ours(loader: Callable[..., Any], **options: Any) -> Callable[[str], Iterable[Any]]:
    return lambda output: loader(output, batch_size=BATCH, shuffle=True, **options)


PER_ROW, FEATURES = "per-row Dataset", "make_batched_features_dataset"
# Each way, with the records that it reads and the way that it is compared to.
WAYS = {
    PER_ROW: (per_row_dataset, "parquet", PER_ROW),
    "torch_loader": (ours(torch_loader), "parquet", PER_ROW),
    "torch_loader, 2 workers": (ours(torch_loader, num_workers=2), "parquet", "torch_loader"),
    "torch_loader, TFRecord": (ours(torch_loader), "tfrecord", PER_ROW),
    FEATURES: (batched_features, "tfrecord", FEATURES),
    "tf_dataset": (ours(tf_dataset), "parquet", FEATURES),
    "tf_dataset, TFRecord": (ours(tf_dataset), "tfrecord", FEATURES),
}


def rows_a_second(way: str, output: str, epochs: int) -> float:
    """Over whole epochs, the start of workers included."""
    loader = WAYS[way][0](output)
    start, rows = time.perf_counter(), 0
    for _ in range(epochs):
        batches = itertools.islice(loader, PER_ROW_BATCHES if way == PER_ROW else None)
        rows += sum(batch["label_id"].shape[0] for batch in batches)
    assert way == PER_ROW or rows == epochs * Manifest.read(output).rows["written"]
    return rows / (time.perf_counter() - start)


def records(folder: str, rows: int, format: str) -> Path:
    output = Path(folder, f"records-{rows}-{format}")
    if not (output / MANIFEST).exists():
        job = ["run", "--input", corpus(folder, rows), "--text", TEXT, "--label", "label", "--records", format]
        if ended := measure([sys.executable, "-m", "gramsift.pipeline", *job, "--quiet", "--output", output]).ended:
            sys.exit(f"The job failed: {ended}")
    return output


def compare(folder: str, rows: int, ways: list[str], epochs: int) -> None:
    rates = {}
    for way in ways:
        _, format, peer = WAYS[way]
        command = [sys.executable, __file__, "--data", records(folder, rows, format), "--time", way, "--epochs", epochs]
        with tempfile.TemporaryFile("w+") as printed:
            measured = measure(command, stdout=printed)
            if measured.ended:
                sys.exit(f"{way} failed: {measured.ended}")
            printed.seek(0)
            rates[way] = float(printed.read())
        ratio = f"{rates[way] / rates[peer]:.2f} × {peer}" if peer in rates and peer != way else ""
        print(f"| {rows:,} | {way} | {rates[way]:,.0f} | {ratio} | {measured.peak_bytes / 2**20:,.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", required=True, metavar="DIR")
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS), metavar="WAY")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--time", choices=WAYS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.time:
        print(rows_a_second(arguments.time, arguments.data, arguments.epochs))
        return
    print("| Rows | Way | Rows a second | Ratio | Peak memory, MiB |\n" + "| --- " * 5 + "|")
    compare(arguments.data, arguments.rows[0], arguments.ways, arguments.epochs)
    for rows in arguments.rows[1:]:
        compare(arguments.data, rows, [way for way in arguments.ways if way not in (PER_ROW, FEATURES)], epochs=1)


if __name__ == "__main__":
    main()
