"""Installs the package as a user would, outside the checkout, and runs the main job."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]


def run(*command, **how):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, env=environment, **how)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working files as a repository of their own, so that a build leaves nothing in the checkout."""
    copy = tmp_path_factory.mktemp("repository")
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    for name in ("gramsift", "transforms", "pipeline", "runners", "configs", "tests"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "--no-verify", "--message", "All"]):
        run(*git, *step, cwd=copy)
    return copy


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_the_main_job(repository, tmp_path, source):
    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env/bin/python"
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    # The dependencies are borrowed. Python reads no .pth file there, so the editable install stays out of sight.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib") + "\n")
    requirement = f"git+{repository.as_uri()}"
    if source == "wheel":  # by way of a source distribution, as `build` does by default
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", repository)
        (requirement,) = tmp_path.glob("dist/*.whl")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    run(python, "-m", "pip", "install", *offline, requirement, cwd=tmp_path)

    assert sorted(path.name.partition("-")[0] for path in packages.iterdir()) == ["dependencies.pth", *["gramsift"] * 2]
    installed = set(os.listdir(packages / "gramsift")) - {"__pycache__"}
    assert installed == {"__init__.py", "py.typed", "configs", "pipeline", "runners", "transforms"}
    for own in ("pipeline", "transforms"):  # a user's project has such folders
        (tmp_path / own).mkdir()
        (tmp_path / own / "__init__.py").write_text("raise ImportError")
    where = run(python, "-c", "import gramsift.pipeline as p; print(p.__file__)", cwd=tmp_path)
    assert where.startswith(str(packages))
    job = ["--input", ROOT / "examples/tickets.csv", "--text", "message", "--label", "topic", "--top-k", "200"]
    run(tmp_path / "env/bin/gramsift", "run", *job, "--output", "out", cwd=tmp_path)
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    assert (manifest["rows"]["written"], manifest["columns"]["message"]["size"]) == (1500, 200)
