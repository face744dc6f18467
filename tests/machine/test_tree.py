import sys
from pathlib import Path

import psutil
import pytest

from paddlemem.machine import tree as tree_module
from paddlemem.machine.limit import LimitReader
from paddlemem.machine.tree import ProcessHandle, TreeSampler
from paddlemem.run.folder import RunFolder
from paddlemem.run.reader import read_run
from paddlemem.watcher.sampling import MachineSampler
from tests.analysis.made_up import MANIFEST
from tests.support import MIB, started, wait_until, write_script

FAMILY = """
import os, subprocess, sys
shared = b"x" * (120 << 20)
for _ in range(2):
    if os.fork() == 0:
        own = b"y" * (30 << 20)
        os.write(1, b"ready\\n"); os.read(0, 1); os._exit(0)
subprocess.run([sys.executable, "-c", "import os; os.write(1, b'ready' + bytes([10])); os.read(0, 1)"])
"""


def test_pages_that_workers_share_are_counted_once():
    with started(sys.executable, write_script(FAMILY), stdin=-1) as root:
        for _ in range(3):
            root.stdout.readline()
        groups = {group.role: group for group in TreeSampler(ProcessHandle(root.pid), Path("run")).sample()}

    assert {role: group.count for role, group in groups.items()} == {"main": 1, "worker": 2, "child": 1}
    assert groups["main"].pss_bytes + groups["worker"].pss_bytes == pytest.approx(190 * MIB, abs=15 * MIB)
    assert groups["worker"].private_bytes == pytest.approx(60 * MIB, abs=6 * MIB)
    assert not ProcessHandle(root.pid).is_alive()


def test_the_total_does_not_dip_when_workers_end_between_two_exact_readings():
    with started(sys.executable, write_script(FAMILY), stdin=-1) as root:
        for _ in range(3):
            root.stdout.readline()
        tree = TreeSampler(ProcessHandle(root.pid), Path("run"))
        before = sum(group.pss_bytes for group in tree.sample())
        tree._exact_cost_s = 60  # as if it were so large that the next is minutes away
        for worker in psutil.Process(root.pid).children():
            if worker.cmdline() == psutil.Process(root.pid).cmdline():
                worker.kill()
                wait_until(lambda worker=worker: worker.status() == psutil.STATUS_ZOMBIE)
        for _ in range(2):
            assert before - sum(group.pss_bytes for group in tree.sample()) == pytest.approx(60 * MIB, abs=8 * MIB)


PILING_UP = """
import os, sys, time
for line in sys.stdin:
    if os.fork() == 0:
        own = b"y" * (30 << 20)
        os.write(1, b"ready\\n"); time.sleep(300)
"""


def test_workers_own_pages_count_even_if_another_begins_during_each_exact_reading(monkeypatch):
    with started(sys.executable, write_script(PILING_UP), stdin=-1) as root:

        def add_worker():
            print(file=root.stdin, flush=True)
            root.stdout.readline()

        def read_while_one_begins(process, read=tree_module._exact_bytes):
            if process.pid == root.pid:
                add_worker()
            return read(process)

        add_worker()
        tree = TreeSampler(ProcessHandle(root.pid), Path("run"))
        monkeypatch.setattr(tree_module, "_exact_bytes", read_while_one_begins)
        for _ in range(5):
            tree._exact_cost_s = 0
            workers = tree.sample()[-1]
    assert workers.count == 5
    assert workers.private_bytes >= 4 * 30 * MIB


SPIKING = """
import sys
len(b"x" * (150 << 20))
for line in sys.stdin:
    len(b"x" * (int(line) << 20))
    print(flush=True)
"""


def test_a_spike_between_two_samples_is_recorded_but_none_from_before_the_run():
    folder = RunFolder.create("run", MANIFEST)
    with started(sys.executable, write_script(SPIKING), stdin=-1) as root:
        tree = TreeSampler(ProcessHandle(root.pid), folder.path)
        sampler = MachineSampler(folder, folder.journal("watcher"), tree, LimitReader(None), lambda: None)
        for size_mib in (0, 0, 200):
            print(size_mib, file=root.stdin, flush=True)
            root.stdout.readline()
            sampler.sample()
    sizes_mib = [sample.groups[0].pss_bytes / MIB for sample in read_run(folder).samples]
    assert [size_mib - sizes_mib[0] for size_mib in sizes_mib if size_mib > 50] == pytest.approx([200], abs=3)
