"""Kills a job at seeded points, runs the same command again, and compares every file with those of a clean run.

Points are shares of the clean run's CPU time, so that a busy machine does not move them. The seeded ones fall after
the job has begun to write. `--at 0.8` gives one point instead, to see how much time the rerun saves.
"""

import argparse
import dataclasses
import hashlib
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import meter
import psutil
import workload

_POLL_SECONDS = 0.01
_RETRY_AT = 0.97  # of the point, where the job finished before it


@dataclasses.dataclass(frozen=True)
class Job:
    data: Path
    output: Path

    @property
    def command(self) -> list[str]:
        # Little memory makes many shards and partitions, and so many kinds of half-done work.
        settings = ["--text", "description", "--label", "label", "--memory", "1GiB", "--workers", "2", "--quiet"]
        paths = ["--input", str(self.data), "--output", str(self.output)]
        return [sys.executable, "-m", "gramsift.pipeline", "run", *settings, *paths]

    def finish(self) -> meter.Measurement:
        return meter.measure(self.command)

    def kill_when(self, is_time: Callable[[float], bool]) -> float:
        """`is_time` is given the job's CPU seconds. Returns those at the kill."""
        with subprocess.Popen(self.command) as child:
            process, spent = psutil.Process(child.pid), 0.0
            while child.poll() is None and not is_time(spent := sum(process.cpu_times()[:2])):
                time.sleep(_POLL_SECONDS)
            child.kill()
        return spent

    def digests(self) -> dict[Path, str]:
        paths = filter(Path.is_file, self.output.rglob("*"))
        return {path.relative_to(self.output): hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}

    def left_behind(self) -> str:
        names = [path.name for path in self.output.rglob("*") if path.is_file()]
        parts, partial = (sum(name.endswith(ending) for name in names) for ending in (".parquet", ".partial"))
        return f"{len(names)} files: {parts} Parquet, {partial} half-written"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="a folder for the generated input")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--points", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--at", type=float, help="one point, as a share of the whole job")
    options = parser.parse_args()
    data, wrong = workload.corpus(options.data, options.rows), 0

    with tempfile.TemporaryDirectory(dir=options.data) as folder:
        probe, clean = Job(data, Path(folder, "probe")), Job(data, Path(folder, "clean"))
        began = probe.kill_when(lambda _: (probe.output / ".gramsift-work").exists())
        probe.finish()  # fills the caches of the compiler and the disk
        fresh = clean.finish()
        if fresh.ended:
            sys.exit(f"The clean run failed: {fresh.ended}")
        rng, expected = random.Random(options.seed), clean.digests()
        seeded = sorted(rng.uniform(began / fresh.cpu_seconds, 1) for _ in range(options.points))
        print(f"{options.rows:,} rows; a clean run takes {fresh.seconds:.1f} s and {fresh.cpu_seconds:.1f} CPU s.\n")
        print("| Killed at | Left behind | Rerun, of a clean run's time | Of its CPU time | Result |")
        print("| --- | --- | --- | --- | --- |")
        for point in [options.at] if options.at else seeded:
            while True:
                job = Job(data, Path(tempfile.mkdtemp(dir=folder)))
                job.kill_when(lambda spent, limit=point * fresh.cpu_seconds: spent >= limit)
                if not (job.output / "manifest.json").exists():
                    break
                point *= _RETRY_AT
            left, rerun = job.left_behind(), job.finish()
            fault = rerun.ended or ("differs" if job.digests() != expected else "")
            shares = f"{rerun.seconds / fresh.seconds:.0%} | {rerun.cpu_seconds / fresh.cpu_seconds:.0%}"
            print(f"| {point:.0%} | {left} | {shares} | {fault or 'the same bytes'} |", flush=True)
            wrong += bool(fault)
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
