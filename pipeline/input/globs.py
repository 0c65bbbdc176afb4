"""Finds the files that a path, a folder or a glob names. It means the same on the local disk and in every store."""

import fnmatch
import os
import re
from collections.abc import Iterator

from gramsift.transforms.core import files
from gramsift.transforms.core.files import Entry

# What Hadoop, Spark, Beam, macOS, Office and Windows leave beside the data. `_key=value` is a partition.
NOT_DATA = re.compile(r"^(\.|_[^=]*$|~\$|beam-temp-|Thumbs\.db$|desktop\.ini$)|(\.partial|_\$folder\$)$")
_WILDCARD = re.compile(r"[*?\[]")


def matching_files(pattern: str) -> list[Entry]:
    """A folder stands for all the data below it, and `**` for any number of folders, also none."""
    if found := files.status(pattern) if files.is_local(pattern) or not re.search(r"[*?]", pattern) else None:
        return list(_below(found))
    parts = pattern.rstrip("/").split("/")
    first = next((index for index, part in enumerate(parts) if _WILDCARD.search(part)), None)
    if first is None:
        return []
    start = "/".join(parts[:first]) or "/" * bool(first)
    if not files.is_local(start):
        return [
            each for each in files.entries(start) if _is_match(each.path[len(start) + 1 :].split("/"), parts[first:])
        ]
    return list(dict.fromkeys(_matches(Entry(start, None, 0), parts[first:], ())))


def _is_match(names: list[str], parts: list[str]) -> bool:
    """As `_matches`, for the path of one file in a store."""
    if not parts or parts == ["**"]:
        return not any(map(NOT_DATA.search, names))
    if not names:
        return False
    if parts[0] == "**":
        return _is_match(names, parts[1:]) or (not NOT_DATA.search(names[0]) and _is_match(names[1:], parts))
    return (
        _may_match(names[0], parts[0]) and fnmatch.fnmatchcase(names[0], parts[0]) and _is_match(names[1:], parts[1:])
    )


def _may_match(name: str, part: str) -> bool:
    """A name that would be left out is kept where the pattern spells it, as in `_raw*/a.csv`."""
    return not NOT_DATA.search(name) or bool(NOT_DATA.search(part))


def _children(folder: str) -> list[Entry]:
    paths = [os.path.join(folder, name) for name in (os.listdir(folder or ".") if os.path.isdir(folder or ".") else ())]
    # A link to nothing stands for a file that is missing, which is an error once it is read.
    return [files.status(path) or Entry(path, 0, 0) for path in paths]


def _name(entry: Entry) -> str:
    return entry.path.rstrip("/").rpartition("/")[2]


def _is_loop(folder: str, above: tuple[str, ...]) -> bool:
    return os.path.realpath(folder) in above


def _below(entry: Entry, above: tuple[str, ...] = ()) -> Iterator[Entry]:
    if entry.size is not None:
        yield entry
    elif not files.is_local(entry.path):  # one listing, where a request for each folder would be slow
        for each in files.entries(entry.path):
            if not any(map(NOT_DATA.search, each.path[len(entry.path) :].split("/"))):
                yield each
    elif not _is_loop(entry.path, above):
        for child in _children(entry.path):
            if not NOT_DATA.search(_name(child)):
                yield from _below(child, (*above, os.path.realpath(entry.path)))


def _matches(entry: Entry, parts: list[str], above: tuple[str, ...]) -> Iterator[Entry]:
    """`above` has the real paths of the folders that `**` has come through."""
    if not parts or parts == ["**"]:
        yield from _below(entry)
        return
    if entry.size is not None or _is_loop(entry.path, above):
        return
    part, *rest = parts
    if part == "**":
        yield from _matches(entry, rest, ())
    for child in _children(entry.path):
        if not _may_match(_name(child), part):
            continue
        if part == "**":
            yield from _matches(child, parts, (*above, os.path.realpath(entry.path)))
        elif fnmatch.fnmatchcase(_name(child), part):
            yield from _matches(child, rest, ())
