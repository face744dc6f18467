import sys
from pathlib import Path

import psutil
import pytest

from paddlemem.probe.crash import relay
from paddlemem.system import process_tree as tree_module
from paddlemem.system.process_tree import ProcessHandle, TreeSampler
from tests.manual_clock import ManualClock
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
        tree = TreeSampler(ProcessHandle(root.pid), Path("run"), ManualClock().now_s)
        before = sum(group.pss_bytes for group in tree.sample())
        for worker in psutil.Process(root.pid).children():
            if worker.cmdline() == psutil.Process(root.pid).cmdline():
                worker.kill()
                wait_until(lambda worker=worker: worker.status() == psutil.STATUS_ZOMBIE)
        for _ in range(2):
            assert before - sum(group.pss_bytes for group in tree.sample()) == pytest.approx(60 * MIB, abs=8 * MIB)


def test_workers_are_left_behind_also_when_their_parent_dies_during_a_sample(monkeypatch):
    with started(sys.executable, write_script(FAMILY), stdin=-1) as root:
        for _ in range(3):
            root.stdout.readline()
        tree = TreeSampler(ProcessHandle(root.pid), Path("run"), ManualClock().now_s)
        tree.sample()
        listed = tree._processes()
        root.kill()
        root.wait()
        monkeypatch.setattr(tree, "_processes", lambda: listed)
        tree.sample()
        assert len(tree.left_behind()[0]) == 2


MEASURING = """
import os
from paddlemem.heap.forked_copy import run_in_copy
held = b"x" * (120 << 20)
def spin():
    while True: pass
os.write(1, b"ready\\n"); os.read(0, 1)
run_in_copy(spin, 1, deadline_s=300)
"""


def test_the_copy_that_sizes_graphs_is_no_worker_and_takes_no_share():
    with started(sys.executable, write_script(MEASURING), stdin=-1) as root:
        root.stdout.readline()
        clock = ManualClock()
        tree = TreeSampler(ProcessHandle(root.pid), Path("run"), clock.now_s)
        (before,) = tree.sample()
        print(file=root.stdin, flush=True)
        wait_until(psutil.Process(root.pid).children)
        clock.advance(1000)
        (during,) = tree.sample()

    assert (during.role, during.pss_bytes) == ("main", pytest.approx(before.pss_bytes, abs=8 * MIB))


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
        clock = ManualClock()
        tree = TreeSampler(ProcessHandle(root.pid), Path("run"), clock.now_s)
        monkeypatch.setattr(tree_module, "_exact_bytes", read_while_one_begins)
        for _ in range(5):
            clock.advance(60)
            workers = tree.sample()[-1]
    assert workers.count == 5
    assert workers.private_bytes >= 4 * 30 * MIB


def test_the_output_relay_is_not_counted():
    code = "import subprocess, sys; subprocess.run([sys.executable, '-c', 'print(flush=True); input()', sys.argv[1]])"
    for last_word, roles in [("train.py", {"main", "child"}), (relay.__file__, {"main"})]:
        with started(sys.executable, write_script(code), last_word, stdin=-1) as root:
            root.stdout.readline()
            assert {group.role for group in TreeSampler(ProcessHandle(root.pid), Path("run")).sample()} == roles


def test_workers_that_began_since_the_last_exact_reading_are_counted_as_unread():
    with started(sys.executable, write_script(PILING_UP), stdin=-1) as root:
        clock, unread = ManualClock(), []
        tree = TreeSampler(ProcessHandle(root.pid), Path("run"), clock.now_s)
        for wait_s in (0, 0, 0, 60):
            print(file=root.stdin, flush=True)
            root.stdout.readline()
            clock.advance(wait_s)
            unread.append(tree.sample()[-1].unread)
    assert unread == [0, 1, 2, 0]


@pytest.mark.parametrize(("use_changes", "seen_mib"), [(True, 8), (False, 0)])
def test_mappings_are_listed_again_soon_only_if_shared_memory_is_in_use(monkeypatch, use_changes, seen_mib):
    code = """
        import mmap, sys, tempfile
        print(flush=True); sys.stdin.readline()
        file = tempfile.TemporaryFile(dir="/dev/shm"); file.write(b"x" * (8 << 20)); file.flush()
        mapped = mmap.mmap(file.fileno(), 0)
        print(flush=True); sys.stdin.readline()
    """
    if not use_changes:
        monkeypatch.setattr(tree_module, "_shm_used_bytes", int)
    with started(sys.executable, write_script(code), stdin=-1) as root:
        root.stdout.readline()
        clock = ManualClock()
        tree = TreeSampler(ProcessHandle(root.pid), Path("run"), clock.now_s)
        tree.sample()
        assert tree.shm_bytes() == 0
        print(file=root.stdin, flush=True)
        root.stdout.readline()
        clock.advance(25 * tree._shm_listing.cost_s)
        assert tree.shm_bytes() == seen_mib * MIB
        clock.advance(60)
        assert tree.shm_bytes() == 8 * MIB
