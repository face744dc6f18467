"""A process's shared memory that is in no file. Pinned memory is of this kind, and takes RAM like any other."""

import re

from paddlemem.core import proc
from paddlemem.core.unpatched import time

_RESIDENT = re.compile(r"^RssShmem:\s+(\d+) kB", re.MULTILINE)
_NAMELESS = re.compile(r"^(\w+)-(\w+) ...s \w+ \S+ \d+ +(?:/dev/zero|/memfd:|/SYSV|\[anon_shmem)", re.MULTILINE)
_NOTICED_BYTES = 2**18
# Listing the mappings takes a millisecond or two. The next waits this many times as long if shared memory is at a new
# high, and otherwise, since a DataLoader's batches change it at every step.
_REST_RATIO_AT_HIGH, _REST_RATIO = 50, 1000


class NamelessSharedMemory:
    """Linux counts it with mapped files, and then with /dev/shm, which is judged apart."""

    def __init__(self) -> None:
        self._file_bytes = self._resident_bytes = self._mapped_bytes = self._listed_at_bytes = self._highest_bytes = 0
        self._listed_s = self._cost_s = 0.0

    def resident_bytes(self, pid: int | str, file_bytes: int) -> int:
        """`file_bytes` is all that is resident and not anonymous, which is cheap to read and tells of any change."""
        if abs(file_bytes - self._file_bytes) >= _NOTICED_BYTES:
            found = _RESIDENT.search(proc.process_file(pid, "status"))
            self._file_bytes, self._resident_bytes = file_bytes, int(found[1]) * 1024 if found else 0
        rest_ratio = _REST_RATIO_AT_HIGH if self._resident_bytes > self._highest_bytes else _REST_RATIO
        has_changed = abs(self._resident_bytes - self._listed_at_bytes) >= _NOTICED_BYTES
        if has_changed and time.monotonic() >= self._listed_s + rest_ratio * self._cost_s:
            self._list_mappings(pid)
        return min(self._resident_bytes, self._mapped_bytes)

    def _list_mappings(self, pid: int | str) -> None:
        started_s, before_bytes = time.thread_time(), self._mapped_bytes
        self._mapped_bytes = sum(
            int(end, 16) - int(start, 16) for start, end in _NAMELESS.findall(proc.process_file(pid, "maps"))
        )
        # While it is this kind that changes, any level counts as a high.
        self._highest_bytes = max(self._highest_bytes, self._resident_bytes) * (self._mapped_bytes == before_bytes)
        self._listed_at_bytes = self._resident_bytes
        self._listed_s, self._cost_s = time.monotonic(), time.thread_time() - started_s
