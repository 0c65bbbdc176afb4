"""The output folder while a job works on it.

A job writes into a hidden folder, and its files take the place of an earlier result only when all are there. What a
failed job finished stays in that folder, under a fingerprint of its settings and input, for the same job to pick up.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from gramsift.pipeline.output.manifest import MANIFEST, Manifest
from gramsift.transforms.core import files
from gramsift.transforms.core.errors import InputError, JobError

_WORK = ".gramsift-work"
_JOB = "job.json"  # the fingerprint, and where the spill is
_JOURNAL = "publish.json"  # from when it exists, the new result is certain to replace the old
_REQUESTS = 16
_NUMBERED = re.compile(r"(records/(split=\w+/)?|rejected/)part-\d+\.\w+|counts/([-\d]+\.counts|index\.json)")


def _each(work: Callable[[str], None], names: Sequence[str]) -> None:
    """Several at a time, since in a store each is a request to wait for."""
    with ThreadPoolExecutor(_REQUESTS) as pool:
        list(pool.map(work, names))


def require_reachable(output: str) -> None:
    try:
        files.exists(files.join(output, MANIFEST))
    except OSError as error:
        raise InputError(f"Cannot list {output}: {error}") from None


def _local_name(output: str) -> str:
    return "gramsift-" + hashlib.sha256(output.encode(errors="surrogateescape")).hexdigest()[:16]


@contextlib.contextmanager
def locked(output: str) -> Iterator[None]:
    """Keeps other jobs on this machine out of the folder. The system releases the lock if the process dies."""
    folder = output if files.is_local(output) else os.path.join(tempfile.gettempdir(), _local_name(output) + "-lock")
    existed = os.path.isdir(folder)
    try:
        os.makedirs(folder, exist_ok=True)
        handle = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise InputError(f"Cannot use {output} as the output folder: {error.strerror}.") from None
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            existed = True
            raise InputError(f"Another gramsift job is writing to {output}. Wait for it, or use another.") from None
        except OSError:
            pass  # some network file systems cannot lock a folder
        yield
    finally:
        if not existed:
            with contextlib.suppress(OSError):
                os.rmdir(folder)
        os.close(handle)


class Workspace:
    """Use it while the output is `locked`."""

    def __init__(self, output: str, spill_dir: str | None = None) -> None:
        self.output, self._spill_dir = output, spill_dir
        self._work = files.join(output, _WORK)
        self._fingerprint = ""
        parent = spill_dir or (self._work if files.is_local(output) else tempfile.gettempdir())
        self.spill = os.path.join(parent, _local_name(output))

    def scratch(self, *names: str) -> str:
        return files.join(self._work, self._fingerprint, *names)

    def staged(self, *names: str) -> str:
        """Where a file of the result is written until the result is whole."""
        return self.scratch("result", *names)

    def _record(self, name: str) -> dict | None:
        path = files.join(self._work, name)
        with contextlib.suppress(ValueError):
            return json.loads(files.read_bytes(path)) if files.exists(path) else None
        return None

    def _earlier_files(self) -> list[str]:
        if not files.exists(files.join(self.output, MANIFEST)):
            return []
        return [name for name in Manifest.read(self.output).files if not re.search(r"^/|(^|/)\.\.(/|$)", name)]

    def check_free(self, names: Sequence[str], overwrite: bool) -> None:
        """Refuses to replace an earlier result unasked, or ever to replace a file that no job of ours wrote."""
        ours = set(self._earlier_files())
        if ours and not overwrite:
            raise InputError(f"{self.output} already holds a result. Pass --overwrite to replace it.")
        present = [name for name in set(names) - ours if files.exists(files.join(self.output, name))]
        for folder in ("records", "rejected", "counts"):
            inside = [f"{folder}/{name}" for name in files.list_files(files.join(self.output, folder))]
            present += filter(_NUMBERED.fullmatch, inside)
        for name in sorted(set(present) - ours):
            raise InputError(f"{files.join(self.output, name)} is in the way, and gramsift did not write it. Move it.")

    def check_apart(self, inputs: Iterable[str]) -> None:
        """Refuses to read a file that this job would then delete."""
        resolved = os.path.realpath if files.is_local(self.output) else str
        ours = {resolved(files.join(self.output, name)) for name in self._earlier_files()}
        for path in filter(lambda path: resolved(path) in ours, inputs if ours else ()):
            raise InputError(f"The input {path} is part of the result in {self.output}. Choose another --output.")

    def begin(self, fingerprint: str) -> str | None:
        """Keeps the finished work of this very job and removes any other. Returns what the user should know."""
        try:
            os.makedirs(self._spill_dir or tempfile.gettempdir(), exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot use --spill-dir {self._spill_dir}: {error.strerror}.") from None
        self._fingerprint, job = fingerprint, {"fingerprint": fingerprint, "spill": self.spill}
        earlier = self._record(_JOB)
        if earlier == job:
            return "Picking up the work of an unfinished run."
        self.remove()
        try:
            files.write_bytes(files.join(self._work, _JOB), json.dumps(job).encode())
        except OSError as error:
            if not files.is_local(self.output) or isinstance(error, PermissionError):
                raise InputError(f"Cannot write to {self.output}: {error}") from error
            raise
        return "The settings or the input differ from those of an unfinished run. Starting anew." if earlier else None

    def publish(self, manifest: Manifest) -> None:
        staged = set(files.list_files(self.staged()))
        for name in set(manifest.files) - staged:
            raise JobError(f"{self.staged(name)} went away while the job ran. Is another job using {self.output}?")
        self.check_free([name for name in manifest.files if not _NUMBERED.fullmatch(name)], overwrite=True)
        manifest.write(self.staged())
        journal = {"fingerprint": self._fingerprint, "old": self._earlier_files(), "new": manifest.files}
        files.write_bytes(files.join(self._work, _JOURNAL), json.dumps(journal).encode())
        self.finish_publishing()

    def finish_publishing(self) -> str | None:
        """Completes the swap of a job that had written everything, and returns that job's fingerprint."""
        if not (journal := self._record(_JOURNAL)):
            return None
        self._fingerprint = journal["fingerprint"]
        staged = set(files.list_files(self.staged()))
        if MANIFEST in staged:
            files.delete(files.join(self.output, MANIFEST))
            self._delete_from_result(set(journal["old"]) - set(journal["new"]))
            for names in (sorted(staged.intersection(journal["new"])), [MANIFEST]):
                _each(lambda name: files.move(self.staged(name), files.join(self.output, name)), names)
        self.remove()
        return self._fingerprint

    def _delete_from_result(self, names: set[str]) -> None:
        _each(files.delete, [files.join(self.output, name) for name in names])
        for folder in sorted(
            {folder for name in names for folder in (os.path.dirname(name), name.partition("/")[0])} - {"", *names},
            reverse=True,
        ):
            if not files.list_files(files.join(self.output, folder)):
                files.delete(files.join(self.output, folder))

    def remove_spill(self) -> None:
        for folder in {self.spill, (self._record(_JOB) or {}).get("spill", "")}:
            if re.fullmatch(r"gramsift-[0-9a-f]{16}", os.path.basename(folder)):
                shutil.rmtree(folder, ignore_errors=True)

    def remove(self) -> None:
        self.remove_spill()
        # The two records go last, so that a kill in between still leaves a job that can be finished or cleaned.
        folders = {name.partition("/")[0] for name in files.list_files(self._work)} - {_JOB, _JOURNAL}
        for name in (*folders, _JOB, _JOURNAL):
            files.delete(files.join(self._work, name))
        files.delete(self._work)

    def has_work(self) -> bool:
        return bool(files.list_files(self._work))


def settle(output: str) -> None:
    """If a job was killed while it replaced the result, completes that, so that the folder can be read."""
    if files.exists(files.join(output, _WORK, _JOURNAL)) and not files.exists(files.join(output, MANIFEST)):
        with locked(output):
            Workspace(output).finish_publishing()


def clean(output: str) -> str:
    """Removes an unfinished job's files, and says what it did. A finished result is never touched."""
    workspace = Workspace(files.absolute(output))
    if not workspace.has_work():
        return f"{output} holds no unfinished work."
    with locked(workspace.output):
        if workspace.finish_publishing():
            return f"The job in {output} had written everything. Its result is now in place."
        workspace.remove()
    return f"Removed the unfinished work of {output}."


def open_earlier(output: str) -> Manifest:
    """The manifest of a result that a new job builds on."""
    require_reachable(output)
    settle(output)
    return Manifest.read(output)
