import json
import sys

import pytest
from runner_rigs import dead_address, http_server

from gramsift.runners import addresses
from gramsift.runners.choice import check_runner
from gramsift.runners.config import load_runner
from gramsift.runners.diagnosis import doctor
from gramsift.runners.launching import launch
from gramsift.transforms.core.errors import InputError, JobError


def findings(runner=None, *args):
    return {finding.subject: finding for finding in doctor(runner, args)}


def test_the_installed_java_is_found():
    assert findings("beam-flink")["Java"].detail.startswith("Java ")


def test_no_java(tmp_path, monkeypatch):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"Cannot run Java.*set JAVA_HOME"):
        check_runner(load_runner("beam-spark"), [], [])
    assert not findings("beam-spark")["Java"].ok


@pytest.mark.parametrize(
    "engine, banner, ok, detail",
    [
        ("beam-flink", 'java version "1.8.0_402"', False, "is Java 8. Flink needs Java 11 to 21"),
        ("beam-spark", 'openjdk version "21.0.2" 2024-01-16', False, "is Java 21. Spark needs Java 11 to 17"),
        ("beam-flink", 'Picked up _JAVA_OPTIONS: -Xss1m\nopenjdk version "21" 2023-09-19', True, "Java 21"),
        ("beam-flink", "Unable to locate a Java Runtime.", False, "Unable to locate"),
    ],
)
def test_java_versions(tmp_path, monkeypatch, engine, banner, ok, detail):
    java = tmp_path / "bin" / "java"
    java.parent.mkdir()
    java.write_text(f"#!/bin/sh\necho '{banner}' >&2\n")
    java.chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    found = findings(engine)["Java"]
    assert found.ok == ok and detail in found.detail


@pytest.mark.parametrize(
    "runner, flag, listening",
    [
        ("beam-flink-cluster", "--flink_master=", False),
        ("beam-flink-cluster", "--flink_master=http://", True),
        ("beam-spark-cluster", "--spark_master_url=spark://", False),
        ("beam-flink", "--job_endpoint=", False),
    ],
)
def test_an_address_that_does_not_answer(monkeypatch, runner, flag, listening):
    monkeypatch.setattr(addresses, "ANSWER_SECONDS", 0.1)
    with dead_address(listening) as address, pytest.raises(JobError, match=f"{address} does not answer"):
        check_runner(load_runner(runner), ["s3://bucket/in"], [flag + address])


def test_a_job_endpoint_that_is_no_job_server():
    with http_server({}) as (url, _), pytest.raises(JobError, match="No Beam job server answers"):
        args = [f"--job_endpoint={url.removeprefix('http://')}"]
        with launch(load_runner("beam-flink"), 1, 0, args, print):
            pass


def test_one_spark_master_of_several_is_enough():
    with dead_address() as down, dead_address(listening=True) as up:
        found = findings("beam-spark-cluster", f"--spark_master_url=spark://{down},{up}")["cluster"]
    assert found.ok and up in found.detail


@pytest.mark.parametrize(
    "reply, ok, detail",
    [
        ({"flink-version": "1.20.3", "slots-total": 1}, True, "Flink 1.20 at"),
        ({"flink-version": "2.0.1", "slots-total": 1}, False, "--flink_version=2.0"),
        ({"flink-version": "1.15.4", "slots-total": 1}, False, "this Beam supports only"),
        (["something else"], False, "is not Flink's REST service"),
        (None, False, "is not Flink's REST service"),
    ],
)
def test_the_version_that_a_flink_address_reports(reply, ok, detail):
    with http_server({"/v1/overview": reply and json.dumps(reply).encode()}) as (url, _):
        found = findings("beam-flink-cluster", f"--flink_master={url}")["cluster"]
    assert found.ok == ok and detail in found.detail


@pytest.mark.parametrize(
    "runner, args, message",
    [
        ("beam-flink", ["--flink_version=1.15"], "invalid choice: '1.15'"),
        ("beam-flink", ["--flink_master=ADDRESS"], "Use --runner beam-flink-cluster"),
        ("beam-flink-cluster", [], "--flink_master .the JobManager"),
        ("beam-spark-cluster", ["--spark_master_url=ADDRESS"], "must be spark://HOST:PORT"),
        ("beam-spark-cluster", ["--spark_master_url=spark://127.0.0.1"], "HOST:PORT"),
        ("prism", ["--prism_location=lost"], "no file 'lost'"),
    ],
)
def test_wrong_engine_settings(runner, args, message):
    with dead_address() as address, pytest.raises(InputError, match=message):
        check_runner(load_runner(runner), [], [arg.replace("ADDRESS", address) for arg in args])


def test_the_doctor_names_a_missing_extra_and_a_wrong_runner(monkeypatch):
    assert all(finding.ok for finding in doctor(None, []))
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "pip install '.[torch]'" in findings()["torch extra"].detail
    assert not findings("flnk")["runner"].ok
