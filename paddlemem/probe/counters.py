"""The process's own memory counters."""

import ctypes
import mmap
import os
import re
import sys
import time

# A heap reading walks the free lists, which can take 300 ms, so it gets only a share of the time. That starts
# high, since a short run needs enough readings too, and falls as the run goes on.
_FIRST_SHARE, _LAST_SHARE = 0.1, 0.01
_FIRST_SHARE_UNTIL_S = 1.0
# Python's small objects are outside malloc and are only counted. This is the low end of their usual size.
_SMALL_OBJECT_BYTES = 32
_HEAP_TOTAL = re.compile(rb'<(?:total|system) type="(fast|rest|mmap|current)"(?: count="\d+")? size="(\d+)"')


def resident_bytes(with_mapped: bool = False) -> int | None:
    """Anonymous resident memory, or None without /proc. `with_mapped` adds files and /dev/shm."""
    try:
        descriptor = os.open("/proc/self/statm", os.O_RDONLY)
    except OSError:
        return None
    try:
        _, resident, file_backed, *_ = os.read(descriptor, 128).split()
    finally:
        os.close(descriptor)
    return (int(resident) - (0 if with_mapped else int(file_backed))) * mmap.PAGESIZE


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
        share = max(_FIRST_SHARE * _FIRST_SHARE_UNTIL_S / max(busy_s, _FIRST_SHARE_UNTIL_S), _LAST_SHARE)
        self._next_reading = time.monotonic() + (time.thread_time() - started) / share
        if not totals.get(b"current"):
            return None  # another malloc, such as jemalloc, is in charge
        self.free_bytes = totals[b"fast"] + totals[b"rest"]
        return totals[b"current"] - self.free_bytes + totals[b"mmap"] + small_objects


def _glibc() -> ctypes.CDLL | None:
    libc = ctypes.CDLL(None) if sys.platform == "linux" else None
    if libc is None or not hasattr(libc, "malloc_info"):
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
