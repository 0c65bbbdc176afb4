"""Quick checks of what a job server needs. Each returns what it found, or raises an error that says what to do."""

import re
from collections.abc import Callable
from functools import partial

from gramsift.runners import addresses, java
from gramsift.runners.flags import JAVA_ENGINES, Flags, check_file
from gramsift.transforms.core.errors import InputError

# Beam's jars need 11. Spark 3.5 supports nothing after 17, and Flink nothing after 21.
_JAVA_VERSIONS = {"flink": range(11, 22), "spark": range(11, 18)}


def checks(flags: Flags, remote: bool) -> dict[str, Callable[[], str]]:
    """The checks that apply to these flags, by subject."""
    found: dict[str, Callable[[], str]] = {}
    if flags.values.job_endpoint:
        found["job server"] = partial(addresses.connect, "The job server", flags.values.job_endpoint)
    elif flags.job_server == "prism":
        found["Prism"] = partial(check_file, "--prism_location", flags.values.prism_location or "")
    elif flags.job_server in JAVA_ENGINES:
        if flags.starts_job_server:
            versions = _JAVA_VERSIONS[flags.job_server]
            found["Java"] = partial(java.check_java, flags.job_server.title(), versions, java_launcher(flags))
        master = flags.values.flink_master if flags.job_server == "flink" else flags.values.spark_master_url
        if not re.fullmatch(r"\[local]|\[auto]|local(\[.+])?", master):
            found["cluster"] = partial(_check_cluster, flags, master, remote)
    return found


def java_launcher(flags: Flags) -> str:
    named = flags.values.job_server_java_launcher
    return java.java_program() if named == "java" else named


def _check_cluster(flags: Flags, master: str, remote: bool) -> str:
    if not remote:
        raise InputError(
            f"{master!r} is a cluster, but this runner config is for one machine. "
            f"Use --runner beam-{flags.job_server}-cluster, or a config with `remote: true`."
        )
    if flags.job_server == "flink":
        return _check_flink(master, flags.values.flink_version)
    if not master.startswith("spark://"):
        raise InputError(f"--spark_master_url must be spark://HOST:PORT, not {master!r}.")
    return addresses.connect_to_spark_master(master)


def _check_flink(master: str, expected: str) -> str:
    from apache_beam.options.pipeline_options import FlinkRunnerOptions

    version, supported = addresses.ask_flink(master).version, FlinkRunnerOptions.PUBLISHED_FLINK_VERSIONS
    if version not in supported:
        raise InputError(f"{master} runs Flink {version!r}, but this Beam supports only {', '.join(supported)}.")
    if version != expected:
        raise InputError(f"{master} runs Flink {version}, not {expected}. Add: -- --flink_version={version}")
    return f"Flink {version} at {master}"
