"""The third stage: a memory's growth is divided among holders, lines and the remainders."""

import functools
import operator
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from paddlemem.analysis.findings import Amount, Remainder, RemainderKind, Suspect
from paddlemem.analysis.leaks import traced
from paddlemem.analysis.leaks.claims import Claim, feeds, likeliest_sites, share_out
from paddlemem.analysis.leaks.device_lines import with_allocating_line
from paddlemem.analysis.leaks.holders import Held, HolderSeries, bytes_in, holder_series, last_count, outermost
from paddlemem.analysis.leaks.phase import phase_of
from paddlemem.analysis.leaks.rows import growing_holders
from paddlemem.analysis.leaks.shapes import Shapes, rise_during
from paddlemem.analysis.leaks.traced import Stack, user_frame
from paddlemem.core.floor import interpolate, lowest_from_here
from paddlemem.core.leak_kinds.predictors import NEW_PREDICTORS
from paddlemem.core.run.reader import ProcessLog
from paddlemem.core.run.records import MachineSample, StoreSite
from paddlemem.core.thresholds import (
    CLEAR_RATIO,
    ERROR_SHARE,
    MIN_SNAPSHOTS,
    MINOR_SHARE,
    MOST_SUSPECTS,
    NEGLIGIBLE_BYTES,
    SETTLING_BYTES,
    SUSPECT_SHARE,
)
from paddlemem.core.trend import Growth, fit


@dataclass(frozen=True)
class Account:
    """Its parts add up to the growth."""

    suspects: Sequence[Suspect] = ()
    bounded: Sequence[Suspect] = ()  # holders that have a bound
    remainders: Sequence[Remainder] = ()
    steady_bytes: int = 0  # in holders that by themselves show a leak
    to_come_bytes: int = 0  # until the bounds are reached
    garbage_bytes: int = 0  # waiting for a garbage collector that is on

    @property
    def total(self) -> Amount:
        parts: list[Suspect | Remainder] = [*self.suspects, *self.bounded, *self.remainders]
        return functools.reduce(operator.add, (part.amount for part in parts))

    def remainder_bytes(self, *kinds: RemainderKind) -> int:
        return sum(each.amount.grown_bytes for each in self.remainders if each.kind in kinds)


def account_for(shapes: Shapes, samples: Sequence[MachineSample]) -> Account:
    growth, series, holders = shapes.trend.growth, shapes.series, holder_series(shapes)
    full = outermost([each for each in holders if each.is_full(shapes.segment.xs[-1])])
    filled = [(each, size) for each in full if (size := _filled_bytes(each, shapes)) >= NEGLIGIBLE_BYTES]
    if growth is None:
        return Account(bounded=[_full_row(each, size, shapes) for each, size in filled])
    # A holder that was full early has no part in the rate.
    early = [(each, size) for each, size in filled if shapes.is_heap_level or _rose_only_in_a_jump(each, growth)]
    holders = [each for each in holders if not any(each is full for full, _ in early)]
    heap_share = _heap_share(shapes, growth)
    claims = share_out(growing_holders(holders, shapes, growth), shapes, growth, heap_share, samples)
    claims = [] if shapes.is_heap_level and _is_fragmenting(shapes, growth) else _worth_a_row(claims, shapes, growth)
    amount = shapes.steady_amount(growth)
    rows = [_suspect(claim, amount, shapes, growth) for claim in claims]
    left = 1 - sum(claim.share for claim in claims)
    parts = [(kind, amount.share(share)) for kind, share in _remainders(shapes, growth, left, heap_share, claims)]
    parts.append(("jump", amount.at_once(growth.jump_bytes - sum(size for _, size in early))))
    remainders = [Remainder(kind, series.process, part, series.memory) for kind, part in parts if part.grown_bytes > 0]
    bounded = [row for row in rows if row.holder and row.holder.bound]
    is_filling = any(remainder.kind == "filling" for remainder in remainders)
    return Account(
        [row for row in rows if row not in bounded],
        [*bounded, *(_full_row(each, size, shapes) for each, size in early)],
        remainders,
        round(amount.grown_bytes * sum(claim.share for claim in claims if _shows_a_leak(claim.held))),
        sum(row.to_come_bytes for row in bounded) + (_untouched_heap_bytes(shapes)[-1] if is_filling else 0),
        sum(_garbage_bytes(log, series.place) for log in series.searched_logs),
    )


def _garbage_bytes(log: ProcessLog, place: str) -> int:
    if not (log.snapshots and log.snapshots[-1].is_collecting):
        return 0
    found = (log.holder_sizes.get(number, []) for number, holder in log.holders.items() if holder.category == "cycle")
    return max((bytes_in(size, place) for sizes in found for size in sizes), default=0)


def _filled_bytes(series: HolderSeries, shapes: Shapes) -> float:
    """What a full holder took. If it cannot be sized, that is how much faster memory rose until it was full."""
    if not series.gained_unsized():
        return series.size_floor[-1] - series.size_floor[0]
    floor, start, full = (shapes.heap or shapes.trend).floor, series.xs[0], series.rose_at[-1]
    later_rate = floor.rise(full, floor.xs[-1]) / (floor.xs[-1] - full) if floor.xs[-1] > full else 0
    return floor.rise(start, full) - later_rate * (full - start)


def _rose_only_in_a_jump(series: HolderSeries, growth: Growth) -> bool:
    return series.rose_at[-1] <= growth.start + (growth.length / CLEAR_RATIO if growth.jump_bytes else 0) or (
        series.rose_at[-2] <= growth.start
    )


def _full_row(series: HolderSeries, size_bytes: float, shapes: Shapes) -> Suspect:
    amount = Amount(round(size_bytes), 0.0, 0.0 if shapes.segment.by_step else None, shapes.segment.is_by_request)
    held = Held(series.holder, last_count(series, shapes)[0], 0, False)
    return _row(amount, shapes, held, next(iter(likeliest_sites(series.holder)), None))


def _heap_share(shapes: Shapes, growth: Growth) -> float:
    if shapes.heap is None:
        return 1.0
    heap = shapes.heap.growth
    return min((heap.grown_bytes - heap.jump_bytes) / (growth.grown_bytes - growth.jump_bytes), 1) if heap else 0.0


def _worth_a_row(claims: Sequence[Claim], shapes: Shapes, growth: Growth) -> list[Claim]:
    least = min(SUSPECT_SHARE, CLEAR_RATIO * NEGLIGIBLE_BYTES / growth.grown_bytes)
    claims = sorted((claim for claim in claims if claim.share >= least), key=lambda claim: -claim.share)[:MOST_SUSPECTS]
    # Even without a name, it is a finding that workers, a device or another program grow.
    if not claims and (shapes.series.windows is None or shapes.series.process == "worker"):
        return [Claim(None, 1.0)]
    # So small a remainder is the error of sizing, and would only make the rows differ from the headline.
    claimed = sum(claim.share for claim in claims)
    return [replace(claim, share=claim.share / claimed) for claim in claims] if claimed > 1 - SUSPECT_SHARE else claims


def _shows_a_leak(held: Held | None) -> bool:
    return held is not None and held.is_steady and not (held.holder.bound or held.holder.is_emptied)


def _remainders(
    shapes: Shapes, growth: Growth, left: float, heap_share: float, claims: Sequence[Claim]
) -> Iterator[tuple[RemainderKind, float]]:
    has_rows = bool(claims)
    filling = min(left, _filling_share(shapes, growth, heap_share))
    yield "filling", filling
    # Overhead is only told apart under the suspects that cause it.
    outside = min(left, 1 - heap_share) - filling if has_rows or not heap_share else 0
    # Any kept block leaves free space around it. That is called fragmentation where it is nearly all of the growth.
    if heap_share < MINOR_SHARE and _is_fragmenting(shapes, growth):
        yield "fragmentation", outside
    elif heap_share or has_rows:
        mapped = _mapped_share(shapes, growth, outside, claims)
        yield "overhead", outside - mapped
        yield "outside_heap", mapped
    else:
        yield "outside_heap", outside
    yield "unexplained" if has_rows or traced.was_traced(shapes, growth) else "untraced", left - filling - outside


def _mapped_share(shapes: Shapes, growth: Growth, outside: float, claims: Sequence[Claim]) -> float:
    """Holders that were sized in full leave free heap as their overhead. Far more than that is another leak."""
    if not (shapes.series.free_heap and claims and all(each.held and not each.held.has_unsized for each in claims)):
        return 0.0
    mapped = outside - rise_during(shapes.series.free_heap, growth) / growth.grown_bytes
    return mapped if mapped >= MINOR_SHARE and mapped * growth.grown_bytes >= SETTLING_BYTES else 0.0


def _is_fragmenting(shapes: Shapes, growth: Growth) -> bool:
    """Most of the growth is in pages that the allocator keeps free."""
    free_bytes, whole = rise_during(shapes.series.free_heap, growth), shapes.series.whole_heap
    if whole and shapes.heap and shapes.heap.shape == "cyclic":
        # Under a cycle the free part comes and goes, so it is what the whole heap gained beyond its floor in use.
        levels = lowest_from_here(whole.ys)
        gained_bytes = interpolate(whole.xs, levels, growth.end) - interpolate(whole.xs, levels, growth.start)
        free_bytes = max(free_bytes, gained_bytes - shapes.heap.floor.rise(growth.start, growth.end))
    return CLEAR_RATIO * free_bytes >= growth.grown_bytes - growth.jump_bytes


def _filling_share(shapes: Shapes, growth: Growth, heap_share: float) -> float:
    """An array from `np.empty` takes pages as it is written: resident memory rises, and the address space does not."""
    if (space := shapes.series.address_space) is None:  # as in older run folders
        is_covered = CLEAR_RATIO * max(_untouched_heap_bytes(shapes)) >= growth.grown_bytes
        return float(is_covered and not heap_share)
    mapped = fit(space.xs, space.ys).growth
    freed_share = rise_during(shapes.series.free_heap, growth) / growth.grown_bytes
    share = 1 - max(mapped.rate / growth.rate if mapped else 0, heap_share + freed_share)
    return 1.0 if share > 1 - ERROR_SHARE and not heap_share else share if share >= MINOR_SHARE else 0.0


def _untouched_heap_bytes(shapes: Shapes) -> list[int]:
    """At least so much, at each reading."""
    readings = shapes.segment.readings if shapes.heap else ()
    return [max(r.heap_bytes - r.resident_bytes, 0) for r in readings if r.heap_bytes and r.resident_bytes] or [0]


def _suspect(claim: Claim, amount: Amount, shapes: Shapes, growth: Growth) -> Suspect:
    # Any busy line has a few survivors. Only what could not be sized may leave no more than those.
    least = SUSPECT_SHARE * (claim.held.share if claim.held and not claim.held.has_unsized else 0)
    lines = [line for line in claim.lines if line[1] >= least]
    # A line with far more survivors than the growth also feeds something that is emptied later.
    stacks = [stack for stack, share in sorted(lines, key=lambda line: line[1] > CLEAR_RATIO)]
    stack = next((stack for stack in stacks if user_frame(stack)), next(iter(stacks), None))
    held = claim.held
    if held and held.holder.category == "graph" and claim.share < CLEAR_RATIO * (held.share - (held.graph_share or 0)):
        held = replace(held, holder=replace(held.holder, category="container"))  # the graphs are the lesser part
    traced_share = sum(share for _, share in lines)
    if stack is None and claim.store_site and held and held.share >= ERROR_SHARE:
        stack, traced_share = _fed_in_any_window(claim.store_site, held, shapes, growth)
    since_s = shapes.segment.reading_at(growth.start).at_s
    snapshots = [each for log in shapes.series.searched_logs for each in log.snapshots if each.at_s >= since_s]
    row = replace(
        _row(amount.share(claim.share), shapes, held, claim.store_site),
        phase=phase_of(shapes, growth, stack or ()),
        allocated_at=user_frame(stack) if stack else None,
        stack=stack,
        was_searched=len(snapshots) > MIN_SNAPSHOTS and not snapshots[-1].was_cut_short,
        is_estimate=claim.is_estimate,
        traced_share=traced_share / claim.share if claim.share else 0.0,
    )
    is_in_no_variable = row.was_searched if held is None else held.holder.category == NEW_PREDICTORS.name
    if stack is not None and is_in_no_variable:
        row = replace(row, native_frames=traced.native_frames_below(stack, shapes))
    return with_allocating_line(row, shapes) if shapes.series.memory == "device" else row


def _row(amount: Amount, shapes: Shapes, held: Held | None, store_site: StoreSite | None) -> Suspect:
    rank = shapes.segment.log.rank
    row = Suspect(shapes.series.memory, shapes.series.process, amount, None, ranks=(rank.rank,) if rank else ())
    if shapes.segment.is_one_of_several:
        row = replace(row, pids=(shapes.segment.log.pid,))
    if held is None:
        return row
    row = replace(row, holder=held.holder, items=held.items, held_bytes=held.size_bytes)
    return replace(row, counted_at_step=held.counted_at_step, store_site=store_site)


def _fed_in_any_window(store_site: StoreSite, held: Held, shapes: Shapes, growth: Growth) -> tuple[Stack | None, float]:
    """All tracing may be over within the warm-up. That cannot size a leak, but can show what feeds it.

    With the stack comes its line's share of what memory would have gained in the windows, at the growth's rate.
    """
    sizes: Counter[Stack] = Counter()
    expected_bytes = 0.0
    for window in shapes.series.windows or ():
        found = traced.survivors_of(window, traced.old_slices(window), with_mapped=False)
        if held.holder.category == "value":  # each larger value replaces the last, so none survives for long
            found |= Counter({tuple(window.frames[i] for i in each.frames): each.peak_bytes for each in window.stacks})
        length = shapes.segment.x_at(window.end_s) - shapes.segment.x_at(window.start_s)
        length = max(length, shapes.segment.by_step)  # within one step, any busy line has survivors
        least_bytes = SUSPECT_SHARE * held.share * growth.rate * length
        expected_bytes += growth.rate * length
        sizes.update({stack: size_bytes for stack, size_bytes in found.items() if size_bytes >= least_bytes})
    lines = [(stack, frame) for stack, _ in sizes.most_common() if (frame := user_frame(stack))]
    feeding = [stack for stack, frame in lines if feeds((frame,), store_site)]
    feeding += [stack for stack, _ in lines if feeds(stack, store_site)]
    # A value like a hook's argument is made by a line that was seen to call the storing line.
    feeding += [stack for stack, frame in lines if frame in store_site.callers]
    line_bytes = sum(sizes[stack] for stack, frame in lines if feeding and frame == user_frame(feeding[0]))
    return next(iter(feeding), None), line_bytes / max(expected_bytes, 1)
