"""Which holders grew along with memory, by the floor rule, and by how much."""

import bisect
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from paddlemem.analysis import thresholds
from paddlemem.analysis.judge import Judgement
from paddlemem.run.reader import ProcessLog
from paddlemem.run.records import Holder, HolderSize
from paddlemem.trend import Growth

_KEY = re.compile(r'\["(?:[^"\\]|\\.)*"\]|\[[^]]*\]')
_PATH_PART = re.compile(_KEY.pattern + r"|\.?[^.[]+")
_MOST_NAMED_PATHS = 3


@dataclass(frozen=True)
class Held:
    holder: Holder
    items: int
    share: float  # of the growth, as far as a census could size it
    has_unsized: bool  # more and more native memory hangs on it too
    counted_at_step: int | None = None  # given where the last census was well before the end of the growth


def growing_holders(judgement: Judgement, growth: Growth) -> list[Held]:
    """Largest first."""
    by_path: dict[tuple[str, str], Held] = {}
    for log in judgement.censused:
        for held in outermost([held for number in log.holders if (held := _held(judgement, growth, log, number))]):
            # Workers of different epochs or loaders each stand for all.
            key = (held.holder.function, held.holder.path)
            by_path[key] = max(held, by_path.get(key, held), key=lambda each: each.share)
    # A sawtooth that the censuses happened to catch on its way up is far larger than the floor's rise.
    found = [
        held for held in by_path.values() if held.share <= thresholds.REPLACING_RATIO or not held.holder.is_emptied
    ]
    return sorted(_grouped(found), key=lambda held: -held.share)


def size_at(sizes: Sequence[HolderSize], at_s: float) -> HolderSize | None:
    index = bisect.bisect_right(sizes, at_s, key=lambda size: size.at_s)
    return sizes[index - 1] if index else None


def bytes_in(size: HolderSize, place: str) -> int:
    """A device is given as ":0", since Paddle's counters do not say of which kind it is."""
    return sum(size_bytes for name, size_bytes in size.bytes_by_place.items() if name.endswith(place))


def outermost(found: Sequence[Held]) -> list[Held]:
    """A holder's size includes all that is below it."""

    def is_inside(inner: Holder, outer: Holder) -> bool:
        return inner.function == outer.function and inner.path.startswith((outer.path + ".", outer.path + "["))

    return [held for held in found if not any(is_inside(held.holder, other.holder) for other in found)]


def _held(judgement: Judgement, growth: Growth, log: ProcessLog, number: int) -> Held | None:
    stretch, holder, sizes = judgement.stretch, log.holders[number], log.holder_sizes.get(number, [])
    is_foreign = judgement.process == "worker" and log is stretch.log
    if holder.category == "copy_on_write" or (is_foreign and holder.category != "loader"):
        return None
    times_s = [census.at_s for census in log.censuses if stretch.covers(census.at_s)]
    points = [(stretch.x_at(at_s), size) for at_s in times_s if (size := size_at(sizes, at_s))]
    points = [(x, size) for x, size in points if x <= growth.end]
    # What came before the growth only counts where there is too little else.
    first = min(sum(x < growth.start for x, _ in points), max(len(points) - thresholds.MIN_CENSUSES, 0))
    if len(points) < thresholds.MIN_CENSUSES or points[-1][0] <= max(growth.start, points[first][0]):
        return None
    xs, last = [x for x, _ in points], points[-1][1]
    in_place = [bytes_in(size, judgement.place) for _, size in points]
    signals = ([size.items for _, size in points], in_place, [size.unsized for _, size in points])
    if holder.bound and last.items > thresholds.BOUND_SLACK * holder.bound + 1:
        holder = replace(holder, bound=None, is_emptied=False)
    if not _keeps_rising(xs, next(filter(any, signals), in_place), first, may_have_stopped=bool(holder.bound)):
        return None
    floor = judgement.trend.floor
    usual_bytes = growth.rate * (xs[-1] - max(xs[first], growth.start))
    risen_bytes = floor.rise(xs[first], xs[-1])
    share = (in_place[-1] - min(in_place[first:])) / (risen_bytes if risen_bytes >= usual_bytes / 2 else usual_bytes)
    has_unsized = last.unsized - points[first][1].unsized >= thresholds.MIN_CENSUSES - 1
    is_stale = stretch.by_step and xs[-1] < thresholds.RECENT_CENSUS_SHARE * growth.end
    share = 0 if is_foreign else share * judgement.copies
    return Held(holder, last.items, share, has_unsized, round(xs[-1]) if is_stale else None)


def _keeps_rising(xs: Sequence[float], values: Sequence[int], first: int, may_have_stopped: bool) -> bool:
    floor = list(itertools.accumulate(reversed(values), min))[::-1]
    rose_at = [xs[index] for index in range(1, len(xs)) if floor[index] > floor[index - 1]]
    largest_fall = max(value - level for value, level in zip(values, floor, strict=True))
    if len(rose_at) < thresholds.MIN_CENSUSES - 1 or floor[-1] - floor[first] <= 2 * largest_fall:
        return False
    longest_pause = max(after - before for before, after in itertools.pairwise(rose_at))
    return may_have_stopped or xs[-1] - rose_at[-1] <= max(2 * longest_pause, 0.4 * (xs[-1] - xs[0]))


def _grouped(found: Sequence[Held]) -> list[Held]:
    """Like paths that one line fills are one leak."""
    groups: dict[object, list[Held]] = {}
    for held in sorted(found, key=lambda held: len(held.holder.path)):
        holder = held.holder
        key = (holder.keepers[0].frame if holder.keepers else holder.path, holder.category, holder.bound)
        # An executor caches copies of the program that grows.
        groups.setdefault("program" if holder.category == "program" else key, []).append(held)
    return [held for group in groups.values() for held in _rows(group)]


def _rows(group: Sequence[Held]) -> Sequence[Held]:
    if len(group) == 1 or group[0].holder.category == "program":
        return group[:1]
    # Two variables that share a helper are two leaks, unless they are many.
    names = {_KEY.sub("", held.holder.path) for held in group}
    return [_merged(group)] if len(names) == 1 or len(group) > _MOST_NAMED_PATHS else group


def _merged(group: Sequence[Held]) -> Held:
    first = group[0].holder
    holder = replace(
        first, path=_common_path([held.holder.path for held in group]), bound=first.bound and first.bound * len(group)
    )
    items, share = sum(held.items for held in group), sum(held.share for held in group)
    return Held(holder, items, share, any(held.has_unsized for held in group), group[0].counted_at_step)


def _common_path(paths: Sequence[str]) -> str:
    parts = [_PATH_PART.findall(path) for path in paths]
    if len({(len(each), *each[:1]) for each in parts}) > 1:
        return ", ".join([*paths[:_MOST_NAMED_PATHS], *["…"] * (len(paths) > _MOST_NAMED_PATHS)])
    columns = zip(*parts, strict=True)
    return "".join(same[0] if len(set(same)) == 1 else "[*]" if same[0][0] == "[" else ".*" for same in columns)
