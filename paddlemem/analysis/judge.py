"""Gives each kind of memory in each process its own verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from paddlemem import trend
from paddlemem.analysis import thresholds
from paddlemem.analysis.findings import Amount, Memory, Verdict
from paddlemem.analysis.series import Series, Stretch, by_cell, steps_of, stretches, worker_count
from paddlemem.run.reader import ProcessLog, Run
from paddlemem.run.records import HeapWindow, Reading, Role
from paddlemem.trend import Growth, Trend


@dataclass(frozen=True)
class Judgement:
    stretch: Stretch
    memory: Memory
    process: Role
    trend: Trend
    windows: Sequence[HeapWindow] | None = None  # those that may explain it; None where there can be none
    copies: int = 1  # how many like processes each window stands for
    heap: Trend | None = None
    excuse: Literal["filling", "gaps", "creep", "bounded", "caching"] | None = None  # why a rise is harmless
    doubt: Literal["emptied", "beside_bound", "bound_too_large", "pool"] | None = None  # why it may be no leak
    censused: Sequence[ProcessLog] = ()  # the processes whose holders may explain it
    place: str = "host"  # as holders' sizes name it

    @property
    def growth(self) -> Growth | None:
        return None if self.excuse or self.may_be_starting_up else self.trend.growth

    @property
    def may_be_starting_up(self) -> bool:
        """A process without a probe cannot say that it is only importing."""
        is_unprobed = self.stretch.log.python is None or (self.process == "child" and self.stretch.log.role != "child")
        growth = self.trend.growth
        return is_unprobed and growth is not None and self.busy_s(growth) < thresholds.UNPROBED_STRETCH_S

    def busy_s(self, growth: Growth) -> float:
        """How long the growth lasted."""
        return max(self.stretch.reading_at(growth.end).busy_s - self.stretch.reading_at(growth.start).busy_s, 1e-3)

    def amount(self, growth: Growth) -> Amount:
        per_s = growth.rate * (growth.end - growth.start) / self.busy_s(growth)
        return Amount(round(growth.grown_bytes), per_s, growth.rate if self.stretch.by_step else None)


def leading_process(run: Run) -> ProcessLog | None:
    """The one that trains, whose steps are the run's steps."""
    logs = [log for log in run.processes if _is_worth_judging(log, run)]
    return max(logs, key=lambda log: (steps_of(log), log.paddle is not None, log.role == "main"), default=None)


def judge(run: Run) -> list[Judgement]:
    leader, found = leading_process(run), list[Judgement]()
    for log in run.processes:
        if _is_worth_judging(log, run):
            for stretch in stretches(log, is_over=run.ending is not None or not _is_present(log.pid, run)):
                stretch = replace(stretch, is_glimpse=run.manifest.watched_pid is not None)
                found += _judge_process(run, stretch)
                if log is leader:
                    found += _judge_from_outside(run, stretch)
    return [replace(each, excuse="creep") if _is_creep(each, run) else each for each in found]


def verdict_of(judgement: Judgement) -> tuple[Verdict, str]:
    """The verdict, and the catalogue key of its reason."""
    growth, shape, stretch = judgement.growth, judgement.trend.shape, judgement.stretch
    if judgement.may_be_starting_up:
        return "inconclusive", "unprobed"
    if growth is None and stretch.is_glimpse and stretch.xs[-1] - stretch.xs[0] < thresholds.LONG_STRETCH_S:
        return "inconclusive", "short_watch"
    if growth is None:
        return "stable", judgement.excuse or (judgement.heap or judgement.trend).shape
    if judgement.doubt == "bound_too_large" or (
        judgement.doubt and judgement.busy_s(growth) < thresholds.LONG_FIRST_PASS_S
    ):
        return "inconclusive" if stretch.is_over else "growing", judgement.doubt
    if shape == "rising" and _has_lasted(judgement, growth):
        return "leak", "leak"
    if not stretch.is_over and shape != "released":
        return "growing", "growing"
    return "inconclusive", shape if shape != "rising" else "glimpse" if stretch.is_glimpse else "late"


def is_gaps(stretch: Stretch, growth: Growth) -> bool:
    """Whether half of the growth or more is memory that malloc holds and has not given out."""
    free = stretch.own_series(lambda reading: reading.heap_free_bytes)
    if free is None:
        return False
    return trend.fit(free.xs, free.ys).floor.rise(growth.start, growth.end) >= growth.grown_bytes / 2


def _is_creep(judgement: Judgement, run: Run) -> bool:
    if judgement.growth is None or judgement.memory != "host" or not run.samples:
        return False
    amount = judgement.amount(judgement.growth)
    is_small = amount.bytes_per_step is not None and amount.bytes_per_step < thresholds.CREEP_BYTES_PER_STEP
    away_s = thresholds.CREEP_LIMIT_AWAY_S if is_small else thresholds.ANY_LIMIT_AWAY_S
    return amount.bytes_per_s * away_s < run.samples[-1].available_bytes


def _has_lasted(judgement: Judgement, growth: Growth) -> bool:
    stretch, lasted_s = judgement.stretch, judgement.busy_s(growth)
    first, last = stretch.reading_at(growth.start), stretch.reading_at(growth.end)
    if last.epochs - first.epochs >= 2 and lasted_s >= thresholds.EPOCH_STRETCH_S:
        return True
    is_endless_loop = not last.epochs and (stretch.by_step or last.model_calls >= thresholds.MIN_MODEL_CALLS)
    if lasted_s >= (thresholds.LONG_STRETCH_S if is_endless_loop or stretch.is_over else thresholds.LONG_FIRST_PASS_S):
        return True
    if not stretch.is_over or stretch.is_glimpse:
        return False
    if not stretch.by_step and last.steps:
        return lasted_s >= max(thresholds.LASTING_TAIL_SHARE * last.busy_s, thresholds.MIN_BUSY_S)
    xs = judgement.trend.floor.xs
    return growth.end - growth.start >= thresholds.LASTING_SHARE * (xs[-1] - xs[0])


def _judge_process(run: Run, stretch: Stretch) -> Iterator[Judgement]:
    pid = stretch.log.pid
    windows = [window for window in run.windows if window.pid == pid]
    if host := _judge_host(stretch, windows):
        # Running a cell again frees what it leaked before, which is the user's doing and no cycle of the code's.
        was_freed = (host.heap or host.trend).shape in ("sawtooth", "released")
        cells = [_judge_host(part, windows) for part in by_cell(stretch, run.cells)] if was_freed else []
        host = next((cell for cell in reversed(cells) if cell and cell.trend.shape == "rising"), host)
        yield replace(host, censused=[stretch.log])
    # Until their first step, the ranks that a launcher spawns look like its workers.
    is_launcher = not steps_of(stretch.log) and any(log.rank for log in run.processes)
    if not is_launcher and (workers := stretch.group_series(run.samples, "worker", pid)):
        windows = [window for window in run.windows if window.worker_of == pid]
        # Workers that pile up are held by their parent.
        logs = [log for log in run.processes if log.worker_of == pid] + [stretch.log]
        count = worker_count(run.samples, pid)
        yield Judgement(stretch, "host", "worker", _fit_resident_alone(workers), windows, count, censused=logs)
    for index in sorted({device.index for reading in stretch.readings for device in reading.devices}):
        if allocated := stretch.own_series(partial(_device_bytes, index, "allocated_bytes")):
            yield _judge_device(stretch, index, allocated)


def _judge_device(stretch: Stretch, index: int, allocated: Series) -> Judgement:
    log, place = stretch.log, f":{index}"
    if log.python is None:  # the driver's figure, which has Paddle's pool in it
        return Judgement(stretch, "device", log.role, _fit_resident_alone(allocated), doubt="pool", place=place)
    judged = Judgement(stretch, "device", log.role, trend.fit(allocated.xs, allocated.ys), censused=[log], place=place)
    reserved = stretch.own_series(partial(_device_bytes, index, "reserved_bytes"))
    pool = trend.fit(reserved.xs, reserved.ys) if reserved and judged.trend.growth is None else None
    return replace(judged, trend=pool, excuse="caching") if pool and pool.growth else judged


def _judge_from_outside(run: Run, stretch: Stretch) -> Iterator[Judgement]:
    if shm := stretch.shm_series(run.samples):
        yield Judgement(
            stretch, "shm", stretch.log.role, trend.fit(shm.xs, shm.ys), censused=[stretch.log], place="shm"
        )
    children = {group.pid for sample in run.samples for group in sample.groups if group.role == "child"}
    for pid in sorted(children - {log.pid for log in run.processes}):
        series = stretch.group_series(run.samples, "child", pid)
        share = (series.xs[-1] - series.xs[0]) / (stretch.xs[-1] - stretch.xs[0]) if series else 0
        if series and (share >= thresholds.MIN_LIFE_SHARE or _is_last_program(pid, run)):
            yield Judgement(stretch, "host", "child", _fit_resident_alone(series))


def _judge_host(stretch: Stretch, windows: Sequence[HeapWindow]) -> Judgement | None:
    """Resident memory is what kills a run. The heap says sooner, and with less noise, whether it is being kept."""
    is_shared = _has_resident_device(stretch)
    resident = stretch.own_series(_resident_beside_devices if is_shared else lambda reading: reading.resident_bytes)
    if resident is None:
        return None
    if stretch.log.python is None:
        return Judgement(stretch, "host", stretch.log.role, _fit_resident_alone(resident))
    judgement = Judgement(stretch, "host", stretch.log.role, _fit_traced(resident, stretch, windows), windows)
    in_use = stretch.own_series(lambda reading: reading.heap_bytes)
    if in_use is None:
        return judgement
    heap, growth = _fit_traced(in_use, stretch, windows), judgement.trend.growth
    if heap.growth:
        heap_length = heap.growth.end - heap.growth.start
        agrees = growth and judgement.trend.shape == heap.shape
        leads = agrees and growth and growth.end - growth.start >= thresholds.RESIDENT_LEADS_SHARE * heap_length
        return replace(judgement, trend=judgement.trend if leads else heap, heap=heap)
    alone = _fit_resident_alone(resident)
    if alone.shape == "released":  # the heap shows that it did come back; only the allocator held on to pages
        alone = heap
    judgement = replace(judgement, trend=alone, heap=heap)
    if alone.growth and _fills_reserved_heap(stretch, alone.growth):
        return replace(judgement, excuse="filling")
    if alone.growth and alone.growth.grown_bytes < thresholds.SETTLING_GAPS_BYTES and is_gaps(stretch, alone.growth):
        return replace(judgement, excuse="gaps")
    return judgement


def _fit_traced(series: Series, stretch: Stretch, windows: Sequence[HeapWindow]) -> Trend:
    """Along time, a loop that tracing has slowed looks like a cache that is filling."""
    fitted = trend.fit(series.xs, series.ys)
    ends_traced = any(window.start_s < stretch.reading_at(series.xs[-1]).at_s < window.end_s + 1 for window in windows)
    if fitted.shape != "slowing" or fitted.growth is None or stretch.by_step or not ends_traced:
        return fitted
    is_from_tracing = fitted.growth.rate_low * thresholds.TRACING_SLOWDOWN >= fitted.growth.rate
    return replace(fitted, shape="rising") if is_from_tracing else fitted


def _fit_resident_alone(series: Series) -> Trend:
    fitted = trend.fit(series.xs, series.ys, thresholds.RESIDENT_ALONE_BYTES)
    is_steady = fitted.shape == "rising"
    if fitted.growth and not is_steady and fitted.growth.grown_bytes < thresholds.RESIDENT_ALONE_UNSTEADY_BYTES:
        return replace(fitted, shape="plateau", growth=None)
    return fitted


def _fills_reserved_heap(stretch: Stretch, growth: Growth) -> bool:
    """An array from `np.empty` takes pages only as it is written. That shows as heap beyond resident memory."""
    both = [(r.heap_bytes, r.resident_bytes) for r in stretch.readings if r.heap_bytes and r.resident_bytes]
    return max(heap - resident for heap, resident in both) >= growth.grown_bytes / 2


def _device_bytes(index: int, counter: str, reading: Reading) -> int | None:
    return next((getattr(device, counter) for device in reading.devices if device.index == index), None)


def _has_resident_device(stretch: Stretch) -> bool:
    """A device's pages may be the process's own too. Their growth is then the device's, and is counted once."""
    known = [r for r in stretch.readings if r.devices and r.resident_bytes]
    known = [r for r in known if r.heap_bytes] or known
    if not known or any(device.family == "gpu" for device in stretch.log.devices.values()):
        return False
    first, fullest = known[0], max(reversed(known), key=_reserved_bytes)
    pool_bytes = _reserved_bytes(fullest) - _reserved_bytes(first)
    outside = [(r.resident_bytes or 0) - (r.heap_bytes or 0) for r in (first, fullest)]
    return pool_bytes > 0 and outside[1] - outside[0] >= thresholds.RESIDENT_DEVICE_SHARE * pool_bytes


def _reserved_bytes(reading: Reading) -> int:
    return sum(device.reserved_bytes for device in reading.devices)


def _resident_beside_devices(reading: Reading) -> int | None:
    return reading.resident_bytes - _reserved_bytes(reading) if reading.resident_bytes and reading.devices else None


def _is_worth_judging(log: ProcessLog, run: Run) -> bool:
    if log.role == "main" or steps_of(log) or not log.readings:
        return bool(log.readings)
    if log.role != "child" or not (seen_s := _seen_s(log.pid, run)):
        return False
    return seen_s[-1] - seen_s[0] >= thresholds.MIN_LIFE_SHARE * run.duration_s or _is_last_program(log.pid, run)


def _is_last_program(pid: int, run: Run) -> bool:
    """With no steps to tell which process is the job, it may be the one that came after a long preparation."""
    if any(map(steps_of, run.processes)) or not (seen_s := _seen_s(pid, run)):
        return False
    is_at_the_end = seen_s[-1] >= (1 - thresholds.CLEAN_UP_SHARE) * run.duration_s
    return is_at_the_end and seen_s[-1] - seen_s[0] >= thresholds.MIN_BUSY_S


def _seen_s(pid: int, run: Run) -> list[float]:
    return [sample.at_s for sample in run.samples if any(group.pid == pid for group in sample.groups)]


def _is_present(pid: int, run: Run) -> bool:
    """A process that no sample has named yet is new, or is counted among workers."""
    seen = [any(group.pid == pid for group in sample.groups) for sample in run.samples]
    return not any(seen) or seen[-1]
