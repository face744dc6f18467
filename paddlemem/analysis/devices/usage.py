"""The run's devices: which GPU each one is, and who holds what on it."""

import bisect
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from paddlemem.analysis import thresholds
from paddlemem.analysis.findings import DeviceUse, GpuContention
from paddlemem.core.run.gpus import Match, visible_gpus
from paddlemem.core.run.reader import ProcessLog, Run
from paddlemem.core.run.records import DeviceCounters, DeviceFound, Gpu, GpuProcess, GpuSample, Note


@dataclass(frozen=True)
class User:
    """One process's use of one device."""

    log: ProcessLog
    index: int

    @cached_property
    def counters(self) -> list[tuple[float, DeviceCounters]]:
        found = [(r.at_s, device) for r in self.log.readings for device in r.devices if device.index == self.index]
        return sorted(found, key=lambda pair: pair[0])

    @property
    def found(self) -> DeviceFound | None:
        return self.log.devices.get(self.index)

    @property
    def place(self) -> str:
        return f"{self.found.family if self.found else 'device'}:{self.index}"

    def highest_bytes(self, since_s: float = 0.0) -> int:
        return max((c.highest_bytes or c.allocated_bytes for at_s, c in self.counters if at_s >= since_s), default=0)

    def reserved_at(self, at_s: float) -> int:
        """By the next reading, since the pool only grows in between."""
        index = bisect.bisect_left(self.counters, at_s, key=lambda pair: pair[0])
        is_outside = index == len(self.counters) or at_s < self.counters[0][0] - thresholds.READING_LAG_S
        return 0 if is_outside else self.counters[index][1].reserved_bytes

    def reserved_before(self, at_s: float) -> int:
        index = bisect.bisect_left(self.counters, at_s, key=lambda pair: pair[0])
        return min(self.counters[index - 1][1].reserved_bytes, self.reserved_at(at_s)) if index else 0


@dataclass(frozen=True)
class Shares:
    """One sample of a GPU, split up."""

    sample: GpuSample
    used_bytes: int
    reserved_bytes: int
    run_bytes: int | None  # with its CUDA context
    other_processes: tuple[GpuProcess, ...] | None

    @property
    def rest_bytes(self) -> int:
        """Other processes. Where the run's own figure is unknown, its context too."""
        return max(self.used_bytes - (self.reserved_bytes if self.run_bytes is None else self.run_bytes), 0)


@dataclass(frozen=True)
class Device:
    users: Sequence[User]
    match: Match | None
    samples: Sequence[GpuSample]

    @cached_property
    def shares(self) -> list[Shares]:
        """Up to the run's last reading."""
        end_s = max(user.counters[-1][0] for user in self.users)
        return [
            _split(sample, sample.used_bytes, sum(user.reserved_at(sample.at_s) for user in self.users))
            for sample in self.samples
            if sample.used_bytes is not None and sample.at_s <= end_s
        ]

    def capacity_bytes(self, user: User) -> int | None:
        """What this process could reserve in all, as things last stood."""
        told = [window.capacity_bytes for window in user.log.op_windows if window.place == user.place]
        last = self.shares[-1].sample if self.shares else None
        if last and last.free_bytes is not None and not (self.match and self.match.is_guess):
            told.append(last.free_bytes + user.reserved_at(last.at_s))
        latest = next(filter(None, reversed(told)), None)
        return min(filter(None, [latest, user.found.cap_bytes if user.found else None]), default=None)

    def use(self) -> DeviceUse:
        """At the GPU's fullest."""
        fullest = max(reversed(self.shares), key=lambda shares: shares.used_bytes, default=None)
        contexts = [s.run_bytes - s.reserved_bytes for s in self.shares if s.run_bytes and s.reserved_bytes]
        has_context = bool(contexts and fullest and fullest.run_bytes is not None)
        context_bytes = max(statistics.median_high(contexts), 0) if has_context else None
        reserved_bytes = max(c.reserved_bytes for user in self.users for _, c in user.counters)
        if fullest:
            in_run_bytes = (fullest.run_bytes or 0) - (context_bytes or 0)
            reserved_bytes = max(in_run_bytes, 0) if has_context else fullest.reserved_bytes
        return DeviceUse(
            place=self.users[0].place,
            gpu=self.match.gpu if self.match else None,
            is_guess=bool(self.match and self.match.is_guess),
            highest_bytes=max(user.highest_bytes() for user in self.users),
            capacity_bytes=self.capacity_bytes(self.users[0]),
            used_bytes=fullest.used_bytes if fullest else None,
            reserved_bytes=reserved_bytes,
            context_bytes=context_bytes,
            rest_bytes=fullest.rest_bytes if fullest else None,
            other_processes=fullest.other_processes if fullest else None,
            is_from_outside=self.users[0].log.has_driver_figures,
        )


def devices_of(run: Run) -> list[Device]:
    """Processes that see different GPUs under one number use different devices."""
    groups: dict[object, tuple[Match | None, list[User]]] = {}
    for log in run.processes:
        for index in sorted({device.index for reading in log.readings for device in reading.devices}):
            user = User(log, index)
            match, entries = _gpu_of(user, run), (user.found and user.found.choice.visible) or ""
            key = match.gpu.uuid if match else (user.place, entries)
            groups.setdefault(key, (match, []))[1].append(user)
    devices = [Device(users, m, run.gpu_samples.get(m.gpu.uuid, []) if m else []) for m, users in groups.values()]
    return sorted(devices, key=lambda device: device.users[0].index)


def contention(run: Run, gpu: Gpu | None = None) -> GpuContention | None:
    """Whether others held most of a GPU as the run began. Without `gpu`, the default one."""
    visible = [match.gpu for match in visible_gpus(run.gpus.gpus, run.gpus.choice)] if run.gpus else []
    firsts = {uuid: samples[0] for uuid, samples in run.gpu_samples.items()}
    gpu = gpu or next(iter(visible), None)
    first = firsts.get(gpu.uuid) if gpu else None
    # A watched run was on its GPU before, and may be any of its processes.
    if run.manifest.watched_pid or not (gpu and gpu.total_bytes and first and first.used_bytes):
        return None
    # A kernel may hold a model from an earlier cell.
    mains = [log.readings[0] for log in run.processes if log.role == "main" and log.readings]
    own = [d.reserved_bytes for r in mains for d in r.devices if visible[d.index : d.index + 1] == [gpu]]
    shares = _split(first, first.used_bytes, sum(own))
    if shares.rest_bytes <= thresholds.CONTENDED_SHARE * gpu.total_bytes:
        return None
    free = {other: firsts[other.uuid].free_bytes or 0 for other in visible if other.uuid in firsts}
    freest = max(free, key=free.__getitem__, default=gpu)
    is_better = free.get(freest, 0) > 2 * (first.free_bytes or 0)
    return GpuContention(gpu, shares.rest_bytes, shares.other_processes, (freest, free[freest]) if is_better else None)


def device_notes(run: Run, devices: Sequence[Device]) -> list[Note]:
    notes = []
    for device in devices:
        user = device.users[0]
        if device.match is None and user.found and user.found.family == "gpu":
            notes.append(Note(0, "card_unknown" if run.gpus else "no_nvml"))
        elif device.match and device.match.is_guess:
            notes.append(Note(0, "card_guessed", user.place))
        if device.samples and device.samples[-1].used_bytes is None:
            notes.append(Note(0, "card_lost" if device.shares else "card_silent", user.place))
    return notes


def _gpu_of(user: User, run: Run) -> Match | None:
    if not (run.gpus and user.found and user.found.family == "gpu"):
        return None
    gpus = run.gpus.gpus
    if user.log.python is None:
        return Match(gpus[user.index], is_guess=False)
    match = next(iter(visible_gpus(gpus, user.found.choice)[user.index :]), None)
    if match and match.is_guess and len(user.log.devices) == 1:
        listing = [gpu for gpu in gpus if _lists(run.gpu_samples.get(gpu.uuid, []), user.log.pid)]
        match = Match(listing[0], is_guess=False) if len(listing) == 1 else match
    samples = run.gpu_samples.get(match.gpu.uuid, []) if match else []
    # The variable was changed too late to count, if the GPU never held what Paddle had reserved all along.
    earlier = [(sample.used_bytes, user.reserved_before(sample.at_s)) for sample in samples]
    were_below = [used < reserved for used, reserved in earlier if used is not None and reserved]
    return None if were_below and all(were_below) else match


def _lists(samples: Sequence[GpuSample], pid: int) -> bool:
    return any(process.pid == pid for sample in samples for process in sample.processes or ())


def _split(sample: GpuSample, used_bytes: int, reserved_bytes: int) -> Shares:
    processes = sample.processes or ()
    ours = [process for process in processes if process.is_ours] or _ours_by_size(processes, used_bytes, reserved_bytes)
    sizes = [process.used_bytes for process in ours if process.used_bytes]
    run_bytes = sum(sizes) if len(sizes) == len(ours) and (ours or not reserved_bytes) else None
    other_processes = sorted((p for p in processes if p not in ours), key=lambda process: -(process.used_bytes or 0))
    return Shares(
        sample, used_bytes, reserved_bytes, run_bytes, None if sample.processes is None else tuple(other_processes)
    )


def _ours_by_size(processes: Sequence[GpuProcess], used_bytes: int, reserved_bytes: int) -> list[GpuProcess]:
    """Under the host's pids, the run is known only if nothing else on the GPU is large enough to be it."""
    large = [process for process in processes if process.used_bytes is None or process.used_bytes >= reserved_bytes]
    unlisted_bytes = used_bytes - sum(process.used_bytes or 0 for process in processes)
    return large if len(large) == 1 and unlisted_bytes < reserved_bytes else []
