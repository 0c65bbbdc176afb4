"""Generates short labeled descriptions: Zipf-distributed words, a fifth of them from the topic of the row's label.

Some words are capitalised, followed by a comma, or replaced by a number. A row takes about 128 bytes as a TFRecord.
"""

import argparse
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from gramsift.pipeline.output.part_files import PartWriter

ALPHABETS = {"latin": "abcdefghijklmnopqrstuvwxyz", "cyrillic": "абвгдежзиклмнопрстуфхцчшэя"}
_WORDS, _TOPIC_WORDS, _NUMBERS = 500_000, 2000, 1000
_ROWS_PER_FILE = 2_500_000
_TOKENS_AT_A_TIME = 750_000
_DRAWS = 1 << 24  # the resolution of the table that words are drawn from


class Language:
    def __init__(self, labels: int, script: str) -> None:
        rng, ranks = np.random.default_rng(0), np.arange(_WORDS)
        lengths = (rng.normal(2, 1.2, _WORDS) + np.log2(ranks + 2) / 2.6).clip(2, 14).astype(int)
        letters = pa.array(list(ALPHABETS[script])).take(rng.integers(0, 26, lengths.sum()))
        plain = pc.binary_join(pa.ListArray.from_arrays(np.append(0, lengths.cumsum()), letters), "")
        numbers = pa.array(np.arange(_NUMBERS)).cast(pa.string())
        with_comma = pc.binary_join_element_wise(plain, ",", "")
        self._spellings = pa.concat_arrays([plain, pc.utf8_capitalize(plain), with_comma, numbers])
        self._word_shares = np.cumsum((ranks + 2.7) ** -1.07)
        self._word_shares /= self._word_shares[-1]
        self._word_at = np.searchsorted(self._word_shares, np.arange(_DRAWS + 1) / _DRAWS).astype(np.int32)
        self._label_chances = 1 / (np.arange(labels) + 5)
        self._topics = rng.integers(200, 100_000, (labels, _TOPIC_WORDS), np.int32)

    def rows(self, rng: np.random.Generator, count: int, words: tuple[int, int]) -> pa.RecordBatch:
        labels = rng.choice(len(self._topics), count, p=self._label_chances / self._label_chances.sum())
        lengths = rng.integers(words[0], words[1] + 1, count)
        ids = self._word_at[rng.integers(0, _DRAWS, lengths.sum())]
        topical = np.flatnonzero(rng.random(len(ids), np.float32) < 0.2)
        within_topic = (_TOPIC_WORDS ** rng.random(len(topical))).astype(int) - 1
        ids[topical] = self._topics[np.repeat(labels, lengths)[topical], within_topic]
        style = rng.integers(0, 100, len(ids), np.int32)
        ids += np.repeat(np.array([1, 2, 0], np.int32) * _WORDS, [10, 5, 85])[style]
        numbers = np.flatnonzero(style >= 97)
        ids[numbers] = 3 * _WORDS + rng.integers(0, _NUMBERS, len(numbers))
        tokens = pa.ListArray.from_arrays(np.append(0, lengths.cumsum()), self._spellings.take(ids))
        return pa.record_batch({"description": pc.binary_join(tokens, " "), "label": labels + 1})


def _write(path: Path, format: str, batches, schema: pa.Schema) -> None:
    if format == "tfrecord":
        with PartWriter(str(path), format, schema) as part:
            for batch in batches:
                part.write(batch)
    elif format == "jsonl":
        with path.open("w") as file:
            file.writelines(json.dumps(row) + "\n" for batch in batches for row in batch.to_pylist())
    else:
        with (pq.ParquetWriter if format == "parquet" else pyarrow.csv.CSVWriter)(path, schema) as writer:
            for batch in batches:
                writer.write_batch(batch)


def corpus(
    folder: str | os.PathLike,
    rows: int,
    format: str = "parquet",
    labels: int = 100,
    files: int | None = None,
    words: tuple[int, int] = (3, 20),
    script: str = "latin",
    seed: int = 1,
) -> Path:
    """The folder of such a corpus below `folder`, made unless it is there. Only the rows and files decide the text."""
    files = files or max(4, rows // _ROWS_PER_FILE)
    path = Path(folder, f"{rows}-{labels}-{files}-{words[0]}to{words[1]}-{script}-{seed}-{format}")
    if (path / "_SUCCESS").exists():
        return path
    path.mkdir(parents=True, exist_ok=True)
    language = Language(labels, script)
    schema = pa.schema({"description": pa.string(), "label": pa.int64()})
    step = _TOKENS_AT_A_TIME * 2 // sum(words)

    def write(index: int) -> None:
        rng, count = np.random.default_rng([seed, index]), (rows + index) // files
        batches = (language.rows(rng, min(step, count - first), words) for first in range(0, count, step))
        _write(path / f"part-{index:05}.{format}", format, batches, schema)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(write, range(files)))
    (path / "_SUCCESS").touch()
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("rows", type=int)
    parser.add_argument("--format", default="parquet", choices=["parquet", "tfrecord", "csv", "jsonl"])
    print(corpus(**vars(parser.parse_args())))
