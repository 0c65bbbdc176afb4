import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from inputs import plan, write

from gramsift.pipeline.input import shards
from gramsift.pipeline.input.reader import Wanted
from gramsift.pipeline.report.sample import describe, draw_sample


def numbered(path, rows, length=1):
    """A Parquet file whose labels are its row numbers."""
    table = pa.table({"text": pa.repeat("x" * length, rows), "label": np.arange(rows)})
    pq.write_table(table, path, row_group_size=10_000, use_dictionary=False)
    return str(path)


def test_a_small_input_is_taken_whole_less_its_bad_rows_and_other_columns(tmp_path):
    path = write(tmp_path / "a.csv", "text,label,id\nsun,A,1\nbad\nmoon,B,2\n")
    sample = draw_sample(plan(str(path), Wanted(("text",), "label", others=("id",)), on_error="skip"))
    assert sample.to_pydict() == {"text": ["sun", "moon"], "label": ["A", "B"]}
    assert describe(sample) == "all 2 rows"


def test_a_middling_input_is_sampled_evenly_and_always_alike(tmp_path):
    path = numbered(tmp_path / "a.parquet", 100_000)
    sample = draw_sample(plan(path))
    assert describe(sample) == "a seeded, uniform sample of 10,000 rows"
    assert sample.equals(draw_sample(plan(path, shard_bytes=2**18, workers=3)))
    assert len(set(sample["label"].to_pylist())) == 10_000
    assert np.bincount(sample["label"].to_numpy() // 10_000).min() > 850


def test_a_large_input_is_read_in_a_few_places_all_over_it(tmp_path, monkeypatch):
    planned = plan(numbered(tmp_path / "a.parquet", 1_000_000, length=150), shard_bytes=2**23)
    read, batches = [], shards.Shard.batches
    monkeypatch.setattr(shards.Shard, "batches", lambda shard: (read.append(len(b)) or b for b in batches(shard)))
    sample = draw_sample(planned)
    assert sum(read) < 250_000
    assert "from 8 places spread over the input (not a uniform one" in describe(sample)
    assert np.bincount(sample["label"].to_numpy() // 250_000, minlength=4).min() > 1000
    assert sample.equals(draw_sample(planned))


def test_many_small_files_sorted_by_label(tmp_path):
    for number in range(1500):
        write(tmp_path / "ABC"[number // 500] / f"{number}.txt", "some words")
    counts = draw_sample(plan(str(tmp_path), format="folders"))["label"].combine_chunks().value_counts()
    assert counts.field("values").to_pylist() == ["A", "B", "C"]
    assert all(330 < count < 350 for count in counts.field("counts").to_pylist())


def test_long_texts_give_fewer_rows(tmp_path):
    assert 19 <= len(draw_sample(plan(numbered(tmp_path / "a.parquet", 100, length=100_000)))) <= 22


def test_new_data_may_lack_the_label(tmp_path):
    path = write(tmp_path / "a.csv", "text,id\nsun,1\n")
    assert draw_sample(plan(str(path), Wanted(("text",), "label", optional=("label",)))).column_names == ["text"]
