"""The floor of a series: at each point, the memory that is never given back after it."""

import bisect
import itertools
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from paddlemem.core.thresholds import CLEAR_RATIO, MINOR_SHARE


@dataclass(frozen=True)
class Cycle:
    """Memory climbed above the floor and came back to it."""

    length: float
    height: float
    trough: int  # the index of the point at which it was back
    is_freed_at_once: bool


@dataclass(frozen=True)
class Floor:
    xs: Sequence[float]
    levels: Sequence[float]
    cycles: Sequence[Cycle]
    period: float  # of the longest cycles, if they repeat; otherwise 0
    noise: float  # the usual change between two points, which is how far a sampled trough may be off

    @property
    def cycle_length(self) -> float:
        return max((cycle.length for cycle in self.cycles), default=0.0)

    def at(self, x: float) -> float:
        return self.levels[-1] if x >= self.xs[-1] else interpolate(self.xs, self.levels, x)

    def rise(self, start: float, end: float) -> float:
        return self.at(end) - self.at(start)

    def part_rises(self, start: float, end: float, parts: int) -> list[float]:
        edges = [start + (end - start) * part / parts for part in range(parts)]
        return [self.rise(left, right) for left, right in itertools.pairwise([*edges, end])]

    def after_share(self, share: float) -> float:
        return self.xs[0] + share * (self.xs[-1] - self.xs[0])

    def gains(self, start: float, gain: float) -> list[float]:
        """Each x after `start` at which the floor has risen by `gain` again."""
        found, level = [], self.at(start)
        for index in range(bisect.bisect_right(self.xs, start), len(self.xs)):
            if self.levels[index] - level >= gain:
                found.append(self.xs[index])
                level = self.levels[index]
        return found


def floor_of(xs: Sequence[float], ys: Sequence[float], least_height: float) -> Floor:
    """Without the cycle in progress, which would look like a ramp. `xs` is in rising order."""
    levels = lowest_from_here(ys)
    cycles = _cycles(xs, ys, levels, least_height)
    longest = max((cycle.length for cycle in cycles), default=0.0)
    long = [cycle for cycle in cycles if CLEAR_RATIO * cycle.length >= longest]
    kept = _points_before_last_cycle(xs, ys, long) if long else len(xs)
    period = _period(xs, long)
    if period:
        _spread_over_cycles(xs, levels, long, period)
    noise = statistics.median(abs(after - before) for before, after in itertools.pairwise(ys))
    return Floor(xs[:kept], levels[:kept], cycles, period, noise)


def lowest_from_here(ys: Sequence[float]) -> list[float]:
    return list(itertools.accumulate(reversed(ys), min))[::-1]


def interpolate(xs: Sequence[float], ys: Sequence[float], x: float) -> float:
    right = bisect.bisect_left(xs, x)
    if right in (0, len(xs)):
        return ys[min(right, len(ys) - 1)]
    share = (x - xs[right - 1]) / (xs[right] - xs[right - 1])
    return ys[right - 1] + share * (ys[right] - ys[right - 1])


def _cycles(xs: Sequence[float], ys: Sequence[float], levels: Sequence[float], least_height: float) -> list[Cycle]:
    touches = [index for index, y in enumerate(ys) if y == levels[index]]
    cycles = []
    for left, right in itertools.pairwise([0, *touches]):
        for start, end in _between_troughs(ys, left, right) if right - left > 1 else ():
            if (height := max(ys[start : end + 1]) - max(ys[start], ys[end])) >= least_height:
                fall = max(before - after for before, after in itertools.pairwise(ys[start : end + 1]))
                cycles.append(Cycle(xs[end] - xs[start], height, end, CLEAR_RATIO * fall >= height))
    return cycles


def _between_troughs(ys: Sequence[float], left: int, right: int) -> list[tuple[int, int]]:
    """Of equal troughs only the lowest touches the floor, so the others are found by coming near it."""
    high = statistics.median(ys[left : right + 1])
    low = (high + ys[right]) / CLEAR_RATIO
    clear = (index for index in range(left, right + 1) if not low < ys[index] <= high)
    lows = [list(run) for is_low, run in itertools.groupby(clear, lambda index: ys[index] <= low) if is_low]
    starts = [min(reversed(run), key=ys.__getitem__) for run in lows]
    ends = [min(run, key=ys.__getitem__) for run in lows]
    return list(zip([left, *starts], ends, strict=False))


def _points_before_last_cycle(xs: Sequence[float], ys: Sequence[float], long: Sequence[Cycle]) -> int:
    """The cycle in progress counts once it outlasts or outgrows the finished ones."""
    allowed = (1 + MINOR_SHARE) * max(cycle.length for cycle in long)
    kept = bisect.bisect_right(xs, max(xs[long[-1].trough], xs[-1] - allowed))
    has_outgrown = ys[-1] - max(ys[:kept]) > CLEAR_RATIO * max(cycle.height for cycle in long)
    return len(xs) if has_outgrown else kept


def _period(xs: Sequence[float], long: Sequence[Cycle]) -> float:
    """Code that empties something does so at once. A total that only wanders comes down bit by bit."""
    gaps = [xs[after.trough] - xs[before.trough] for before, after in itertools.pairwise(long)]
    if not gaps or sum(cycle.is_freed_at_once for cycle in long) < (1 - MINOR_SHARE) * len(long):
        return 0.0
    period = statistics.median(gaps)
    return period if period <= CLEAR_RATIO * max(cycle.length for cycle in long) else 0.0


def _spread_over_cycles(xs: Sequence[float], levels: list[float], long: Sequence[Cycle], period: float) -> None:
    """The floor shows only at the troughs. What a cycle has kept was kept over its whole length."""
    first, second = long[0].trough, long[1].trough
    start = bisect.bisect_left(xs, xs[first] - period)
    # Whatever the first cycle kept beyond the second is warm-up.
    levels[start] = max(levels[start], levels[first] - (levels[second] - levels[first]))
    for left, right in itertools.pairwise([start, *(cycle.trough for cycle in long)]):
        if 0 < xs[right] - xs[left] <= CLEAR_RATIO * period:
            slope = (levels[right] - levels[left]) / (xs[right] - xs[left])
            levels[left:right] = [levels[left] + slope * (x - xs[left]) for x in xs[left:right]]
