"""Whether a series' floor rises. The floor at a point is the memory that is never given back after it.

docs/method.md explains the rule.
"""

import bisect
import itertools
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

Shape = Literal["flat", "warm_up", "jump", "plateau", "sawtooth", "stairs", "slowing", "released", "rising"]

NEGLIGIBLE_BYTES = 4 * 2**20
MIN_POINTS = 16
WARM_UP_SHARE = 0.1

# Steady growth shows in each of this many equal parts of a stretch; fewer stairs than that could be coincidence.
_PARTS = 4
# The least that each part must rise, as a share of the median part.
_PART_SHARE = 0.25
# Stretches that end at the last point are tried longest first, each this share of the one before.
_STRETCH_RATIO = 0.8
# A part that rises this many times the median holds a one-off jump, which is no part of the rate.
_JUMP_RATIO = 3.0
# Each of the last parts rises less than this share of the one before: a cache on its way to full.
_SLOWING_RATIO = 0.85
# The floor pauses while it gains less than this share of the whole growth.
_PAUSE_GAIN = 0.02
# Growth has stopped when the final pause is this many times the longest one before it, and this share of the stretch.
_STOPPED_RATIO = 2.0
_STOPPED_SHARE = 0.1
# The tooth in progress may last this many times the longest finished one.
_TOOTH_SLACK = 1.25
# A lone tooth matters if it spans this share of the series, and needs this share of its own length to follow it.
_LONE_TOOTH_SHARE = 0.2
# Two teeth start from the same level if they differ by less than this share of their height.
_SAME_LEVEL_SHARE = 0.1


@dataclass(frozen=True)
class Growth:
    start: float
    end: float
    grown_bytes: float
    rate: float  # bytes for each unit of x
    rate_low: float
    rate_high: float


@dataclass(frozen=True)
class Floor:
    xs: Sequence[float]
    levels: Sequence[float]

    def at(self, x: float) -> float:
        return self.levels[max(bisect.bisect_right(self.xs, x) - 1, 0)]

    def rise(self, start: float, end: float) -> float:
        return self.at(end) - self.at(start)

    def part_rises(self, start: float, parts: int) -> list[float]:
        end = self.xs[-1]
        edges = [start + (end - start) * part / parts for part in range(parts)]
        return [self.rise(left, right) for left, right in itertools.pairwise([*edges, end])]

    def back_from_end(self, share: float) -> float:
        return self.xs[-1] - share * (self.xs[-1] - self.xs[0])


@dataclass(frozen=True)
class Trend:
    shape: Shape
    floor: Floor  # without the tooth in progress
    cycle: float  # the longest time for which memory was taken and then given back
    growth: Growth | None = None  # for the shapes stairs, slowing, released and rising


@dataclass(frozen=True)
class _Tooth:
    length: float
    height: float
    trough_x: float


def fit(xs: Sequence[float], ys: Sequence[float], negligible_bytes: float = NEGLIGIBLE_BYTES) -> Trend:
    """Judges a series of at least two points, with `xs` in rising order."""
    levels = list(itertools.accumulate(reversed(ys), min))[::-1]
    teeth = _teeth(xs, ys, levels)
    cycle = max((tooth.length for tooth in teeth), default=0.0)
    kept = _points_before_last_tooth(xs, ys, teeth)
    floor = Floor(xs[:kept], levels[:kept])
    if growth := _steady_growth(floor, negligible_bytes):
        return Trend("slowing" if _is_slowing(floor, growth, cycle) else "rising", floor, cycle, growth)
    if growth := _recent_stairs(floor, negligible_bytes):
        return Trend("stairs", floor, cycle, growth)
    if before := _rise_before_one_release(xs, ys, teeth, negligible_bytes):
        return replace(before, shape="released")
    if len(teeth) > 1 or cycle > WARM_UP_SHARE * (xs[-1] - xs[0]):
        return Trend("sawtooth", floor, cycle)
    return Trend(_settled_shape(floor, negligible_bytes), floor, cycle)


def _teeth(xs: Sequence[float], ys: Sequence[float], levels: Sequence[float]) -> list[_Tooth]:
    """Each stretch in which memory climbed above the floor and came back to it."""
    touches = [index for index, y in enumerate(ys) if y == levels[index]]
    teeth = []
    for start, end in itertools.pairwise([0, *touches]):
        height = max(ys[start : end + 1]) - max(ys[start], ys[end])
        if height >= NEGLIGIBLE_BYTES / 2:
            teeth.append(_Tooth(xs[end] - xs[start], height, xs[end]))
    return teeth


def _points_before_last_tooth(xs: Sequence[float], ys: Sequence[float], teeth: list[_Tooth]) -> int:
    """A tooth in progress looks like a ramp, so it is left out until it outlasts or outgrows the finished ones."""
    if not teeth:
        return len(xs)
    cycle = max(tooth.length for tooth in teeth)
    last_trough = max(tooth.trough_x for tooth in teeth if tooth.length >= cycle / 2)
    kept = bisect.bisect_right(xs, max(last_trough, xs[-1] - _TOOTH_SLACK * cycle))
    outgrown = ys[-1] - max(ys[:kept]) > 2 * max(tooth.height for tooth in teeth)
    return len(xs) if outgrown else kept


def _rise_before_one_release(
    xs: Sequence[float], ys: Sequence[float], teeth: list[_Tooth], negligible_bytes: float
) -> Trend | None:
    """One release proves no cycle if the run ends just after it, or if memory then climbs from another level."""
    tooth = max(teeth, key=lambda tooth: tooth.length, default=None)
    if tooth is None or tooth.length < _LONE_TOOTH_SHARE * (xs[-1] - xs[0]):
        return None
    trough = bisect.bisect_left(xs, tooth.trough_x)
    top = max(range(trough), key=lambda index: ys[index])
    if sum(other.length >= tooth.length / 2 for other in teeth) > 1 or top < MIN_POINTS:
        return None
    if _falls(ys[top : trough + 1], tooth.height) > 1:
        return None
    before = fit(xs[: top + 1], ys[: top + 1], negligible_bytes)
    if before.shape != "rising" or before.growth is None:
        return None
    if xs[-1] - tooth.trough_x < _LONE_TOOTH_SHARE * tooth.length:
        return before
    settled = WARM_UP_SHARE * (before.growth.end - xs[0])
    first, second = (ys[min(bisect.bisect_left(xs, x + settled), len(xs) - 1)] for x in (xs[0], tooth.trough_x))
    climbs_again = ys[-1] - second > _SAME_LEVEL_SHARE * tooth.height
    return before if climbs_again and abs(second - first) > _SAME_LEVEL_SHARE * tooth.height else None


def _falls(ys: Sequence[float], height: float) -> int:
    """How often memory comes down to about its last level. Sparse samples miss the very bottom of most teeth."""
    low, high = ys[-1] + 2 * _SAME_LEVEL_SHARE * height, ys[-1] + height / 2
    return sum(is_low for is_low, _ in itertools.groupby(y <= low for y in ys if not low < y < high))


def _steady_growth(floor: Floor, negligible_bytes: float) -> Growth | None:
    """The longest stretch up to the end in which every part rises, if the rise has not stopped."""
    share = 1 - WARM_UP_SHARE
    # Points at the very end count as one, since busy time can stand still there.
    count = bisect.bisect_left(floor.xs, floor.xs[-1]) + 1
    while count - bisect.bisect_left(floor.xs, floor.back_from_end(share)) >= MIN_POINTS * (1 - WARM_UP_SHARE):
        start = floor.back_from_end(share)
        rises = floor.part_rises(start, _PARTS)
        usual = statistics.median(rises)
        if usual > 0 and min(rises) >= _PART_SHARE * usual:
            growth = _measure(floor, start)
            if growth.rate * (growth.end - growth.start) >= negligible_bytes and not _has_stopped(floor, growth):
                return growth
        share *= _STRETCH_RATIO
    return None


def _measure(floor: Floor, start: float) -> Growth:
    end = floor.xs[-1]
    first_pause, *later_pauses = _pauses(floor, start, floor.rise(start, end))
    began_late = first_pause > _STOPPED_RATIO * max(later_pauses) > 0
    if began_late:
        start += first_pause - max(later_pauses)
    rises = floor.part_rises(start, _PARTS)
    usual = statistics.median(rises)
    rates = [(usual if rise > _JUMP_RATIO * usual else rise) * _PARTS / (end - start) for rise in rises]
    rate, grown = sum(rates) / _PARTS, sum(rises)
    if not began_late and start <= floor.back_from_end(1 - WARM_UP_SHARE):
        # The same leak was at work during the warm-up; the rest of that rise is not growth.
        grown += min(floor.rise(floor.xs[0], start), rate * (start - floor.xs[0]))
    # With a later start, a part can fall between two stairs.
    lowest = max(min(rate, *rates[1:]), _PART_SHARE * rate)
    return Growth(start, end, grown, rate, lowest, max(rate, *rates[1:]))


def _pauses(floor: Floor, start: float, grown_bytes: float) -> list[float]:
    """How long the floor takes over each small gain; the last entry is the time since the last gain."""
    gained_at, level = [start], floor.at(start)
    for index in range(bisect.bisect_right(floor.xs, start), len(floor.xs)):
        if floor.levels[index] - level >= _PAUSE_GAIN * grown_bytes:
            gained_at.append(floor.xs[index])
            level = floor.levels[index]
    return [after - before for before, after in itertools.pairwise([*gained_at, floor.xs[-1]])]


def _has_stopped(floor: Floor, growth: Growth) -> bool:
    *pauses, final_pause = _pauses(floor, growth.start, growth.rate * (growth.end - growth.start))
    return final_pause > max(_STOPPED_RATIO * max(pauses), _STOPPED_SHARE * (growth.end - growth.start))


def _is_slowing(floor: Floor, growth: Growth, cycle: float) -> bool:
    def slows(start: float) -> bool:
        rises = floor.part_rises(start, _PARTS)[1:]
        # Parts that hold only a tooth or two differ by how many they happen to hold.
        parts_compare = (growth.end - start) / _PARTS >= 2 * cycle
        return parts_compare and all(after < _SLOWING_RATIO * before for before, after in itertools.pairwise(rises))

    return slows(growth.start) or slows(floor.back_from_end(1 - WARM_UP_SHARE))


def _recent_stairs(floor: Floor, negligible_bytes: float) -> Growth | None:
    """Two or three like jumps, the last so recent that another may be due."""
    start, end, slots = floor.back_from_end(1 - WARM_UP_SHARE), floor.xs[-1], 24
    rises = floor.part_rises(start, slots)
    least = max(negligible_bytes, max(rises) / _JUMP_RATIO)
    stairs = [slot for slot, rise in enumerate(rises) if rise >= least]
    longest_tread = max((after - before for before, after in itertools.pairwise(stairs)), default=0)
    if longest_tread < 2 or slots - 1 - stairs[-1] > _TOOTH_SLACK * longest_tread:
        return None
    rate = sum(rises) / (end - start)
    return Growth(start, end, sum(rises), rate, rate, rate)


def _settled_shape(floor: Floor, negligible_bytes: float) -> Shape:
    if floor.levels[-1] - floor.levels[0] < negligible_bytes:
        return "flat"
    rises = floor.part_rises(floor.back_from_end(1 - WARM_UP_SHARE), 48)
    if sum(rises) < negligible_bytes:
        return "warm_up"
    sudden = max(before + after for before, after in itertools.pairwise(rises))
    return "jump" if sudden > sum(rises) / 2 else "plateau"
