"""Starts Python workers when an engine asks. On a cluster's machines: `python -m gramsift.runners.worker_pool`.

Beam's own pool listens on every interface, runs whichever `python` is on the PATH, gives its workers no pipeline
options and never reads their output. This one mends those four things.
"""

import argparse
import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any

import grpc
from apache_beam.portability.api import beam_fn_api_pb2 as fn_api
from apache_beam.portability.api import beam_fn_api_pb2_grpc as fn_services
from apache_beam.portability.api import beam_provision_api_pb2, beam_provision_api_pb2_grpc
from google.protobuf import json_format, text_format

from gramsift.runners.processes import Child


@contextlib.contextmanager
def loopback_without_proxy() -> Iterator[None]:
    """gRPC would send even local calls to the user's HTTP proxy. Children inherit the exemption."""
    before = os.environ.get("no_grpc_proxy")  # noqa: SIM112
    exempt = [before or os.environ.get("no_proxy"), "localhost", "127.0.0.1"]
    os.environ.update(no_grpc_proxy=",".join(filter(None, exempt)))
    try:
        yield
    finally:
        os.environ.pop("no_grpc_proxy") if before is None else os.environ.update(no_grpc_proxy=before)


class WorkerPool(fn_services.BeamFnExternalWorkerPoolServicer):
    def __init__(self, log: IO[str]) -> None:
        self.address = ""
        self.crash: str | None = None  # how a worker died that the engine has since given up
        self._log = log
        self._workers: dict[str, Child] = {}

    def StartWorker(self, request: Any, context: Any) -> Any:
        with grpc.insecure_channel(request.provision_endpoint.url) as channel:
            provision = beam_provision_api_pb2_grpc.ProvisionServiceStub(channel).GetProvisionInfo(
                beam_provision_api_pb2.GetProvisionInfoRequest(),
                metadata=[("worker_id", request.worker_id)],
                timeout=60,
            )
        environment = {
            "WORKER_ID": request.worker_id,
            "PIPELINE_OPTIONS": json_format.MessageToJson(provision.info.pipeline_options),
            "RUNNER_CAPABILITIES": " ".join(provision.info.runner_capabilities),
            "CONTROL_API_SERVICE_DESCRIPTOR": text_format.MessageToString(request.control_endpoint),
        }
        # -P: a folder of the user's in the working directory must not shadow a module.
        command = [sys.executable, "-P", "-m", "apache_beam.runners.worker.sdk_worker_main"]
        self._workers[request.worker_id] = Child(command, self._log, environment)
        return fn_api.StartWorkerResponse()

    def StopWorker(self, request: Any, context: Any) -> Any:
        if worker := self._workers.pop(request.worker_id, None):
            worker.stop()
            if worker.process.returncode < 0 and worker.process.returncode != -signal.SIGTERM:
                self.crash = worker.ending()
        return fn_api.StopWorkerResponse()

    def lost_worker(self) -> str | None:
        """How a worker ended, if one failed before it was told to stop."""
        return next((worker.ending() for worker in list(self._workers.values()) if worker.process.poll()), None)

    @contextlib.contextmanager
    def serving(self, port: int = 0) -> Iterator["WorkerPool"]:
        """Listens on loopback alone: whoever reaches this port can run code here."""
        requests = ThreadPoolExecutor()
        server = grpc.server(requests, options=[("grpc.so_reuseport", 0)])
        fn_services.add_BeamFnExternalWorkerPoolServicer_to_server(self, server)
        self.address = f"127.0.0.1:{server.add_insecure_port(f'127.0.0.1:{port}')}"
        server.start()
        try:
            yield self
        finally:
            server.stop(None).wait()
            requests.shutdown()
            while self._workers:
                self._workers.popitem()[1].stop()


def main() -> None:
    parser = argparse.ArgumentParser(description="Start Python workers for the Flink or Spark worker on this machine.")
    parser.add_argument("--port", type=int, default=50000, help="the port on 127.0.0.1 (default: 50000)")
    port = parser.parse_args().port
    try:
        with (
            contextlib.suppress(KeyboardInterrupt),
            loopback_without_proxy(),
            WorkerPool(sys.stderr).serving(port) as pool,
        ):
            print(f"Listening on {pool.address}", flush=True)
            threading.Event().wait()
    except RuntimeError:
        parser.error(f"cannot listen on port {port}. Is a pool running already?")


if __name__ == "__main__":
    main()
