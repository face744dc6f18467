"""The series to draw, thinned so that every peak and trough stays."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

from paddlemem.analysis.devices.usage import Device
from paddlemem.analysis.findings import Line, LineKind, Panel, Timeline
from paddlemem.analysis.leaks.segments import serves_requests, steps_of
from paddlemem.analysis.leaks.series import steps_of_run
from paddlemem.analysis.unprobed import unclaimed_gpus
from paddlemem.core.run.reader import ProcessLog, Run
from paddlemem.core.run.thinning import total_pss_bytes
from paddlemem.core.thresholds import NEGLIGIBLE_BYTES

T = TypeVar("T")
_Points = list[tuple[float, int]]

_MOST_CHILD_LINES = 4
_MOST_MARKS = 60
_STEP_TICKS = 6


def timeline(run: Run, leader: ProcessLog | None, devices: Sequence[Device], most_points: int) -> Timeline:
    limit_bytes = run.samples[-1].limit_bytes if run.samples else None
    ranks: dict[int | None, int] = {log.pid: log.rank.rank for log in run.processes if log.rank}
    panels = [Panel(None, _lines(_host_series(run, leader, len(ranks)), most_points, ranks), limit_bytes)]
    for device in devices:
        user, gpu = device.users[0], device.match.gpu if device.match else None
        total_bytes = gpu.total_bytes if gpu else device.capacity_bytes(user)
        panels.append(Panel(user.place, _lines(_device_series(device), most_points, ranks), total_bytes))
    for gpu in unclaimed_gpus(run):
        used = [(each.at_s, each.used_bytes) for each in run.gpu_samples[gpu.uuid] if each.used_bytes is not None]
        lines = _lines({("card", None): [*used, (run.duration_s, used[-1][1])]}, most_points, ranks)
        panels.append(Panel(f"gpu:{gpu.index}", lines, gpu.total_bytes))
    spans = _spread(leader.spans, lambda span: span.start_s) if leader else ()
    cells, step_ends = _spread(run.cells, lambda cell: cell.at_s), _step_ends(leader)
    is_by_request = leader is not None and serves_requests(leader)
    # One worker's count is not the server's.
    ticks = _step_ticks(step_ends) if leader and steps_of_run(run, leader) == steps_of(leader) else ()
    return Timeline(tuple(panels), run.duration_s, ticks, spans, cells, step_ends, is_by_request=is_by_request)


def _host_series(run: Run, leader: ProcessLog | None, rank_count: int) -> dict[tuple[LineKind, int | None], _Points]:
    total = [(sample.at_s, total_pss_bytes(sample)) for sample in run.samples]
    groups: dict[tuple[LineKind, int | None], _Points] = defaultdict(list)
    for sample in run.samples:
        workers_bytes = sum(group.pss_bytes for group in sample.groups if group.role == "worker")
        if workers_bytes or ("worker", None) in groups:
            groups["worker", None].append((sample.at_s, workers_bytes))
        for group in sample.groups:
            if group.role != "worker":
                groups[group.role, group.pid].append((sample.at_s, group.pss_bytes))
    children = sorted((key for key in groups if key[0] == "child"), key=lambda key: -sum(y for _, y in groups[key]))
    shown = {key: points for key, points in groups.items() if key not in children[max(_MOST_CHILD_LINES, rank_count) :]}
    # The shell that starts a script is too small to draw.
    shown = {key: points for key, points in shown.items() if _is_visible(points) or key[0] == "main"}
    series = {("total", None): total, **shown} if len(shown) > 1 else shown

    readings = sorted(leader.readings, key=lambda reading: reading.at_s) if leader else []
    details: dict[LineKind, _Points] = {
        "heap": [(r.at_s, r.heap_bytes) for r in readings if r.heap_bytes is not None],
        "tensors": [(r.at_s, r.tensor_bytes) for r in readings if r.tensor_bytes is not None],
        "shm": [(s.at_s, s.shm_bytes) for s in run.samples if s.shm_bytes is not None],
    }
    for kind, points in details.items():
        if _is_visible(points):
            series[kind, None] = points
    return series


def _device_series(device: Device) -> dict[tuple[LineKind, int | None], _Points]:
    series: dict[tuple[LineKind, int | None], _Points] = {}
    for user in (user for user in device.users if user.log.python):
        # Between steps a reading falls anywhere in a pass, and would make a comb of the line.
        stepped = {reading.at_s for reading in user.log.readings if reading.at_step}
        first_s, last_s = min(stepped, default=math.inf), max(stepped, default=math.inf)
        resting = [(at_s, c) for at_s, c in user.counters if at_s in stepped or not first_s < at_s < last_s]
        series["allocated", user.log.pid] = [(at_s, c.allocated_bytes) for at_s, c in resting]
        highest, highest_bytes, rests_s = [], 0, {at_s for at_s, _ in resting}
        for at_s, counters in user.counters:
            highest_bytes = max(highest_bytes, counters.highest_bytes or counters.allocated_bytes)
            if at_s in rests_s:
                highest.append((at_s, highest_bytes))
                highest_bytes = 0
        # The look that follows the last step has no pass in it, and would end the line in a drop.
        is_bare = len(highest) > 1 and highest[-2][0] == last_s and highest[-1][1] < highest[-2][1]
        series["highest", user.log.pid] = highest[:-1] if is_bare else highest
        series["reserved", user.log.pid] = [(at_s, c.reserved_bytes) for at_s, c in user.counters]
    # A sample holds until the next, so the lines are stepwise, and end where the GPU stops answering.
    end_s = max(user.counters[-1][0] for user in device.users)
    samples_s = [*(sample.at_s for sample in device.samples), end_s]
    until_s = {at_s: min(next_s, end_s) for at_s, next_s in itertools.pairwise(samples_s)}
    is_split = all(shares.run_bytes is not None for shares in device.shares[-1:])
    for shares in device.shares:
        parts: dict[LineKind, int] = {"card": shares.used_bytes}
        if not is_split:
            parts["rest"] = max(shares.used_bytes - shares.reserved_bytes, 0)
        elif shares.run_bytes is not None:
            parts |= {"run": shares.run_bytes, "others": shares.rest_bytes}
        for kind, size_bytes in parts.items():
            times_s = (shares.sample.at_s, until_s[shares.sample.at_s])
            series.setdefault((kind, None), []).extend((at_s, size_bytes) for at_s in times_s)
    return {key: points for key, points in series.items() if points}


def _is_visible(points: _Points) -> bool:
    return len(points) > 1 and max(y for _, y in points) >= NEGLIGIBLE_BYTES


def _lines(
    series: dict[tuple[LineKind, int | None], _Points], most_points: int, ranks: dict[int | None, int]
) -> tuple[Line, ...]:
    kinds = [kind for kind, _ in series]
    return tuple(
        Line(kind, pid if kinds.count(kind) > 1 else None, times_s, values_bytes, ranks.get(pid))
        for (kind, pid), points in series.items()
        for times_s, values_bytes in [zip(*thin(points, most_points), strict=True)]
    )


def thin(points: _Points, most_points: int) -> _Points:
    """Keeps both ends, and the lowest and highest point of each equal span of time."""
    width_s = (points[-1][0] - points[0][0]) / (most_points // 2 - 2)
    if len(points) <= most_points or width_s <= 0:
        return points
    kept = {points[0], points[-1]}
    for _, group in itertools.groupby(points, key=lambda point: (point[0] - points[0][0]) // width_s):
        span = list(group)
        kept |= {min(span, key=lambda point: point[1]), max(span, key=lambda point: point[1])}
    return sorted(kept)


def _step_ends(leader: ProcessLog | None) -> tuple[tuple[float, int], ...]:
    readings = leader.readings if leader else []
    return tuple((r.at_s, r.steps) for r in readings if r.at_step and r.step_source == readings[-1].step_source)


def _step_ticks(step_ends: Sequence[tuple[float, int]]) -> tuple[tuple[float, int], ...]:
    interval = int(round_interval(max(step_ends[-1][1] / _STEP_TICKS, 1))) if step_ends else 1
    groups = itertools.groupby(step_ends, key=lambda end: end[1] // interval)
    return tuple((next(ends)[0], number * interval) for number, ends in groups if number)


def round_interval(least: float) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that is no less than `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def _spread(marks: Sequence[T], time_s: Callable[[T], float]) -> tuple[T, ...]:
    if len(marks) <= _MOST_MARKS:
        return tuple(marks)
    first_s = time_s(marks[0])
    width_s = max(time_s(marks[-1]) - first_s, 1e-3) / (_MOST_MARKS - 1)
    return tuple({(time_s(mark) - first_s) // width_s: mark for mark in marks}.values())
