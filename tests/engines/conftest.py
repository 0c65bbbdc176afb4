import os
from pathlib import Path
from typing import NamedTuple

import pytest

from gramsift.runners.choice import check_runner
from gramsift.runners.config import load_runner
from gramsift.runners.launching import launch

PROGRAMS = Path(os.environ.get("GRAMSIFT_ENGINE_BIN") or Path(__file__).parents[2] / "build" / "engines")
ENGINES = os.environ.get("GRAMSIFT_ENGINES", "spark flink prism").split()
OURS = [name for name in ENGINES if name in ("spark", "flink")]


class Engine(NamedTuple):
    name: str
    args: list[str]
    programs: Path = PROGRAMS

    def launch(self, *args, say=print):
        config, args = load_runner(self.name), [*self.args, *args]
        check_runner(config, [], args)
        return launch(config, 2, 2 << 30, args, say)


@pytest.fixture(autouse=True)
def own_network_and_folder(tmp_path, monkeypatch):
    if not os.environ.get("GRAMSIFT_MAY_LISTEN"):
        pytest.fail("Run these tests with tests/engines/run.sh, which keeps the engines off the network.")
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr("tempfile.tempdir", None)


def named(request):
    return Engine(request.param, [f"--prism_location={PROGRAMS / 'prism'}"] if request.param == "prism" else [])


engine = pytest.fixture(named, params=ENGINES, name="engine")
our_engine = pytest.fixture(named, params=OURS, name="our_engine")
job_server = pytest.fixture(named, params=[name for name in ENGINES if name not in OURS], name="job_server")
