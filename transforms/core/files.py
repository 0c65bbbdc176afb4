"""Files on the local disk or on any Beam file system. Beam is imported only for a URL."""

import contextlib
import copy
import functools
import os
import re
import uuid
from collections.abc import Iterator
from typing import Any, BinaryIO


def is_local(path: str) -> bool:
    return "://" not in path or not re.match(r"[a-zA-Z][-a-zA-Z0-9+.]*://", path)


def _beam() -> Any:
    from apache_beam.io.filesystems import FileSystems

    return FileSystems


def s3_client(path: str) -> Any:
    """Beam's S3 file system makes a new client for each call, which costs far more than a request."""
    if not path.startswith("s3://"):
        return None
    from apache_beam.io.aws.s3io import S3IO

    options = _beam().get_filesystem(path)._options
    environment = tuple(item for item in os.environ.items() if item[0].startswith("AWS_"))
    slot = _client_slot(os.getpid(), id(options), environment)
    if not slot:
        slot.append((S3IO(options=options).client, options))  # keeping the options keeps their id taken
    return S3IO(client=copy.copy(slot[0][0]))  # a copy shares the connections, and has its own download position


@functools.lru_cache(maxsize=1)
def _client_slot(*identity: object) -> list[Any]:
    return []


def join(folder: str, *names: str) -> str:
    return os.path.join(folder, *names) if is_local(folder) else "/".join([folder.rstrip("/"), *names])


def absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path)) if is_local(path) else path.rstrip("/")


def as_typed(path: str) -> str:
    """Relative, where it lies below the working folder."""
    return path.removeprefix(os.path.join(os.getcwd(), ""))


def size(path: str) -> int | None:
    if not exists(path):
        return None
    return (
        os.path.getsize(path) if is_local(path) else int((s3_client(path) or _beam().get_filesystem(path)).size(path))
    )


def exists(path: str) -> bool:
    return os.path.exists(path) if is_local(path) else bool((s3_client(path) or _beam()).exists(path))


def open_file(path: str) -> BinaryIO:
    """A seekable stream of the stored bytes, never decompressed."""
    if s3 := s3_client(path):
        return s3.open(path)
    return open(path, "rb") if is_local(path) else _beam().open(path, compression_type="uncompressed")


def read_bytes(path: str) -> bytes:
    with open_file(path) as stream:
        return stream.read()


@contextlib.contextmanager
def create(path: str) -> Iterator[BinaryIO]:
    """A stream to write. The file appears under its name only once it is whole, also when tasks are retried."""
    temporary = f"{path}.{uuid.uuid4().hex}.partial"
    try:
        if is_local(path):
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            with open(temporary, "wb") as stream:
                yield stream
        elif s3 := s3_client(path):
            with s3.open(temporary, "wb") as stream:
                yield stream
        else:
            with _beam().create(temporary, compression_type="uncompressed") as stream:
                yield stream
        move(temporary, path)
    except BaseException as error:
        if isinstance(error, OSError) and error.errno and not error.filename:
            error.filename = path  # a failed write does not say which disk is full
        delete(temporary)
        raise


def write_bytes(path: str, data: bytes) -> None:
    with create(path) as stream:
        stream.write(data)


def move(source: str, target: str) -> None:
    if is_local(source):
        os.makedirs(os.path.dirname(target) or ".", exist_ok=True)
        os.replace(source, target)
    elif s3 := s3_client(source):
        s3.rename(source, target)
    else:
        _beam().rename([source], [target])


def delete(path: str) -> None:
    """Deletes one file, if it is there."""
    if s3 := s3_client(path):
        s3.delete(path)
    elif exists(path):
        os.remove(path) if is_local(path) else _beam().delete([path])


def list_files(folder: str) -> list[str]:
    """Every file below `folder`, relative to it and sorted."""
    if is_local(folder):
        found = [os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names]
        return sorted(os.path.relpath(path, folder) for path in found)
    prefix = join(folder, "")
    if s3 := s3_client(folder):
        return sorted(path.removeprefix(prefix) for path, _ in s3.list_files(prefix))
    return sorted(file.path.removeprefix(prefix) for file in _beam().match([prefix + "**"])[0].metadata_list)
