"""A job's own process starts quickly, and a program that calls the command line is left as it was."""

import subprocess
import sys

import pytest
from commands import flags
from inputs import write

JOB = {"input": "rows.csv", "text": "text", "label": "label", "output": "out"}


@pytest.mark.parametrize(("arguments", "imported"), [("", False), ("sys.argv[1:]", True)])
@pytest.mark.slow
def test_only_the_commands_own_process_does_without_pandas(tmp_path, arguments, imported):
    write(tmp_path / "rows.csv", "text,label\nred cup,a\nblue cup,b\n")
    script = f"import sys; from gramsift.pipeline.cli import main; print(main({arguments}), 'pandas' in sys.modules)"
    command = [sys.executable, "-c", script, "run", *flags(**JOB, quiet=True)]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).split() == ["0", str(imported)]


@pytest.mark.slow
def test_the_commands_own_process_has_beams_sampler_wake_often(tmp_path):
    write(tmp_path / "rows.csv", "text,label\nred cup,a\nblue cup,b\n")
    script = "from gramsift.pipeline.cli import main; main()\n"
    script += (
        "from apache_beam.runners.worker.statesampler import StateSampler as S; print(S('', None).sampling_period_ms)"
    )
    command = [sys.executable, "-c", script, "vocab", *flags(**JOB, quiet=True)]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "10\n"
