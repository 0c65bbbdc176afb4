import pytest


@pytest.fixture(autouse=True)
def maven_settings(tmp_path, monkeypatch):
    """Gives each test a home of its own, whose mirror is an empty folder, so that none can reach a real repository."""
    for name in ("HOME", "MAVEN_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def write(*mirrors, servers="", path=tmp_path / "HOME/.m2/settings.xml"):
        listed = "".join(f"<mirror><id>m</id><mirrorOf>{of}</mirrorOf><url>{url}</url></mirror>" for of, url in mirrors)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            '<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">'
            f"<mirrors>{listed}</mirrors><servers>{servers}</servers></settings>"
        )
        return path

    write(("*", (tmp_path / "empty").as_uri()))
    return write
