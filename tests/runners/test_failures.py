import json

import apache_beam as beam
import pytest

from gramsift.runners.config import load_runner
from gramsift.runners.failures import explain_failure
from gramsift.runners.launching import launch
from gramsift.transforms.core.errors import InputError, JobError

# Model-written, in the shape that Java gives a chain of causes.
JAVA_STACK = """Pipeline job failed in state FAILED: java.lang.RuntimeException: Pipeline execution failed
\tat org.example.Runner.run(Runner.java:10)
Caused by: java.util.concurrent.ExecutionException: {}
\tat org.example.Task.run(Task.java:20)
\t... 31 more
"""
PYTHON_STACK = """Error received from SDK harness for instruction 4: Traceback (most recent call last):
  File "a.py", line 1, in f
KeyError: 'first'

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "a.py", line 3, in f
    int(x)
ValueError: not a number
"""


def wrong_row(_):
    raise InputError("a.csv, row 3: wrong")


def fill_the_disk(_):
    with open("/dev/full", "w") as stream:
        stream.write("x")


@pytest.mark.parametrize(
    "step, kind, message",
    [
        (wrong_row, InputError, "a.csv, row 3: wrong"),
        (lambda _: 1 / 0, JobError, "The job failed: ZeroDivisionError: division by zero"),
        (fill_the_disk, JobError, "A disk is full (No space left on device). Free some space"),
    ],
)
def test_a_failure_on_direct(caplog, step, kind, message):
    with (
        pytest.raises(Exception) as raised,
        launch(load_runner("direct"), 2, 0, [], print) as options,
        beam.Pipeline(options=options) as pipeline,
    ):
        pipeline | beam.Create([1]) | beam.Map(step)
    explained = explain_failure(raised.value)
    assert type(explained) is kind and str(explained).startswith(message)
    assert "while running" not in str(explained) and "Traceback" not in caplog.text


@pytest.mark.parametrize(
    "inner, kind, message",
    [
        (PYTHON_STACK, JobError, "The job failed: ValueError: not a number"),
        (PYTHON_STACK + f"gramsift-error InputError {json.dumps('row 3: é')}", InputError, "row 3: é"),
        ("x\nCaused by: java.io.IOException: No network buffers", JobError, "java.io.IOException: No network buffers"),
        ("java.io.IOException: No space left on device", JobError, "set TMPDIR to a larger disk."),
        ("java.lang.OutOfMemoryError: Java heap space", JobError, "or on a cluster its workers' memory."),
    ],
)
def test_the_cause_inside_a_java_stack(inner, kind, message):
    explained = explain_failure(RuntimeError(JAVA_STACK.format(inner)))
    assert type(explained) is kind and str(explained).endswith(message)


def test_any_other_error_gives_its_root_cause_as_one_short_harmless_line():
    error = RuntimeError("outer")
    error.__cause__ = ValueError("\x1b[2J\nrow " + "x" * 10_000)
    message = str(explain_failure(error))
    assert message.startswith(r"The job failed: ValueError: \x1b[2J row xx") and len(message) < 600
