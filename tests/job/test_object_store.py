"""Whole jobs from and to a real S3 server."""

import os
import subprocess

import pytest
from commands import GRAMSIFT, call, flags, refuse, snapshot, succeed
from inputs import write
from seaweed import BUCKET, KEY, READER, SECRET, s3_server

pytestmark = pytest.mark.slow
ROOT = f"s3://{BUCKET}"
FILES = {"a.csv": b"text,label\nred cup,a\nshort\nred pan,a\n", "b.csv": b"text,label\nblue cup,b\n"}
JOB = {"text": "text", "label": "label", "on_error": "skip", "max_rejected": 0.5}


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as (client, environment), pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        for name, body in FILES.items():
            client.put_object(Bucket=BUCKET, Key=f"in/{name}", Body=body)
        yield client


def objects(s3, folder):
    keys = [item["Key"] for item in s3.list_objects_v2(Bucket=BUCKET, Prefix=f"{folder}/").get("Contents", [])]
    return {key.removeprefix(f"{folder}/"): s3.get_object(Bucket=BUCKET, Key=key)["Body"].read() for key in keys}


def test_a_job_equals_a_local_one_and_leaks_no_credentials(s3, tmp_path):
    out = f"{ROOT}/out"
    s3.put_object(Bucket=BUCKET, Key="out/mine.txt", Body=b"mine")
    job = flags(input=f"{ROOT}/in", keep_counts=True, verbose=True, output=out, **JOB)
    command = [*GRAMSIFT, "run", *job, "--", f"--s3_access_key_id={KEY}", f"--s3_secret_access_key={SECRET}"]
    environment = os.environ | {"AWS_SECRET_ACCESS_KEY": "wrong"}  # so that only Beam's options can serve
    done = subprocess.run(command, env=environment, capture_output=True, timeout=1200)
    assert done.returncode == 0, done.stderr.decode()
    remote = objects(s3, "out")
    assert not any(SECRET.encode() in content for content in (done.stderr, done.stdout, *remote.values()))

    succeed("run", input=[write(tmp_path / name, body) for name, body in FILES.items()], output=tmp_path / "out", **JOB)
    local = snapshot(tmp_path / "out")
    assert {name for name in remote if not name.startswith("counts/")} == {*local, "mine.txt"}
    for name in ("vocabulary/text.parquet", "vocabulary/text.txt", "records/part-000000.parquet"):
        assert remote[name] == local[name]

    assert "--overwrite" in refuse("vocab", update=out, output=out)
    succeed("vocab", "--no-keep-counts", update=out, top_k=1, output=out, overwrite=True)
    remote = objects(s3, "out")
    assert (len(remote), remote["mine.txt"], remote["vocabulary/text.txt"]) == (5, b"mine", b"blue cup\n")
    assert "blue cup" in call("show", out).out


def test_an_output_that_cannot_be_reached_is_refused_at_once(s3, monkeypatch):
    job = JOB | {"input": f"{ROOT}/in"}
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", READER)
    assert f"Cannot write to {ROOT}/denied" in refuse("run", output=f"{ROOT}/denied", **job)
    assert SECRET not in refuse("run", output=f"s3://key:{SECRET}@{BUCKET}/out", **job)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "Cannot list" in refuse("run", output=f"{ROOT}/denied", **job)


def test_clean_removes_the_work_of_a_failed_job(s3):
    assert "--min-rows" in refuse("vocab", input=f"{ROOT}/in", min_rows=9, output=f"{ROOT}/failed", **JOB)
    assert objects(s3, "failed")
    succeed("clean", f"{ROOT}/failed")
    assert not objects(s3, "failed")
