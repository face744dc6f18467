"""The memory limit that would end the run, and the memory that is still free under it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import psutil

from paddlemem.core.proc import read_or_empty
from paddlemem.core.run.records import LimitSource


@dataclass(frozen=True)
class Limit:
    source: LimitSource
    limit_bytes: int
    available_bytes: int


@dataclass(frozen=True)
class _CgroupFiles:
    limit: str
    usage: str
    cache_keys: tuple[str, str]
    events: str


_V1 = _CgroupFiles(
    "memory.limit_in_bytes", "memory.usage_in_bytes", ("total_inactive_file", "total_active_file"), "memory.oom_control"
)
_V2 = _CgroupFiles("memory.max", "memory.current", ("inactive_file", "active_file"), "memory.events")


class LimitReader:
    def __init__(self, override_bytes: int | None, root: Path = Path("/"), pid: int | None = None) -> None:
        """Without `pid`, the limit is this process's own."""
        self._override_bytes = override_bytes
        self._cgroups = list(_memory_cgroups(root, pid))
        self._counters = [*(folder / files.events for folder, files in self._cgroups), root / "proc/vmstat"]

    def oom_kills(self) -> int | None:
        """The count of the process's own cgroup, or failing that the machine's."""
        counts = (re.search(r"^oom_kill (\d+)$", read_or_empty(path), re.MULTILINE) for path in self._counters)
        return next((int(count[1]) for count in counts if count), None)

    def read(self, tree_bytes: int) -> Limit:
        if self._override_bytes is not None:
            return Limit("option", self._override_bytes, max(self._override_bytes - tree_bytes, 0))
        ram = psutil.virtual_memory()
        limits = [_read_cgroup(folder, files, tree_bytes) for folder, files in self._cgroups]
        # No limit is written as "max" or as a huge number.
        real = [limit for limit in limits if limit and limit.limit_bytes < ram.total]
        tightest = min(real, key=lambda limit: limit.available_bytes, default=None)
        if tightest is None:
            return Limit("ram", ram.total, ram.available)
        return Limit("cgroup", tightest.limit_bytes, min(tightest.available_bytes, ram.available))


def _read_cgroup(folder: Path, files: _CgroupFiles, tree_bytes: int) -> Limit | None:
    limit, usage = read_or_empty(folder / files.limit).strip(), read_or_empty(folder / files.usage).strip()
    if not limit.isdigit():
        return None
    stat = dict(re.findall(r"^(\w+) (\d+)$", read_or_empty(folder / "memory.stat"), re.MULTILINE))
    # The kernel drops cached files before it kills, so they count as free.
    cache_bytes = sum(int(stat.get(key, 0)) for key in files.cache_keys)
    used_bytes = int(usage) - cache_bytes if usage.isdigit() else tree_bytes
    # On v1 this also tells of a parent's limit that is outside the container's view.
    limit_bytes = min(int(limit), int(stat.get("hierarchical_memory_limit", limit)))
    return Limit("cgroup", limit_bytes, max(limit_bytes - used_bytes, 0))


def _memory_cgroups(root: Path, pid: int | None) -> Iterator[tuple[Path, _CgroupFiles]]:
    """The process's memory cgroup and each visible parent, since any of them can set the limit."""
    memberships = re.findall(r"^\d+:([^:]*):(.*)$", read_or_empty(root / f"proc/{pid or 'self'}/cgroup"), re.MULTILINE)
    paths = {_V1: [p for names, p in memberships if "memory" in names.split(",")]}
    paths[_V2] = [p for names, p in memberships if not names]
    mounts = r"^\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S+ (\S+)$"
    for mount_root, mount_point, kind, flags in re.findall(
        mounts, read_or_empty(root / "proc/self/mountinfo"), re.MULTILINE
    ):
        files = _V2 if kind == "cgroup2" else _V1
        if files is _V1 and "memory" not in flags.split(","):
            continue
        for own in map(PurePosixPath, paths[files]):
            # Without a cgroup namespace the path is the host's, and the container's mount is that cgroup itself.
            inner = own.relative_to(mount_root) if own.is_relative_to(mount_root) else PurePosixPath()
            for level in (inner, *inner.parents):
                yield root / mount_point.lstrip("/") / level, files
