"""Objects on Beam's file systems, reached cheaply enough for thousands of small ones."""

import io
import re
from typing import Any

from gramsift.transforms.core import files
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


def reach(folder: str, beam_args: list[str]) -> None:
    """Refuses a URL that cannot be listed. Beam's options, which may say how to reach it, hold from here on."""
    if files.is_local(folder):
        return
    from apache_beam.io.filesystems import FileSystems
    from apache_beam.options.pipeline_options import PipelineOptions

    refuse_password(folder)
    if beam_args:
        FileSystems.set_options(PipelineOptions(beam_args))
    try:
        match(files.join(folder, "manifest.json*"))
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {cause_of(error)}") from None


def delete_all(paths: list[str]) -> None:
    """A store gets one call, since each costs Beam a new client."""
    if paths and not files.is_local(paths[0]):
        _file_system(paths[0]).delete(paths)
        return
    for path in paths:
        files.delete(path)


def move_all(sources: list[str], targets: list[str]) -> None:
    if sources and not files.is_local(sources[0]):
        _file_system(sources[0]).rename(sources, targets)
        return
    for source, target in zip(sources, targets, strict=True):
        files.move(source, target)


def refuse_password(url: str) -> None:
    if re.match(r"[^/]*://[^/]*:[^/]*@", url):
        raise InputError("A URL holds a password. Give credentials through the environment instead.")


def cause_of(error: OSError) -> str:
    """Beam wraps a store's answer in an account of its own."""
    return str(next(iter((getattr(error, "exception_details", None) or {}).values()), error))


def is_refusal(error: BaseException) -> bool:
    """Whether a store's client raised it. Those of Beam's clients are not OSErrors."""
    return type(error).__module__.startswith(("apache_beam.io.", "botocore.", "google.api_core."))


def _file_system(path: str) -> Any:
    from apache_beam.io.filesystems import FileSystems
    from apache_beam.options.pipeline_options import PipelineOptions
    from apache_beam.options.value_provider import RuntimeValueProvider

    if path.startswith("s3://"):
        require_extra("boto3", "s3", "An s3:// URL")
    if not (FileSystems._pipeline_options or RuntimeValueProvider.runtime_options):
        FileSystems.set_options(PipelineOptions([]))  # outside a pipeline there are none, and S3 needs some
    try:
        return FileSystems.get_filesystem(path)
    except ValueError:
        raise InputError(
            f"Beam has no file system for {path.partition('://')[0]}:// here. It has s3://, gs://, azfs:// and "
            "hdfs://, each with an extra such as 'apache-beam[gcp]'. Give a local path without a scheme."
        ) from None


def _s3(path: str) -> Any:
    if not path.startswith("s3://"):
        return None
    _file_system(path)  # checks the extra, and that there are options
    return files.s3_client(path)
