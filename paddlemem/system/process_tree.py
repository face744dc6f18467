"""Memory of a process and its descendants."""

import collections
import contextlib
import math
import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import psutil

from paddlemem.core import proc
from paddlemem.core.budget import TimeShare
from paddlemem.core.run.records import GroupMemory, Role
from paddlemem.core.shared_memory import NamelessSharedMemory
from paddlemem.system.pss_schedule import PssSchedule

# Listing mappings is cheaper, and a short run needs several readings if /dev/shm is in use.
_SHM_TIME_SHARE = TimeShare(0.05, 0.002)
# A process that was only forked may still turn into another program.
_ROLE_SETTLES_AFTER_S = 2.0
_RELAY = os.path.join("probe", "crash", "relay.py")
_MOST_PAST_PIDS = 1024
# The kernel's counters lag by some pages for each thread.
_SPIKE_BYTES = 8 * 2**20
_HIGH_WATER_MARK = re.compile(r"^VmHWM:\s+(\d+) kB", re.MULTILINE)


class ProcessHandle:
    """Tells whether a process is still there, even if its id is used again."""

    def __init__(self, pid: int | None) -> None:
        self.process: psutil.Process | None = None
        if pid is not None:
            self.follow(pid)

    def follow(self, pid: int) -> None:
        with contextlib.suppress(psutil.Error):
            self.process = psutil.Process(pid)

    def is_alive(self) -> bool:
        return bool(self.process and _is_alive(self.process))

    def is_alive_and_not_dumping(self) -> bool:
        """A process that is writing its core file stands still, but will end."""
        status = proc.process_file(self.process.pid, "status") if self.process else ""
        return self.is_alive() and "CoreDumping:\t1" not in status


class Spike(NamedTuple):
    """Memory that a member of a group took and gave back between two samples."""

    size_bytes: int  # above the earlier sample
    role: Role
    pid: int


class _Resident(NamedTuple):
    anonymous_bytes: int = 0
    file_bytes: int = 0
    highest_bytes: int = 0  # of both together, ever


class _ShmListing(NamedTuple):
    at_s: float
    cost_s: float
    used_bytes: int  # by all programs
    mapped_bytes: int


@dataclass
class _Member:
    first_seen: float
    role: Role = "child"
    group_pid: int = 0
    # Exact figures less the anonymous pages at that moment. Those are cheap to read, and carry the figures forward.
    pss_offset_bytes: int = 0
    private_offset_bytes: int = 0
    is_unread: bool = False
    resident: _Resident | None = None
    shared_memory: NamelessSharedMemory = field(default_factory=NamelessSharedMemory)

    def read_resident(self, process: psutil.Process) -> _Resident:
        """Pinned memory counts as anonymous."""
        anonymous, file, highest = _resident(process)
        shared = self._shared_bytes(process, file)
        return _Resident(anonymous + shared, file - shared, highest)

    def read_exactly(self, process: psutil.Process) -> tuple[int, int, int]:
        pss, private, anonymous = _exact_bytes(process)
        shared = self._shared_bytes(process, _resident(process).file_bytes)
        return pss, private + shared, anonymous + shared

    def _shared_bytes(self, process: psutil.Process, file_bytes: int) -> int:
        """What a worker has of this kind is its parent's."""
        return 0 if self.role == "worker" else self.shared_memory.resident_bytes(process.pid, file_bytes)

    def spike_before(self, now: _Resident) -> Spike | None:
        """The kernel tells only of a level that the process has never had before."""
        then = self.resident
        if then is None or now.highest_bytes <= then.highest_bytes:
            return None
        top_bytes = now.highest_bytes - max(then.file_bytes, now.file_bytes)
        is_missed = top_bytes >= max(then.anonymous_bytes, now.anonymous_bytes) + _SPIKE_BYTES
        return Spike(top_bytes - then.anonymous_bytes, self.role, self.group_pid) if is_missed else None


class TreeSampler:
    def __init__(self, root: ProcessHandle, run_path: Path, now_s: Callable[[], float] = time.monotonic) -> None:
        self._root, self._now_s = root, now_s
        self._run_path = str(run_path)
        self._members: dict[psutil.Process, _Member] = {}
        self._machine_pids: list[int] = []
        self._shares_shifted = False
        self._started = self._now_s()
        self._pss_schedule = PssSchedule(self._started)
        self.separate_pids: frozenset[int] = frozenset()  # ranks and a server's workers, which are no loader's
        self.spikes: list[Spike] = []  # before the last sample
        self._shm_listing: _ShmListing | None = None
        self._copies: list[psutil.Process] = []  # at the last listing
        self._outside: dict[psutil.Process, _Member] = {}  # alive, but no longer under the root
        self._past_pids = collections.deque[int](maxlen=_MOST_PAST_PIDS)

    def sample(self) -> tuple[GroupMemory, ...]:
        now, previous = self._now_s(), self._members
        self._members = {process: previous.get(process) or _Member(now) for process in self._processes()}
        left = {process: previous[process] for process in previous.keys() - self._members.keys()}
        self._past_pids += (process.pid for process in left)
        self._return_shares(
            [*left.values(), *(m for p, m in self._members.items() if m.role == "worker" and not _is_alive(p))]
        )
        self._outside = {process: member for process, member in (self._outside | left).items() if _is_alive(process)}
        self._shares_shifted |= self._members.keys() != previous.keys()
        has_workers = any(member.role == "worker" for member in self._members.values())
        if self._pss_schedule.is_due(now, has_workers, self._shares_shifted):
            self._read_exactly()
        rows: dict[tuple[Role, int], list[tuple[int, int, int, int, int]]] = defaultdict(list)
        self.spikes = []
        for process, member in self._members.items():
            with contextlib.suppress(psutil.Error):
                if now - member.first_seen < _ROLE_SETTLES_AFTER_S or process.pid in self.separate_pids:
                    member.role, member.group_pid = self._place(process)
                resident = member.read_resident(process)
                self.spikes += filter(None, [member.spike_before(resident)])
                member.resident, anonymous = resident, resident.anonymous_bytes
                if process not in previous and member.role == "worker" and self._shares_shifted:
                    member.pss_offset_bytes = member.private_offset_bytes = -anonymous  # still its parent's pages
                    member.is_unread = True
                if anonymous:  # none in a zombie
                    pss = max(anonymous + member.pss_offset_bytes, 0)
                    private = max(anonymous + member.private_offset_bytes, 0)
                    carried = private if process in previous else 0
                    rows[member.role, member.group_pid].append((pss, private, carried, anonymous, member.is_unread))
        return tuple(
            GroupMemory(role, pid, len(members), *map(sum, zip(*members, strict=True)))
            for (role, pid), members in rows.items()
        )

    def pids(self) -> frozenset[int]:
        """Those of the last sample."""
        return frozenset(process.pid for process in self._members)

    def processor_s(self) -> float:
        """What the processes of the last sample have used, with their children that have ended."""
        used_s = 0.0
        for process in self._members:
            with contextlib.suppress(psutil.Error):
                used_s += sum(process.cpu_times()[:4])
        return used_s

    def exit_codes(self) -> Iterator[tuple[int, int | None, int]]:
        """The pid, the parent if it is a worker, and the exit code of each process that has not been collected yet."""
        for process, member in self._members.items():
            if (code := uncollected_exit_code(process)) is not None:
                yield process.pid, member.group_pid if member.role == "worker" else None, code

    def left_behind(self) -> tuple[list[psutil.Process], set[int]]:
        """The workers whose parent has died, and the pids of those and of all processes that have ended."""
        known = self._outside | self._members
        living = {process.pid for process in known if _is_alive(process)}
        orphans = [p for p, m in known.items() if m.role == "worker" and p.pid in living and m.group_pid not in living]
        ended = {*self._past_pids, *(process.pid for process in known)} - living
        return orphans, ended | {process.pid for process in orphans}

    def shm_bytes(self) -> int | None:
        """What the processes of the last sample map. Only that, since other programs use /dev/shm too."""
        if not psutil.LINUX:
            return None
        now, last, used_bytes = self._now_s(), self._shm_listing, _shm_used_bytes()
        age_s = math.inf if last and last.used_bytes == used_bytes else now - self._started
        if not last or now - last.at_s >= _SHM_TIME_SHARE.rest_s(last.cost_s, age_s):
            started, mapped_bytes = time.thread_time(), self._mapped_shm_bytes()
            self._shm_listing = last = _ShmListing(now, time.thread_time() - started, used_bytes, mapped_bytes)
        return last.mapped_bytes

    def _processes(self) -> list[psutil.Process]:
        """Everything under the root but the monitor, which is where this runs.

        That takes reading every process of the machine, so it is done only when one has come or gone.
        """
        known_pids, self._machine_pids = self._machine_pids, psutil.pids()
        if known_pids == self._machine_pids and self._members and all(map(_is_alive, self._members)):
            return list(self._members)
        return self._listed()

    def _listed(self) -> list[psutil.Process]:
        with contextlib.suppress(psutil.Error):
            if root := self._root.process:
                children = root.children(recursive=True)
                new = [child for child in children if child not in self._members]
                self._copies = list(filter(_is_measuring_copy, new))
                own = {*self._copies, *filter(_is_monitor, new), *filter(_is_relay, new)}
                return [root, *(child for child in children if child not in own)]
        return []

    def _place(self, process: psutil.Process) -> tuple[Role, int]:
        if process == self._root.process:
            return "main", process.pid
        if process.pid in self.separate_pids:
            return "child", process.pid
        parent, command = psutil.Process(process.ppid()), process.cmdline()
        if not command:
            raise psutil.ZombieProcess(process.pid)  # it keeps the role that it had
        parent_command, known = parent.cmdline(), self._members.get(process)
        # A dying parent first loses its command line, and then its children.
        if known and known.role == "worker" and not (parent_command and parent.pid == known.group_pid):
            return "worker", known.group_pid
        is_fork = command == parent_command and "python" in os.path.basename(process.exe()).lower()
        if is_fork or "--multiprocessing-fork" in command:
            return "worker", parent.pid
        return "child", process.pid

    def _read_exactly(self) -> None:
        """Shares add up only if no worker began or ended meanwhile. Otherwise the earlier ones are the better."""
        started, living, exact = time.thread_time(), set(filter(_is_alive, self._members)), {}
        had_copy = any(map(_is_alive, self._copies))
        for process in living:
            with contextlib.suppress(psutil.Error):
                exact[process] = self._members[process].read_exactly(process)
        newcomers = set(self._listed()) - self._members.keys() if psutil.pids() != self._machine_pids else set()
        if had_copy or any(map(_is_alive, self._copies)):
            return  # it shared every page of its parent, for a moment
        has_lost_worker = any(self._members[p].role == "worker" and not (_is_alive(p) and p in exact) for p in living)
        has_shifted = has_lost_worker or any(map(self._is_worker, newcomers))
        self._shares_shifted = has_shifted and self._pss_schedule.has_read
        for process, (pss, private, anonymous) in exact.items():
            member = self._members[process]
            member.is_unread = False
            if not self._shares_shifted:
                member.pss_offset_bytes, member.private_offset_bytes = pss - anonymous, private - anonymous
            elif member.role == "worker":  # its own pages are no share, and workers that pile up never stop coming
                member.pss_offset_bytes += private - anonymous - member.private_offset_bytes
                member.private_offset_bytes = private - anonymous
        offsets = {p.pid: (m.pss_offset_bytes, m.private_offset_bytes) for p, m in self._members.items()}
        self._pss_schedule.read(self._now_s(), time.thread_time() - started, offsets)

    def _is_worker(self, process: psutil.Process) -> bool:
        with contextlib.suppress(psutil.Error):
            return self._place(process)[0] == "worker"
        return False

    def _return_shares(self, ended: list[_Member]) -> None:
        """What a worker shared is its parent's again. The next exact reading may be many seconds away."""
        parents = {process.pid: member for process, member in self._members.items()}
        for member in ended:
            if member.role == "worker" and member.group_pid in parents:
                parents[member.group_pid].pss_offset_bytes += member.pss_offset_bytes - member.private_offset_bytes
                member.pss_offset_bytes = member.private_offset_bytes

    def _mapped_shm_bytes(self) -> int:
        sizes: dict[str, int] = {}
        for process in self._members:
            for start, end, inode, path in proc.shm_mappings(process.pid):
                if not path.startswith(self._run_path):
                    sizes[inode] = max(sizes.get(inode, 0), end - start)
        return sum(sizes.values())


def processor_s_of_children() -> float | None:
    """Of this process's. None if it has none."""
    with contextlib.suppress(psutil.Error):
        if children := psutil.Process().children():
            return sum(sum(child.cpu_times()[:2]) for child in children)
    return None


def uncollected_exit_code(process: psutil.Process) -> int | None:
    fields = proc.stat_fields(proc.process_file(process.pid, "stat"))
    has_code = len(fields) > proc.EXIT_STATUS and fields[proc.STATE] == "Z"
    return os.waitstatus_to_exitcode(int(fields[proc.EXIT_STATUS])) if has_code else None


def _is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False


def _is_relay(process: psutil.Process) -> bool:
    """It is a child for a moment as it starts, and would be taken for a worker."""
    with contextlib.suppress(psutil.Error):
        return any(word.endswith(_RELAY) for word in process.cmdline())
    return False


def _is_measuring_copy(process: psutil.Process) -> bool:
    """Those of heap/forked_copy.py have no exit signal, which every usual way to start a process gives."""
    fields = proc.stat_fields(proc.process_file(process.pid, "stat"))
    return fields[proc.EXIT_SIGNAL : proc.EXIT_SIGNAL + 1] == ["0"]


def _is_monitor(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return os.getpid() in (process.pid, process.ppid())
    return False


def _shm_used_bytes() -> int:
    with contextlib.suppress(OSError):
        return psutil.disk_usage("/dev/shm").used
    return 0


def _resident(process: psutil.Process) -> _Resident:
    mark, info = _HIGH_WATER_MARK.search(proc.process_file(process.pid, "status")), process.memory_info()
    file_bytes = getattr(info, "shared", 0)
    return _Resident(info.rss - file_bytes, file_bytes, int(mark[1]) * 1024 if mark else 0)


def _exact_bytes(process: psutil.Process) -> tuple[int, int, int]:
    """PSS, private and anonymous bytes. psutil's USS also counts clean pages of mapped files, so it comes second."""
    rollup = dict(re.findall(r"^(\w+): +(\d+) kB", proc.process_file(process.pid, "smaps_rollup"), re.MULTILINE))
    if {"Pss", "Private_Dirty", "Anonymous"} <= rollup.keys():
        pss, private, anonymous = (int(rollup[key]) * 1024 for key in ("Pss", "Private_Dirty", "Anonymous"))
        return pss, min(private, anonymous), anonymous
    info = process.memory_full_info()
    return getattr(info, "pss", info.uss), info.uss, _resident(process).anonymous_bytes
