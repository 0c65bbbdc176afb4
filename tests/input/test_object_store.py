import concurrent.futures
import gzip
import io
import time

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from inputs import example, framed, plan, read, rows_of, write_part
from seaweed import BUCKET, SECRET, s3_server

from gramsift.pipeline.output.part_files import read_tfrecord_batches
from gramsift.transforms.core.errors import InputError

pytestmark = pytest.mark.slow
ROOT = f"s3://{BUCKET}"


@pytest.fixture(scope="module")
def put(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as (client, environment), pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        yield lambda key, body: client.put_object(Bucket=BUCKET, Key=key, Body=body)


def test_the_server_listens_on_loopback_only(put):
    (server,) = [child for child in psutil.Process().children() if child.name() == "weed"]
    addresses = {link.laddr.ip for link in server.net_connections() if link.status == psutil.CONN_LISTEN}
    assert addresses == {"127.0.0.1"}


def test_a_listing_of_over_1000_objects(put):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: put(f"many/{n:04}.csv", b"text,label\na,%d\n" % n), range(1050)))
    put("many/_SUCCESS", b"")
    put("many-more/other.csv", b"text,label\nb,0\n")
    assert read(f"{ROOT}/many") == [("a", str(n)) for n in range(1050)]
    assert len(plan(f"{ROOT}/many/104*.csv").files) == 10


def test_each_format_is_cut_and_read(put):
    rows = [(f"row {n}\nof text", str(n)) for n in range(2000)]
    table = pa.table(list(zip(*rows, strict=True)), ["text", "label"])
    parquet, arrow = io.BytesIO(), io.BytesIO()
    pq.write_table(table, parquet, row_group_size=100)
    with pa.ipc.new_file(arrow, table.schema) as writer:
        writer.write_table(table, 100)
    csv = ("text,label\n" + "".join(f'"{text}",{label}\n' for text, label in rows)).encode()
    for name, body in {"a.parquet": parquet.getvalue(), "a.arrow": arrow.getvalue(), "a.csv": csv}.items():
        put(name, body)
        planned = plan(f"{ROOT}/{name}", shard_bytes=15_000)
        assert len(planned.shards) > 2
        assert rows_of(planned) == rows
    put("a.csv.gz", gzip.compress(csv))
    assert read(f"{ROOT}/a.csv.gz") == rows
    put("a.tfrecord", framed(*(example(text=b"a", label=n) for n in range(500))))
    assert read(f"{ROOT}/a.tfrecord", shard_bytes=5000) == [([b"a"], [n]) for n in range(500)]


def test_only_the_wanted_ranges_are_fetched(put, monkeypatch):
    from botocore.response import StreamingBody

    body, rng = io.BytesIO(), np.random.default_rng(0)
    images = [rng.bytes(20_000) for _ in range(1000)]
    pq.write_table(pa.table({"text": ["a"] * 1000, "image": images, "label": range(1000)}), body, row_group_size=250)
    put("wide.parquet", body.getvalue())
    received, original = [], StreamingBody.read
    monkeypatch.setattr(StreamingBody, "read", lambda *args: received.append(original(*args)) or received[-1])
    assert len(read(f"{ROOT}/wide.parquet")) == 1000
    assert 0 < sum(map(len, received)) < body.tell() / 20


def test_parts_are_written_and_read_back(put):
    batch = pa.record_batch({"text": ["a", "b"], "label": [1, 2]})
    for format in ("parquet", "tfrecord"):
        write_part(f"{ROOT}/out/a.{format}", format, [batch], batch.schema)
    assert read(f"{ROOT}/out/*.parquet") == [("a", 1), ("b", 2)]
    (back,) = read_tfrecord_batches(f"{ROOT}/out/a.tfrecord", batch.select(["label"]).schema, 1, 2)
    assert back.to_pydict() == {"label": [[2]]}


def test_an_object_that_is_replaced_after_the_plan(put):
    put("changing.csv", b"text,label\na,1\n")
    planned = plan(f"{ROOT}/changing.csv")
    time.sleep(1.1)  # S3 gives times in seconds
    put("changing.csv", b"text,label\nb,2\n")
    with pytest.raises(InputError, match="changed"):
        rows_of(planned)


def test_refusals_are_clear_and_hold_no_secret(put, monkeypatch):
    for url in (f"{ROOT}/none.csv", "s3://no-such-bucket/a.csv", f"s3://key:{SECRET}@{BUCKET}/a.csv"):
        with pytest.raises(InputError, match=r"no such file|Cannot list|password") as refusal:
            plan(url)
        assert SECRET not in str(refusal.value)
