"""The peak memory of two ways to bring TFRecords into a TFX pipeline on Direct. Run it with .venv-tfx/bin/python."""

import argparse
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

from meter import GIB, measure
from workload import corpus

WAYS = {"copied": "ImportExampleGen", "in_place": "Importer"}


def bring_in(way: str, data: str) -> None:
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "tfx_pipeline.py"))
    example["run"]([example[way](Path(data))[0]], Path(data).parent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="the folder for generated input")
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--only", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--child", choices=WAYS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        return bring_in(args.child, args.data)

    print("| Rows | Input | Component | CPU | Peak memory |\n| --- | --- | --- | --- | --- |")
    for rows in args.rows:
        files = sorted(corpus(args.data, rows, "tfrecord").resolve().glob("part-*"))
        size = sum(path.stat().st_size for path in files)
        for way in args.only:
            with tempfile.TemporaryDirectory() as work:
                for index, path in enumerate(files):
                    link = Path(work, "data", "Split-train" if index else "Split-eval", path.name)
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(path)
                command = [sys.executable, __file__, "--child", way, "--data", Path(work, "data")]
                result = measure(command, stdout=subprocess.DEVNULL)
            peak = result.ended or f"{result.peak_bytes / GIB:.2f} GiB"
            print(f"| {rows:,} | {size / 1e6:.0f} MB | {WAYS[way]} | {result.cpu_seconds:.0f} s | {peak} |", flush=True)


if __name__ == "__main__":
    main()
