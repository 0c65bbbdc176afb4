import os
from pathlib import Path
from typing import NamedTuple

import pytest

from gramsift.runners.config import load_runner
from gramsift.runners.launching import launch

PROGRAMS = Path(os.environ.get("GRAMSIFT_ENGINE_BIN") or Path(__file__).parents[2] / "build" / "engines")


class Engine(NamedTuple):
    name: str
    args: list[str]
    programs: Path = PROGRAMS

    def launch(self, *args, say=print):
        config, args = load_runner(self.name), [*self.args, *args]
        config.check([], args)
        return launch(config, 2, 2 << 30, args, say)


@pytest.fixture(params=os.environ.get("GRAMSIFT_ENGINES", "prism").split())
def engine(request, tmp_path, monkeypatch):
    if not os.environ.get("GRAMSIFT_MAY_LISTEN"):
        pytest.fail("Run these tests with tests/engines/run.sh, which keeps job servers off the network.")
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr("tempfile.tempdir", None)
    return Engine(request.param, [f"--prism_location={PROGRAMS / 'prism'}"] if request.param == "prism" else [])
