"""The job-server jar that matches the installed Beam: found, fetched, verified and cached."""

import hashlib
import http.client
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import filelock

from gramsift.runners import java
from gramsift.runners.flags import Flags
from gramsift.runners.job_server import maven
from gramsift.transforms.core import files
from gramsift.transforms.core.errors import InputError, JobError

_SAY_EVERY_MB = 50


class Jar:
    """The jar for a job on Flink or Spark. `path` is where it is, or will be once fetched."""

    def __init__(self, flags: Flags) -> None:
        from apache_beam.version import __version__

        engine_version = getattr(flags.values, f"{flags.job_server}_version")
        self._artifact, self._version = f"beam-runners-{flags.job_server}-{engine_version}-job-server", __version__
        self._name = f"{self._artifact}-{self._version}.jar"
        self._extra = flags.job_server
        self._flag = f"{flags.job_server}_job_server_jar"
        self._named = getattr(flags.values, self._flag)
        cache = Path(flags.values.jar_cache_dir or java.jar_cache())
        self.path = Path(self._named or cache / self._name).absolute()
        self._checksum = Path(f"{self.path}.sha1")

    def is_ready(self) -> bool:
        """Whether a sound jar is at `path`. One that the user named is never replaced, so its fault is an error."""
        if not self._named:
            if not (self.path.is_file() and self._checksum.is_file()):
                return False
            with self.path.open("rb") as stream:
                return hashlib.file_digest(stream, "sha1").hexdigest().encode() == self._checksum.read_bytes()
        if re.fullmatch(r"beam-runners-.+-job-server-[\d.]+\.jar", self.path.name) and self.path.name != self._name:
            raise InputError(f"--{self._flag}: {self.path} is for another Beam or engine. This job needs {self._name}.")
        try:
            with zipfile.ZipFile(self.path) as archive:
                archive.getinfo("META-INF/MANIFEST.MF")
                if damaged := archive.testzip():
                    raise zipfile.BadZipFile(f"wrong checksum for {damaged!r}")
        except OSError as error:
            raise InputError(f"--{self._flag}: cannot read {self._named!r}: {error.strerror}.") from None
        except (zipfile.BadZipFile, zlib.error, KeyError, EOFError) as error:
            raise InputError(f"--{self._flag}: {self.path} is damaged, or no jar ({error}). Copy it again.") from None
        return True

    def obtain(self, say: Callable[[str], None]) -> Path:
        if self.is_ready():
            return self.path
        from apache_beam.utils.subprocess_server import JavaJarServer as Beam

        repository = maven.central(Beam.MAVEN_CENTRAL_REPOSITORY)
        url = Beam.path_to_maven_jar(self._artifact, Beam.BEAM_GROUP_ID, self._version, repository.url)
        say(f"The cached {self._name} is damaged. Fetching {url}" if self.path.exists() else f"Fetching {url}")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(f"{self.path}.lock"):
                if not self.is_ready():  # another job may have held the lock
                    self._download(repository, url, say)
        except (OSError, http.client.HTTPException) as error:
            raise JobError(
                f"Cannot fetch {url}: {error}. With the {self._extra!r} extra, --runner {self._extra} needs no job "
                f"server. In a gramsift checkout, run: pip install '.[{self._extra}]'. Or set a mirror in Maven's "
                f"settings.xml, or run `gramsift fetch` on another machine, copy the jar here and add: "
                f"-- --{self._flag}=PATH"
            ) from None
        return self.path

    def _download(self, repository: maven.Repository, url: str, say: Callable[[str], None]) -> None:
        with repository.open(f"{url}.sha1") as reply:  # the one checksum that every Maven repository has
            expected = reply.read(1024).strip()[:40].lower()
        digest, megabytes = hashlib.sha1(), 0
        with repository.open(url) as reply, files.create(str(self.path)) as stream:
            while chunk := reply.read(1 << 20):
                digest.update(chunk)
                stream.write(chunk)
                megabytes += 1
                if megabytes % _SAY_EVERY_MB == 0:
                    say(f"Fetched {megabytes} MiB")
            if digest.hexdigest().encode() != expected:
                raise JobError(f"{url} arrived damaged: it does not match its published checksum. Nothing was kept.")
        files.write_bytes(str(self._checksum), expected)
