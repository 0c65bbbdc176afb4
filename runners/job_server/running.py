"""One job's time on a job server: that and the Python workers are started, watched and stopped."""

import contextlib
import logging
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import grpc
import yaml

from gramsift.runners import failures
from gramsift.runners.engine_log import engine_log
from gramsift.runners.flags import Flags
from gramsift.runners.job_server import server
from gramsift.runners.processes import Child
from gramsift.runners.stages.options import engine_settings
from gramsift.runners.worker_pool import WorkerPool, loopback_without_proxy
from gramsift.transforms.core.errors import JobError

SAY_EVERY_SECONDS = 30.0
_START_SECONDS = 120
_POLL_SECONDS = 0.3
_NOTICE_SECONDS = 5
_LOG_TAIL_BYTES = 1 << 16


@contextlib.contextmanager
def running(flags: Flags, say: Callable[[str], None]) -> Iterator[Any]:
    """Gives the pipeline options that lead to the running engine."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(loopback_without_proxy())
        log = stack.enter_context(engine_log(say))
        stack.enter_context(_beams_relay_to(log))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gramsift-", ignore_cleanup_errors=True)))
        engine, added = _Engine(flags, log, say), []
        if flink_conf := engine_settings("flink_conf", flags.values.flink_conf):
            values = {key: yaml.safe_load(value) for key, value in flink_conf.items()}
            (scratch / "config.yaml").write_text(yaml.safe_dump(values), encoding="utf-8")
            flags.args.insert(0, f"--flink_conf_dir={scratch}")  # first, so that the user's own folder wins
        if flags.values.environment_type == "LOOPBACK":
            engine.pool = stack.enter_context(WorkerPool(log).serving())
            added += ["--environment_type=EXTERNAL", f"--environment_config={engine.pool.address}"]
        address = flags.values.job_endpoint
        if flags.starts_job_server:
            command, address = server.command(flags, scratch, say)
            say(f"Starting {engine.name}. Its job server listens on every interface, without authentication.")
            engine.server = Child(command, log)
            stack.callback(engine.server.stop)
        connection = stack.enter_context(server.Connection(address))
        flags.refuse_unknown(engine.wait_for_options(connection, address))
        if engine.server:  # on a server that others share, we cannot tell which job is ours
            stack.callback(connection.cancel_jobs)
        with engine.watched(connection):
            yield flags.pipeline_options(*added, f"--job_endpoint={address}")


@contextlib.contextmanager
def _beams_relay_to(log: IO[str]) -> Iterator[None]:
    """Beam repeats the engine's messages in its own log, Java stacks and all."""

    def divert(record: logging.LogRecord) -> bool:
        relayed = record.module == "portable_runner"
        if relayed:
            print(record.getMessage(), file=log)
        return not relayed

    def on_thread_error(failure: threading.ExceptHookArgs) -> None:
        # The thread in which Beam reads those messages dies aloud with the job server.
        if isinstance(failure.exc_value, grpc.RpcError):
            print(failure.exc_value, file=log)
        else:
            usual_hook(failure)

    usual_hook, threading.excepthook = threading.excepthook, on_thread_error
    logging.root.addFilter(divert)
    try:
        yield
    finally:
        threading.excepthook = usual_hook
        logging.root.removeFilter(divert)


class _Engine:
    """The processes of one job, and what the user is told of them."""

    def __init__(self, flags: Flags, log: IO[str], say: Callable[[str], None]) -> None:
        self.name = str(flags.job_server).title() if flags.starts_job_server else "the engine"
        self.server: Child | None = None
        self.pool: WorkerPool | None = None
        self._log, self._say = log, say
        self._loss: str | None = None

    def wait_for_options(self, connection: server.Connection, address: str) -> list[str]:
        deadline = time.monotonic() + (_START_SECONDS if self.server else 0)
        while (names := connection.option_names()) is None:
            if self.server and (ending := self.server.ending()):
                with open(self._log.name, encoding="utf-8", errors="replace") as log:
                    cause = failures.cause_in_text(log.read()[-_LOG_TAIL_BYTES:])
                raise JobError(f"The job server of {self.name} {ending} as it started: {cause or 'it gave no reason'}")
            if time.monotonic() > deadline:
                raise JobError(f"No Beam job server answers at {address}.")
        return names

    @contextlib.contextmanager
    def watched(self, connection: server.Connection) -> Iterator[None]:
        done = threading.Event()
        watcher = threading.Thread(target=self._watch, args=(connection, done), daemon=True)
        watcher.start()
        try:
            yield
        except Exception as error:
            # An engine reports a lost process only as a broken connection.
            if self.server and not failures.holds_python_error(error):
                time.sleep(_POLL_SECONDS)  # its exit status comes a moment after its connections close
                if loss := self._loss or self._lost_process(crashes=True):
                    raise JobError(loss) from None
            raise
        finally:
            done.set()
            watcher.join()

    def _lost_process(self, crashes: bool = False) -> str | None:
        if self.server and (ending := self.server.ending()):
            return f"The job server of {self.name} {ending}."
        if self.pool and (ending := self.pool.lost_worker() or (self.pool.crash if crashes else None)):
            return f"A Python worker {ending}."
        return None

    def _watch(self, connection: server.Connection, done: threading.Event) -> None:
        started = said = time.monotonic()
        while not done.wait(_POLL_SECONDS):
            # An engine waits for ever on a worker that died before it connected. It gets time to notice by itself.
            if self.server and self._lost_process() and not done.wait(_NOTICE_SECONDS):
                self._loss = self._lost_process()
                if self._loss:
                    self.server.stop()
                    return
            if time.monotonic() - said >= SAY_EVERY_SECONDS:
                said, jobs = time.monotonic(), connection.open_jobs()
                state = "does not answer" if jobs is None else f"reports {', '.join(jobs.values()).lower() or 'no job'}"
                self._say(f"After {said - started:.0f} s, {self.name} {state}. Its log is in {self._log.name}")
