"""A process's shared memory that is in no file. Pinned memory is of this kind, and takes RAM like any other."""

import re

from paddlemem.core import proc
from paddlemem.core.unpatched import time

_RESIDENT = re.compile(r"^RssShmem:\s+(\d+) kB", re.MULTILINE)
_NAMELESS = re.compile(r"(\w+)-(\w+) ...s \w+ \S+ \d+ +(?:/dev/zero|/memfd:|/SYSV|\[anon_shmem)")
_NOTICED_BYTES = 2**18
# Listing the mappings takes a millisecond or two.
_REST_RATIO = 50


class NamelessSharedMemory:
    """Linux counts it with mapped files, and then with /dev/shm, which is judged apart."""

    def __init__(self) -> None:
        self._file_bytes = self._resident_bytes = self._mapped_bytes = self._listed_at_bytes = 0
        self._next_listing_s = 0.0

    def resident_bytes(self, pid: int | str, file_bytes: int) -> int:
        """`file_bytes` is all that is resident and not anonymous, which is cheap to read and tells of any change."""
        if abs(file_bytes - self._file_bytes) >= _NOTICED_BYTES:
            found = _RESIDENT.search(proc.process_file(pid, "status"))
            self._file_bytes, self._resident_bytes = file_bytes, int(found[1]) * 1024 if found else 0
        if (
            abs(self._resident_bytes - self._listed_at_bytes) >= _NOTICED_BYTES
            and time.monotonic() >= self._next_listing_s
        ):
            started_s = time.thread_time()
            matches = filter(None, map(_NAMELESS.match, proc.process_file(pid, "maps").splitlines()))
            self._mapped_bytes = sum(int(match[2], 16) - int(match[1], 16) for match in matches)
            self._listed_at_bytes = self._resident_bytes
            self._next_listing_s = time.monotonic() + _REST_RATIO * (time.thread_time() - started_s)
        return min(self._resident_bytes, self._mapped_bytes)
