"""A portable engine's job server: its command, as Beam writes it, and a connection to it."""

import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import grpc
from apache_beam.portability.api import beam_job_api_pb2 as job_api
from apache_beam.portability.api import beam_job_api_pb2_grpc
from apache_beam.runners.portability import flink_runner, prism_runner, spark_runner

from gramsift.runners import addresses
from gramsift.runners.flags import Flags
from gramsift.runners.job_server import prerequisites
from gramsift.runners.job_server.jars import Jar

# Beam opens what Spark needs on Java 17, but nothing for Flink.
_OPENS = [f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in ("lang", "nio", "util")]
_ENDED = ("DONE", "FAILED", "CANCELLED", "DRAINED")


def command(flags: Flags, scratch: Path, say: Callable[[str], None]) -> tuple[list[Any], str]:
    """What starts the job server, and the address at which it will listen."""
    if flags.job_server == "prism":
        return prism_runner.PrismJobServer(flags.pipeline_options()).subprocess_cmd_and_endpoint()
    options = flags.pipeline_options(
        f"--{flags.job_server}_job_server_jar={Jar(flags).obtain(say)}",
        f"--job_server_java_launcher={prerequisites.java_launcher(flags)}",
        f"--artifacts_dir={flags.values.artifacts_dir or scratch / 'artifacts'}",
        f"--flink_master={flink_runner.FlinkRunner.add_http_scheme(flags.values.flink_master)}",
        f"--expansion_port={flags.values.expansion_port or -1}",  # one listener fewer
    )
    server = flink_runner.FlinkJarJobServer if flags.job_server == "flink" else spark_runner.SparkJarJobServer
    (java, *arguments), address = server(options).subprocess_cmd_and_endpoint()
    return [java, f"-Djava.io.tmpdir={scratch}", *_OPENS, *arguments], address


class Connection(contextlib.AbstractContextManager):
    """The few questions that we put to a job server ourselves. Beam submits the job."""

    def __init__(self, address: str) -> None:
        # gRPC would otherwise wait ever longer between attempts while the server starts.
        retries = [("grpc.initial_reconnect_backoff_ms", 100), ("grpc.max_reconnect_backoff_ms", 200)]
        self._channel = grpc.insecure_channel(address, retries)
        self._service = beam_job_api_pb2_grpc.JobServiceStub(self._channel)

    def __exit__(self, *error: object) -> None:
        self._channel.close()

    def option_names(self) -> list[str] | None:
        """The options that the engine adds to Beam's, or None if it does not answer yet."""
        try:
            reply = self._service.DescribePipelineOptions(job_api.DescribePipelineOptionsRequest(), timeout=10)
        except grpc.RpcError:
            time.sleep(0.1)
            return None
        return [option.name for option in reply.options]

    def open_jobs(self) -> dict[str, str] | None:
        """The state of each job that has not ended, or None if the server does not answer."""
        try:
            jobs = self._service.GetJobs(job_api.GetJobsRequest(), timeout=addresses.ANSWER_SECONDS).job_info
        except grpc.RpcError:
            return None
        states = {job.job_id: job_api.JobState.Enum.Name(job.state) for job in jobs}
        return {job: state for job, state in states.items() if state not in _ENDED}

    def cancel_jobs(self) -> None:
        """A job on a cluster would run on after its job server has gone."""
        for job in self.open_jobs() or {}:
            with contextlib.suppress(grpc.RpcError):
                self._service.Cancel(job_api.CancelJobRequest(job_id=job), timeout=addresses.ANSWER_SECONDS)
