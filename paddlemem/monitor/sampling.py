"""Samples the process tree and its limit, and writes down fewer of the samples as the run gets older."""

import collections
import contextlib
import statistics
import threading
import time
from collections.abc import Callable
from dataclasses import replace

from paddlemem.core.budget import HighWaterMark, TimeShare, record_gap_s
from paddlemem.core.run.crash_files import overwrite
from paddlemem.core.run.folder import Journal, RunFolder
from paddlemem.core.run.limits import Limits
from paddlemem.core.run.records import MachineSample, Note
from paddlemem.core.run.thinning import SAMPLES, total_pss_bytes
from paddlemem.core.work import WorkMeter
from paddlemem.system.limit import LimitReader
from paddlemem.system.process_tree import Spike, TreeSampler

_SHORTEST_GAP_S, _USUAL_GAP_S, _LONGEST_GAP_S = 0.05, 0.5, 2.0
_RESOLUTION = 1 / 200
_TIME_SHARE = TimeShare(0.3, 0.006)
_LONGEST_WRITE_GAP_S = 10.0
# A busy machine can delay any one write as much, but not several in a row.
_SLOW_WRITE_S, _SLOW_WRITES = 0.25, 3
_SHORT_OF_MEMORY_BYTES = 96 * 2**20


class SampleWriter:
    """Writes the lowest and the highest of each interval. A new high that may end the run is written at once."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._slow_writes = journal, 0
        self._held: list[MachineSample] = []
        self._written_s = 0.0
        self._total, self._scarcity = HighWaterMark(1.005), HighWaterMark(1.02)

    def add(self, sample: MachineSample) -> None:
        self._held.append(sample)
        is_new_high = self._total.is_beaten_by(total_pss_bytes(sample))
        is_new_high |= self._scarcity.is_beaten_by(1 / max(sample.available_bytes, 1))
        if is_new_high or sample.at_s - self._written_s >= record_gap_s(sample.at_s, 0, _LONGEST_WRITE_GAP_S):
            self._held, self._written_s = SAMPLES.extremes(self._held), sample.at_s
            if is_new_high and self._held[-1] is not sample:
                self._held.append(sample)
            self.flush()

    def flush(self) -> None:
        while self._held:
            self._journal.add(self._held.pop(0))
        started = time.monotonic()
        self._journal.flush()
        self._slow_writes = self._slow_writes + 1 if time.monotonic() - started >= _SLOW_WRITE_S else 0
        if self._slow_writes == _SLOW_WRITES:
            self._journal.write(Note(self._written_s, "slow_disk"))


class MachineSampler:
    def __init__(
        self, folder: RunFolder, journal: Journal, tree: TreeSampler, limit: LimitReader, before: Callable[[], object]
    ) -> None:
        self.device_capacity_bytes: int | None = None
        self._folder, self._tree, self._limit, self._before = folder, tree, limit, before
        self._journal, self._writer = journal, SampleWriter(journal)
        self._costs_s = collections.deque([0.0], maxlen=5)
        self._is_short = False
        # An attached probe does this itself, since only it can tell its own processor time from the program's.
        self._work = WorkMeter() if folder.manifest.watched_pid and not folder.manifest.attached_pids else None
        self._last: MachineSample | None = None

    def sample(self) -> None:
        started = time.thread_time()
        self._before()
        if groups := self._tree.sample():
            limit = self._limit.read(sum(group.pss_bytes for group in groups))
            at_s, shm_bytes = self._folder.now_s(), self._tree.shm_bytes()
            if self._last and self._tree.spikes:
                # Spikes of several processes may not have come at the same moment.
                self._writer.add(_with_spike(self._last, max(self._tree.spikes), (self._last.at_s + at_s) / 2))
            self._last = MachineSample(at_s, groups, shm_bytes, limit.limit_bytes, limit.source, limit.available_bytes)
            self._writer.add(self._last)
            if self._work and self._work.is_due(at_s) and (work := self._work.add(at_s, self._tree.processor_s())):
                self._journal.add(work)
            if self._is_short != (limit.available_bytes < _SHORT_OF_MEMORY_BYTES):
                self._is_short = not self._is_short
                self._folder.set_short_of_memory(self._is_short)
            own = {str(g.pid): (g.anonymous_bytes or 0) + limit.available_bytes for g in groups if g.role != "worker"}
            with contextlib.suppress(OSError):  # a full disk, or a run that is over, must not end the sampling
                overwrite(self._folder.limits, Limits(limit.limit_bytes, own, self.device_capacity_bytes))
        self._costs_s.append(time.thread_time() - started)

    def sample_until(self, finishing: threading.Event) -> None:
        while not self._folder.clock.wait(finishing, self._gap_s()):
            self.sample()
        self._writer.flush()

    def _gap_s(self) -> float:
        """Many processes are sampled less often, unless `--guard` depends on it."""
        age_s = self._folder.now_s()
        usual_s = min(max(_RESOLUTION * age_s, _SHORTEST_GAP_S), _USUAL_GAP_S)
        rest_s = 0.0 if self._folder.manifest.guard else _TIME_SHARE.rest_s(statistics.median_low(self._costs_s), age_s)
        return min(max(usual_s, rest_s), _LONGEST_GAP_S)


def _with_spike(sample: MachineSample, spike: Spike, at_s: float) -> MachineSample:
    """Only PSS is raised, which is what the timeline and the peak show. No verdict rests on it."""
    groups = (
        replace(
            group,
            pss_bytes=group.pss_bytes + spike.size_bytes * ((group.role, group.pid) == (spike.role, spike.pid)),
            carried_bytes=group.private_bytes,
        )
        for group in sample.groups
    )
    return replace(sample, at_s=at_s, groups=tuple(groups))
