"""The process's own counters and limits."""

import mmap
import sys
from collections.abc import Callable
from typing import NamedTuple

from paddlemem.core import files
from paddlemem.core.budget import TimeShare
from paddlemem.core.shared_memory import NamelessSharedMemory
from paddlemem.core.unpatched import time
from paddlemem.heap import malloc

# Not on first use: loading a library deadlocks against a thread that is walking the loaded ones.
try:
    import resource
except ImportError:
    resource = None  # type: ignore[assignment]

# A heap reading walks the free lists, which can take 300 ms.
_TIME_SHARE = TimeShare(0.01, 0.002)
# Before this, the share is higher still, up to ten times, so that a loop of a second gets enough readings.
_DENSEST_UNTIL_S = 10.0
# Python's small objects are outside malloc and are only counted. This is the low end of their usual size.
_SMALL_OBJECT_BYTES = 32
_HAS_PROC = bool(files.read_about_self("statm"))
_shared_memory = NamelessSharedMemory()


class Resident(NamedTuple):
    anonymous_bytes: int | None = None  # with pinned memory
    total_bytes: int | None = None  # with mapped files and /dev/shm
    address_space_bytes: int | None = None  # private and writable, touched or not


def resident_bytes() -> int | None:
    return resident().anonymous_bytes


def resident() -> Resident:
    if not _HAS_PROC:
        return _resident_without_proc()
    if not (fields := files.read_about_self("statm").split()):
        return Resident()  # the program has used up its descriptors
    _, total_bytes, file_bytes, _, _, writable_bytes, *_ = (int(pages) * mmap.PAGESIZE for pages in fields)
    shared_bytes = _shared_memory.resident_bytes("self", file_bytes)
    return Resident(total_bytes - file_bytes + shared_bytes, total_bytes, writable_bytes + shared_bytes)


def peak_resident_bytes() -> int:
    """0 where it is not known. Only Linux counts it in KiB, and with the same pages as the current level."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 if resource and sys.platform == "linux" else 0


def may_write_file_of(size_bytes: int) -> bool:
    largest_bytes = resource.getrlimit(resource.RLIMIT_FSIZE)[0] if resource else size_bytes
    return largest_bytes >= size_bytes or largest_bytes == resource.RLIM_INFINITY


def _resident_without_proc() -> Resident:
    try:
        import psutil
    except ImportError:  # in another environment's Python
        return Resident()
    info = psutil.Process().memory_info()
    return Resident(info.rss - getattr(info, "shared", 0), info.rss)


class HeapCounter:
    """Bytes in use on the heap. It rises with a leak even while that only refills pages that were freed earlier."""

    def __init__(self, now_s: Callable[[], float] = time.monotonic) -> None:
        self._libc, self._now_s = malloc.glibc(), now_s
        self._next_reading = 0.0
        self.free_bytes: int | None = None  # at the last reading

    def read(self, busy_s: float) -> int | None:
        """None without glibc, and if it is too soon after the last reading for what that one cost."""
        if self._libc is None or self._now_s() < self._next_reading:
            return None
        started = time.thread_time()
        totals = malloc.totals(self._libc)
        small_objects = sys.getallocatedblocks() * _SMALL_OBJECT_BYTES
        rest_s = _TIME_SHARE.rest_s(time.thread_time() - started, busy_s)
        self._next_reading = self._now_s() + rest_s * min(max(busy_s / _DENSEST_UNTIL_S, 0.1), 1)
        if not totals.get(b"current"):
            return None  # another malloc, such as jemalloc, is in charge
        self.free_bytes = totals[b"fast"] + totals[b"rest"]
        return totals[b"current"] - self.free_bytes + totals[b"mmap"] + small_objects
