"""The files within a zip archive."""

import contextlib
import dataclasses
import fnmatch
import io
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

from gramsift.pipeline.input.globs import NOT_DATA
from gramsift.pipeline.input.input_file import InputFile
from gramsift.transforms.core import files
from gramsift.transforms.core.errors import InputError, printable

_MOST_LISTED = 20


class _Ranges(io.RawIOBase):
    """A file in a store, for `zipfile`. That seeks to the very end, which GCS refuses."""

    def __init__(self, stored: Any) -> None:
        self._stored, self._at = stored, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = max(0, offset + (0, self._at, self._stored.size())[whence])
        return self._at

    def read(self, size: int = -1) -> bytes:
        left = self._stored.size() - self._at
        data = self._stored.read_at(left if size < 0 else min(size, left), self._at) if left > 0 and size else b""
        self._at += len(data)
        return data


@contextlib.contextmanager
def opened(path: str) -> Iterator[zipfile.ZipFile]:
    try:
        with (
            files.open_file(path) as stream,
            zipfile.ZipFile(stream if files.is_local(path) else _Ranges(stream)) as archive,
        ):
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path} is damaged, or is no zip archive: {printable(str(error))}") from None


@contextlib.contextmanager
def open_member(file: InputFile) -> Iterator[IO[bytes]]:
    with opened(file.path) as archive:
        try:
            stream = archive.open(str(file.member))
        except (RuntimeError, NotImplementedError) as error:  # a password, or a rare compression
            raise InputError(f"Cannot read {file.name}: {printable(str(error))}. Unpack the archive first.") from None
        with stream:
            yield stream


def members(file: InputFile, wanted: str | None) -> list[InputFile]:
    """Of an archive, its one file or those that `wanted` names, as by a glob. Any other file itself."""
    if not file.path.lower().endswith(".zip"):
        return [dataclasses.replace(file, member=wanted)]
    with opened(file.path) as archive:
        sizes = {info.filename: info.file_size for info in archive.infolist() if not info.is_dir()}
    data = [name for name in sizes if not any(map(NOT_DATA.search, name.split("/")))]
    if wanted is None or wanted in sizes:
        chosen = [wanted] if wanted else data * (len(data) == 1)
    else:
        chosen = [
            name for name in data if any(fnmatch.fnmatchcase(name, wanted.rstrip("/") + end) for end in ("", "/*"))
        ]
    if not chosen:
        listed = ", ".join(map(repr, data[:_MOST_LISTED])) + ", …" * (len(data) > _MOST_LISTED)
        advice = f" Name one, as in --input {f'{file.path}/{data[0]}'!r}, or several with a glob." if data else ""
        raise InputError(f"{file.path} holds {f'no {wanted!r}, but ' * bool(wanted)}{listed or 'no data'}.{advice}")
    return [dataclasses.replace(file, member=name, unpacked_size=sizes[name]) for name in chosen]
