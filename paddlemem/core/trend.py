"""The shape of a series: one test for every memory and every holder. docs/method.md explains it."""

import bisect
import itertools
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from paddlemem.core.floor import Floor, floor_of, interpolate
from paddlemem.core.thresholds import (
    CLEAR_RATIO,
    END_SHARE,
    ERROR_SHARE,
    MIN_POINTS,
    MINOR_SHARE,
    NEGLIGIBLE_BYTES,
    PARTS,
    PAUSE_SHARE,
    SLOWING_RATIO,
    WARM_UP_SHARE,
)

Level = Literal["flat", "warm_up", "jump", "plateau", "cyclic", "untouched"]
TooShort = Literal["stepwise", "slowing", "paused", "released", "noisy"]
Shape = Level | TooShort | Literal["rising"]

_SLOTS = 2 * MIN_POINTS
# Readings that are less likely than this to have missed a cycle's troughs show growth.
_LEAST_CHANCE = 0.001


@dataclass(frozen=True)
class Growth:
    start: float
    end: float
    grown_bytes: float
    rate: float  # bytes for each unit of x
    rate_low: float
    rate_high: float
    jump_bytes: float = 0.0  # the part of `grown_bytes` that came at once, and is no part of the rate

    @property
    def length(self) -> float:
        return self.end - self.start


@dataclass(frozen=True)
class Trend:
    shape: Shape
    floor: Floor
    growth: Growth | None = None  # for all but the level shapes
    needs: float = 0.0  # how much more of x would settle a shape that is too short to say


def fit(
    xs: Sequence[float], ys: Sequence[float], negligible: float = NEGLIGIBLE_BYTES, min_points: int = MIN_POINTS
) -> Trend:
    """Judges a series of at least two points, with `xs` in rising order."""
    floor = floor_of(xs, ys, min(negligible, NEGLIGIBLE_BYTES) / CLEAR_RATIO)
    found = _steady(floor, negligible, min_points) or _stepwise(floor, negligible)
    if found and found.growth and _is_cycle_read_seldom(xs, ys, floor, found.growth):
        return Trend("cyclic", floor)
    if found and found.growth and _wanders(xs, ys, floor, found.growth):
        return replace(found, shape="noisy", needs=xs[-1] - xs[0])
    if found and found.shape != "paused":
        return found
    # A release also makes the floor pause, and then needs longer to be settled.
    return _released(xs, ys, floor, negligible) or found or Trend(_level_shape(xs, floor, negligible), floor)


def _steady(floor: Floor, negligible: float, min_points: int) -> Trend | None:
    """The longest segment up to the end in which every part rises, but for a pause after them."""
    paused, end = None, floor.xs[-1]
    for start in _starts(floor, min_points):
        if (risen := floor.rise(start, end)) < negligible:
            break
        gains = floor.gains(start, PAUSE_SHARE * risen)
        waits = [after - before for before, after in itertools.pairwise(gains)]
        pause = end - gains[-1]
        is_pausing = pause > CLEAR_RATIO * max(waits, default=0)
        rises = floor.part_rises(start, gains[-1] if is_pausing else end, PARTS)
        if not min(rises) >= MINOR_SHARE * statistics.median(rises) > 0:
            continue
        # Growth that began late is measured from where it began.
        began_late = gains[0] - start > CLEAR_RATIO * max(waits, default=0) > 0
        start = gains[0] - max(waits) if began_late else start
        growth = _measure(floor, start, gains[-1] if is_pausing else end)
        if min(growth.rate * growth.length, CLEAR_RATIO * sum(rises[PARTS // 2 :])) < negligible:
            continue
        if not is_pausing or pause <= END_SHARE * (end - start):
            return _rising_or_unsure(floor, growth)
        # Under a cycle the floor is level whether or not memory is kept.
        if (needs := growth.length * MINOR_SHARE / (1 - MINOR_SHARE) + floor.cycle_length - pause) > 0:
            paused = paused or Trend("paused", floor, growth, needs + ERROR_SHARE * growth.length)
    return paused


def _starts(floor: Floor, min_points: int) -> Iterator[float]:
    """Of ever shorter segments. Points at the very end count as one, since busy time can stand still there."""
    count, share = bisect.bisect_left(floor.xs, floor.xs[-1]) + 1, 1 - WARM_UP_SHARE
    while count - bisect.bisect_left(floor.xs, floor.after_share(1 - share)) >= min_points * (1 - WARM_UP_SHARE):
        yield floor.after_share(1 - share)
        share *= 1 - ERROR_SHARE


def _measure(floor: Floor, start: float, end: float) -> Growth:
    rises = floor.part_rises(start, end, PARTS)
    usual = statistics.median(rises)
    steady = [usual if rise - usual > CLEAR_RATIO * usual else rise for rise in rises]
    rates = [rise * PARTS / (end - start) for rise in steady]
    rate, grown = sum(rates) / PARTS, sum(rises)
    if start <= floor.after_share(WARM_UP_SHARE):
        # The same leak was at work during the warm-up; the rest of that rise is not growth.
        grown += min(floor.rise(floor.xs[0], start), rate * (start - floor.xs[0]))
    # With a later start, a part can fall between two jumps.
    lowest = max(min(rate, *rates[1:]), MINOR_SHARE * rate)
    return Growth(start, end, grown, rate, lowest, max(rate, *rates[1:]), sum(rises) - sum(steady))


def _rising_or_unsure(floor: Floor, growth: Growth) -> Trend:
    if growth.length <= (1 + MINOR_SHARE) * floor.period:  # one cycle's rise may have been one jump
        return Trend("stepwise", floor, growth, CLEAR_RATIO * floor.period)
    if any(_slows(floor, start, growth.end) for start in (growth.start, floor.after_share(WARM_UP_SHARE))):
        return Trend("slowing", floor, growth, floor.xs[-1] - floor.xs[0])
    return Trend("rising", floor, growth)


def _slows(floor: Floor, start: float, end: float) -> bool:
    _, *rises = floor.part_rises(start, end, PARTS)
    # Parts that hold only an uneven cycle or two differ by how many they happen to hold.
    parts_compare = (end - start) / PARTS >= CLEAR_RATIO * floor.cycle_length or bool(floor.period)
    return parts_compare and all(after < SLOWING_RATIO * before for before, after in itertools.pairwise(rises))


def _stepwise(floor: Floor, negligible: float) -> Trend | None:
    """The floor has risen more than once, and so recently that it may be about to again."""
    start, end = floor.after_share(WARM_UP_SHARE), floor.xs[-1]
    rises = floor.part_rises(start, end, _SLOTS)
    least = max(negligible, PAUSE_SHARE * sum(rises))
    jumps = [slot for slot, rise in enumerate(rises) if rise >= least]
    wait = max((after - before for before, after in itertools.pairwise(jumps)), default=0)
    # One jump can lie across two slots.
    if wait <= 1 or _SLOTS - 1 - jumps[-1] > (1 + MINOR_SHARE) * wait:
        return None
    rate, needs = sum(rises) / (end - start), CLEAR_RATIO * wait * (end - start) / _SLOTS
    return Trend("stepwise", floor, Growth(start, end, sum(rises), rate, rate, rate), needs)


def _is_cycle_read_seldom(xs: Sequence[float], ys: Sequence[float], floor: Floor, growth: Growth) -> bool:
    """Once readings are too far apart to catch the troughs of a cycle, the last few can all fall on its ramps."""
    middle = bisect.bisect_left(xs, growth.start + growth.length / 2)
    cycles = [each for each in floor.cycles if growth.start - growth.length <= xs[each.trough] <= xs[middle]]
    after_warm_up = ys[bisect.bisect_left(xs, floor.after_share(WARM_UP_SHARE)) : middle]
    if len(cycles) < 2 or max(ys[middle:]) > max(after_warm_up, default=0):
        return False
    length, height = statistics.median(c.length for c in cycles), statistics.median(c.height for c in cycles)
    seldom = [index for index in range(middle, len(xs)) if xs[index] - xs[index - 1] > MINOR_SHARE * length]
    if not seldom or len(xs) - seldom[0] > CLEAR_RATIO * len(seldom):
        return False
    # What the floor had gained before then is no chance.
    if floor.rise(growth.start, xs[max(bisect.bisect_left(xs, xs[seldom[0] - 1] - length) - 1, 0)]) >= NEGLIGIBLE_BYTES:
        return False
    chance = math.prod(max(1 - floor.rise(growth.start, xs[index]) / height, 0) for index in seldom)
    return chance > _LEAST_CHANCE


def _wanders(xs: Sequence[float], ys: Sequence[float], floor: Floor, growth: Growth) -> bool:
    """A floor cannot fall, so chance alone makes it rise. The lows of a series that really grows seldom fall."""
    risen = growth.rate * growth.length
    has_each_step = statistics.median(after - before for before, after in itertools.pairwise(xs)) == 1
    if floor.cycles and not has_each_step and risen < CLEAR_RATIO * floor.noise:
        return True  # the readings may just have missed the troughs by more and more
    if _only_troughs_rose(xs, ys, growth) or _one_trough_rose(xs, floor, growth):
        return True
    width = max((xs[-1] - xs[0]) / MIN_POINTS, (1 + MINOR_SHARE) * floor.period)
    blocks = itertools.groupby(zip(xs, ys, strict=True), lambda point: (point[0] - xs[0]) // width)
    lows = [min(y for _, y in block) for _, block in blocks]
    # One or two large falls are a release, and say nothing about chance.
    falls = (min(before - after, ERROR_SHARE * risen) for before, after in itertools.pairwise(lows) if after < before)
    return sum(falls) > MINOR_SHARE * risen


def _only_troughs_rose(xs: Sequence[float], ys: Sequence[float], growth: Growth) -> bool:
    """Readings thin out as a run goes on, and so catch less of a brief trough. A leak lifts the usual level too."""
    edges = (growth.start, growth.start + growth.length / 2, growth.end)
    start, middle, end = (bisect.bisect_right(xs, edge) for edge in edges)
    if not MIN_POINTS <= end - middle < (1 - MINOR_SHARE) * (middle - start):
        return False
    moved = statistics.median(ys[middle:end]) - statistics.median(ys[start:middle])
    return abs(moved) < MINOR_SHARE * growth.rate * growth.length / 2


def _one_trough_rose(xs: Sequence[float], floor: Floor, growth: Growth) -> bool:
    """One of several cycles gave back most of what it took, but not all, as a collection of young garbage does."""
    cycles = [cycle for cycle in floor.cycles if xs[cycle.trough] <= growth.end]
    if len(cycles) <= PARTS:
        return False
    *earlier, (start, end) = itertools.pairwise(xs[cycle.trough] for cycle in cycles)
    if end - start > CLEAR_RATIO * max(after - before for before, after in earlier):
        return False  # it is no part of the same repetition, and a ramp may lie between them
    risen = floor.rise(growth.start, growth.end)
    return risen - floor.rise(start, end) < ERROR_SHARE * risen and risen < cycles[-1].height


def _released(xs: Sequence[float], ys: Sequence[float], floor: Floor, negligible: float) -> Trend | None:
    """One release proves no cycle if the run ends just after it, or if memory then climbs from another level."""
    cycle = max(floor.cycles, key=lambda cycle: cycle.length, default=None)
    if cycle is None or cycle.length < MINOR_SHARE * (xs[-1] - xs[0]):
        return None
    top = max(range(cycle.trough), key=lambda index: ys[index])
    has_its_like = sum(CLEAR_RATIO * other.length >= cycle.length for other in floor.cycles) > 1
    if has_its_like or top < MIN_POINTS or _falls(ys[top : cycle.trough + 1], cycle.height) > 1:
        return None
    before = fit(xs[: top + 1], ys[: top + 1], negligible)
    if before.shape != "rising" or before.growth is None:
        return None
    since = xs[-1] - xs[cycle.trough]
    settled = min(WARM_UP_SHARE * (before.growth.end - xs[0]), since)
    first, second = (interpolate(xs, ys, x + settled) for x in (xs[0], xs[cycle.trough]))
    error = max(negligible, min(ERROR_SHARE * cycle.height, PARTS * floor.noise))
    climbs_from_another_level = ys[-1] - second > error and abs(second - first) > error
    if since < MINOR_SHARE * cycle.length or climbs_from_another_level:
        first_length = xs[cycle.trough] - xs[0]
        return replace(before, shape="released", needs=max(CLEAR_RATIO * first_length - since, first_length))
    return None


def _falls(ys: Sequence[float], height: float) -> int:
    """How often memory comes down to about its last level. Sparse samples miss the very bottom of most cycles."""
    low, high = ys[-1] + MINOR_SHARE * height, ys[-1] + height / CLEAR_RATIO
    return sum(is_low for is_low, _ in itertools.groupby(y <= low for y in ys if not low < y < high))


def _level_shape(xs: Sequence[float], floor: Floor, negligible: float) -> Level:
    """These differ only in how they are put into words."""
    if len(floor.cycles) > 1 or floor.cycle_length > WARM_UP_SHARE * (xs[-1] - xs[0]):
        return "cyclic"
    if floor.levels[-1] - floor.levels[0] < negligible:
        return "flat"
    rises = floor.part_rises(floor.after_share(WARM_UP_SHARE), floor.xs[-1], _SLOTS)
    if sum(rises) < negligible:
        return "warm_up"
    sudden = max(before + after for before, after in itertools.pairwise(rises))
    return "jump" if CLEAR_RATIO * sudden > sum(rises) else "plateau"
