"""The workers and shared-memory files that a dead run leaves, and their removal."""

import contextlib
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

import psutil

from paddlemem.core.run.records import Leftovers, Orphan

_SHM = Path("/dev/shm")
_SHM_NAME = re.compile(r"paddle_(\d+)_[\w-]+")
_SAME_START_S = 1.5  # the boot time that it is counted from can shift


def find_leftovers(
    at_s: float, orphans: Iterable[psutil.Process], pids: Collection[int], since_unix_s: float
) -> Leftovers:
    """`pids` are the run's processes whose files no one will use again."""
    found, sizes = [], {}
    for process in orphans:
        with contextlib.suppress(psutil.Error):
            found.append(Orphan(process.pid, process.create_time()))
    for path in _SHM.glob("paddle_*"):
        with contextlib.suppress(OSError):
            name, status = _SHM_NAME.fullmatch(path.name), path.lstat()
            if name and int(name[1]) in pids and status.st_mtime >= since_unix_s - 1:
                sizes[path.name] = status.st_size
    return Leftovers(at_s, tuple(found), tuple(sorted(sizes)), sum(sizes.values()))


def remove_leftovers(leftovers: Leftovers) -> tuple[int, int]:
    """How many processes and files were still there. A pid that has gone to another process is left alone."""
    ended = []
    for orphan in leftovers.orphans:
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(orphan.pid)
            is_same = abs(process.create_time() - orphan.started_unix_s) < _SAME_START_S
            if is_same and process.status() != psutil.STATUS_ZOMBIE:
                try:
                    process.kill()
                except psutil.AccessDenied:
                    raise PermissionError(13, "Permission denied", f"process {orphan.pid}") from None
                ended.append(process)
    removed = 0
    # A worker that lived on may have made more.
    later = (path.name for process in ended for path in _SHM.glob(f"paddle_{process.pid}_*"))
    for name in filter(_SHM_NAME.fullmatch, {*leftovers.shm_files, *later}):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(_SHM / name)
            removed += 1
    return len(ended), removed
