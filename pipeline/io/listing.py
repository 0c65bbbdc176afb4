"""Turns paths, folders and globs into a list of files."""

import dataclasses
import glob
import os
import re
import stat
import urllib.parse
from collections.abc import Iterable, Iterator
from typing import Any

from gramsift.transforms.core import files
from gramsift.transforms.core.errors import InputError, require_extra

# What Hadoop, Spark, Beam, macOS and Windows leave beside the data. `_key=value` is a partition.
_NOT_DATA = re.compile(r"(^|/)(\.|_[^=/]*(/|$)|beam-temp-|Thumbs\.db$|desktop\.ini$)|(\.partial|_\$folder\$|/)$")
_WILDCARD = re.compile(r"[*?\[]")


@dataclasses.dataclass(frozen=True)
class InputFile:
    path: str
    size: int
    modified: float

    def check_unchanged(self) -> None:
        try:
            now = _describe(self.path)
        except OSError:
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
        if re.match(r"[^/]*://[^/]*:[^/]*@", pattern):
            raise InputError("--input holds a password in its URL. Give credentials through the environment instead.")
        local = files.is_local(pattern)
        try:
            matches = _match_local(os.path.expanduser(pattern)) if local else _match_remote(pattern)
        except OSError as error:
            raise InputError(f"Cannot list {pattern}: {error}") from None
        if not matches:
            raise InputError(f"--input {pattern}: no such file, or no data file in it.")
        for file in sorted(matches, key=lambda file: file.path):
            found.setdefault(os.path.abspath(file.path) if local else file.path, file)
    if not found:
        raise InputError("Name a file, a folder or a glob with --input.")
    return list(found.values())


def _describe(path: str) -> InputFile:
    if not files.is_local(path):
        return _from_beam(_file_system(path).metadata(path))
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise InputError(
            f"{path} is not a regular file. A job reads its input twice, so save a stream to a file first."
        )
    return InputFile(path, status.st_size, status.st_mtime)


def _is_data(path: str, pattern: str) -> bool:
    """Only what a wildcard or a listing found can be left out, never a name that the user spelled."""
    spelled = _WILDCARD.split(pattern)[0].rpartition("/")[0]
    names = [name for name in path.removeprefix(spelled).split("/") if name not in pattern.split("/")]
    return not _NOT_DATA.search("/".join(names)) and not path.endswith("/")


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
    system = _file_system(pattern)
    for query in (pattern, files.join(pattern, "**")):
        matches = [_from_beam(match) for match in system.match([query])[0].metadata_list]
        if data := [file for file in matches if _is_data(file.path, query)]:
            return data
    return []


def _file_system(path: str) -> Any:
    from apache_beam.io.filesystems import FileSystems

    if path.startswith("s3://"):
        require_extra("boto3", "s3", "Reading from S3")
    try:
        return FileSystems.get_filesystem(path)
    except ValueError as error:
        raise InputError(str(error)) from None


def _from_beam(metadata: Any) -> InputFile:
    # A listing can give milliseconds where a request for one object gives seconds.
    return InputFile(metadata.path, metadata.size_in_bytes, int(metadata.last_updated_in_seconds))
