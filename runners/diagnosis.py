"""What `gramsift doctor` and `gramsift fetch` do."""

import dataclasses
import importlib.metadata
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gramsift.runners import prerequisites
from gramsift.runners.config import load_runner
from gramsift.runners.flags import JAVA_ENGINES, Flags
from gramsift.runners.jars import Jar
from gramsift.transforms.core.errors import GramsiftError, InputError, require_extra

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
    """Looks at all that `runner` needs; without one, at the extras and at Direct. Fetches and starts nothing."""
    findings = [Finding(True, "Beam", importlib.metadata.version("apache-beam"))]
    if runner is None:
        findings += [_finding(f"{extra} extra", partial(_check_extra, extra)) for extra in _EXTRAS]
    try:
        config = load_runner(runner or "direct")
        flags = config.flags(beam_args)
    except GramsiftError as error:
        return [*findings, Finding(False, "runner", str(error))]
    checks = prerequisites.checks(flags, config.remote)
    if flags.engine in JAVA_ENGINES and flags.starts_job_server:
        checks["jar"] = partial(_check_jar, flags)
    return findings + [_finding(subject, check) for subject, check in checks.items()]


def fetch_jar(engine: str, say: Callable[[str], None], beam_args: Sequence[str] = ()) -> Path:
    """Puts the job-server jar of a runner (`flink`, `spark` or a config) in the cache, and gives its path."""
    config = load_runner(engine)
    if config.engine not in JAVA_ENGINES:
        raise InputError(f"{engine!r} needs no jar. Only Flink and Spark do.")
    return Jar(dataclasses.replace(config, required={}).flags(beam_args)).obtain(say)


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
        raise InputError(f"{jar.path} is {state}. The next job fetches it, or run: gramsift fetch {flags.engine}")
    return str(jar.path)
