"""Shares growth out: to holders by their size, then to holders that cannot be sized, then to bare lines."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from paddlemem.analysis.leaks import traced
from paddlemem.analysis.leaks.holders import Held
from paddlemem.analysis.leaks.predictors import buffers_in, new_predictors_in
from paddlemem.analysis.leaks.shapes import Shapes
from paddlemem.analysis.leaks.traced import Line, Stack, user_frame
from paddlemem.core.leak_kinds import kind_named
from paddlemem.core.run.records import Holder, MachineSample, StoreSite
from paddlemem.core.thresholds import CLEAR_RATIO, ERROR_SHARE, MINOR_SHARE, NEGLIGIBLE_BYTES, SUSPECT_SHARE
from paddlemem.core.trend import Growth

_UNNAMED_COPIES = Holder(0, "", "", "copy_on_write", "", "", None, False, ())


@dataclass
class Claim:
    held: Held | None
    share: float
    lines: list[Line] = field(default_factory=list)
    store_site: StoreSite | None = None
    is_estimate: bool = False  # it has an equal part of what several holders keep and nothing could size


def share_out(
    holders: Sequence[Held], shapes: Shapes, growth: Growth, heap_share: float, samples: Sequence[MachineSample]
) -> list[Claim]:
    holders = [*holders, *filter(None, [buffers_in(shapes, growth)])]
    scale = max(sum(held.share for held in holders), 1)
    claims = [Claim(held, held.share / scale) for held in holders]
    _unbind_carried_graphs(claims)
    lines = _link_lines(claims, traced.surviving_lines(shapes, growth))
    left = (heap_share or 1) - sum(claim.share for claim in claims)
    # New workers copy pages too, but then it is their number that leaks.
    workers_pile_up = any(held.holder.category == "loader" for held in holders)
    copied = 0 if workers_pile_up else _copied_share(shapes, growth, samples)
    if copied >= MINOR_SHARE and left > 0:
        claims.append(Claim(_copied_holder(shapes), min(copied, left)))
        left -= claims[-1].share
    lines, left = _give_to_unsized(claims, lines, max(left, 0), shapes, growth)
    # Any busy line has survivors, so none is blamed for the error of sizing the holders.
    is_error = left < ERROR_SHARE * (heap_share or 1) and left * growth.grown_bytes < CLEAR_RATIO * NEGLIGIBLE_BYTES
    if is_error or left < SUSPECT_SHARE:
        return claims
    bare = _bare_lines(lines, left)
    if made := new_predictors_in(shapes, growth):
        bare = [claim for claim in bare if not _may_be_paddles(claim, shapes)]
        its_own = [line for line in lines if not any(line[0] == claim.lines[0][0] for claim in bare)]
        claims.append(Claim(made, left - sum(claim.share for claim in bare), its_own))
    return claims + bare


def feeds(stack: Stack, store_site: StoreSite) -> bool:
    return any(frame.file == store_site.frame.file and frame.line in store_site.feeds for frame in stack)


def likeliest_sites(holder: Holder) -> Sequence[StoreSite]:
    """Of the lines that were seen to store, the first added most. It outranks any that only looks as if it stores."""
    return [site for site in holder.store_sites if site.is_observed][:1] or holder.store_sites


def _unbind_carried_graphs(claims: Sequence[Claim]) -> None:
    """Tensors that drop out of a bounded container stay, if they are links of a graph that a variable carries on."""
    graphs = [(claim, claim.held) for claim in claims if claim.held and claim.held.holder.category == "graph"]
    for (ring, bounded), (chain, carried) in itertools.permutations(graphs, 2):
        pairs = itertools.product(carried.holder.store_sites, bounded.holder.store_sites)
        if bounded.holder.bound and not carried.items and any(feeds((made.frame,), kept) for made, kept in pairs):
            chain.share, ring.share = chain.share + ring.share, 0


def _link_lines(claims: Sequence[Claim], lines: Sequence[Line]) -> list[Line]:
    """Gives each holder the lines that allocate what it keeps, and returns the rest."""
    rest = list(lines)
    for claim in sorted(claims, key=lambda claim: -claim.share):
        store_sites = likeliest_sites(claim.held.holder) if claim.held else ()
        fed = {store_site: [line for line in rest if feeds(line[0], store_site)] for store_site in store_sites}
        claim.store_site = max(store_sites, key=lambda store_site: _evidence(fed[store_site], store_site), default=None)
        if claim.store_site and (claim.share >= SUSPECT_SHARE or (claim.held and claim.held.has_unsized)):
            claim.lines = fed[claim.store_site]
            rest = [line for line in rest if line not in claim.lines]
    for claim in claims:
        lacks_its_line = sum(share for _, share in claim.lines) < MINOR_SHARE * claim.share
        if lacks_its_line and (line := _through_a_call(claim, rest)):
            claim.lines.insert(0, line)
            rest.remove(line)
    return rest


def _through_a_call(claim: Claim, lines: Sequence[Line]) -> Line | None:
    """For a value like a hook's argument: a line of its size, and best one that was seen to call the storing line."""
    like = [line for line in lines if claim.share / CLEAR_RATIO <= line[1] <= CLEAR_RATIO * claim.share]
    # Short windows catch too few of a rare store's items. That will do where no other line has survivors.
    large = [line for line in lines if line[1] >= SUSPECT_SHARE]
    if not like and len(large) == 1 and MINOR_SHARE * claim.share <= large[0][1] <= claim.share:
        like = large
    callers = {frame for stack, _ in claim.lines for frame in stack}
    callers.update(claim.store_site.callers if claim.store_site else ())
    calling = [line for line in like if user_frame(line[0]) in callers]
    return min(calling or like, key=lambda line: abs(line[1] - claim.share), default=None)


def _evidence(lines: Sequence[Line], store_site: StoreSite) -> tuple[float, float]:
    """A line that allocates says more than one that only calls the function that does."""
    direct = (share for stack, share in lines if (frame := user_frame(stack)) and feeds((frame,), store_site))
    return round(sum(direct), 1), round(sum(share for _, share in lines), 1)


def _give_to_unsized(
    claims: Sequence[Claim], lines: list[Line], left: float, shapes: Shapes, growth: Growth
) -> tuple[list[Line], float]:
    """What no snapshot could size goes to the holders that keep more and more of it, as far as the trace agrees."""
    takers = [(claim, claim.held) for claim in claims if claim.held and claim.held.has_unsized]
    seen = sum(share for _, share in [*lines, *(line for claim in claims for line in claim.lines)])
    if shapes.series.place != "host":
        takers = [(claim, held) for claim, held in takers if kind_named(held.holder.category).library == "paddle/"]
    elif shapes.is_heap_level:  # graphs, programs and `malloc` are on the heap, and mapped memory is not
        takers = [(claim, held) for claim, held in takers if not _is_on_the_heap(held.holder)]
    # memray is blind to a `malloc` that is called through ctypes.
    allocator = next((claim for claim, held in takers if held.holder.category == "allocator"), None)
    if allocator and (1 - seen >= MINOR_SHARE if traced.was_traced(shapes, growth) else len(takers) == 1):
        allocator.share = min(left, 1 - seen)
        left -= allocator.share
    sharers = []
    for claim, held in takers:
        if held.graph_share is not None and held.holder.category == "graph" and claim.share < SUSPECT_SHARE:
            continue  # its graphs were sized, and are small
        if library := kind_named(held.holder.category).library:
            its_own = [line for line in lines if not line[0] or any(library in f.file for f in line[0])]
            claim.lines = sorted(claim.lines + its_own, key=lambda line: -line[1])
        if library and (claim.lines or not seen):
            sharers.append((claim, held))
        elif held.holder.category != "allocator":
            extra = min(max(sum(share for _, share in claim.lines) - claim.share, 0), left)
            claim.share, left = claim.share + extra, left - extra
    lines = [line for line in lines if not any(line in claim.lines for claim, _ in sharers)]
    unsized = [(claim, held) for claim, held in sharers if held.graph_share is None]
    # A cache with a bound, or a thread's loader, is the weaker explanation beside a graph or a program.
    unsized = [(claim, held) for claim, held in unsized if not held.holder.bound] or unsized
    given = max(left - sum(share for _, share in traced.believed(lines)), 0) if unsized else 0
    for claim, _ in unsized:
        claim.share, claim.is_estimate = claim.share + given / len(unsized), len(unsized) > 1
    return lines, left - given


def _is_on_the_heap(holder: Holder) -> bool:
    return holder.category == "allocator" or bool(kind_named(holder.category).library)


def _bare_lines(lines: Sequence[Line], left: float) -> list[Claim]:
    believed = traced.believed(lines)
    scale = max(sum(share for _, share in believed) / left, 1)
    return [Claim(None, share / scale, [(stack, share)]) for stack, share in believed]


def _may_be_paddles(claim: Claim, shapes: Shapes) -> bool:
    native = traced.native_frames_below(claim.lines[0][0], shapes)
    return not native or any("paddle" in frame.library for frame in native)


def _copied_share(shapes: Shapes, growth: Growth, samples: Sequence[MachineSample]) -> float:
    """A page that a worker copies from its parent becomes private, while the worker's own total stays the same."""
    segment = shapes.segment
    groups = [
        (group.private_bytes, group.anonymous_bytes, group.count)
        for sample in samples
        if shapes.series.process == "worker" and segment.covers(sample.at_s)
        if growth.start <= segment.x_at(sample.at_s) <= growth.end
        for group in sample.groups
        if (group.role, group.pid) == ("worker", segment.log.pid) and group.anonymous_bytes is not None
    ]
    steady = [(private, anonymous) for private, anonymous, count in groups if count == shapes.series.process_count]
    if not steady or (risen := steady[-1][0] - steady[0][0]) <= 0:
        return 0.0
    return 1 - max(steady[-1][1] - steady[0][1], 0) / risen


def _copied_holder(shapes: Shapes) -> Held:
    for log in shapes.series.searched_logs:
        for number, holder in log.holders.items():
            if holder.category == "copy_on_write" and log.holder_sizes.get(number):
                return Held(holder, log.holder_sizes[number][0].items, 0, False)
    return Held(_UNNAMED_COPIES, 0, 0, False)
