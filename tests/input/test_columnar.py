import datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from inputs import odd_labels, plan, read, read_skipping, rows_of, write

from gramsift.pipeline.input.reader import Wanted
from gramsift.transforms.core.errors import InputError


def parquet(path, row_group_size=None, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size=row_group_size)
    return path


def arrow(path, table, new=pa.ipc.new_file, rows=None):
    with new(path, table.schema) as writer:
        writer.write_table(table, rows)
    return path


def test_shards_that_differ_in_order_width_and_layout(tmp_path):
    parquet(tmp_path / "a.parquet", text=pa.array(["a"]).dictionary_encode(), label=pa.array([1], pa.int8()), n=[2**40])
    parquet(tmp_path / "b.parquet", n=pa.array([2], "int16"), label=[2**40], text=pa.array(["b"], pa.large_string()))
    parquet(tmp_path / "c.parquet", text=pa.nulls(2), label=[3.0, np.nan], n=pa.nulls(2))
    parquet(tmp_path / "d.parquet", other=pa.nulls(0))
    rows = read(tmp_path, Wanted(("text",), "label", others=("n",)))
    assert rows == [("a", 1, 2**40), ("b", 2**40, 2), (None, 3, None), (None, None, None)]


@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
def test_arrow_files_and_streams_with_view_strings(tmp_path, new):
    rows = [(f"a text of some length {n}", n) for n in range(100)]
    table = pa.table({"text": pa.array([text for text, _ in rows], pa.string_view()), "label": range(100)})
    planned = plan(arrow(tmp_path / "data", table, new, rows=10), shard_bytes=8000)
    assert (len(planned.shards) > 1) == (new is pa.ipc.new_file)
    assert rows_of(planned) == rows


def test_nested_fields_and_lists(tmp_path):
    post = [{"body": {"words": ["a", "b"]}, "tag": "x", "other": 1}, None]
    day = datetime.date(2020, 1, 2)
    path = parquet(tmp_path / "a.parquet", post=post, **{"a.b": [day, None]})
    rows = read(path, Wanted(("post.body.words",), "post.tag", others=("a.b",)))
    assert rows == [(["a", "b"], "x", day), (None, None, None)]


def test_a_label_that_lives_only_in_the_path(tmp_path):
    for folder in ("label=10", "label=3", "label=__HIVE_DEFAULT_PARTITION__"):
        parquet(tmp_path / folder / "part-0.parquet", text=["a"])
    assert read(tmp_path) == [("a", 10), ("a", 3), ("a", None)]
    parquet(tmp_path / "label=x%2Fy" / "part-0.parquet", text=["a"])
    assert [label for _, label in read(tmp_path)] == ["10", "3", None, "x/y"]


def test_columns_of_the_wrong_type(tmp_path):
    path = parquet(tmp_path / "a.parquet", text=["a", "b"], label=[1.0, 1.5], n=[1, 2])
    with pytest.raises(InputError, match="'n' holds int64, but must hold text"):
        plan(path, Wanted(("n",)))
    with pytest.raises(InputError, match=r"a\.parquet, row 2: column 'label' holds 1\.5"):
        read(path)
    parquet(tmp_path / "b.parquet", text=[["a"]], label=[1])
    with pytest.raises(InputError, match=r"in .*a\.parquet and .* in .*b\.parquet"):
        plan(tmp_path)


@pytest.mark.parametrize("shard_bytes", [10**6, 50])
def test_the_callers_check_names_file_and_row(tmp_path, shard_bytes):
    parquet(tmp_path / "a.parquet", 2, text=["a"] * 6, label=[0, 2, 4, 6, 8, 9])
    parquet(tmp_path / "b.parquet", 2, text=["b"] * 2, label=[1, 2])
    rows, rejected = read_skipping(tmp_path, Wanted(("text",), "label", check=odd_labels), shard_bytes=shard_bytes)
    assert [label for _, label in rows] == [0, 2, 4, 6, 8, 2]
    assert [(bad.file[-9:], bad.place, bad.reason, bad.row) for bad in rejected] == [
        ("a.parquet", "row 6", "odd", "text='a', label=9"),
        ("b.parquet", "row 1", "odd", "text='b', label=1"),
    ]


def test_a_cut_off_file(tmp_path):
    whole = parquet(tmp_path / "a.parquet", text=["a"], label=[1]).read_bytes()
    with pytest.raises(InputError, match=r"Cannot read .*a\.parquet"):
        plan(write(tmp_path / "a.parquet", whole[:-10]))


@pytest.mark.parametrize("store_schema", [False, True])
def test_a_row_group_past_2_gb_comes_in_small_batches(tmp_path, store_schema):
    text = pa.DictionaryArray.from_arrays(np.zeros(22_000, np.int32), ["word " * 20_000])
    pq.write_table(pa.table({"text": text}), tmp_path / "a.parquet", store_schema=store_schema)
    rows = size = 0
    before = pa.total_allocated_bytes()
    for shard in plan(tmp_path, Wanted(("text",))).shards:
        for batch in shard.batches():
            assert pa.total_allocated_bytes() - before < 2**26
            rows, size = rows + batch.num_rows, size + batch.nbytes
    assert rows == 22_000
    assert size > 2**31
