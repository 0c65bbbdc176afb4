"""Turns paths, folders and globs into the list of files that hold the rows."""

import os
import re
from collections.abc import Iterable

from gramsift.pipeline.input import archives, table_folders
from gramsift.pipeline.input.globs import matching_files
from gramsift.pipeline.input.input_file import InputFile
from gramsift.transforms.core import files
from gramsift.transforms.core.errors import InputError

_WITHIN_A_FILE = re.compile(r"(.+?\.(?:zip|xlsx|xlsm))/(.+)", re.IGNORECASE | re.DOTALL)


def find_files(patterns: Iterable[str]) -> list[InputFile]:
    """The files of each pattern in name order. A file that two patterns match is listed once."""
    found: dict[tuple[str, str | None], InputFile] = {}
    for pattern in patterns:
        files.refuse_password(pattern)
        try:
            matches = _files_of(os.path.expanduser(pattern))
        except OSError as error:
            raise InputError(f"Cannot list {pattern}: {error}") from None
        if not matches:
            raise InputError(f"--input {pattern}: no such file, or no data file in it.")
        for file in sorted(matches, key=lambda file: file.name):
            found.setdefault((files.absolute(file.path), file.member), file)
    if not found:
        raise InputError("Name a file, a folder or a glob with --input.")
    return list(found.values())


def without_links_to_others(listed: list[InputFile], folder_counts: bool) -> list[InputFile]:
    """Leaves out a link to a file that is listed too, unless its path gives the rows other columns."""
    first: dict[object, InputFile] = {}
    real = {file: os.path.realpath(file.path) if files.is_local(file.path) else file.path for file in listed}
    for file in sorted(listed, key=lambda file: real[file] != files.absolute(file.path)):
        folder = os.path.basename(os.path.dirname(file.name)) if folder_counts else None
        first.setdefault((real[file], file.member, repr(file.path_values()), folder), file)
    kept = set(first.values())
    return [file for file in listed if file in kept]


def _files_of(pattern: str) -> list[InputFile]:
    member = None
    if not (entries := matching_files(pattern)) and (inner := _WITHIN_A_FILE.fullmatch(pattern)):
        entries, member = matching_files(inner[1]), inner[2]
    for path in (entry.path for entry in entries if files.is_local(entry.path) and not entry.size):
        os.stat(path)  # a link to nothing
        if not os.path.isfile(path):
            raise InputError(
                f"{path} is not a regular file. A job reads its input twice, so save a stream to a file first."
            )
    found = [InputFile(path, size or 0, modified) for path, size, modified in entries]
    if [file.path for file in found] != [pattern]:  # a file that is named by itself is read, whatever lies around it
        found = table_folders.live_files(found, pattern)
    return [each for file in found for each in archives.members(file, member)]
