"""Writes down what malloc, oneDNN and Predictors hold that a remedy would return. Times are busy time."""

from paddlemem.core.run.folder import Journal, RunFolder
from paddlemem.core.run.records import Reclaimable
from paddlemem.core.thresholds import ERROR_SHARE, RESIDENT_NOISE_BYTES
from paddlemem.heap import malloc
from paddlemem.heap.onednn import onednn_cache, size_onednn_cache
from paddlemem.probe.graph_schedule import has_memory_for_a_copy
from paddlemem.probe.stopwatch import Stopwatch

# Each look comes when the run is this many times as old as at the last, and measures only what has changed.
_AGE_RATIO = 1.1
# oneDNN's cache is sized at this many kernels, and then at each doubling. In between, its kernels are only counted.
_FEWEST_KERNELS = 64
# Measuring may take this long, and this share of the time besides.
_FREE_S, _SHARE = 0.5, 0.001


class ReclaimableRecorder:
    def __init__(self, folder: RunFolder, journal: Journal, stopwatch: Stopwatch) -> None:
        self._folder, self._journal, self._stopwatch, self._libc = folder, journal, stopwatch, malloc.glibc()
        self._next_s = self._spent_s = self._kernel_bytes = 0.0
        self._free_bytes = self._kernels = self._sized_kernels = 0

    def measure_if_due(self, busy_s: float, free_heap_bytes: int, whatever_the_cost: bool) -> None:
        if not whatever_the_cost and (busy_s < self._next_s or self._spent_s > _FREE_S + _SHARE * busy_s):
            return
        self._next_s, started_s = _AGE_RATIO * busy_s, self._folder.now_s()
        change_bytes = abs(free_heap_bytes - self._free_bytes)
        if whatever_the_cost or change_bytes >= max(RESIDENT_NOISE_BYTES, ERROR_SHARE * self._free_bytes):
            self._free_bytes = free_heap_bytes
            self._measure_malloc()
        if (cache := onednn_cache()) and cache[0] >= _FEWEST_KERNELS:
            self._measure_onednn(cache[0])
        self._spent_s += self._folder.now_s() - started_s

    def predictors_hold(self, size_bytes: int, count: int) -> None:
        self._add("predictors", size_bytes, count)

    def _measure_malloc(self) -> None:
        if self._libc and (free := malloc.free_memory(self._libc)):
            self._add("arenas", free.in_further_arenas_bytes, free.arenas)
            self._add("fragmentation", free.trimmable_bytes)

    def _measure_onednn(self, kernels: int) -> None:
        if kernels >= 2 * self._sized_kernels and has_memory_for_a_copy(self._folder):
            with self._stopwatch.pause():
                if self._libc and (size_bytes := size_onednn_cache()):
                    size_bytes += malloc.generated_code_bytes(self._libc)
                    self._kernel_bytes, self._sized_kernels, self._kernels = size_bytes / kernels, kernels, 0
        if self._kernel_bytes and kernels != self._kernels:
            self._kernels = kernels
            self._add("onednn", round(kernels * self._kernel_bytes), kernels)

    def _add(self, cause: str, size_bytes: int, count: int = 0) -> None:
        self._journal.add(Reclaimable(self._folder.now_s(), cause, max(size_bytes, 0), count))
