"""Quick checks of what an engine needs. Each returns what it found, or raises an error that says what to do."""

import http.client
import json
import os
import re
import socket
import subprocess
import urllib.request
from collections.abc import Callable
from functools import partial

from gramsift.runners.flags import JAVA_ENGINES, Flags
from gramsift.transforms.core import files
from gramsift.transforms.core.errors import InputError, JobError

ANSWER_SECONDS = 5.0
# Beam's jars need 11. Spark 3.5 supports nothing after 17, and Flink nothing after 21.
_JAVA_VERSIONS = {"flink": range(11, 22), "spark": range(11, 18)}


def checks(flags: Flags, remote: bool) -> dict[str, Callable[[], str]]:
    """The checks that apply to these flags, by subject."""
    found: dict[str, Callable[[], str]] = {"Beam options": flags.validate}
    for package in flags.values.extra_packages or []:
        found[f"package {package}"] = partial(_check_file, "--extra_package", package)
    if flags.values.job_endpoint:
        found["job server"] = partial(_connect, "The job server", flags.values.job_endpoint)
    elif flags.engine == "prism":
        found["Prism"] = partial(_check_file, "--prism_location", flags.values.prism_location or "")
    elif flags.engine in JAVA_ENGINES:
        if flags.starts_job_server:
            found["Java"] = partial(_check_java, flags)
        master = flags.values.flink_master if flags.engine == "flink" else flags.values.spark_master_url
        if not re.fullmatch(r"\[local]|\[auto]|local(\[.+])?", master):
            found["cluster"] = partial(_check_cluster, flags, master, remote)
    return found


def java_launcher(flags: Flags) -> str:
    named, home = flags.values.job_server_java_launcher, os.environ.get("JAVA_HOME")
    return os.path.join(home, "bin", "java") if home and named == "java" else named


def _check_java(flags: Flags) -> str:
    java, supported = java_launcher(flags), _JAVA_VERSIONS[flags.engine]
    advice = f"{flags.engine.title()} needs Java {supported[0]} to {supported[-1]}: install 17 and set JAVA_HOME to it."
    try:
        said = subprocess.run([java, "-version"], capture_output=True, text=True, errors="replace", timeout=30).stderr
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"Cannot run Java ({error}). {advice}") from None
    version = re.search(r'version "(?:1\.)?(\d+)', said)
    if not version:
        raise InputError(f"{java} -version names no version: {said.strip()[:200]!r}. {advice}")
    if int(version[1]) not in supported:
        raise InputError(f"{java} is Java {version[1]}. {advice}")
    return f"Java {version[1]} ({java})"


def _check_file(flag: str, path: str) -> str:
    if files.is_local(path) and not os.path.isfile(path):
        raise InputError(f"{flag}: there is no file {path!r}.")
    return path


def _check_cluster(flags: Flags, master: str, remote: bool) -> str:
    if not remote:
        raise InputError(
            f"{master!r} is a cluster, but this runner config is for one machine. "
            f"Use --runner {flags.engine}-cluster, or a config with `remote: true`."
        )
    if flags.engine == "flink":
        return _check_flink(master, flags.values.flink_version)
    if not master.startswith("spark://"):
        raise InputError(f"--spark_master_url must be spark://HOST:PORT, not {master!r}.")
    *standbys, last = master.removeprefix("spark://").split(",")
    for address in standbys:
        try:
            return _connect("The Spark master", address)
        except JobError:
            continue
    return _connect("The Spark master", last)


def _silent(what: str, address: str, error: Exception) -> JobError:
    return JobError(f"{what} at {address} does not answer ({error}). Check the address, and that it is running.")


def _connect(what: str, address: str) -> str:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise InputError(f"{what} needs an address of the form HOST:PORT, not {address!r}.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), ANSWER_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise _silent(what, address, error) from None
    return f"{address} accepts connections"


def _check_flink(master: str, expected: str) -> str:
    from apache_beam.options.pipeline_options import FlinkRunnerOptions
    from apache_beam.runners.portability.flink_runner import FlinkRunner

    url = FlinkRunner.add_http_scheme(master).rstrip("/")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # Flink's own client uses no proxy
    try:
        with direct.open(f"{url}/v1/config", timeout=ANSWER_SECONDS) as reply:
            version = ".".join(str(json.load(reply)["flink-version"]).split(".")[:2])
    except (OSError, ValueError, LookupError, TypeError, http.client.HTTPException) as error:
        if isinstance(error, OSError) and getattr(error, "code", None) != 404:
            raise _silent("The Flink cluster", master, error) from None
        raise InputError(f"{master} is not Flink's REST service, which is usually on port 8081.") from None
    supported = FlinkRunnerOptions.PUBLISHED_FLINK_VERSIONS
    if version not in supported:
        raise InputError(f"{master} runs Flink {version!r}, but this Beam supports only {', '.join(supported)}.")
    if version != expected:
        raise InputError(f"{master} runs Flink {version}, not {expected}. Add: -- --flink_version={version}")
    return f"Flink {version} at {master}"
