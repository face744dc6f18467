"""Reads Linux's /proc. On other systems, and for a process that is gone, every result is empty."""

import re
from pathlib import Path
from typing import NamedTuple

from paddlemem.core import files

# Indexes into `stat_fields`.
STATE, START_TICKS, EXIT_SIGNAL, EXIT_STATUS = 0, 19, 35, 49

_SHM_MAPPING = re.compile(r"(\w+)-(\w+) ...s \w+ \S+ (\d+) +(/dev/shm/.*)")


class ShmMapping(NamedTuple):
    start: int
    end: int
    inode: str
    path: str


def read_or_empty(path: Path) -> str:
    try:
        return files.read(path).decode(errors="replace")
    except OSError:
        return ""


def process_file(pid: int | str, name: str) -> str:
    if pid == "self":
        return files.read_about_self(name).decode(errors="replace")
    return read_or_empty(Path("/proc", str(pid), name))


def thread_state(thread: int) -> str | None:
    """Of one of this process's threads: "S" if it sleeps, None if it has ended."""
    return next(iter(stat_fields(process_file("self", f"task/{thread}/stat"))), None)


def stat_fields(stat: str) -> list[str]:
    """The fields of a `stat` file that follow the program's name, which may hold spaces and brackets."""
    return stat.rpartition(") ")[2].split()


def shm_mappings(pid: int | str) -> list[ShmMapping]:
    matches = (_SHM_MAPPING.match(line) for line in process_file(pid, "maps").splitlines() if "/dev/shm/" in line)
    return [ShmMapping(int(match[1], 16), int(match[2], 16), match[3], match[4]) for match in matches if match]
