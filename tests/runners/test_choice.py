"""Which route a job takes, and what stops it before an engine starts."""

import json

import pytest
from apache_beam.runners import create_runner
from runner_rigs import dead_address, http_server

from gramsift.runners.choice import check_runner, choose_runner
from gramsift.runners.flink import PipedFlinkRunner
from gramsift.runners.spark import PySparkRunner
from gramsift.transforms.beam.spill import needs_spill
from gramsift.transforms.core.errors import InputError


@pytest.fixture(autouse=True)
def flink_home(tmp_path, monkeypatch):
    """Enough of both engines for the choice of a route, which starts neither."""
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/flink-dist-2.1.0.jar").touch()
    monkeypatch.setenv("FLINK_HOME", str(tmp_path))
    monkeypatch.setattr(PySparkRunner, "is_installed", lambda _: True)
    return tmp_path


def chosen(name, *args):
    said = []
    return choose_runner(name, args, said.append), said


@pytest.mark.parametrize(
    "name, flag",
    [
        ("flink", "--flink_version=1.20"),
        ("flink", "--execution_mode_for_batch=BATCH"),
        ("flink", "--flink_conf_dir=conf"),
        ("flink-cluster", "--environment_config=localhost:50000"),
        ("spark", "--job_endpoint=localhost:8099"),
        ("spark-cluster", "--spark_job_server_jar=a.jar"),
    ],
)
def test_an_option_of_the_job_server_takes_that_route(name, flag):
    config, (line,) = chosen(name, flag)
    assert config.name == f"beam-{name}" and line.startswith(flag.partition("=")[0]) and f"beam-{name}" in line


@pytest.mark.parametrize("name, runner", [("spark", PySparkRunner), ("flink-cluster", PipedFlinkRunner)])
def test_a_missing_engine_takes_that_route_too(monkeypatch, name, runner):
    assert chosen(name, "--parallelism=3")[0].name == name and not chosen(name)[1]
    monkeypatch.setattr(runner, "is_installed", lambda _: False)
    config, (line,) = chosen(name)
    assert config.name == f"beam-{name}" and f"{runner.engine} is not installed" in line


def test_a_slip_in_an_option_is_no_reason_to_change_the_route():
    config, said = chosen("flink", "--paralelism=2")
    with pytest.raises(InputError, match="Did you mean --parallelism"):
        check_runner(config, [], ["--paralelism=2"])
    assert not said


@pytest.mark.parametrize("name, flag", [("spark", "--spark_master_url=yarn"), ("flink", "--flink_master=host:8081")])
def test_a_clusters_address_makes_any_config_remote(name, flag):
    assert not chosen(name)[0].remote
    with pytest.raises(InputError, match="'out' is on this machine"):
        check_runner(chosen(name, flag)[0], ["out"], [flag])


def test_a_flink_cluster_must_have_the_version_of_the_jars_here():
    def check(url):
        check_runner(chosen("flink-cluster")[0], [], [f"--flink_master={url}"])

    for version in ("2.1.3", "1.20.1"):
        reply = json.dumps({"flink-version": version, "slots-total": 4}).encode()
        with http_server({"/v1/overview": reply}) as (url, _):
            if version == "2.1.3":
                check(url)
                continue
            with pytest.raises(InputError, match=r"runs Flink 1.20, but the jars here are of Flink 2.1.*==1.20"):
                check(url)
    with dead_address() as address, pytest.raises(Exception, match="does not answer"):
        check(address)


def test_a_flink_home_that_is_wrong(flink_home):
    (flink_home / "lib/flink-dist-2.1.0.jar").rename(flink_home / "lib/flink-dist_2.12-1.14.6.jar")
    with pytest.raises(InputError, match=r"holds Flink 1\.14\.6, but gramsift needs 1\.20 or 2"):
        check_runner(chosen("flink")[0], [], [])
    (flink_home / "lib/flink-dist_2.12-1.14.6.jar").unlink()
    with pytest.raises(InputError, match="holds no flink-dist jar"):
        check_runner(chosen("flink")[0], [], [])


def test_spilling_follows_the_runner_and_not_its_name():
    class SparkRunner(type(create_runner("FnApiRunner"))): ...

    class DirectRunner(PySparkRunner): ...

    class InteractiveRunner:
        def __init__(self, underlying_runner):
            self._underlying_runner = underlying_runner

    assert all(map(needs_spill, [SparkRunner(), *map(create_runner, ["DirectRunner", "PrismRunner"])]))
    assert not any(map(needs_spill, [DirectRunner(), PipedFlinkRunner(), create_runner("FlinkRunner")]))
    assert needs_spill(InteractiveRunner(SparkRunner())) and not needs_spill(InteractiveRunner(PySparkRunner()))
