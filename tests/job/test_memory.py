"""A job holds `--memory` on input of any shape, or says early what would make it fit."""

import os
import re
import subprocess
import sys
import time

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from commands import GRAMSIFT, flags, refuse, succeed, vocabulary_of
from inputs import write
from jobs import manifest_of

BUDGET = 740 << 20
TEXT_BYTES = 30_000_000


def odd_input(rng, folder):
    """Returns the job's settings and its rows."""
    letters, words = int(rng.choice([1, 7, 300, 4000])), int(rng.choice([1, 30, 3000, 300_000]))
    words = max(1, min(words, 1_000_000 // letters))
    labels = int(rng.choice([1, 1, 40]))
    characters = bool(rng.random() < 0.25 and words * letters < 500_000)
    size = TEXT_BYTES // labels // (30 if characters else 1)
    rows = int(np.clip(size // (words * (letters + 1)), 4, 2_000_000))
    distinct = min(rows * words, int(rng.choice([20, 50_000, 10**9])))
    scripts = ["abcdefghijklmnopqrstuvwxyz", "абвгдежзик", "猫吃鱼水山"]
    alphabet = pa.array(list(scripts[rng.integers(3) if letters < 1000 else 0]))

    def joined(parts, each, between):
        return pc.binary_join(pa.ListArray.from_arrays(np.arange(0, len(parts) + 1, each), parts), between)

    lexicon = joined(alphabet.take(rng.integers(0, len(alphabet), distinct * letters, np.int8)), letters, "")
    table = {"text": joined(lexicon.take(rng.integers(0, distinct, rows * words)), words, " ")}
    table["label"] = joined(pa.array(rng.integers(0, 50 * labels, rows * labels)).cast("string"), labels, ";")
    if rng.random() < 0.5:
        pq.write_table(pa.table(table), path := folder / "rows.parquet", write_batch_size=8)
    else:
        with pa.CompressedOutputStream(path := folder / "rows.csv.zst", "zstd") as stream:
            pyarrow.csv.write_csv(pa.table(table), stream)
    settings = {"input": path, "text": "text", "label": "label", "ngrams": rng.choice(["1-2", "1-4"]), "top_k": 2000}
    settings |= {"label_separator": ";" if labels > 1 else None, "char_ngrams": "2-4" if characters else None}
    return settings, rows


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_odd_shapes_stay_within_a_small_budget(seed, tmp_path):
    settings, rows = odd_input(np.random.default_rng(seed), tmp_path)
    command = [*GRAMSIFT, "run", *flags(**settings, memory=BUDGET, output=tmp_path / "out", quiet=True)]
    with psutil.Popen(command) as job:
        while job.poll() is None:
            if (held := job.memory_info().rss) > BUDGET:
                job.kill()
                pytest.fail(f"{held >> 20} MiB with {settings}")
            time.sleep(0.01)
    assert job.returncode == 0 and manifest_of(tmp_path / "out")["rows"]["written"] == rows


@pytest.mark.slow
def test_a_row_that_no_worker_can_hold_names_its_place_and_the_remedy(tmp_path):
    rows = write(tmp_path / "rows.csv", "text\nshort\n" + "red fox " * 300_000 + "\n")
    job = {"input": rows, "text": "text", "char_ngrams": "2-5", "workers": 2}
    message = refuse("vocab", **job, memory="800MiB", output=tmp_path / "a")
    assert "rows.csv, line 3: the row takes about" in message
    succeed("vocab", **job, memory=re.search(r"Pass --memory (\w+)", message)[1], output=tmp_path / "b")


@pytest.mark.slow
def test_a_parquet_page_that_no_worker_can_hold_is_refused_before_the_job(tmp_path):
    texts = [f"{row} " + "red fox " * 12_000 for row in range(500)]
    pq.write_table(pa.table({"text": texts}), tmp_path / "rows.parquet", use_dictionary=False, data_page_size=2**30)
    job = {"input": tmp_path / "rows.parquet", "text": "text", "output": tmp_path / "out"}
    message = refuse("vocab", **job, memory="608MiB")
    assert "rows.parquet has a page of 45.78MiB" in message
    succeed("vocab", **job, memory=re.search(r"at least (\w+)", message)[1])


@pytest.mark.slow
def test_candidates_are_bounded_in_bytes(tmp_path):
    rows = write(tmp_path / "rows.txt", "".join(f"{row}{'x' * 4000}\n" for row in range(11_000)))
    message = refuse("vocab", input=rows, text="text", memory="608MiB", output=tmp_path / "a")
    assert "Lower --top-k, or pass --memory" in message
    succeed("vocab", input=rows, text="text", memory="608MiB", top_k=100, output=tmp_path / "b")
    assert vocabulary_of(tmp_path / "b").size == 100


def test_a_cache_of_kernels_that_cannot_be_written_costs_only_time(tmp_path):
    program = """
import resource, signal
from gramsift.transforms.core.arrays import ragged
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
print(ragged.owners(ragged.offsets_of([2, 1])))
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True) == "[0 0 1]\n"
    assert not list(tmp_path.rglob("*.nbc"))
