"""Objects on Beam's file systems, reached cheaply enough for thousands of small ones."""

import copy
import functools
import io
import os
from typing import Any

from gramsift.transforms.core.errors import InputError, require_extra


def match(pattern: str) -> list[tuple[str, int, float]]:
    """The path, the size and the time of each object that matches."""
    found = _file_system(pattern).match([pattern])[0].metadata_list
    return [(item.path, item.size_in_bytes, item.last_updated_in_seconds) for item in found]


def status(path: str) -> tuple[str, int, float]:
    if s3 := _s3(path):
        found = s3._status(path)
        return path, found["size"], found["last_updated"]
    item = _file_system(path).metadata(path)
    return path, item.size_in_bytes, item.last_updated_in_seconds


def open_object(path: str) -> Any:
    """A seekable stream that fetches only what is read."""
    s3 = _s3(path)
    stream = s3.open(path) if s3 else _file_system(path).open(path, compression_type="uncompressed")
    # Beam's own buffer would fetch 16 MB for each small read.
    return io.BufferedReader(stream.detach()) if isinstance(stream, io.BufferedReader) else stream


def is_refusal(error: Exception) -> bool:
    """Whether a store's client raised it. Those of Beam's clients are not OSErrors."""
    return type(error).__module__.startswith(("apache_beam.io.", "botocore.", "google.api_core."))


def _file_system(path: str) -> Any:
    from apache_beam.io.filesystems import FileSystems
    from apache_beam.options.pipeline_options import PipelineOptions
    from apache_beam.options.value_provider import RuntimeValueProvider

    if path.startswith("s3://"):
        require_extra("boto3", "s3", "Reading from S3")
    if not (FileSystems._pipeline_options or RuntimeValueProvider.runtime_options):
        FileSystems.set_options(PipelineOptions([]))  # outside a pipeline there are none, and S3 needs some
    try:
        return FileSystems.get_filesystem(path)
    except ValueError as error:
        raise InputError(str(error)) from None


def _s3(path: str) -> Any:
    """Beam's S3 file system makes a new client for each call, which costs far more than a request."""
    if not path.startswith("s3://"):
        return None
    from apache_beam.io.aws.s3io import S3IO

    options = _file_system(path)._options
    environment = tuple(item for item in os.environ.items() if item[0].startswith("AWS_"))
    slot = _client_slot(os.getpid(), id(options), environment)
    if not slot:
        slot.append((S3IO(options=options).client, options))  # keeping the options keeps their id taken
    return S3IO(client=copy.copy(slot[0][0]))  # a copy shares the connections, and has its own download position


@functools.lru_cache(maxsize=1)
def _client_slot(*identity: object) -> list[Any]:
    return []
