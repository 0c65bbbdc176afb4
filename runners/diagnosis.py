"""What `gramsift doctor` and `gramsift fetch` do."""

import dataclasses
import importlib.metadata
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gramsift.runners.choice import checks, choose_runner
from gramsift.runners.config import RunnerConfig, load_runner
from gramsift.runners.failures import explain_failure
from gramsift.runners.flags import JAVA_ENGINES, Flags
from gramsift.runners.job_server.jars import Jar
from gramsift.runners.launching import launch
from gramsift.transforms.core.errors import GramsiftError, InputError, JobError, require_extra

_EXTRAS = {
    "tf": ("TensorFlow support", ("tensorflow", "tensorflow_transform", "tfx_bsl")),
    "torch": ("The PyTorch loader", ("torch",)),
}


class Finding(NamedTuple):
    """One thing looked at. Where it is not `ok`, `detail` says what to do."""

    ok: bool
    subject: str
    detail: str


def doctor(runner: str | None = None, beam_args: Sequence[str] = ()) -> list[Finding]:
    """Looks at all that `runner` needs; without one, at the extras and at Direct. Fetches nothing.

    If all else is well on Spark or Flink, it runs one small task there, since only a worker knows its own versions.
    """
    findings = [Finding(True, "Beam", importlib.metadata.version("apache-beam"))]
    if runner is None:
        findings += [_finding(f"{extra} extra", partial(_check_extra, extra)) for extra in _EXTRAS]
    try:
        config = choose_runner(
            runner or "direct", beam_args, lambda note: findings.append(Finding(True, "route", note))
        )
        flags = config.flags(beam_args)
    except GramsiftError as error:
        return [*findings, Finding(False, "runner", str(error))]
    wanted = checks(flags, config.remote)
    if flags.job_server in JAVA_ENGINES and flags.starts_job_server:
        wanted["jar"] = partial(_check_jar, flags)
    findings += [_finding(subject, check) for subject, check in wanted.items()]
    if flags.engine_runner and all(finding.ok for finding in findings):
        findings.append(_finding("workers", partial(_check_workers, config, list(beam_args))))
    return findings


def fetch_jar(engine: str, say: Callable[[str], None], beam_args: Sequence[str] = ()) -> Path:
    """Puts the job-server jar of a runner (`flink`, `spark` or a config) in the cache, and gives its path."""
    config = load_runner(engine)
    config = load_runner(config.job_server) if config.job_server else config
    flags = dataclasses.replace(config, required={}).flags(beam_args)
    if flags.job_server not in JAVA_ENGINES:
        raise InputError(f"{engine!r} needs no jar. Only the job servers of Flink and Spark do.")
    return Jar(flags).obtain(say)


def _finding(subject: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(True, subject, check())
    except GramsiftError as error:
        return Finding(False, subject, str(error))


def _check_extra(extra: str) -> str:
    purpose, modules = _EXTRAS[extra]
    for module in modules:
        require_extra(module, extra, purpose)
    return "installed"


def _check_jar(flags: Flags) -> str:
    jar = Jar(flags)
    if not jar.is_ready():
        state = "damaged" if jar.path.exists() else "missing"
        raise InputError(f"{jar.path} is {state}. The next job fetches it, or run: gramsift fetch {flags.job_server}")
    return str(jar.path)


def _check_workers(config: RunnerConfig, beam_args: list[str]) -> str:
    """The task itself refuses versions other than the driver's."""
    import apache_beam as beam

    from gramsift.runners.stages.worker_setup import versions

    def report(_: bytes) -> None:
        beam.metrics.Metrics.string_set("gramsift", "worker").add(f"{versions()} ({sys.executable})")

    notes: list[str] = []
    try:
        with launch(config, 1, 0, beam_args, notes.append) as options, beam.Pipeline(options=options) as pipeline:
            _ = pipeline | beam.Impulse() | beam.Map(report)
    except Exception as error:
        raise JobError(" ".join([str(explain_failure(error)), *notes])) from error
    return ", ".join(pipeline.result.metrics().query()["string_sets"][0].result)
