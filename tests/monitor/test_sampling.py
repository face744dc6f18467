import itertools
import sys
import threading

import pytest

from paddlemem.core.budget import EARLY_S
from paddlemem.core.run.reader import read_run
from paddlemem.monitor.sampling import MachineSampler
from paddlemem.system.limit import LimitReader
from paddlemem.system.process_tree import ProcessHandle, TreeSampler
from tests.manual_clock import folder_with_manual_clock
from tests.support import MIB, started, write_script

SPIKING = """
import sys
len(b"x" * (150 << 20))
for line in sys.stdin:
    len(b"x" * (int(line) << 20))
    print(flush=True)
"""


def test_a_spike_between_two_samples_is_recorded_but_none_from_before_the_run():
    folder = folder_with_manual_clock()
    with started(sys.executable, write_script(SPIKING), stdin=-1) as root:
        tree = TreeSampler(ProcessHandle(root.pid), folder.path)
        sampler = MachineSampler(folder, folder.journal("watcher"), tree, LimitReader(None), lambda: None)
        for size_mib in (0, 0, 200):
            print(size_mib, file=root.stdin, flush=True)
            root.stdout.readline()
            folder.clock.advance(1)
            sampler.sample()
    sizes_mib = [sample.groups[0].pss_bytes / MIB for sample in read_run(folder).samples]
    assert [size_mib - sizes_mib[0] for size_mib in sizes_mib if size_mib > 50] == pytest.approx([200], abs=3)


@pytest.mark.parametrize(("guard", "steady_gap_s"), [(False, 2.0), (True, 0.5)])
def test_costly_samples_get_rarer_after_45_seconds_unless_the_guard_needs_them(monkeypatch, guard, steady_gap_s):
    folder, finishing, times_s = folder_with_manual_clock(guard=guard), threading.Event(), []
    monkeypatch.setattr("time.thread_time", lambda: 0.03 * len(times_s))

    def count_sample():
        times_s.append(folder.now_s())
        if folder.now_s() > 120:
            finishing.set()

    tree = TreeSampler(ProcessHandle(None), folder.path, folder.now_s)
    MachineSampler(folder, folder.journal("monitor"), tree, LimitReader(None), count_sample).sample_until(finishing)
    gaps_s = {before: after - before for before, after in itertools.pairwise(times_s)}
    assert max(gap_s for at_s, gap_s in gaps_s.items() if at_s < EARLY_S) < 0.25
    assert gaps_s[times_s[-2]] == pytest.approx(steady_gap_s)
