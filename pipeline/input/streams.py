"""Opens a file as an Arrow stream: a range of it, decompressed, in UTF-8."""

import codecs
import contextlib
import os
from collections.abc import Iterator

import pyarrow as pa

from gramsift.pipeline.input import stores
from gramsift.pipeline.tfrecord import framing
from gramsift.transforms.core import files
from gramsift.transforms.core.errors import InputError, printable

_MAGIC = {b"\x1f\x8b\x08": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
_MAGIC |= {b"BZh%d%b" % (level, block): "bz2" for level in range(1, 10) for block in (b"1AY&SY", b"\x17rE8P\x90")}
NOT_UTF8 = "is not UTF-8. Name the file's encoding with --encoding, such as cp1252 or utf-16"


def is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


def open_stored(path: str) -> pa.NativeFile:
    """The stored bytes, seekable."""
    if files.is_local(path):
        return pa.OSFile(os.fsencode(path))
    return pa.PythonFile(stores.open_object(path), "r")


def read_range(path: str, start: int, size: int) -> bytes:
    with open_stored(path) as stream:
        stream.seek(start)
        return stream.read(size)


def compression_of(path: str) -> str | None:
    """By the first bytes, since TensorFlow writes gzip under any name."""
    first = read_range(path, 0, framing.HEADER)
    codec = next((codec for magic, codec in _MAGIC.items() if first.startswith(magic)), None)
    return None if codec and framing.starts_with_record(first) else codec  # a record's length can spell gzip's magic


@contextlib.contextmanager
def open_decoded(
    path: str, compression: str | None, encoding: str = "utf-8", start: int = 0
) -> Iterator[pa.NativeFile]:
    """The content from byte `start` of its decoded form."""
    with open_stored(path) as stored:
        stream = pa.CompressedInputStream(stored, compression) if compression else stored
        if not is_utf8(encoding):
            stream = pa.transcoding_input_stream(stream, encoding, "utf-8")
        if stream is stored:
            stream.seek(start)
        elif start:
            stream.read(start)
        yield stream


@contextlib.contextmanager
def blaming(path: str) -> Iterator[None]:
    """Names the file in whatever a library raises on reading it."""
    try:
        yield
    except UnicodeError as error:
        raise InputError(f"{path} cannot be decoded: {error}. Name its encoding with --encoding.") from None
    except Exception as error:
        unreadable = isinstance(error, OSError | pa.ArrowException) or stores.is_refusal(error)
        if not unreadable or isinstance(error, MemoryError):
            raise
        raise InputError(f"Cannot read {path}: {printable(str(error).strip())}") from None
