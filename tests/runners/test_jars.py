"""The jars here are small archives with no engine in them."""

import hashlib
import io
import zipfile

import apache_beam as beam
import pytest
from apache_beam.utils.subprocess_server import JavaJarServer
from runner_rigs import dead_address, http_server

from gramsift.runners.config import load_runner
from gramsift.runners.diagnosis import doctor, fetch_jar
from gramsift.runners.job_server import maven, server
from gramsift.runners.launching import launch
from gramsift.transforms.core.errors import InputError, JobError

NAME = f"beam-runners-flink-1.20-job-server-{beam.__version__}.jar"
PATH = f"/org/apache/beam/beam-runners-flink-1.20-job-server/{beam.__version__}/{NAME}"


def small_jar():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("META-INF/MANIFEST.MF", "Manifest-Version: 1.0\nMain-Class: Absent\n")
        archive.writestr("payload", "0123456789")
    return buffer.getvalue()


JAR = small_jar()


def published(path=PATH):
    return {path: JAR, f"{path}.sha1": f"{hashlib.sha1(JAR).hexdigest()}  some.jar\n".encode()}


def jar_finding():
    return next(finding for finding in doctor("beam-flink") if finding.subject == "jar")


def test_a_jar_is_fetched_once_and_again_when_damaged(maven_settings):
    with http_server(published()) as (url, asked):
        maven_settings(("central", url + "/"))
        assert not jar_finding().ok and "gramsift fetch flink" in jar_finding().detail and not asked
        path = fetch_jar("flink", print)
        assert (path.name, path.read_bytes()) == (NAME, JAR)
        assert fetch_jar("flink-cluster", print) == path and len(asked) == 2 and jar_finding().ok

        path.write_bytes(JAR[:-1])
        assert "is damaged" in jar_finding().detail
        said = []
        assert fetch_jar("flink", said.append).read_bytes() == JAR and "damaged" in said[0]


@pytest.mark.parametrize(
    "runner, args, target",
    [("spark", [], "spark:3"), ("flink", [], "flink:1.20"), ("flink", ["--flink_version=2.0"], "flink:2.0")],
)
def test_a_file_repository_serves_the_jar_that_beam_would_ask_for(tmp_path, maven_settings, runner, args, target):
    beams = JavaJarServer.path_to_beam_jar(f":runners:{target}:job-server:shadowJar", maven_repository_url="repo")
    (tmp_path / beams).parent.mkdir(parents=True)
    for path, content in published(beams).items():
        (tmp_path / path).write_bytes(content)
    maven_settings(("*", (tmp_path / "repo").as_uri()))
    path = fetch_jar(runner, print, [*args, f"--jar_cache_dir={tmp_path}/cache"])
    assert (path.parent, path.read_bytes()) == (tmp_path / "cache", JAR)


@pytest.mark.parametrize(
    "pages, message",
    [
        ({**published(), PATH: JAR[:100]}, "arrived damaged"),
        ({**published(), f"{PATH}.sha1": b"<html>Sign in</html>"}, "arrived damaged"),
        ({PATH: JAR}, "404"),
        ({}, "404.*--flink_job_server_jar=PATH"),
    ],
)
def test_a_failed_fetch_keeps_nothing(tmp_path, maven_settings, pages, message):
    with http_server(pages) as (url, _), pytest.raises(JobError, match=message):
        maven_settings(("*", url))
        fetch_jar("flink", print)
    assert {path.suffix for path in (tmp_path / "HOME/.cache/gramsift/jars").iterdir()} <= {".lock"}


@pytest.mark.parametrize("listening, message", [(False, "refused"), (True, "timed out")])
def test_a_dead_mirror_is_named_without_its_password(maven_settings, monkeypatch, listening, message):
    monkeypatch.setattr(maven, "_SILENCE_SECONDS", 0.1)
    with dead_address(listening) as address, pytest.raises(JobError, match=f"{address}.*{message}") as raised:
        maven_settings(("*", f"http://me:secret@{address}"))
        fetch_jar("flink", print)
    assert "secret" not in str(raised.value)


def test_the_login_goes_to_the_mirror_and_not_where_it_redirects(maven_settings, monkeypatch):
    monkeypatch.setenv("TOKEN", "pw")
    login = "<server><id>m</id><username>me</username><password>${env.TOKEN}</password></server>"
    with (
        http_server(published()) as (store, asked_store),
        http_server({path: store + path for path in published()}) as (url, asked),
    ):
        maven_settings(("*", url), servers=login)
        assert fetch_jar("flink", print).read_bytes() == JAR
    assert {login for _, login in asked} == {"Basic bWU6cHc="} and {login for _, login in asked_store} == {None}


@pytest.mark.parametrize(
    "patterns, chosen",
    [
        ([], "default"),
        (["snapshots", "*,!central", "external:http:*"], "default"),
        (["other", "external:*", "*"], "file:///1"),
        (["*", "central"], "file:///1"),
        (["other, central"], "file:///0"),
    ],
)
def test_a_mirror_is_chosen_as_by_maven(maven_settings, patterns, chosen):
    maven_settings(*[(pattern, f"file:///{index}") for index, pattern in enumerate(patterns)])
    assert maven.central("default").url == chosen


def test_the_users_settings_come_before_the_machines(tmp_path, maven_settings):
    maven_settings(("*", "file:///machine"), path=tmp_path / "MAVEN_HOME/conf/settings.xml")
    users = maven_settings(("*", "file:///user"))
    assert maven.central("default").url == "file:///user"
    users.unlink()
    assert maven.central("default").url == "file:///machine"


def test_settings_that_cannot_be_used(maven_settings):
    maven_settings(("*", "file:///m"), servers="<server><id>m</id><password>{COQLCE6DU6G=}</password></server>")
    with pytest.raises(InputError, match="encrypted"):
        maven.central("default")
    settings = maven_settings(("*", "${env.NOT_SET}"))
    with pytest.raises(InputError, match="no http, https or file URL"):
        maven.central("default")
    settings.write_text("<settings>")
    with pytest.raises(InputError, match=r"settings\.xml: no element found"):
        maven.central("default")


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("a.jar", JAR[:-30], "is damaged"),
        ("a.jar", JAR.replace(b"0123456789", b"0123456780"), "wrong checksum for 'payload'"),
        ("a.jar", None, "No such file"),
        ("beam-runners-flink-1.20-job-server-2.50.0.jar", JAR, f"This job needs {NAME}"),
    ],
    ids=["cut off", "flipped byte", "missing", "another Beam"],
)
def test_a_named_jar_that_is_wrong(tmp_path, name, content, message):
    if content:
        (tmp_path / name).write_bytes(content)
    args = [f"--flink_job_server_jar={tmp_path / name}"]
    with pytest.raises(InputError, match=message), launch(load_runner("beam-flink"), 1, 0, args, print):
        pass
    assert not list(tmp_path.glob("gramsift-*"))


@pytest.mark.parametrize("engine, master", [("flink", "--flink-master [local]"), ("spark", "-url local[3]")])
def test_the_job_servers_command(tmp_path, engine, master):
    (tmp_path / "a.jar").write_bytes(JAR)
    flags = load_runner(f"beam-{engine}").flags(
        [f"--{engine}_job_server_jar={tmp_path}/a.jar"], workers=3, memory=4 << 30
    )
    command, address = server.command(flags, tmp_path, print)
    for_java, for_server = " ".join(map(str, command)).split(f" -jar {tmp_path}/a.jar ")
    assert "-Xmx2048m" in for_java and "--add-opens=java.base/java.nio=ALL-UNNAMED" in for_java
    assert master in for_server and "--expansion-port -1" in for_server
    assert f"--job-port {address.removeprefix('localhost:')}" in for_server


@pytest.mark.parametrize("engine", ["flink", "spark"])
def test_java_that_exits_at_the_start_gives_its_reason(tmp_path, engine):
    (tmp_path / "a.jar").write_bytes(JAR)
    args, said = [f"--{engine}_job_server_jar={tmp_path}/a.jar"], []
    with (
        pytest.raises(JobError, match=r"status 1 as it started: java.lang.ClassNotFoundException: Absent$"),
        launch(load_runner(f"beam-{engine}"), 1, 0, args, said.append),
    ):
        pass
    (log,) = tmp_path.glob("gramsift-*")
    assert said[-1] == f"The engine's log is in {log}" and "Could not find or load main class" in log.read_text()


def test_only_flink_and_spark_have_jars():
    with pytest.raises(InputError, match="needs no jar"):
        fetch_jar("direct", print)
