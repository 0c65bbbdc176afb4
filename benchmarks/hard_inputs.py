"""Runs a job on inputs of shapes that strain memory, each also at ten times its size, and prints a Markdown table."""

import argparse
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from meter import GIB, Measurement, measure

Rng = np.random.Generator


def random_words(rng: Rng, count: int, letters: int) -> pa.Array:
    data = pa.py_buffer(rng.integers(97, 123, count * letters, np.uint8))
    return (
        pa.Array.from_buffers(pa.binary(letters), count, [None, data]).cast(pa.large_binary()).cast(pa.large_string())
    )


def in_lists(values: pa.Array | np.ndarray, length: int) -> pa.Array:
    return pa.LargeListArray.from_arrays(np.arange(0, len(values) + 1, length), values)


def sentences(words: pa.Array, length: int) -> pa.Array:
    return pc.binary_join(in_lists(words, length), pa.scalar(" ", words.type))


def log_uniform(rng: Rng, count: int, limit: int) -> np.ndarray:
    return np.exp(rng.uniform(0, np.log(limit), count)).astype(np.int64) - 1


def prose(rng: Rng, rows: int, length: int) -> pa.Array:
    lexicon = random_words(np.random.default_rng(0), 50_000, 6)
    return sentences(lexicon.take(log_uniform(rng, rows * length, len(lexicon))), length)


def parquet(make: Callable[[Rng], dict]) -> Callable[[Rng, Path], None]:
    def write(rng: Rng, path: Path) -> None:
        columns = make(rng)
        labels = {"label": np.arange(len(columns["text"])) % 10}
        pq.write_table(pa.table(labels | columns), path.with_suffix(".parquet"), 2**26, store_schema=False)

    return write


def short_then_long(rng: Rng) -> dict:
    picks = rng.integers(0, 20, 300_000, np.int32) + np.int32(20) * (np.arange(300_000) >= 200_000)
    return {"text": pa.DictionaryArray.from_arrays(picks, pa.concat_arrays([prose(rng, 20, 3), prose(rng, 20, 3000)]))}


def two_rows_over_and_over(rng: Rng, path: Path) -> None:
    rows = "".join(f"{text},{label}\n" for label, text in enumerate(prose(rng, 2, 150).to_pylist())).encode() * 1000
    with pa.CompressedOutputStream(path.with_suffix(".csv.zst"), "zstd") as stream:
        for data in (b"text,label\n", *[rows] * 1250):
            stream.write(data)


class Case(NamedTuple):
    write: Callable[[Rng, Path], None]
    command: str
    budget_mib: int = 2048


_UNIQUE = parquet(lambda rng: {"text": sentences(random_words(rng, 3_000_000, 16), 10)})
_WEIGHTED = parquet(
    lambda rng: {
        "text": prose(rng, 60_000, 12),
        "label": in_lists(log_uniform(rng, 180_000, 100_000), 3),
        "w": rng.integers(5000, 15_000, 60_000) / 10_000,
    }
)
CASES = {
    "unique": Case(_UNIQUE, "vocab"),
    "unique-2M": Case(_UNIQUE, "vocab --top-k 2000000"),
    "tags": Case(
        parquet(lambda rng: {"text": prose(rng, 10_000, 300), "label": in_lists(rng.integers(0, 5000, 300_000), 30)}),
        "vocab --multi-label",
    ),
    "skew": Case(parquet(short_then_long), "vocab"),
    "blobs": Case(parquet(lambda rng: {"text": random_words(rng, 100_000, 4000)}), "vocab"),
    "long": Case(
        parquet(lambda rng: {"text": prose(rng, 4, 1_142_857), "label": [0, 1, 0, 1]}),
        "run --char-ngrams 2-5 --oov-buckets 100",
    ),
    "repeats": Case(two_rows_over_and_over, "vocab", 700),
    "weighted": Case(_WEIGHTED, "vocab --multi-label --score info-gain --weight w"),
    "unweighted": Case(_WEIGHTED, "vocab --multi-label --score info-gain"),
}


def run(case: Case, files: int, folder: Path) -> Measurement:
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "in").mkdir(parents=True)
    for seed in range(files):
        case.write(np.random.default_rng(seed + 1), folder / "in" / str(seed))
    flags = ["--input", folder / "in", "--text", "text", "--label", "label", "--output", folder / "out", "--quiet"]
    job = [sys.executable, "-m", "gramsift.pipeline", *case.command.split(), *flags]
    measured = measure([*job, "--memory", f"{case.budget_mib}MiB"], cap_bytes=8 * GIB)
    shutil.rmtree(folder)
    return measured


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)} (default: all)")
    parser.add_argument("--data", type=Path, default=Path("build/benchmarks/hard"))
    parser.add_argument("--times", type=int, default=10, help="the size of the larger input")
    given = parser.parse_args()
    print("| Input | Budget | Time | Peak | Larger: time | Larger: peak |\n| --- | ---: | ---: | ---: | ---: | ---: |")
    for name in given.cases or CASES:
        usual, larger = (run(CASES[name], files, given.data) for files in (1, given.times))
        cells = [f"{CASES[name].budget_mib / 1024:.2f} GiB", usual.ended or f"{usual.seconds:.1f} s"]
        cells += [f"{usual.peak_bytes / GIB:.2f} GiB", larger.ended or f"{larger.seconds / usual.seconds:.1f}×"]
        print(f"| `{name}` | {' | '.join(cells)} | {larger.peak_bytes / GIB:.2f} GiB |", flush=True)
