"""Tells a file's format from its name and its first bytes."""

import codecs
import re

from gramsift.pipeline.input import streams
from gramsift.pipeline.input.format_table import FORMATS
from gramsift.pipeline.input.listing import InputFile
from gramsift.pipeline.input.options import InputOptions
from gramsift.pipeline.input.reader import Wanted
from gramsift.pipeline.tfrecord import framing
from gramsift.transforms.core.errors import InputError

_EXTENSION = re.compile(r"\.(\w+?)(-\d+-of-\d+)?(\.(gz|gzip|bz2|zst|zstd))?$")
_BY_EXTENSION = {extension: name for name, format in FORMATS.items() for extension in format.extensions}
_BY_START = {start: name for name, format in FORMATS.items() for start in format.starts}


def format_of(file: InputFile, options: InputOptions) -> tuple[str | None, str | None]:
    """The file's format, or None if it is empty, and its compression."""
    if not file.size:
        return None, None
    with streams.blaming(file.path):
        compression = streams.compression_of(file.path)
        extension = found[1] if (found := _EXTENSION.search(file.path.lower())) else ""
        if format := options.format or _BY_EXTENSION.get(extension):
            return format, compression
        with streams.open_decoded(file.path, compression, options.encoding) as stream:
            head = stream.read(64).removeprefix(codecs.BOM_UTF8)
    if not head:
        return None, compression
    if framing.starts_with_record(head):
        return "tfrecord", compression
    if format := next((format for start, format in _BY_START.items() if head.lstrip().startswith(start)), None):
        return format, compression
    if options.delimiter or options.columns:
        return "csv", compression
    if extension == "txt":
        return "text", compression
    raise InputError(
        f"Cannot tell the format of {file.path}. Name it with --format ({', '.join(FORMATS)}), "
        "or leave the file out with a glob such as 'data/*.csv'."
    )


def common_format(files: list[InputFile], formats: list[str | None], wanted: Wanted) -> str:
    examples = {format: file.path for file, format in zip(files, formats, strict=True) if format}
    if len(examples) > 1:
        mixed = ", ".join(f"{path} is {format}" for format, path in examples.items())
        raise InputError(f"The input mixes formats: {mixed}. Choose the files with a glob, or pass --format.")
    format = next(iter(examples), "text")
    folders = {file.path.rpartition("/")[0] for file in files}
    if format != "text" or len(folders) == 1 or any(file.path_values() for file in files):
        return format
    if wanted.label in wanted.required:  # only the folders' names can be the labels
        return "folders"
    raise InputError(
        "The input is text files in several folders. Pass --format text if each line is a row, "
        "or --format folders if each file is one."
    )
