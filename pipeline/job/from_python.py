"""Runs a job for a caller in Python: with exceptions and warnings in that language, and a result to return."""

import contextlib
import dataclasses
import functools
import os
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from gramsift.pipeline.job import settings, table_input
from gramsift.pipeline.job.messages import beams_log
from gramsift.pipeline.output import workspace
from gramsift.pipeline.output.manifest import Manifest
from gramsift.transforms.core import files
from gramsift.transforms.core.encode.vocabulary import Vocabulary
from gramsift.transforms.core.errors import GramsiftError, InputError, JobError, refuse_unknown_settings
from gramsift.transforms.core.settings import declare
from gramsift.transforms.core.settings.wording import python_wording, reword_for_python

_TABLE = "the table"


@dataclasses.dataclass(frozen=True)
class Result:
    """What a job made. It serves as the path of its output folder, as in `to_scipy(result)`.

    Attributes:
        output: The output folder. None if `vocab` was given none.
        vocabularies: Each `Vocabulary`, by its name.
        labels: The label of each label id.
        label_rows: How many counted rows have each label.
        rows: How many were `read`, `written`, `rejected`, `unlabeled`, and with an `unknown_label`.
    """

    output: str | None
    vocabularies: dict[str, Vocabulary]
    labels: list[int] | list[str] = dataclasses.field(repr=False)
    label_rows: list[int] = dataclasses.field(repr=False)
    rows: dict[str, int]

    def __fspath__(self) -> str:
        if self.output is None:
            raise InputError("This job was given no output folder, so nothing of it is stored.")
        return self.output


def run_job(command: str, arguments: Mapping[str, Any]) -> Result:
    """`arguments` are those of the function for `command` in `api.py`. None stands for a setting that was not given."""
    given = {name: value for name, value in arguments.items() if value is not None}
    refuse_unknown_settings(f"gramsift.{command}", given.pop("unknown"), settings.NAMES[command])
    job_file, beam_options = given.pop("job_file", None), list(declare.strings(given.pop("beam_options", ())))
    notes: list[str] = []
    with contextlib.ExitStack() as stack:
        stack.enter_context(python_wording())
        stack.enter_context(beams_log(bool(given.get("verbose"))))
        stack.enter_context(files.using_flags(beam_options))
        scratch = functools.cache(lambda: stack.enter_context(tempfile.TemporaryDirectory(prefix="gramsift-")))
        table = given["input"] if table_input.is_table(given.get("input")) else None
        if table is not None:
            given |= {"input": os.path.join(scratch(), "table.parquet"), "format": "parquet"}
            stack.enter_context(_named_as_table(given["input"]))
        from_file = settings.read_job_file(os.fspath(job_file)) if job_file else {}
        unstored = command == "vocab" and not (given.get("output") or from_file.get("output"))
        given |= {"output": os.path.join(scratch(), "out")} if unstored else {}
        resolved = settings.resolve(
            command, {"quiet": True} | given, job_file and os.fspath(job_file), workspace.open_earlier
        )
        if table is not None:
            table_input.write_table(table, resolved.columns_read, given["input"])
            resolved = dataclasses.replace(resolved, input_shown_as=_TABLE)

        from gramsift.pipeline.job.run import Job  # it imports Beam

        try:
            Job(resolved, beam_options, notes.append).run()
        except OSError as error:
            raise JobError(str(error)) from error
        manifest = Manifest.read(resolved.output)
        paths = {name: files.join(resolved.output, column.vocabulary) for name, column in manifest.columns.items()}
        vocabularies = {name: Vocabulary.load(path) for name, path in paths.items()}
    for note in map(InputError, notes):
        reword_for_python(note)
        warnings.warn(str(note), stacklevel=3)
    return Result(
        None if unstored else resolved.output, vocabularies, manifest.labels, manifest.label_rows, manifest.rows
    )


@contextlib.contextmanager
def _named_as_table(path: str) -> Iterator[None]:
    try:
        yield
    except GramsiftError as error:
        message = str(error).replace(repr(path), _TABLE).replace(path, _TABLE)
        error.args = (message[0].upper() + message[1:] if message.startswith(_TABLE) else message,)
        raise
