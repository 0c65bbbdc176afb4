"""Starting, watching and stopping a real job server."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import apache_beam as beam
import psutil
import pytest
from apache_beam.testing.util import assert_that, equal_to
from runner_rigs import dead_address, has_ended, wait_for

from gramsift.runners.failures import explain_failure
from gramsift.runners.job_server import running
from gramsift.transforms.core.errors import InputError, JobError

pytestmark = [pytest.mark.engine, pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")]

ENDLESS_JOB = """
import pathlib, sys, time
import apache_beam as beam
from gramsift.runners.launching import launch
from gramsift.runners.config import load_runner

_, runner, marker, *args = sys.argv
with launch(load_runner(runner), 2, 2 << 30, args, print) as options, beam.Pipeline(options=options) as pipeline:
    pipeline | beam.Create([marker]) | beam.Map(lambda path: (pathlib.Path(path).touch(), time.sleep(600)))
"""


@pytest.fixture(autouse=True)
def nothing_is_left_running():
    before = set(psutil.Process().children(recursive=True))
    yield
    assert set(psutil.Process().children(recursive=True)) <= before


def failure_of(job_server, step):
    with pytest.raises(JobError) as raised, job_server.launch() as options:
        try:
            with beam.Pipeline(options=options) as pipeline:
                pipeline | beam.Create([1]) | beam.Map(step)
        except Exception as error:
            raise explain_failure(error) from error
    return raised.value


def test_workers_are_processes_of_this_python_with_the_jobs_options(job_server, tmp_path, monkeypatch):
    driver, said = os.getpid(), []

    def describe(group):
        from apache_beam.options.value_provider import RuntimeValueProvider

        print("x" * 1_000_000)  # more than a pipe holds
        time.sleep(0.7)
        return sorted(group[1]), os.getpid() != driver, sys.prefix, "mine" in RuntimeValueProvider.experiments

    monkeypatch.setattr(running, "SAY_EVERY_SECONDS", 0.1)
    with (
        job_server.launch("--experiments=mine", say=said.append) as options,
        beam.Pipeline(options=options) as pipeline,
    ):
        seen = pipeline | beam.Create([(0, 1), (0, 2)]) | beam.GroupByKey() | beam.Map(describe)
        assert_that(seen, equal_to([([1, 2], True, sys.prefix, True)]))
    assert any("without authentication" in line for line in said) and any("reports running" in line for line in said)
    assert not list((tmp_path / "tmp").glob("gramsift-*"))


def test_an_http_proxy_is_not_used_between_local_processes(job_server, monkeypatch):
    monkeypatch.delenv("no_proxy", raising=False)
    with dead_address() as proxy:
        monkeypatch.setenv("http_proxy", f"http://{proxy}")
        with job_server.launch() as options, beam.Pipeline(options=options) as pipeline:
            assert_that(pipeline | beam.Create([1]) | beam.Map(str), equal_to(["1"]))
    assert "no_grpc_proxy" not in os.environ


def test_a_python_error_arrives_as_itself(job_server, tmp_path, caplog):
    error = failure_of(job_server, lambda x: x / 0)
    assert str(error).startswith("The job failed: ZeroDivisionError: division by zero") and "\n" not in str(error)
    (log,) = (tmp_path / "tmp").glob("gramsift-*")
    assert "Traceback" in log.read_text() and "Traceback" not in caplog.text


def test_a_killed_worker_is_named(job_server):
    error = failure_of(job_server, lambda _: os.kill(os.getpid(), signal.SIGKILL))
    assert str(error) == "A Python worker was killed, perhaps for lack of memory."


def test_a_worker_that_cannot_start_does_not_hang_the_job(job_server, tmp_path, monkeypatch):
    (tmp_path / "apache_beam.py").write_text("raise ImportError('a broken install')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert str(failure_of(job_server, str)) == "A Python worker ended with status 1."
    (log,) = (tmp_path / "tmp").glob("gramsift-*")
    assert "a broken install" in log.read_text()


def test_a_killed_job_server_is_named(job_server):
    with pytest.raises(JobError, match=r"job server of \w+ was killed"), job_server.launch() as options:
        (server,) = psutil.Process().children()
        with beam.Pipeline(options=options) as pipeline:
            pipeline | beam.Create([server.pid]) | beam.Map(os.kill, signal.SIGKILL)


def test_an_unknown_option_is_refused(job_server):
    with pytest.raises(InputError, match="Did you mean --parallelism"), job_server.launch("--paralelism=2"):
        pass


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_all_processes_end_with_the_driver(job_server, tmp_path, ending):
    marker = tmp_path / "working"
    driver = subprocess.Popen(
        [sys.executable, "-c", ENDLESS_JOB, job_server.name, marker, *job_server.args],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
    )
    try:
        wait_for(marker.exists)
        family = psutil.Process(driver.pid).children(recursive=True)
        assert any("sdk_worker_main" in " ".join(process.cmdline()) for process in family)
        driver.send_signal(ending)
        assert driver.wait(60) == -ending
        assert wait_for(lambda: all(map(has_ended, family)))
    finally:
        driver.kill()


@contextlib.contextmanager
def separate_pool():
    command = [sys.executable, "-m", "gramsift.runners.worker_pool", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as pool:
        try:
            yield pool.pid, pool.stdout.readline().split()[-1].replace("127.0.0.1", "localhost")
        finally:
            pool.terminate()


def test_a_separate_worker_pool_serves_as_on_a_cluster(job_server):
    with (
        separate_pool() as (pid, address),
        job_server.launch("--environment_type=EXTERNAL", f"--environment_config={address}") as options,
        beam.Pipeline(options=options) as pipeline,
    ):
        assert_that(pipeline | beam.Create([0]) | beam.Map(lambda _: os.getppid()), equal_to([pid]))
