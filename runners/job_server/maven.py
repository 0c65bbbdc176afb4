"""The repository that stands for Maven Central under the user's Maven settings."""

import base64
import dataclasses
import os
import re
import shutil
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from gramsift.transforms.core.errors import InputError

_SILENCE_SECONDS = 30


@dataclasses.dataclass(frozen=True)
class Repository:
    url: str
    login: str | None = dataclasses.field(default=None, repr=False)

    def open(self, url: str) -> Any:
        request = urllib.request.Request(url)
        if self.login:  # a redirect may lead to another host, which must not see it
            request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(self.login.encode()).decode()}")
        return urllib.request.urlopen(request, timeout=_SILENCE_SECONDS)


def central(default_url: str) -> Repository:
    """As in Maven, a mirror of `central` by name comes before one by pattern, and the user's before the machine's."""
    settings = [_read(path) for path in _settings_files() if path.is_file()]
    mirrors = [mirror for root in settings for mirror in root.iterfind("{*}mirrors/{*}mirror") if _covers(mirror)]
    if not mirrors:
        return Repository(default_url)
    mirror = min(mirrors, key=lambda one: _text(one, "mirrorOf") != "central")
    name, url = _text(mirror, "id"), urllib.parse.urlsplit(_text(mirror, "url").rstrip("/"))
    if _text(mirror, "blocked") == "true" or url.scheme not in ("http", "https", "file"):
        raise InputError(f"The mirror {name!r} in Maven's settings.xml is blocked, or has no http, https or file URL.")
    in_url, _, host = url.netloc.rpartition("@")
    servers = [server for root in settings for server in root.iterfind("{*}servers/{*}server")]
    logins = [f"{_text(one, 'username')}:{_text(one, 'password')}" for one in servers if _text(one, "id") == name]
    login = logins[0] if logins else urllib.parse.unquote(in_url)
    if re.search(r":\{.+}$", login):
        raise InputError(f"The password of {name!r} in Maven's settings.xml is encrypted. Use ${{env.NAME}} instead.")
    return Repository(url._replace(netloc=host).geturl(), login)


def _settings_files() -> list[Path]:
    found = [Path.home() / ".m2" / "settings.xml"]
    if home := os.environ.get("MAVEN_HOME"):
        found.append(Path(home, "conf", "settings.xml"))
    elif mvn := shutil.which("mvn"):
        found.append(Path(mvn).resolve().parent.parent / "conf" / "settings.xml")
    return found


def _read(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.parse(path).getroot()
    except (OSError, ElementTree.ParseError) as error:
        raise InputError(f"Cannot read Maven's settings in {path}: {error}") from None


def _text(element: ElementTree.Element, name: str) -> str:
    text = element.findtext("{*}" + name, "").strip().replace("${user.home}", str(Path.home()))
    return re.sub(r"\$\{env\.(\w+)}", lambda found: os.environ.get(found[1], found[0]), text)


def _covers(mirror: ElementTree.Element) -> bool:
    patterns = {pattern.strip() for pattern in _text(mirror, "mirrorOf").split(",")}
    return "!central" not in patterns and not patterns.isdisjoint({"central", "*", "external:*"})
