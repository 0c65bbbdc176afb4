import subprocess
import sys

import psutil
import pytest
from runner_rigs import has_ended, wait_for

from gramsift.runners import processes
from gramsift.runners.worker_pool import WorkerPool

FAMILY = ["sh", "-c", "trap '' TERM; sleep 600 & sleep 600"]  # deaf to a polite request


def family_of(pid):
    def with_both_sleeps():
        family = psutil.Process(pid).children(recursive=True)
        return sum(process.name() == "sleep" for process in family) == 2 and family

    return wait_for(with_both_sleeps)


def test_stop_ends_a_stubborn_child_and_its_children(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "_GRACE_SECONDS", 0.1)
    with open(tmp_path / "log", "w") as log:
        child = processes.Child(FAMILY, log)
    family = family_of(child.process.pid)
    assert child.ending() is None
    child.stop()
    child.stop()
    assert child.ending() and wait_for(lambda: all(map(has_ended, family)))


def test_children_end_when_their_parent_is_killed():
    code = f"import sys; from gramsift.runners.processes import Child; c = Child({FAMILY}, sys.stderr); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE) as parent:
        family = family_of(parent.pid)
        parent.kill()
        assert wait_for(lambda: all(map(has_ended, family)))


def test_arguments_reach_the_command_as_text(tmp_path):
    with open(tmp_path / "log", "w") as log:
        child = processes.Child(["printf", "%s", "$(id); `id` *"], log)
    child.process.wait()
    child.stop()
    assert (tmp_path / "log").read_text() == "$(id); `id` *" and child.ending() == "ended with status 0"


def test_the_worker_pool_listens_on_loopback_alone_and_shares_no_port():
    with WorkerPool(sys.stderr).serving() as pool:
        port = int(pool.address.rpartition(":")[2])
        bound = {one.laddr.ip for one in psutil.Process().net_connections() if one.laddr.port == port}
        assert {ip.removeprefix("::ffff:") for ip in bound} == {"127.0.0.1"}
        with pytest.raises(RuntimeError, match="Failed to bind"), WorkerPool(sys.stderr).serving(port):
            pass
