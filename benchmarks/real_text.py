"""Builds a corpus of real text from Debian 12's packages: dictionaries, manuals and, to pass 10M rows, source code.

A row is a line that holds a letter, and its label is where it came from. No file is read twice. It needs `apt-get`,
with its lists up to date, and installs nothing.
"""

import argparse
import gzip
import hashlib
import io
import re
import subprocess
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

# Each package's files of text. The label is the package, with the pattern's group if it has one.
SOURCES = {
    "dict-gcide": r"\.dict\.dz$",
    "dict-wn": r"\.dict\.dz$",
    "dict-foldoc": r"\.dict\.dz$",
    "dict-jargon": r"\.dict\.dz$",
    "linux-doc-6.1": r"/Documentation/.*\.rst\.gz$",
    "manpages-dev": r"/man/.*\.gz$",
    "perl-doc": r"\.pod$",
    "python3.11-doc": r"\.rst\.txt$",
    "golang-1.19-src": r"/src/([^/]+)/.*\.go$",
    "libboost1.81-dev": r"/boost/([^/]+)/.*\.[hi]pp$",
    "openjdk-17-source": r"/src\.zip/([^/]+)/.*\.java$",
    "rust-src": r"/rustc-[^/]+/([^/]+)/.*\.rs$",
}
_ROWS_PER_FILE = 2_500_000


def _files(package: str) -> Iterator[tuple[str, bytes]]:
    """The name and the bytes of each of its files, also of those in a zip archive."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["apt-get", "download", "-qq", "-o", "APT::Sandbox::User=root", package], cwd=folder, check=True)
        command = ["dpkg-deb", "--fsys-tarfile", *Path(folder).glob("*.deb")]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as dpkg, tarfile.open(None, "r|", dpkg.stdout) as tar:
            for member in filter(tarfile.TarInfo.isfile, tar):
                data = tar.extractfile(member).read()
                if member.name.endswith("/src.zip"):
                    archive = zipfile.ZipFile(io.BytesIO(data))
                    yield from ((f"{member.name}/{name}", archive.read(name)) for name in archive.namelist())
                else:
                    yield member.name, data


def _texts(package: str) -> Iterator[tuple[str, bytes]]:
    for name, data in _files(package):
        if found := re.search(SOURCES[package], name):
            yield "/".join([package, *found.groups()]), gzip.decompress(data) if name.endswith(("gz", "dz")) else data


def _rows() -> Iterator[pa.Table]:
    seen = set()
    for package in SOURCES:
        for label, data in _texts(package):
            if (digest := hashlib.sha256(data).digest()) not in seen:
                seen.add(digest)
                lines = pc.ascii_trim_whitespace(pa.array(data.decode(errors="replace").split("\n")))
                lines = lines.filter(pc.match_substring_regex(lines, "[A-Za-z]"))
                yield pa.table({"description": lines, "label": pa.repeat(label, len(lines))})


def real_corpus(folder: Path) -> Path:
    """The corpus's folder below `folder`, made unless it is there."""
    path = folder / "real-text"
    if not (path / "_SUCCESS").exists():
        path.mkdir(parents=True, exist_ok=True)
        rows = pa.concat_tables(_rows())
        for number, first in enumerate(range(0, len(rows), _ROWS_PER_FILE)):
            part = rows.slice(first, _ROWS_PER_FILE).combine_chunks()
            pq.write_table(part, path / f"part-{number:05}.parquet", row_group_size=65_536)
        (path / "_SUCCESS").touch()
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    print(real_corpus(parser.parse_args().folder))
