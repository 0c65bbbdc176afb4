"""Times `stack_columns` against its peers, or writes a mapped matrix from Parquet. Linux only.

python benchmarks/stack_columns.py peers
python benchmarks/stack_columns.py mapped --data DIR    needs 10 GB of disk, and deletes its files
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from meter import status_bytes

from gramsift.pipeline.loaders import stack_columns

WAYS: dict[str, Callable[[pa.Table], np.ndarray]] = {
    "stack_columns": stack_columns,
    "np.column_stack": lambda table: np.column_stack([column.to_numpy() for column in table.columns]),
    "Polars": lambda table: pl.DataFrame(table).to_numpy(order="c"),
    "Arrow": lambda table: table.to_batches()[0].to_tensor(row_major=True).to_numpy(),
}


def fresh_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def time_way(way: str, rows: int, columns: int, repeats: int) -> tuple[list[float], int]:
    """The seconds of each call, and the peak memory beyond input and result. The first call pays for any import."""
    random = np.random.default_rng(0)
    table = pa.table({f"c{index}": random.random(rows, np.float32) for index in range(columns)})
    before = status_bytes("VmRSS")
    seconds = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        result = WAYS[way](table)
        seconds.append(time.perf_counter() - start)
        assert result.flags.c_contiguous and np.array_equal(result[:, -1], table[columns - 1].to_numpy())
        del result
    return seconds, status_bytes("VmHWM") - before - table.nbytes


def compare_peers(arguments: argparse.Namespace) -> None:
    print("| Table | Way | First call, s | Best later call, s | Times ours | Extra memory, MB |\n" + "| --- " * 6 + "|")
    for columns in arguments.columns:
        rows = arguments.cells // columns
        best = {}
        for way in WAYS:
            with fresh_process() as process:
                seconds, extra = process.submit(time_way, way, rows, columns, arguments.repeats).result()
            best[way] = min(seconds[1:])
            times = f"{seconds[0]:.2f} | {best[way]:.3f} | {best[way] / best['stack_columns']:.1f}"
            print(f"| {rows:,} × {columns:,} | {way} | {times} | {extra / 1e6:.0f} |", flush=True)


def stack_to_file(parts: list[Path], path: Path) -> float:
    start = time.perf_counter()
    stack_columns(parts, path=path)
    return time.perf_counter() - start


def write_mapped(arguments: argparse.Namespace) -> None:
    """One file of random cells is read several times over, which spares the disk and changes no work."""
    rows, columns = arguments.file_rows, arguments.columns
    with tempfile.TemporaryDirectory(dir=arguments.data) as folder:
        part, result = Path(folder, "part.parquet"), Path(folder, "result.npy")
        cells = np.random.default_rng(0).random((columns, rows), np.float32)
        pq.write_table(pa.table({f"c{index}": cells[index] for index in range(columns)}), part, use_dictionary=False)
        parts = [Path(folder, f"link-{index}.parquet") for index in range(arguments.files)]
        for link in parts:
            link.hardlink_to(part)
        with fresh_process() as process:
            process_id = int(process.submit(Path("/proc/self").resolve).result().name)
            job: Any = process.submit(stack_to_file, parts, result)
            peak = 0
            while wait([job], timeout=0.01).not_done:
                peak = max(peak, status_bytes("RssAnon", process_id))
        seconds, stacked = job.result(), np.load(result, mmap_mode="r")
        sample = np.random.default_rng(1).integers(len(stacked), size=1000)
        assert np.array_equal(stacked[sample], cells[:, sample % rows].T)
        print(f"{stacked.size:,} cells in {seconds:.1f} s, with at most {peak / 2**20:.0f} MiB of anonymous memory")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    peers = commands.add_parser("peers")
    peers.add_argument("--cells", type=int, default=200_000_000)
    peers.add_argument("--columns", type=int, nargs="+", default=[8, 100, 2000])
    peers.add_argument("--repeats", type=int, default=3)
    peers.set_defaults(run=compare_peers)
    mapped = commands.add_parser("mapped")
    mapped.add_argument("--data", metavar="DIR")
    mapped.add_argument("--files", type=int, default=10)
    mapped.add_argument("--file-rows", type=int, default=1_000_000)
    mapped.add_argument("--columns", type=int, default=190)
    mapped.set_defaults(run=write_mapped)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
