"""`sift.vocabulary` beside `tft.vocabulary`, in the same `preprocessing_fn`. Times include imports."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from meter import GIB, measure
from workload import corpus

# Each case's rows, its memory cap in GiB, and its runs: the arguments of tft_analyze.py.
CASES = {
    "10k": (10_000, 16, ["sift", "tft"]),
    "100k": (100_000, 4, ["sift", "tft"]),
    "1m": (1_000_000, 16, ["sift", "text_features", "tft --unlabeled"]),
    "10m": (10_000_000, 16, ["sift"]),
    "10m-spans": (10_000_000, 16, ["sift --cache"]),
}
NAMES = {"sift": "sift.vocabulary", "text_features": "sift.text_features", "tft": "tft.vocabulary"}
NOTES = {"": "labeled", "--unlabeled": "no labels", "--cache": "labeled, two spans, cache on"}


def analyze(run: str, folder: Path, **limits):
    """The measurement, and the number of entries that were written."""
    call, *flags = run.split()
    with tempfile.TemporaryDirectory() as work, tempfile.TemporaryFile("w+") as log:
        command = [sys.executable, Path(__file__).with_name("tft_analyze.py"), call, work, folder, *flags]
        result = measure(command, **limits, stdout=log, stderr=subprocess.STDOUT)
        if result.ended.startswith("exit status"):
            log.seek(0)
            print(log.read()[-3000:], file=sys.stderr)
        written = Path(work, "export", "transform_fn", "assets", "ngrams")
        return result, written.read_bytes().count(b"\n") if written.exists() else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)} (default: all)")
    parser.add_argument("--data", required=True, help="the folder for generated input")
    parser.add_argument("--tft-seconds", type=float, default=600, help="when to stop a run of TFT")
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES, help="the calls to run")
    args = parser.parse_args()
    if set(args.cases) - set(CASES):
        parser.error(f"the cases are {', '.join(CASES)}")
    analyze("sift", corpus(args.data, 1000, "tfrecord"))  # compiles the kernels, once a machine

    print("| Rows | Call | Input | Wall | CPU | Peak memory | Result |\n| --- | --- | --- | --- | --- | --- | --- |")
    for case in args.cases or CASES:
        rows, cap, runs = CASES[case]
        folder = corpus(args.data, rows, "tfrecord")
        for run in runs:
            call, _, flag = run.partition(" ")
            if call not in args.only:
                continue
            timeout = args.tft_seconds if call == "tft" else 3600
            result, entries = analyze(run, folder, cap_bytes=cap * GIB, timeout=timeout)
            fate = f"{result.ended} (limits: {cap} GiB, {timeout:.0f} s)" if result.ended else f"{entries:,} entries"
            figures = f"{result.seconds:.1f} s | {result.cpu_seconds:.1f} s | {result.peak_bytes / GIB:.2f} GiB"
            print(f"| {rows:,} | `{NAMES[call]}` | {NOTES[flag]} | {figures} | {fate} |", flush=True)


if __name__ == "__main__":
    main()
