"""The process's own counters and limits."""

import ctypes
import mmap
import os
import re
import sys
import time
from typing import NamedTuple

from paddlemem.pace import TimeShare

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
_HEAP_TOTAL = re.compile(rb'<(?:total|system) type="(fast|rest|mmap|current)"(?: count="\d+")? size="(\d+)"')


class Resident(NamedTuple):
    anonymous_bytes: int | None = None
    total_bytes: int | None = None  # with mapped files and /dev/shm


def resident_bytes() -> int | None:
    return resident().anonymous_bytes


def resident() -> Resident:
    try:
        descriptor = os.open("/proc/self/statm", os.O_RDONLY)
    except OSError:
        return _resident_without_proc()
    try:
        _, pages, file_backed, *_ = os.read(descriptor, 128).split()
    finally:
        os.close(descriptor)
    return Resident((int(pages) - int(file_backed)) * mmap.PAGESIZE, int(pages) * mmap.PAGESIZE)


def record_resident_bytes() -> int:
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
    """Bytes in use on the heap. It rises with a leak even while that only refills pages that were freed earlier.

    Uses glibc's `malloc_info`, since `mallinfo` overflows and `mallinfo2` is missing before Ubuntu 21.04.
    """

    def __init__(self) -> None:
        self._libc = _glibc()
        self._next_reading = 0.0
        self.free_bytes: int | None = None  # at the last reading

    def read(self, busy_s: float) -> int | None:
        """None without glibc, and while the last reading's cost is still being paid off."""
        if self._libc is None or time.monotonic() < self._next_reading:
            return None
        started = time.thread_time()
        totals = _malloc_totals(self._libc)
        small_objects = sys.getallocatedblocks() * _SMALL_OBJECT_BYTES
        rest_s = _TIME_SHARE.rest_s(time.thread_time() - started, busy_s)
        self._next_reading = time.monotonic() + rest_s * min(max(busy_s / _DENSEST_UNTIL_S, 0.1), 1)
        if not totals.get(b"current"):
            return None  # another malloc, such as jemalloc, is in charge
        self.free_bytes = totals[b"fast"] + totals[b"rest"]
        return totals[b"current"] - self.free_bytes + totals[b"mmap"] + small_objects


def _glibc() -> ctypes.CDLL | None:
    try:
        libc = ctypes.CDLL(None)
    except (OSError, TypeError):  # Windows has no library of no name
        return None
    if not hasattr(libc, "malloc_info"):
        return None
    libc.open_memstream.restype = ctypes.c_void_p
    return libc


def _malloc_totals(libc: ctypes.CDLL) -> dict[bytes, int]:
    text, size = ctypes.c_void_p(), ctypes.c_size_t()
    stream = ctypes.c_void_p(libc.open_memstream(ctypes.byref(text), ctypes.byref(size)))
    if not stream:
        return {}
    try:
        libc.malloc_info(0, stream)
    finally:
        libc.fclose(stream)
    report = ctypes.string_at(text, size.value)
    libc.free(text)
    return {kind: int(total) for kind, total in _HEAP_TOTAL.findall(report.rpartition(b"</heap>")[2])}
