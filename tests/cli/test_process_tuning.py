"""A job's own process starts quickly, and a program that calls the command line is left as it was."""

import subprocess
import sys

import pytest
from apache_beam.runners.worker.statesampler import StateSampler
from commands import flags, succeed
from inputs import write

from gramsift.pipeline.job import settings

JOB = {"input": "rows.csv", "text": "text", "label": "label", "output": "out"}


@pytest.mark.parametrize(("arguments", "imported"), [("", False), ("sys.argv[1:]", True)])
def test_only_the_commands_own_process_does_without_pandas(tmp_path, arguments, imported):
    write(tmp_path / "rows.csv", "text,label\nred cup,a\nblue cup,b\n")
    script = f"import sys; from gramsift.pipeline.cli import main; print(main({arguments}), 'pandas' in sys.modules)"
    command = [sys.executable, "-c", script, "run", *flags(**JOB, quiet=True)]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).split() == ["0", str(imported)]


@pytest.mark.parametrize(
    ("change", "local"),
    [
        ({}, True),
        ({"input": ["a.csv", "s3://b/a"]}, False),
        ({"output": "gs://b"}, False),
        ({"runner": "flink"}, False),
    ],
)
def test_a_job_that_reaches_out_keeps_the_clouds_packages(change, local):
    assert settings.resolve("run", JOB | change, None).stays_local == local


def test_beams_sampler_is_put_back(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "rows.csv", "text,label\nred cup,a\nblue cup,b\n")
    before = StateSampler.__init__.__defaults__
    succeed("vocab", **JOB)
    assert StateSampler.__init__.__defaults__ == before
