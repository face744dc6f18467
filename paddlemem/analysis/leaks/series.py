"""The first stage: the series of each memory of each process."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from paddlemem.analysis.findings import Memory
from paddlemem.analysis.leaks.segments import (
    Segment,
    Series,
    by_cell,
    segments,
    serves_requests,
    steps_of,
    worker_count,
)
from paddlemem.core.run.reader import ProcessLog, Run
from paddlemem.core.run.records import HeapWindow, Reading, Role
from paddlemem.core.thresholds import CLEAR_RATIO, END_SHARE, MIN_BUSY_S


@dataclass(frozen=True)
class MemorySeries:
    """What was read of one memory of one process, or of all the workers of one process."""

    segment: Segment
    memory: Memory
    process: Role
    used: Series  # resident in RAM, or allocated on a device
    place: str = "host"  # as holders' sizes name it
    is_exact: bool = False  # it counts what is in use, with nothing that an allocator keeps for later
    has_probe: bool = True
    heap: Series | None = None
    free_heap: Series | None = None
    whole_heap: Series | None = None  # in use or free
    address_space: Series | None = None
    pool: Series | None = None  # what Paddle has reserved on the device
    windows: Sequence[HeapWindow] | None = None  # those that may explain it; None where there can be none
    searched_logs: Sequence[ProcessLog] = ()  # the processes whose holders may explain it
    process_count: int = 1
    cells: Sequence["MemorySeries"] = ()  # the same for each cell alone


def leading_process(run: Run) -> ProcessLog | None:
    """The one that trains, whose steps are the run's steps."""
    logs = [log for log in run.processes if _is_worth_judging(log, run)]
    return max(logs, key=lambda log: (steps_of(log), log.paddle is not None, log.role == "main"), default=None)


def steps_of_run(run: Run, log: ProcessLog) -> int:
    """Ranks take the same steps, and a server's workers different ones."""
    workers = [each for each in run.processes if serves_requests(each) and not each.rank]
    return sum(map(steps_of, workers)) if any(each is log for each in workers) else steps_of(log)


def memory_series(run: Run) -> Iterator[MemorySeries]:
    leader, attached_pids = leading_process(run), run.manifest.attached_pids
    for log in run.processes:
        if _is_worth_judging(log, run):
            for segment in segments(log, is_over=run.ending is not None or not _is_present(log.pid, run)):
                segment = replace(
                    segment,
                    is_watched=run.manifest.watched_pid is not None and not attached_pids,
                    is_attached=log.pid in attached_pids,
                    is_one_of_several=len(attached_pids) > 1 and log.pid in attached_pids and not log.rank,
                    share_of_steps=steps_of(log) / steps_of_run(run, log) if steps_of(log) else 1.0,
                )
                yield from filter(None, [_host(run, segment), _workers(run, segment)])
                yield from _devices(segment)
                if log is leader:
                    yield from _from_outside(run, segment)


def _host(run: Run, segment: Segment) -> MemorySeries | None:
    log, is_shared = segment.log, _has_resident_device(segment)
    resident = segment.own_series(_resident_beside_devices if is_shared else lambda reading: reading.resident_bytes)
    if resident is None:
        return None
    if log.python is None:
        return MemorySeries(segment, "host", log.role, resident, has_probe=False)
    return MemorySeries(
        segment,
        "host",
        log.role,
        resident,
        heap=segment.own_series(lambda reading: reading.heap_bytes),
        free_heap=segment.own_series(lambda reading: reading.heap_free_bytes),
        whole_heap=segment.own_series(lambda r: r.heap_bytes and r.heap_bytes + (r.heap_free_bytes or 0)),
        address_space=None if is_shared else segment.own_series(lambda reading: reading.address_space_bytes),
        windows=[window for window in run.windows if window.pid == log.pid],
        searched_logs=[log],
        cells=[cell for part in by_cell(segment, run.cells) if (cell := _host(run, part))],
    )


def _workers(run: Run, segment: Segment) -> MemorySeries | None:
    log = segment.log
    # Until their first step, the ranks that a launcher spawns look like its workers.
    is_launcher = not steps_of(log) and any(each.rank for each in run.processes)
    # A server's new workers are forked like a loader's, and grow as they warm up.
    is_server = bool(run.manifest.attached_pids) and "data" not in log.totals
    if is_launcher or is_server or not (private := segment.group_series(run.samples, "worker", log.pid)):
        return None
    return MemorySeries(
        segment,
        "host",
        "worker",
        private,
        has_probe=log.python is not None,
        windows=[window for window in run.windows if window.worker_of == log.pid],
        # Workers that pile up are held by their parent.
        searched_logs=[*(each for each in run.processes if each.worker_of == log.pid), log],
        process_count=worker_count(run.samples, log.pid),
    )


def _devices(segment: Segment) -> Iterator[MemorySeries]:
    log = segment.log
    for index in sorted({device.index for reading in segment.readings for device in reading.devices}):
        if allocated := segment.own_series(partial(_device_bytes, index, "allocated_bytes")):
            device = MemorySeries(segment, "device", log.role, allocated, f":{index}", has_probe=False)
            if log.has_driver_figures:  # which have Paddle's pool in them
                yield device if log.python is None else replace(device, has_probe=True, searched_logs=[log])
            else:
                pool = segment.own_series(partial(_device_bytes, index, "reserved_bytes"))
                yield replace(device, is_exact=True, has_probe=True, pool=pool, searched_logs=[log])


def _from_outside(run: Run, segment: Segment) -> Iterator[MemorySeries]:
    log = segment.log
    if shm := segment.shm_series(run.samples):
        has_probe = log.python is not None
        yield MemorySeries(segment, "shm", log.role, shm, "shm", True, has_probe, searched_logs=[log])
    children = {group.pid for sample in run.samples for group in sample.groups if group.role == "child"}
    if run.manifest.attached_pids and run.samples:  # one that came later may be a worker that warms up
        children &= {group.pid for group in run.samples[0].groups}
    for pid in sorted(children - {each.pid for each in run.processes}):
        series = segment.group_series(run.samples, "child", pid)
        if series and (
            _is_long_lived(series.xs[-1] - series.xs[0], segment.xs[-1] - segment.xs[0]) or _is_last_program(pid, run)
        ):
            yield MemorySeries(segment, "host", "child", series, has_probe=False)


def _device_bytes(index: int, counter: str, reading: Reading) -> int | None:
    return next((getattr(device, counter) for device in reading.devices if device.index == index), None)


def _has_resident_device(segment: Segment) -> bool:
    """A device's pages may be the process's own too. Their growth is then the device's, and is counted once."""
    known = [r for r in segment.readings if r.devices and r.resident_bytes]
    known = [r for r in known if r.heap_bytes] or known
    if not known or any(device.family == "gpu" for device in segment.log.devices.values()):
        return False
    first, fullest = known[0], max(reversed(known), key=_reserved_bytes)
    pool_bytes = _reserved_bytes(fullest) - _reserved_bytes(first)
    outside = [(r.resident_bytes or 0) - (r.heap_bytes or 0) for r in (first, fullest)]
    return 0 < pool_bytes <= CLEAR_RATIO * (outside[1] - outside[0])


def _reserved_bytes(reading: Reading) -> int:
    return sum(device.reserved_bytes for device in reading.devices)


def _resident_beside_devices(reading: Reading) -> int | None:
    return reading.resident_bytes - _reserved_bytes(reading) if reading.resident_bytes and reading.devices else None


def _is_worth_judging(log: ProcessLog, run: Run) -> bool:
    if log.role == "main" or steps_of(log) or not log.readings:
        return bool(log.readings)
    if log.role != "child" or not (seen_s := _seen_s(log.pid, run)):
        return False
    return _is_long_lived(seen_s[-1] - seen_s[0], run.duration_s) or _is_last_program(log.pid, run)


def _is_long_lived(life: float, whole: float) -> bool:
    return CLEAR_RATIO * life >= whole


def _is_last_program(pid: int, run: Run) -> bool:
    """With no steps to tell which process is the job, it may be the one that came after a long preparation."""
    if any(map(steps_of, run.processes)) or not (seen_s := _seen_s(pid, run)):
        return False
    return seen_s[-1] >= (1 - END_SHARE) * run.duration_s and seen_s[-1] - seen_s[0] >= MIN_BUSY_S


def _seen_s(pid: int, run: Run) -> list[float]:
    return [sample.at_s for sample in run.samples if any(group.pid == pid for group in sample.groups)]


def _is_present(pid: int, run: Run) -> bool:
    """A process that no sample has named yet is new, or is counted among workers."""
    seen = [any(group.pid == pid for group in sample.groups) for sample in run.samples]
    return not any(seen) or seen[-1]
