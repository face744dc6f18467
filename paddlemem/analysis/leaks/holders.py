"""The series of each holder, its shape, and its share of a memory's growth."""

import bisect
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from paddlemem.analysis.leaks.shapes import Shapes
from paddlemem.core.floor import interpolate, lowest_from_here
from paddlemem.core.run.reader import ProcessLog
from paddlemem.core.run.records import Holder, HolderSize
from paddlemem.core.thresholds import (
    CLEAR_RATIO,
    END_SHARE,
    ERROR_SHARE,
    MIN_SNAPSHOTS,
    MINOR_SHARE,
    NEGLIGIBLE_BYTES,
    PARTS,
    SMALLEST_HOLDER_RISE_BYTES,
    START_UP_S,
)
from paddlemem.core.trend import Growth, fit


@dataclass(frozen=True)
class Held:
    """A holder's part in a growth."""

    holder: Holder
    items: int
    share: float  # of the growth, as far as it could be sized
    has_unsized: bool  # more and more native memory hangs on it too
    counted_at_step: int | None = None  # given unless it was counted at the end
    graph_share: float | None = None  # the part of `share` that is in autograd graphs, where those were sized
    is_steady: bool = False  # it rose all along, and often enough to show a leak by itself
    size_bytes: int | None = None  # at its last heap snapshot, unless native memory hangs on it


@dataclass(frozen=True)
class HolderSeries:
    """A holder at each heap snapshot since it was first seen."""

    log: ProcessLog
    holder: Holder
    xs: Sequence[float]
    sizes: Sequence[HolderSize]
    size_floor: Sequence[float]  # of its bytes in the memory that is judged
    count: Sequence[float]  # items, or else bytes, or else what stands for its native memory
    rose_at: Sequence[float]  # where the floor of that rose

    def gained_unsized(self, since: int = 0) -> bool:
        return self.sizes[-1].unsized - self.sizes[since].unsized >= MIN_SNAPSHOTS - 1

    def is_full(self, end: float) -> bool:
        """It has reached its bound, early enough to see what memory does without it."""
        bound = self.holder.bound or 0
        has_stopped = self.rose_at[-1] < self.xs[-1]
        has_reached = 0 < (1 - ERROR_SHARE * has_stopped) * bound <= self.sizes[-1].items
        return has_reached and self.rose_at[-1] < (1 - END_SHARE) * end


H = TypeVar("H", Held, HolderSeries)


def holder_series(shapes: Shapes) -> list[HolderSeries]:
    """Of those whose floor has risen more than once."""
    found = (_series(shapes, log, number) for log in shapes.series.searched_logs for number in log.holders)
    return [series for series in found if series and len(series.rose_at) >= MIN_SNAPSHOTS - 1]


def with_slow_holder(shapes: Shapes) -> Shapes:
    """A service may leak too slowly for its memory to show that in a minute. A holder's size is exact."""
    if shapes.trend.growth or not shapes.segment.is_attached:
        return shapes
    trends = [
        fit(series.xs, series.size_floor, SMALLEST_HOLDER_RISE_BYTES, PARTS + 1)
        for series in holder_series(shapes)
        if not (series.holder.bound or series.holder.is_emptied)
        if len(series.rose_at) > PARTS and list(series.count) == sorted(series.count)
    ]
    rising = [(trend.growth.rate, trend) for trend in trends if trend.growth and trend.shape == "rising"]
    if not rising:
        return shapes
    _, trend = max(rising, key=lambda pair: pair[0])
    return replace(shapes, trend=trend, heap=shapes.heap and trend)


def held_in(series: HolderSeries, shapes: Shapes, growth: Growth) -> Held | None:
    """None unless the holder grew along with the memory."""
    xs, holder = series.xs, series.holder
    # What came before the growth only counts where there is too little else.
    first = min(bisect.bisect_left(xs, growth.start), len(xs) - MIN_SNAPSHOTS)
    if series.rose_at[-1] <= max(growth.start, xs[first]):
        return None
    trend = fit(xs, series.count, negligible=1, min_points=MIN_SNAPSHOTS - 1)
    # Where the memory stopped growing, so may its holder have.
    until = max(bisect.bisect_left(xs, growth.end) + 1, MIN_SNAPSHOTS)
    during = fit(xs[:until], series.count[:until], 1, MIN_SNAPSHOTS - 1) if until < len(xs) else trend
    if not holder.bound and all(each.growth is None or each.shape == "noisy" for each in (trend, during)):
        return None
    share = (series.size_floor[-1] - series.size_floor[first]) / _risen_bytes(shapes, growth, xs[first], xs[-1])
    # A cycle that the snapshots happened to catch on its way up is far larger than the floor's rise.
    if share > CLEAR_RATIO and (holder.is_emptied or shapes.cycle_length > xs[-1] - series.rose_at[0]):
        return None
    graph_share = _graph_share(series, shapes, growth)
    # One release leaves a holder that was not seen after it in doubt.
    is_seen_to_the_end = xs[-1] > growth.end or growth.end >= shapes.trend.floor.xs[-1]
    # Snapshots are too far apart to show a short pause, which the memory does show.
    has_paused = shapes.trend.shape == "paused" and xs[xs.index(series.rose_at[-1]) - 1] < growth.end
    # They are also too few to tell chance from growth, if the holder goes up and down and the memory does too.
    wanders = shapes.trend.shape == "noisy" and any(b < a for a, b in itertools.pairwise(series.count))
    rose_often = trend.shape == "rising" and len(series.rose_at) > PARTS
    is_steady = rose_often and is_seen_to_the_end and not (has_paused or wanders)
    items, counted_at_step = last_count(series, shapes)
    share = (share + (graph_share or 0)) * _stands_for(series.log, shapes)
    has_unsized, latest = series.gained_unsized(first), series.log.holder_sizes[holder.number][-1]
    counted = latest if latest.items >= series.sizes[-1].items > 0 else series.sizes[-1]
    size_bytes = None if has_unsized else bytes_in(counted, shapes.series.place) * _stands_for(series.log, shapes)
    return Held(holder, items, share, has_unsized, counted_at_step, graph_share, is_steady, size_bytes)


def last_count(series: HolderSeries, shapes: Shapes) -> tuple[int, int | None]:
    """Its items, and the step at which they were counted unless that was the last."""
    log, segment = series.log, shapes.segment
    latest = log.holder_sizes[series.holder.number][-1]
    if latest.items >= series.sizes[-1].items:
        items, x = latest.items, segment.x_at(log.snapshots[-1].at_s)
    else:
        items, x = series.sizes[-1].items, series.xs[-1]
    return items, round(x) if segment.by_step and round(x) < segment.xs[-1] else None


def size_at(sizes: Sequence[HolderSize], at_s: float) -> HolderSize | None:
    index = bisect.bisect_right(sizes, at_s, key=lambda size: size.at_s)
    return sizes[index - 1] if index else None


def bytes_in(size: HolderSize, place: str) -> int:
    """A device is given as ":0", since Paddle's counters do not say of which kind it is."""
    return sum(size_bytes for name, size_bytes in size.bytes_by_place.items() if name.endswith(place))


def outermost(found: Sequence[H]) -> list[H]:
    """A holder's size includes all that is below it."""

    def is_inside(inner: Holder, outer: Holder) -> bool:
        return inner.function == outer.function and inner.path.startswith((outer.path + ".", outer.path + "["))

    return [each for each in found if not any(is_inside(each.holder, other.holder) for other in found)]


def _series(shapes: Shapes, log: ProcessLog, number: int) -> HolderSeries | None:
    segment, holder, recorded = shapes.segment, log.holders[number], log.holder_sizes.get(number, [])
    if holder.category == "copy_on_write" or (_is_parent(log, shapes) and holder.category != "loader"):
        return None
    times_s = [snapshot.at_s for snapshot in log.snapshots if segment.covers(snapshot.at_s)]
    by_x = {segment.x_at(at_s): size for at_s in times_s if (size := size_at(recorded, at_s))}
    # No snapshots are taken while nothing grows, but the count at the end shows a holder that has not changed since.
    if by_x and recorded[-1].at_s <= times_s[-1] and _is_counted_after(log, segment.readings[-1].at_s):
        by_x[segment.xs[-1]] = recorded[-1]
    # The memory's cycle in progress is left out of its floor, and so of its holders. One with no bytes in this
    # memory cannot show that cycle, and keeps the few heap snapshots that it needs.
    has_bytes = any(bytes_in(size, shapes.series.place) for size in by_x.values())
    xs = [
        x for index, x in enumerate(by_x) if x <= shapes.trend.floor.xs[-1] or (index < MIN_SNAPSHOTS and not has_bytes)
    ]
    if len(xs) < MIN_SNAPSHOTS:
        return None
    sizes = [by_x[x] for x in xs]
    # A compiler's local is another program each time, caught at a different stage of being built.
    if holder.category == "program" and holder.function and len({size.identity for size in sizes if size.items}) > 1:
        return None
    holder = _bounded_by_lifetime(holder, recorded)
    if holder.bound and sizes[-1].items > (1 + ERROR_SHARE) * holder.bound + 1:
        holder = replace(holder, bound=None, is_emptied=False)
    in_place = [bytes_in(size, shapes.series.place) for size in sizes]
    count = next(filter(any, ([size.items for size in sizes], in_place, [size.unsized for size in sizes])), in_place)
    cycle = [shapes.above_floor(x) for x in xs]
    if holder.category == "value" and _was_given_back(in_place, cycle):
        return None
    if not holder.bound and _has_the_cycle(in_place, cycle):
        count = in_place = [max(round(size - above), 0) for size, above in zip(in_place, cycle, strict=True)]
        # One snapshot alone may have come between two readings of the cycle.
        if min(count[-2:]) - min(count) < max(ERROR_SHARE * max(cycle), NEGLIGIBLE_BYTES):
            return None
    rises = (after > before for before, after in itertools.pairwise(lowest_from_here(count)))
    rose_at = list(itertools.compress(xs[1:], rises))
    return HolderSeries(log, holder, xs, sizes, lowest_from_here(in_place), count, rose_at)


def _bounded_by_lifetime(holder: Holder, sizes: Sequence[HolderSize]) -> Holder:
    """It levels off at as many items as come in one lifetime. Over a long one, that may be more than fits."""
    first, fullest = sizes[0], max(sizes, key=lambda size: size.items)
    if not holder.lifetime_s or holder.lifetime_s > START_UP_S or fullest is first:
        return holder
    per_s = (fullest.items - first.items) / (fullest.at_s - first.at_s)
    return replace(holder, bound=max(math.ceil(per_s * holder.lifetime_s), fullest.items))


def _is_counted_after(log: ProcessLog, at_s: float) -> bool:
    return log.snapshots[-1].at_s > at_s and not log.snapshots[-1].was_cut_short


def _has_the_cycle(sizes: Sequence[float], cycle: Sequence[float]) -> bool:
    """It rises and falls with the memory. Heap snapshots are too few to catch it empty, so they show a false floor."""
    apart = [size - above for size, above in zip(sizes, cycle, strict=True)]
    moved, moved_apart = (sum(abs(b - a) for a, b in itertools.pairwise(each)) for each in (cycle, apart))
    return moved > max(CLEAR_RATIO * moved_apart, NEGLIGIBLE_BYTES)


def _was_given_back(sizes: Sequence[float], cycle: Sequence[float]) -> bool:
    """Each time, memory then fell by all that it had gained. Ever larger inputs bring on heap snapshots that way."""
    later = list(zip(sizes, cycle, strict=True))[len(sizes) // 2 :]
    return all(0 < size - sizes[0] <= (1 + MINOR_SHARE) * above for size, above in later)


def _graph_share(series: HolderSeries, shapes: Shapes, growth: Growth) -> float | None:
    segment, measured = shapes.segment, series.log.graph_sizes.get(series.holder.number, ())
    by_x = {segment.x_at(each.at_s): each.size_bytes for each in measured if segment.covers(each.at_s)}
    xs = [x for x in by_x if x <= series.xs[-1]]
    if shapes.series.place != "host" or len(xs) <= 1 or xs[-1] <= growth.start:
        return None
    levels, start = lowest_from_here([by_x[x] for x in xs]), max(xs[0], growth.start)
    return (levels[-1] - interpolate(xs, levels, start)) / _risen_bytes(shapes, growth, start, xs[-1])


def _risen_bytes(shapes: Shapes, growth: Growth, start: float, end: float) -> float:
    """How far the memory's floor rose, or would have at its usual rate if it stood still or jumped."""
    usual_bytes = growth.rate * (min(end, growth.end) - max(start, growth.start))
    risen_bytes = shapes.trend.floor.rise(start, end)
    is_usual = CLEAR_RATIO * risen_bytes >= usual_bytes and not growth.jump_bytes
    return max(risen_bytes if is_usual else usual_bytes, 1)


def _is_parent(log: ProcessLog, shapes: Shapes) -> bool:
    return shapes.series.process == "worker" and log is shapes.segment.log


def _stands_for(log: ProcessLog, shapes: Shapes) -> int:
    """How many processes of the memory have such a holder."""
    return 0 if _is_parent(log, shapes) else shapes.series.process_count if log.worker is None else 1
