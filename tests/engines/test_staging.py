"""Our wheel reaches a worker that lacks it, as it must on Dataflow and in containers."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import apache_beam as beam
import pytest
from apache_beam.testing.util import assert_that, equal_to

pytestmark = pytest.mark.engine

ROOT = Path(__file__).parents[2]
# Prism puts quotes around the worker's id, which Beam's own boot program takes as part of it.
BOOT = """#!/bin/sh
id=$(printf %s "$1" | tr -d "'")
shift
cd "{folder}"  # it writes a file into its working folder
exec "{programs}/container" --semi_persist_dir="{folder}/staged" "$id" "$@"
"""


def built_wheel(folder):
    for name in ("gramsift", "transforms", "pipeline", "runners", "configs"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "README.md"):
        shutil.copy(ROOT / name, folder)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", folder], check=True)
    return next(folder.glob("dist/*.whl"))


def environment_without_gramsift(folder):
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if "gramsift" not in package.name and package.name != "__pycache__":
            (packages / package.name).symlink_to(package)
    assert subprocess.run([folder / "bin/python", "-c", "import gramsift"], cwd=folder).returncode
    return packages


def test_extra_package_installs_gramsift_on_a_worker(job_server, tmp_path):
    wheel, packages = built_wheel(tmp_path / "source"), environment_without_gramsift(tmp_path / "worker")
    boot = tmp_path / "boot"
    boot.write_text(BOOT.format(programs=job_server.programs, folder=tmp_path))
    boot.chmod(0o755)
    variables = {
        "PATH": f"{tmp_path}/worker/bin:/usr/bin:/bin",
        "RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT": "1",
        "PIP_NO_INDEX": "1",
    }

    def folder_of_configs(_):
        from gramsift.runners import config

        return str(config.SHIPPED), config.load_runner("direct").runner

    process = json.dumps({"command": str(boot), "env": variables})
    args = ["--environment_type=PROCESS", f"--environment_config={process}", f"--extra_package={wheel}"]
    with job_server.launch(*args) as options, beam.Pipeline(options=options) as pipeline:
        found = pipeline | beam.Create([0]) | beam.Map(folder_of_configs)
        assert_that(found, equal_to([(str(packages / "gramsift/configs"), "FnApiRunner")]))
