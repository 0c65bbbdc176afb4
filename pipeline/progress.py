"""Runs a pipeline, and shows how far it is."""

import collections
import concurrent.futures
import datetime
import threading
import time
from collections.abc import Callable
from typing import Any

import rich.console
import rich.progress

from gramsift.pipeline.messages import say
from gramsift.transforms.beam.monitor import Monitor
from gramsift.transforms.core.errors import JobError

_STAGES = {
    "read": "Reading",
    "sketch": "Finding candidates",
    "count": "Counting",
    "merge": "Ranking",
    "recount": "Counting the rest",
    "remerge": "Ranking the rest",
    "encode": "Writing records",
}
_TICK_SECONDS = 0.2
_LOG_SECONDS = 10  # between lines, where standard error is no terminal
_STOP_SECONDS = 3  # for the workers to notice a stop


class _Display:
    """A bar for each stage on a terminal; elsewhere a line now and then."""

    def __init__(self, monitor: Monitor, shown: bool) -> None:
        self._monitor, self._shown = monitor, shown
        self._position = 0
        self._shares: collections.Counter[str] = collections.Counter()
        self._rows: collections.Counter[str] = collections.Counter()
        self._stage: str | None = None
        self._began = self._heard = self._logged = time.monotonic()
        console = rich.console.Console(stderr=True)
        columns = ("{task.description:<18}", rich.progress.BarColumn(24), "{task.fields[status]}")
        self.bars = rich.progress.Progress(
            *columns, console=console, auto_refresh=False, transient=True, disable=not (shown and console.is_terminal)
        )

    def tick(self) -> None:
        now = time.monotonic()
        position = self._monitor.read(self._position, self._shares, self._rows)
        stage = next((name for name in reversed(_STAGES) if name in self._shares), None)
        if stage != self._stage:
            for task in self.bars.task_ids:
                self.bars.update(task, completed=1, status="done")
            self._stage, self._began = stage, self._heard
            self.bars.add_task(_STAGES[str(stage)], total=1, status="")
        if position > self._position:
            self._position, self._heard = position, now
        if stage is None:
            return
        share, seconds = min(self._shares[stage], 1), max(now - self._began, _TICK_SECONDS)
        status = [f"{share:4.0%}"]
        status += [f"{self._rows[stage] / seconds:,.0f} rows/s"] * bool(self._rows[stage])
        status += [f"{datetime.timedelta(seconds=round(seconds * (1 - share) / share))} left"] if share else []
        self.bars.update(self.bars.task_ids[-1], completed=share, status="  ".join(status), refresh=True)
        if self._shown and self.bars.disable and now - self._logged >= _LOG_SECONDS:
            self._logged = now
            say(f"{_STAGES[stage]}: {'  '.join(status)}")


def in_background(work: Callable[[], Any]) -> concurrent.futures.Future[Any]:
    """Unlike an executor's thread, this one does not keep an interrupted process alive."""
    future: concurrent.futures.Future[Any] = concurrent.futures.Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def run_with_progress(pipeline: Any, monitor: Monitor, shown: bool) -> None:
    monitor.reset()
    running = in_background(lambda: pipeline.run().wait_until_finish())
    display = _Display(monitor, shown)
    try:
        with display.bars:
            while concurrent.futures.wait([running], _TICK_SECONDS).not_done:
                display.tick()
    except KeyboardInterrupt:
        monitor.stop(JobError("Interrupted."))
        concurrent.futures.wait([running], _STOP_SECONDS)
        raise
    if (state := running.result()) not in (None, "DONE"):
        raise JobError(f"The runner ended the job as {state}.")
