"""Cuts the life of a process into the parts that are judged, along its steps or else along busy time."""

import bisect
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from paddlemem.analysis.findings import REQUEST_SOURCES
from paddlemem.core.floor import interpolate
from paddlemem.core.run.reader import ProcessLog
from paddlemem.core.run.records import CellMark, GroupMemory, MachineSample, Reading, Role
from paddlemem.core.thresholds import (
    BATCHES_AHEAD,
    CLEAR_RATIO,
    END_SHARE,
    MIN_BUSY_S,
    MIN_MODEL_CALLS,
    MIN_MODEL_LOOP_S,
    MIN_POINTS,
    MIN_STEPS,
    MINOR_SHARE,
    NEGLIGIBLE_BYTES,
    RESIDENT_NOISE_BYTES,
    START_UP_S,
)


@dataclass(frozen=True)
class Series:
    xs: Sequence[float]
    ys: Sequence[float]


@dataclass(frozen=True)
class Segment:
    """A part of one process's life that has enough evidence to be judged."""

    log: ProcessLog
    readings: Sequence[Reading]
    by_step: bool
    is_over: bool
    is_watched: bool = False  # of a process that is watched, so that its share of the whole run is unknown
    is_attached: bool = False  # it has a probe, but ran for an unknown time before
    is_one_of_several: bool = False  # of the processes that were attached to
    share_of_steps: float = 1.0  # a server's workers each serve a part of its requests

    @cached_property
    def xs(self) -> list[float]:
        return [reading.steps if self.by_step else reading.busy_s for reading in self.readings]

    @cached_property
    def _times_s(self) -> list[float]:
        return [reading.at_s for reading in self.readings]

    @property
    def follows_the_steps(self) -> bool:
        """It is the time after the last step."""
        return not self.by_step and self.readings[0].steps > 0

    @property
    def is_by_request(self) -> bool:
        return self.by_step and self.readings[-1].step_source in REQUEST_SOURCES

    def x_at(self, at_s: float) -> float:
        return interpolate(self._times_s, self.xs, at_s)

    def reading_at(self, x: float) -> Reading:
        return self.readings[min(bisect.bisect_left(self.xs, x), len(self.xs) - 1)]

    def covers(self, at_s: float) -> bool:
        return self.readings[0].at_s <= at_s <= self.readings[-1].at_s

    def busy_s(self, start: float, end: float) -> float:
        return max(self.reading_at(end).busy_s - self.reading_at(start).busy_s, 1e-3)

    def own_series(self, value: Callable[[Reading], int | None]) -> Series | None:
        points: list[tuple[float, float]] = []
        set_up_bytes, previous_x, previous_y, breaks = 0, 0.0, None, 0
        for x, reading in zip(self.xs, self.readings, strict=True):
            if (y := value(reading)) is None:
                continue
            # What imports and model building add is not growth. Far apart, readings have work between them too.
            is_near = x - previous_x < CLEAR_RATIO * START_UP_S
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
                # Workers that pile up would look level between exact readings, so the unread count as the others do.
                scale = group.count / (group.count - group.unread) if group and group.unread < group.count else 1
                # Workers can be replaced between two samples. What the new ones hold is then no part of the floor.
                if group and group.carried_bytes < group.private_bytes:
                    points.append((x, scale * group.carried_bytes))
                points.append((x, scale * group.private_bytes if group else 0))
        while points and not points[-1][1] and not self.by_step:
            points.pop()
        if role == "worker" and self.by_step:
            # Workers run ahead of the steps, so they finish early, and that is no plateau.
            ahead = min(BATCHES_AHEAD * (worker_count(samples, pid) + 1), MINOR_SHARE * self.xs[-1])
            points = [point for point in points if point[0] <= self.xs[-1] - ahead]
        return self._series(points)

    def shm_series(self, samples: Sequence[MachineSample]) -> Series | None:
        known = [(s.at_s, s.shm_bytes) for s in samples if s.shm_bytes is not None and self.covers(s.at_s)]
        return self._series([(self.x_at(at_s), shm_bytes) for at_s, shm_bytes in known])

    def _series(self, points: list[tuple[float, float]]) -> Series | None:
        if self.is_over and not self.by_step and points:
            points = _without_clean_up(points)
        if len(points) < MIN_POINTS or points[0][0] == points[-1][0]:
            return None
        return Series(*zip(*points, strict=True))


def segments(log: ProcessLog, is_over: bool) -> list[Segment]:
    """The steps, and the time since the last of them, each if there is enough of it."""
    if not log.readings:
        return []
    if has_loop_within_steps(log):
        return [Segment(log, log.readings, False, is_over)]
    source = log.readings[-1].step_source
    stepped = sorted((r for r in log.readings if r.at_step and r.step_source == source), key=lambda r: r.steps)
    found = [Segment(log, stepped, True, is_over)] if steps_of(log) >= MIN_STEPS and stepped else []
    if tail := _since_last_step(log):
        length_s, model_calls = tail[-1].busy_s - tail[0].busy_s, tail[-1].model_calls - tail[0].model_calls
        longest_gap_s = max((b.busy_s - a.busy_s for a, b in itertools.pairwise(stepped)), default=0.0)
        needed_s = MIN_MODEL_LOOP_S if not stepped and model_calls >= MIN_MODEL_CALLS else MIN_BUSY_S
        if length_s >= max(needed_s, CLEAR_RATIO * longest_gap_s) or (found and ends_on_a_new_high(log)):
            found.append(Segment(log, tail, False, is_over))
    return found


def has_loop_within_steps(log: ProcessLog) -> bool:
    """Few steps, each of many calls of a model, as with accumulated gradients. Such a run is judged along time."""
    # The first two steps build optimizer state and kernels, so a third must have ended.
    if not 2 < steps_of(log) < MIN_STEPS:
        return False
    last = log.readings[-1]
    return last.model_calls >= max(MIN_STEPS, CLEAR_RATIO * last.steps) and last.busy_s >= MIN_BUSY_S


def ends_on_a_new_high(log: ProcessLog) -> bool:
    """Whether the time after the last step has left more than there ever was before it."""
    tail = _since_last_step(log)
    earlier = [r.resident_bytes or 0 for r in log.readings if r.at_step or r.steps < steps_of(log)]
    return bool(tail and earlier) and (tail[-1].resident_bytes or 0) - max(earlier) >= RESIDENT_NOISE_BYTES


def by_cell(segment: Segment, cells: Sequence[CellMark]) -> list[Segment]:
    starts_s = [cell.at_s for cell in cells]
    parts = [list(part) for _, part in itertools.groupby(segment.readings, lambda r: bisect.bisect(starts_s, r.at_s))]
    long_enough = [part for part in parts if part[-1].steps - part[0].steps >= MIN_STEPS]
    return [replace(segment, readings=part) for part in long_enough] if len(parts) > 1 else []


def worker_count(samples: Sequence[MachineSample], pid: int) -> int:
    """The usual number; a second loader's workers come and go."""
    counts = sorted(group.count for sample in samples if (group := _group(sample, "worker", pid)))
    return counts[len(counts) // 2] if counts else 0


def steps_of(log: ProcessLog) -> int:
    return log.readings[-1].steps if log.readings else 0


def serves_requests(log: ProcessLog) -> bool:
    return bool(log.readings) and log.readings[-1].step_source in REQUEST_SOURCES


def _since_last_step(log: ProcessLog) -> list[Reading]:
    return [reading for reading in log.readings if not reading.at_step and reading.steps == steps_of(log)]


def _group(sample: MachineSample, role: Role, pid: int) -> GroupMemory | None:
    return next((group for group in sample.groups if (group.role, group.pid) == (role, pid)), None)


def _without_clean_up(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """A function that returns frees all that it leaked, which must not read as memory given back."""
    from_x = points[-1][0] - END_SHARE * (points[-1][0] - points[0][0])
    top = max((index for index, (x, _) in enumerate(points) if x >= from_x), key=lambda index: points[index][1])
    lowest_after = min(y for _, y in points[top:])
    return points[: top + 1] if points[top][1] - lowest_after >= NEGLIGIBLE_BYTES else points
