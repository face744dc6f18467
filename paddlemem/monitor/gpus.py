"""Samples the GPUs that the run uses, on a thread of its own: a call to a failing driver may never return."""

import dataclasses
import os
import threading
import time
from collections.abc import Callable, Collection, Sequence

from paddlemem.core.budget import TimeShare
from paddlemem.core.run.folder import Journal, RunFolder
from paddlemem.core.run.gpus import choice_in, visible_gpus
from paddlemem.core.run.reader import ProcessLog
from paddlemem.core.run.records import Gpu, GpuSample, GpusFound
from paddlemem.system.external_process import environment_of
from paddlemem.system.nvml import Nvml

_SHORTEST_GAP_S, _LONGEST_GAP_S = 0.1, 2.0
_TIME_SHARE = TimeShare(0.1, 0.004)
# A GPU is written down this seldom, by the run's age, but with the highest sample since the last time.
_RESOLUTION = 1 / 500
_LONGEST_WRITE_GAP_S = 10.0


class GpuSampler:
    def __init__(self, folder: RunFolder, journal: Journal, our_pids: Callable[[], Collection[int]]) -> None:
        self.has_begun = threading.Event()
        self.logs: Sequence[ProcessLog] = ()
        self._folder, self._journal, self._our_pids = folder, journal, our_pids
        watched_pid = folder.manifest.watched_pid
        self._choice = choice_in(environment_of(watched_pid) if watched_pid else os.environ)
        self._written: dict[str, GpuSample] = {}
        self._highest: dict[str, GpuSample] = {}

    def sample_until(self, finishing: threading.Event) -> None:
        try:
            nvml = Nvml.open()
            if nvml is None or not nvml.gpus:
                return
            self._journal.write(GpusFound(self._folder.now_s(), nvml.gpus, self._choice))
            self._sample(nvml, nvml.gpus)
        finally:
            self.has_begun.set()
        rest_s = 0.0
        while not self._folder.clock.wait(finishing, min(max(rest_s, _SHORTEST_GAP_S), _LONGEST_GAP_S)):
            started = time.thread_time()
            self._sample(nvml, self._gpus_in_use(nvml.gpus))
            rest_s = _TIME_SHARE.rest_s(time.thread_time() - started, self._folder.now_s())
        for sample in self._highest.values():
            self._journal.write(sample)
        nvml.close()

    def _gpus_in_use(self, gpus: Sequence[Gpu]) -> Collection[Gpu]:
        """The default GPU until one is used. Where a number's GPU is only a guess, or no probe tells, all of them."""
        if self._folder.manifest.watched_pid:
            return gpus
        devices = [device for log in self.logs for device in list(log.devices.values()) if device.family == "gpu"]
        matches = [m for d in devices for m in visible_gpus(gpus, d.choice)[d.index : d.index + 1]]
        matches = matches or visible_gpus(gpus, self._choice)[:1]
        return gpus if any(match.is_guess for match in matches) else {match.gpu for match in matches}

    def _sample(self, nvml: Nvml, gpus: Collection[Gpu]) -> None:
        for gpu in gpus:
            now = nvml.sample(gpu, self._folder.now_s(), self._our_pids())
            written, highest = self._written.get(gpu.uuid), self._highest.pop(gpu.uuid, now)
            highest = max(now, highest, key=lambda sample: sample.used_bytes or 0)
            is_same = written is not None and dataclasses.replace(written, at_s=highest.at_s) == highest
            gap_s = _LONGEST_WRITE_GAP_S if is_same and highest is now else _RESOLUTION * now.at_s
            if written and now.at_s - written.at_s < min(gap_s, _LONGEST_WRITE_GAP_S):
                self._highest[gpu.uuid] = highest
                continue
            for sample in dict.fromkeys([highest, now]):
                self._journal.write(sample)
            self._written[gpu.uuid] = now
