"""Hours of made-up figures, sent through the probe's and the monitor's real writers on a made-up clock."""

import bisect
import random

from paddlemem.core.run import records
from paddlemem.core.run.folder import RunFolder
from paddlemem.monitor.sampling import SampleWriter
from paddlemem.probe.busy_time import BusyClock
from paddlemem.probe.paddle.activity import Activity
from paddlemem.probe.recorder import Recorder
from tests.analysis.made_up import MANIFEST, PID
from tests.support import MIB

SPIKE_BYTES = 300 * MIB
LIMIT_BYTES = 64 * 1024 * MIB
EVALUATION_EVERY_S = 300


class MadeUpCounters:
    """In place of Paddle's allocator and glibc's heap."""

    free_bytes = 0

    def __init__(self, run):
        self._run = run

    def read(self, _busy_s):
        return self._run.level_bytes() - 100 * MIB

    def tensor_bytes(self):
        return 50 * MIB

    def devices(self):
        highest_bytes = 4000 * MIB + self._run.chance.randrange(200 * MIB)
        return (records.DeviceCounters(0, 1000 * MIB, 5000 * MIB, highest_bytes),)


class LongRun:
    """A noisy process with four workers and a device. It evaluates every five minutes."""

    def __init__(self, path, steps_per_s=10, leak_bytes_per_s=0, leak_from_s=0, evaluation_bytes=0, spikes_s=()):
        self.folder, self.chance, self.now_s = RunFolder.create(path, MANIFEST), random.Random(0), 0.0
        self._steps_per_s, self._spikes_s = steps_per_s, sorted(spikes_s)
        self._leak = (leak_bytes_per_s, leak_from_s, evaluation_bytes)
        self._journal, self._clock = self.folder.journal("probe"), BusyClock()
        self._activity = Activity(None, lambda: self.now_s)
        self._activity.step_source = "update"
        self._recorder = Recorder(self._journal, self._activity, self._clock, None)
        self._recorder.allocator = self._recorder._heap_at_steps = MadeUpCounters(self)
        self._samples = SampleWriter(self.folder.journal("watcher"))
        self._journal.add(records.ProcessStarted(0, PID, "main", "3.11.0"))
        self._journal.add(records.DeviceFound(0, 0, "gpu", records.GpuChoice(None, False)))

    def floor_bytes(self, at_s):
        rate, from_s, evaluation_bytes = self._leak
        return int(1000 * MIB + rate * max(at_s - from_s, 0) + evaluation_bytes * (at_s // EVALUATION_EVERY_S))

    def level_bytes(self):
        return self.floor_bytes(self.now_s) + self.chance.randrange(MIB)

    def go_on(self, until_s):
        while self.now_s < until_s:
            # As often as the monitor samples, in powers of two so that the times are exact.
            self.now_s = self._clock.busy_s = self.now_s + min(2 ** max(int(self.now_s).bit_length(), 4) / 256, 0.5)
            if self.now_s % EVALUATION_EVERY_S == 0:
                self._recorder.span_ended(records.PhaseSpan("evaluation", self.now_s - 0.4, self.now_s - 0.1))
            self._activity.steps = round(self._steps_per_s * self.now_s)
            self._recorder.step_measured(self.now_s, self.level_bytes(), 0)
            self._samples.add(self._sample())
            self._journal.flush()

    def finish(self):
        self._samples.flush()
        self.folder.journal("owner").write(records.Ending(self.now_s, "finished"))
        self.folder.scratch.rmdir()

    def _sample(self):
        spikes = bisect.bisect(self._spikes_s, self.now_s) - bisect.bisect(self._spikes_s, self.now_s - 0.5)
        own, workers = self.level_bytes() + spikes * SPIKE_BYTES, 100 * MIB + self.chance.randrange(MIB)
        main = records.GroupMemory("main", PID, 1, own, own, own, own)
        groups = (main, records.GroupMemory("worker", PID, 4, workers, workers, workers, workers))
        shm_bytes = self.chance.randrange(2 * MIB)
        return records.MachineSample(self.now_s, groups, shm_bytes, LIMIT_BYTES, "cgroup", LIMIT_BYTES - own - workers)
