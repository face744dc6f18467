"""A kernel's monitor stays for its next cell."""

import json
import os
import shutil
import signal
import socket
import sys
from pathlib import Path

import psutil
import pytest

from paddlemem.core import standby
from paddlemem.core.run.owner import this_process
from tests.kernel import Kernel
from tests.support import monitor_of, report, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere each run has a monitor of its own")


@pytest.fixture
def kernel(tmp_path):
    with Kernel(tmp_path) as kernel:
        assert kernel.run("%load_ext paddlemem").status == "ok"
        yield kernel


def profiled(kernel, name):
    """Returns its monitor, once the run is whole."""
    outcome = kernel.run(f"%%paddlemem -o {name}\npass")
    assert (outcome.status, outcome.text) == ("ok", "")
    assert Path(name, "report.html").exists()
    assert (report(name)["notes"], report(name)["peak_bytes"] > 0) == ([], True)
    return monitor_of(name)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_it_serves_later_cells_keeps_no_files_open_and_ends_with_the_kernel(kernel):
    first = profiled(kernel, "a")
    assert profiled(kernel, "b") == first
    wait_until(lambda: first.num_threads() == 1)
    descriptors = first.num_fds()
    assert [profiled(kernel, name) for name in "cde"] == [first] * 3
    wait_until(lambda: first.num_fds() <= descriptors, timeout=10)
    kernel.restart()
    wait_until(lambda: has_ended(first), timeout=20)


def test_one_that_was_killed_is_replaced_and_a_folder_may_be_used_again(kernel):
    first = profiled(kernel, "a")
    first.send_signal(signal.SIGKILL)
    second = profiled(kernel, "b")
    shutil.rmtree("b")
    assert first != second == profiled(kernel, "b")


def test_it_follows_the_kernels_folder(kernel):
    monitor = profiled(kernel, "a")
    kernel.run("%mkdir inner\n%cd inner\n%paddlemem start -o ../b")
    assert (monitor_of("b"), monitor.cwd()) == (monitor, str(Path("inner").resolve()))
    kernel.run("%paddlemem stop")
    wait_until(lambda: monitor.cwd() == "/", timeout=10)


def test_a_death_in_a_later_cell_gets_its_report(kernel):
    profiled(kernel, "a")
    kernel.client.execute("%%paddlemem -o b\nimport os, time\ntime.sleep(0.5)\nos.kill(os.getpid(), 9)")
    wait_until(Path("b/report.html").exists)
    assert report("b")["ending"]["cause"] != "no-crash"
    assert report("a")["ending"] != report("b")["ending"]


def test_only_its_owner_can_give_it_a_run_and_it_does_not_wait_for_ever(monkeypatch):
    monkeypatch.setattr(standby, "WAIT_S", 2)
    with standby.listen(this_process()) as listener:

        def paths_from(owner_pid):
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
                connection.connect(listener.getsockname())
                connection.send(json.dumps(["运行", {"A": "1"}]).encode())
                return [order for *order, _ in standby.later_runs(listener, owner_pid, lambda: True)]

        assert (paths_from(os.getpid()), paths_from(os.getppid())) == ([["运行", {"A": "1"}]], [])
