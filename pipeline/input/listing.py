"""Turns paths, folders and globs into a list of files."""

import dataclasses
import fnmatch
import glob
import os
import re
import stat
import urllib.parse
from collections.abc import Iterable, Iterator

from gramsift.pipeline.input import stores
from gramsift.transforms.core import files
from gramsift.transforms.core.errors import InputError

# What Hadoop, Spark, Beam, macOS and Windows leave beside the data. `_key=value` is a partition.
_NOT_DATA = re.compile(r"^(\.|_[^=]*$|beam-temp-|Thumbs\.db$|desktop\.ini$)|(\.partial|_\$folder\$)$")


@dataclasses.dataclass(frozen=True)
class InputFile:
    path: str
    size: int
    modified: float

    def check_unchanged(self) -> None:
        try:
            now = _describe(self.path)
        except Exception as error:
            if not isinstance(error, FileNotFoundError) and getattr(error, "code", None) != 404:
                raise
            now = None
        if now != self:
            raise InputError(f"{self.path} changed or went away while the job ran. Run it again once the input rests.")

    def path_values(self) -> dict[str, str | None]:
        """The columns that folder names hold: Hive's `key=value`, and TFX's `Split-name` as `split`."""
        found: dict[str, str | None] = {}
        for folder in self.path.split("/")[:-1]:
            key, equals, value = re.sub("^Split-", "split=", folder).partition("=")
            if equals:
                missing = value == "__HIVE_DEFAULT_PARTITION__"
                found[urllib.parse.unquote(key)] = None if missing else urllib.parse.unquote(value)
        return found


def find_files(patterns: Iterable[str]) -> list[InputFile]:
    """The files of each pattern in name order. A file that two patterns match is listed once."""
    found: dict[str, InputFile] = {}
    for pattern in patterns:
        stores.refuse_password(pattern)
        local = files.is_local(pattern)
        try:
            matches = _match_local(os.path.expanduser(pattern)) if local else _match_remote(pattern)
        except OSError as error:
            raise InputError(f"Cannot list {pattern}: {stores.cause_of(error)}") from None
        if not matches:
            raise InputError(f"--input {pattern}: no such file, or no data file in it.")
        for file in sorted(matches, key=lambda file: file.path):
            found.setdefault(os.path.abspath(file.path) if local else file.path, file)
    if not found:
        raise InputError("Name a file, a folder or a glob with --input.")
    return list(found.values())


def _describe(path: str) -> InputFile:
    if not files.is_local(path):
        return _remote_file(*stores.status(path))
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise InputError(
            f"{path} is not a regular file. A job reads its input twice, so save a stream to a file first."
        )
    return InputFile(path, status.st_size, status.st_mtime)


def _is_data(path: str, pattern: str) -> bool:
    """A name that would be left out is kept where the pattern spells it, as in `_raw/*.csv`."""
    spelled = [part for part in pattern.split("/") if _NOT_DATA.search(part)]
    odd = filter(_NOT_DATA.search, path.split("/"))
    return not path.endswith("/") and all(any(fnmatch.fnmatchcase(name, part) for part in spelled) for name in odd)


def _match_local(pattern: str) -> list[InputFile]:
    if os.path.exists(pattern):
        paths = set(_walk(pattern))
    else:
        matches = [match for match in glob.glob(pattern, recursive=True) if _is_data(match.rstrip("/"), pattern)]
        paths = {path for match in matches for path in _walk(match)}
    return [_describe(path) for path in paths]


def _walk(path: str) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
        return
    for name in os.listdir(path):
        if not _NOT_DATA.search(name):
            yield from _walk(os.path.join(path, name))


def _match_remote(pattern: str) -> list[InputFile]:
    for query in (pattern, files.join(pattern, "**")):
        if data := [_remote_file(*found) for found in stores.match(query) if _is_data(found[0], query)]:
            return data
    return []


def _remote_file(path: str, size: int, modified: float) -> InputFile:
    return InputFile(path, size, int(modified))  # a listing can give milliseconds where one object's status does not
