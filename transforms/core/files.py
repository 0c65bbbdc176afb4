"""Files on the local disk or in a store, which is reached through Arrow's file systems. A failure is an OSError."""

import argparse
import contextlib
import datetime
import functools
import getpass
import os
import re
import shutil
import stat
import sys
import urllib.parse
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple

from gramsift.transforms.core.errors import InputError

# Beam's options that say how to reach a store. Those that this process was given last are in `_given`.
_AWS = ("access_key_id", "secret_access_key", "session_token", "endpoint_url", "region_name", "verify")
_SWITCHES = ("s3_disable_ssl", "aws_disable_ssl", "no_auth", "hdfs_full_urls")
_OPTIONS = (*(f"{group}_{name}" for group in ("s3", "aws") for name in _AWS), *_SWITCHES, "project")
_OPTIONS += ("azure_connection_string", "blob_service_endpoint", "azure_managed_identity_client_id")
_OPTIONS += ("impersonate_service_account", "hdfs_host", "hdfs_port", "hdfs_user")
_VARIABLES = ("AWS_", "AZURE_", "GOOGLE_", "STORAGE_EMULATOR_HOST", "HADOOP_USER_NAME")
_given: dict[str, Any] = {}


class Entry(NamedTuple):
    path: str
    size: int | None  # None for a folder
    modified: float


def use_options(options: Mapping[str, Any]) -> None:
    _given.update({name: options[name] for name in _OPTIONS if options.get(name)})


@contextlib.contextmanager
def using_flags(beam_args: Sequence[str]) -> Iterator[None]:
    parser, before = argparse.ArgumentParser(add_help=False, allow_abbrev=False), dict(_given)
    for name in _OPTIONS:
        parser.add_argument(f"--{name}", nargs="?", const=name in _SWITCHES)
    use_options(vars(parser.parse_known_args(beam_args)[0]))
    try:
        yield
    finally:
        _given.clear()
        _given.update(before)


def is_local(path: str) -> bool:
    return "://" not in path or not re.match(r"[a-zA-Z][-a-zA-Z0-9+.]*://", path)


def refuse_password(url: str) -> None:
    if re.match(r"[^/]*://[^/]*:[^/]*@", url):
        raise InputError("A URL holds a password. Give credentials through the environment instead.")


def _remote(url: str) -> tuple[Any, str]:
    """The file system, and the URL's path within it. On a Beam worker, the pipeline's options count too."""
    refuse_password(url)
    beam = sys.modules.get("apache_beam.options.value_provider")
    on_worker = (beam and beam.RuntimeValueProvider.runtime_options) or {}
    settings = {name: on_worker[name] for name in _OPTIONS if on_worker.get(name)} | _given
    settings |= {name: value for name, value in os.environ.items() if name.startswith(_VARIABLES)}
    scheme, _, path = url.rstrip("/").partition("://")
    first, _, rest = path.partition("/")
    if scheme == "hdfs":  # as in Beam, a URL names no host where the options do
        path = f"/{path.lstrip('/')}" if "hdfs_host" in settings and "hdfs_full_urls" not in settings else f"/{rest}"
    store = _store(scheme, first, frozenset(settings.items()), os.getpid())
    return store, rest if scheme == "azfs" else path


@functools.lru_cache(maxsize=16)
def _store(scheme: str, host: str, settings: frozenset[tuple[str, Any]], process: int) -> Any:
    import fsspec
    from pyarrow import fs

    get = dict(settings).get
    if scheme == "s3":
        key, secret, token, endpoint, region, verify = (get(f"s3_{name}") or get(f"aws_{name}") for name in _AWS)
        endpoint = endpoint or get("AWS_ENDPOINT_URL_S3") or get("AWS_ENDPOINT_URL")
        how = {"access_key": key, "secret_key": secret, "session_token": token, "endpoint_override": endpoint}
        how |= {"tls_ca_file_path": verify} if verify else {}
        how |= {"scheme": "http"} if get("s3_disable_ssl") or get("aws_disable_ssl") else {}
        return fs.S3FileSystem(region=region or (None if endpoint else fs.resolve_s3_region(host)), **how)
    if scheme == "gs":
        emulator = urllib.parse.urlsplit(get("STORAGE_EMULATOR_HOST", ""))
        how = {"endpoint_override": emulator.netloc, "scheme": emulator.scheme} if emulator.netloc else {}
        how |= {"anonymous": bool(how or get("no_auth")), "target_service_account": get("impersonate_service_account")}
        return fs.GcsFileSystem(project_id=get("project"), retry_time_limit=datetime.timedelta(seconds=30), **how)
    if scheme == "azfs":
        text = get("azure_connection_string") or get("AZURE_STORAGE_CONNECTION_STRING", "")
        parts = dict(part.split("=", 1) for part in text.split(";") if "=" in part)
        how = {"account_key": parts.get("AccountKey"), "sas_token": parts.get("SharedAccessSignature")}
        how |= {} if parts else {"client_id": get("azure_managed_identity_client_id")}
        default = f"https://{host}.blob.{parts.get('EndpointSuffix', 'core.windows.net')}"
        endpoint = urllib.parse.urlsplit(parts.get("BlobEndpoint") or get("blob_service_endpoint") or default)
        for kind in ("blob", "dfs"):  # Arrow puts the account before an authority that starts with a dot
            how |= {f"{kind}_storage_authority": endpoint.netloc.removeprefix(host).replace(".blob.", f".{kind}.")}
            how |= {f"{kind}_storage_scheme": endpoint.scheme}
        return fs.AzureFileSystem(host, **{name: value for name, value in how.items() if value})
    try:
        name, _, port = host.partition(":")
        web = {"host": get("hdfs_host", name), "port": int(get("hdfs_port", port or 9870)) if scheme == "hdfs" else 0}
        web |= {"user": get("hdfs_user") or get("HADOOP_USER_NAME") or getpass.getuser()}
        how = {"protocol": "webhdfs", **web} if scheme == "hdfs" else {"protocol": scheme}
        return fs.PyFileSystem(fs.FSSpecHandler(fsspec.filesystem(**how)))
    except (ValueError, ImportError) as error:
        raise InputError(f"Cannot reach {scheme}://{host}: {error}") from None


def join(folder: str, *names: str) -> str:
    return os.path.join(folder, *names) if is_local(folder) else "/".join([folder.rstrip("/"), *names])


def absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path)) if is_local(path) else path.rstrip("/")


def _entry(url: str, info: Any) -> Entry:
    """A listing can give milliseconds where one object's status does not."""
    if info.is_file and url.startswith("hdfs://"):  # fsspec has its time under a name that Arrow does not know
        return Entry(url, info.size, _remote(url)[0].handler.fs.info(info.path)["modificationTime"] // 1000)
    return Entry(url, info.size if info.is_file else None, (info.mtime_ns or 0) // 10**9)


def status(path: str) -> Entry | None:
    if is_local(path):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            found = os.stat(path)
            return Entry(path, None if stat.S_ISDIR(found.st_mode) else found.st_size, found.st_mtime)
        return None
    store, inner = _remote(path)
    if (info := store.get_file_info(inner)).type.name != "NotFound":
        return _entry(path, info)
    return (
        Entry(path, None, 0) if path.startswith("azfs://") and entries(path) else None
    )  # Arrow misses `a` beside `a-b`


def exists(path: str) -> bool:
    return status(path) is not None


def size(path: str) -> int | None:
    return found.size if (found := status(path)) else None


def entries(folder: str) -> list[Entry]:
    """Every file below a store's folder, if it is there. Stores differ on what they list of one level alone."""
    from pyarrow import fs

    store, inner = _remote(folder)
    found = []
    with contextlib.suppress(NotADirectoryError):
        found = store.get_file_info(fs.FileSelector(inner, allow_not_found=True, recursive=True))
    return [
        _entry(join(folder, name), info)
        for info in found
        if info.is_file and (name := info.path[len(inner) :].strip("/"))
    ]


def list_files(folder: str) -> list[str]:
    """Every file below `folder`, relative to it and sorted."""
    if is_local(folder):
        found = [os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names]
    else:
        found = [entry.path for entry in entries(folder)]
    return sorted(path.removeprefix(join(folder, "")) for path in found)


def open_file(path: str) -> Any:
    """A seekable stream of the stored bytes, never decompressed. From a store, it fetches only what is read."""
    return open(path, "rb") if is_local(path) else (found := _remote(path))[0].open_input_file(found[1])


def read_bytes(path: str) -> bytes:
    with open_file(path) as stream:
        return stream.read()  # type: ignore[no-any-return]


@contextlib.contextmanager
def create(path: str) -> Iterator[BinaryIO]:
    """A stream to write. The file appears under its name only once it is whole, also when tasks are retried."""
    temporary = f"{path}.{uuid.uuid4().hex}.partial"
    try:
        if is_local(path):
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        store, inner = (None, temporary) if is_local(path) else _remote(temporary)
        with store.open_output_stream(inner, compression=None) if store else open(inner, "wb") as stream:
            yield stream
        move(temporary, path)
    except BaseException as error:
        if isinstance(error, OSError) and error.errno and not error.filename:
            error.filename = path  # a failed write does not say which disk is full
        with contextlib.suppress(OSError):
            delete(temporary)
        raise


def write_bytes(path: str, data: bytes) -> None:
    with create(path) as stream:
        stream.write(data)


def move(source: str, target: str) -> None:
    if is_local(source):
        os.makedirs(os.path.dirname(target) or ".", exist_ok=True)
        return os.replace(source, target)
    (store, old), (_, new) = _remote(source), _remote(target)
    if source.startswith("hdfs://"):  # it has real folders, and renames onto nothing that exists
        store.create_dir(os.path.dirname(new))
        delete(target)
    if source.startswith("azfs://"):  # most accounts cannot rename
        store.copy_file(old, new)
    return store.delete_file(old) if source.startswith("azfs://") else store.move(old, new)  # type: ignore[no-any-return]


def delete(path: str) -> None:
    """Deletes a file, or a folder with all that is in it, if it is there."""
    if (found := status(path)) and is_local(path):
        shutil.rmtree(path, ignore_errors=True) if found.size is None else os.remove(path)
    elif found:
        store, inner = _remote(path)
        with contextlib.suppress(FileNotFoundError):  # on GCS, a folder's own marker goes last, and may never have been
            store.delete_dir(inner) if found.size is None else store.delete_file(inner)
