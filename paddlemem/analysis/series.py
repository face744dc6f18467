"""Cuts a run into the series that are judged. Their axis is the step where there are steps, else busy time."""

import bisect
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from paddlemem import trend
from paddlemem.analysis import thresholds
from paddlemem.run.reader import ProcessLog
from paddlemem.run.records import CellMark, GroupMemory, MachineSample, Reading, Role


@dataclass(frozen=True)
class Series:
    xs: Sequence[float]
    ys: Sequence[float]


@dataclass(frozen=True)
class Stretch:
    """A part of one process's life that has enough evidence to be judged."""

    log: ProcessLog
    readings: Sequence[Reading]
    by_step: bool
    is_over: bool
    is_glimpse: bool = False  # of a process that is watched, so that its share of the whole run is unknown

    @cached_property
    def xs(self) -> list[float]:
        return [reading.steps if self.by_step else reading.busy_s for reading in self.readings]

    @cached_property
    def _times_s(self) -> list[float]:
        return [reading.at_s for reading in self.readings]

    def x_at(self, at_s: float) -> float:
        return interpolate(self._times_s, self.xs, at_s)

    def reading_at(self, x: float) -> Reading:
        return self.readings[min(bisect.bisect_left(self.xs, x), len(self.xs) - 1)]

    def covers(self, at_s: float) -> bool:
        return self.readings[0].at_s <= at_s <= self.readings[-1].at_s

    def own_series(self, value: Callable[[Reading], int | None]) -> Series | None:
        points: list[tuple[float, float]] = []
        set_up_bytes, previous_x, previous_y, breaks = 0, 0.0, None, 0
        for x, reading in zip(self.xs, self.readings, strict=True):
            if (y := value(reading)) is None:
                continue
            # What imports and model building add is not growth.
            is_near = x - previous_x < thresholds.SET_UP_BETWEEN_S
            if not self.by_step and previous_y is not None and reading.breaks != breaks and is_near:
                set_up_bytes += y - previous_y
            else:
                points.append((x, y - set_up_bytes))
            previous_x, previous_y, breaks = x, y, reading.breaks
        return self._series(points)

    def group_series(self, samples: Sequence[MachineSample], role: Role, pid: int) -> Series | None:
        points: list[tuple[float, float]] = []
        for sample in samples:
            group = _group(sample, role, pid)
            if self.covers(sample.at_s) and (group or (points and role == "worker")):
                x = self.x_at(sample.at_s)
                # Workers can be replaced between two samples. What the new ones hold is then no part of the floor.
                if group and group.carried_bytes < group.private_bytes:
                    points.append((x, group.carried_bytes))
                points.append((x, group.private_bytes if group else 0))
        while points and not points[-1][1] and not self.by_step:
            points.pop()
        if role == "worker" and self.by_step:
            # Workers run ahead of the steps, so they finish early, and that is no plateau.
            ahead = min(
                thresholds.BATCHES_AHEAD * (worker_count(samples, pid) + 1), thresholds.AHEAD_SHARE * self.xs[-1]
            )
            points = [point for point in points if point[0] <= self.xs[-1] - ahead]
        return self._series(points)

    def shm_series(self, samples: Sequence[MachineSample]) -> Series | None:
        known = [(s.at_s, s.shm_bytes) for s in samples if s.shm_bytes is not None and self.covers(s.at_s)]
        return self._series([(self.x_at(at_s), shm_bytes) for at_s, shm_bytes in known])

    def _series(self, points: list[tuple[float, float]]) -> Series | None:
        if self.is_over and not self.by_step and points:
            points = _without_clean_up(points)
        if len(points) < trend.MIN_POINTS or points[0][0] == points[-1][0]:
            return None
        return Series(*zip(*points, strict=True))


def stretches(log: ProcessLog, is_over: bool) -> list[Stretch]:
    """The steps, and the time since the last of them, each if there is enough of it."""
    if not log.readings:
        return []
    source = log.readings[-1].step_source
    stepped = sorted((r for r in log.readings if r.at_step and r.step_source == source), key=lambda r: r.steps)
    found = [Stretch(log, stepped, True, is_over)] if steps_of(log) >= thresholds.MIN_STEPS and stepped else []
    if tail := _since_last_step(log):
        length_s, model_calls = tail[-1].busy_s - tail[0].busy_s, tail[-1].model_calls - tail[0].model_calls
        longest_gap_s = max((b.busy_s - a.busy_s for a, b in itertools.pairwise(stepped)), default=0.0)
        is_loop = not stepped and model_calls >= thresholds.MIN_MODEL_CALLS
        needed_s = thresholds.MIN_MODEL_LOOP_S if is_loop else thresholds.MIN_BUSY_S
        if length_s >= max(needed_s, thresholds.TAIL_GAP_RATIO * longest_gap_s) or (found and ends_on_a_new_high(log)):
            found.append(Stretch(log, tail, False, is_over))
    return found


def ends_on_a_new_high(log: ProcessLog) -> bool:
    """Whether the time after the last step has left more than there ever was before it."""
    tail = _since_last_step(log)
    earlier = [r.resident_bytes or 0 for r in log.readings if r.at_step or r.steps < steps_of(log)]
    return bool(tail and earlier) and (tail[-1].resident_bytes or 0) - max(earlier) >= thresholds.RESIDENT_ALONE_BYTES


def by_cell(stretch: Stretch, cells: Sequence[CellMark]) -> list[Stretch]:
    starts_s = [cell.at_s for cell in cells]
    parts = [list(part) for _, part in itertools.groupby(stretch.readings, lambda r: bisect.bisect(starts_s, r.at_s))]
    long_enough = [part for part in parts if part[-1].steps - part[0].steps >= thresholds.MIN_STEPS]
    return [replace(stretch, readings=part) for part in long_enough] if len(parts) > 1 else []


def _since_last_step(log: ProcessLog) -> list[Reading]:
    return [reading for reading in log.readings if not reading.at_step and reading.steps == steps_of(log)]


def worker_count(samples: Sequence[MachineSample], pid: int) -> int:
    """The usual number; a second loader's workers come and go."""
    counts = sorted(group.count for sample in samples if (group := _group(sample, "worker", pid)))
    return counts[len(counts) // 2] if counts else 0


def steps_of(log: ProcessLog) -> int:
    return log.readings[-1].steps if log.readings else 0


def interpolate(xs: Sequence[float], ys: Sequence[float], x: float) -> float:
    right = bisect.bisect_left(xs, x)
    if right in (0, len(xs)):
        return ys[min(right, len(ys) - 1)]
    share = (x - xs[right - 1]) / (xs[right] - xs[right - 1])
    return ys[right - 1] + share * (ys[right] - ys[right - 1])


def _group(sample: MachineSample, role: Role, pid: int) -> GroupMemory | None:
    return next((group for group in sample.groups if (group.role, group.pid) == (role, pid)), None)


def _without_clean_up(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """A function that returns frees all that it leaked, which must not read as memory given back."""
    from_x = points[-1][0] - thresholds.CLEAN_UP_SHARE * (points[-1][0] - points[0][0])
    top = max((index for index, (x, _) in enumerate(points) if x >= from_x), key=lambda index: points[index][1])
    lowest_after = min(y for _, y in points[top:])
    return points[: top + 1] if points[top][1] - lowest_after >= trend.NEGLIGIBLE_BYTES else points
