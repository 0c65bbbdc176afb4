"""Spark that someone else has started."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from commands import succeed
from jobs import stored_bytes
from manual import ROOT, blocks

pytestmark = pytest.mark.engine

LOOPBACK = ["spark.driver.host=127.0.0.1", "spark.driver.bindAddress=127.0.0.1", "spark.ui.enabled=false"]
WITH_OWN_SESSION = """
import sys
import apache_beam as beam
from apache_beam.testing.util import assert_that, equal_to
from pyspark.sql import SparkSession

settings = dict(pair.split("=") for pair in [*sys.argv[1:], "spark.sql.execution.arrow.maxRecordsPerBatch=77"])
spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
context = spark.sparkContext
cached = spark.range(5).cache()
cached.count()


def state():
    settings = sorted(map(tuple, spark.sql("SET").collect()))
    kept = context._jsc.getPersistentRDDs().size()
    return settings, kept, context.pythonExec, context.getLocalProperty("spark.jobGroup.id")


before = state()
with beam.Pipeline(argv=["--runner=gramsift.runners.spark.PySparkRunner", f"--worker_python={sys.executable}"]) as p:
    assert_that(p | beam.Create(list("aba")) | beam.combiners.Count.PerElement(), equal_to([("a", 2), ("b", 1)]))
assert state() == before, (state(), before)
assert SparkSession.active() is spark and cached.is_cached and cached.count() == 5
"""


def test_the_programs_session_is_used_and_left_as_it_was():
    done = subprocess.run([sys.executable, "-c", WITH_OWN_SESSION, *LOOPBACK], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert "Start it with spark.serializer.objectStreamReset=1" in done.stderr


def test_the_command_under_spark_submit(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    (tmp_path / "submit.py").write_text(next(code for code in blocks("engines.md", "python") if "main()" in code))
    job = ["vocab", "configs/jobs/tickets.yaml", "--output"]

    def submit(master):
        command = [Path(sys.executable).with_name("spark-submit"), "--master", master]
        command += [*(part for pair in LOOPBACK for part in ("--conf", pair)), tmp_path / "submit.py"]
        environment = os.environ | {"PYSPARK_PYTHON": sys.executable}
        return subprocess.run(
            [*command, *job, tmp_path / "spark", "--runner", "spark"], capture_output=True, text=True, env=environment
        )

    refused = submit("spark://127.0.0.1:7077")
    assert refused.returncode == 2 and "is on this machine, but the workers" in refused.stdout + refused.stderr
    assert (done := submit("local[2]")).returncode == 0, done.stdout + done.stderr
    succeed(*job, tmp_path / "direct")
    assert stored_bytes(tmp_path / "spark") == stored_bytes(tmp_path / "direct")
