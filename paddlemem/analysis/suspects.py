"""Shares measured growth out: to holders by their size, then to holders that cannot be sized, then to bare lines."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from paddlemem.analysis import thresholds, traced
from paddlemem.analysis.device_lines import with_allocating_line
from paddlemem.analysis.findings import Remainder, RemainderKind, Suspect
from paddlemem.analysis.holders import Held, growing_holders
from paddlemem.analysis.judge import Judgement, is_gaps
from paddlemem.analysis.phase import phase_of
from paddlemem.analysis.traced import Stack, user_frame
from paddlemem.run.records import Holder, Keeper, MachineSample
from paddlemem.trend import Growth

_Line = tuple[Stack, float]  # a line's heaviest stack, and the line's share of the growth

# The native memory of these is allocated under this library, on whichever line happens to call it.
_LIBRARY_OF = dict.fromkeys(("graph", "loader", "program", "retrace", "onednn", "exception", "hook"), "paddle/")
_LIBRARY_OF |= {"figure": "matplotlib/", "traceback": "paddle/", "output": "paddle/", "cycle": "paddle/"}
_UNNAMED_COPIES = Holder(0, "", "", "copy_on_write", "", "", None, False, ())


@dataclass(frozen=True)
class Explanation:
    """Its parts add up to the growth."""

    suspects: list[Suspect]
    bounded: list[Suspect]  # holders that have a bound
    remainders: list[Remainder]


@dataclass
class _Claim:
    held: Held | None
    share: float
    lines: list[_Line] = field(default_factory=list)
    keeper: Keeper | None = None


def explain(judgement: Judgement, growth: Growth, samples: Sequence[MachineSample]) -> Explanation:
    amount, heap = judgement.amount(growth), judgement.heap
    heap_share = min(heap.growth.grown_bytes / growth.grown_bytes if heap.growth else 0, 1) if heap else 1
    claims = _claims(judgement, growth, heap_share, samples)
    least = min(thresholds.SUSPECT_SHARE, thresholds.SUSPECT_BYTES / growth.grown_bytes)
    claims = sorted((claim for claim in claims if claim.share >= least), key=lambda claim: -claim.share)
    # Even without a name, it is a finding that workers, a device or another program grow.
    if not claims and (judgement.windows is None or judgement.process == "worker"):
        claims = [_Claim(None, 1.0)]
    rows = [_suspect(claim, judgement, growth) for claim in claims[: thresholds.MOST_SUSPECTS]]
    if judgement.memory == "device":
        rows = [with_allocating_line(row, judgement) for row in rows]
    left = 1 - sum(row.amount.grown_bytes for row in rows) / amount.grown_bytes
    # Overhead is only told apart under the suspects that cause it.
    outside = min(left, 1 - heap_share) if rows or not heap_share else 0
    remainders = [
        Remainder(_outside_kind(judgement, growth, heap_share, bool(rows)), judgement.process, amount.share(outside)),
        Remainder(
            "unexplained" if rows or traced.was_traced(judgement, growth) else "untraced",
            judgement.process,
            amount.share(left - outside),
            judgement.memory,
        ),
    ]
    return Explanation(
        [row for row in rows if not (row.holder and row.holder.bound)],
        [row for row in rows if row.holder and row.holder.bound],
        [remainder for remainder in remainders if remainder.amount.grown_bytes > 0],
    )


def _claims(judgement: Judgement, growth: Growth, heap_share: float, samples: Sequence[MachineSample]) -> list[_Claim]:
    claims = [_Claim(held, held.share) for held in growing_holders(judgement, growth)]
    scale = max(sum(claim.share for claim in claims), 1)
    for claim in claims:
        claim.share /= scale
    _unbind_carried_graphs(claims)
    lines = _link_lines(claims, traced.surviving_lines(judgement, growth))
    left = (heap_share or 1) - sum(claim.share for claim in claims)
    # New workers copy pages too, but then it is their number that leaks.
    workers_pile_up = any(claim.held and claim.held.holder.category == "loader" for claim in claims)
    copied = 0 if workers_pile_up else _copied_share(judgement, growth, samples)
    if copied >= thresholds.OTHERS_EXPLAIN_SHARE and left > 0:
        claims.append(_Claim(_copied_holder(judgement), min(copied, left)))
        left -= claims[-1].share
    is_much = left >= thresholds.WORTH_SHARING * (heap_share or 1)
    if not is_much and left * growth.grown_bytes < thresholds.SUSPECT_BYTES:
        return claims
    if heap_share:
        lines, left = _give_to_unsized(claims, lines, left, judgement, growth)
    return claims + _bare_lines(lines, left)


def _unbind_carried_graphs(claims: Sequence[_Claim]) -> None:
    """Tensors that drop out of a bounded container stay, if they are links of a graph that a variable carries on."""
    graphs = [(claim, claim.held) for claim in claims if claim.held and claim.held.holder.category == "graph"]
    for (ring, bounded), (chain, carried) in itertools.permutations(graphs, 2):
        pairs = itertools.product(carried.holder.keepers, bounded.holder.keepers)
        if bounded.holder.bound and not carried.items and any(_feeds((made.frame,), kept) for made, kept in pairs):
            chain.share, ring.share = chain.share + ring.share, 0


def _link_lines(claims: Sequence[_Claim], lines: Sequence[_Line]) -> list[_Line]:
    """Gives each holder the lines that allocate what it keeps, and returns the rest."""
    rest = list(lines)
    for claim in sorted(claims, key=lambda claim: -claim.share):
        keepers = claim.held.holder.keepers if claim.held else ()
        fed = {keeper: [line for line in rest if _feeds(line[0], keeper)] for keeper in keepers}
        claim.keeper = max(keepers, key=lambda keeper: _evidence(fed[keeper], keeper), default=None)
        if claim.keeper and (claim.share >= thresholds.SUSPECT_SHARE or (claim.held and claim.held.has_unsized)):
            claim.lines = fed[claim.keeper]
            rest = [line for line in rest if line not in claim.lines]
    for claim in claims:
        if sum(share for _, share in claim.lines) < claim.share / 4 and (line := _through_a_call(claim, rest)):
            claim.lines.insert(0, line)
            rest.remove(line)
    return rest


def _through_a_call(claim: _Claim, lines: Sequence[_Line]) -> _Line | None:
    """For a value like a hook's argument: a line of its size, and best one that was seen to call the keeping line."""
    like = [line for line in lines if claim.share / 2 <= line[1] <= 2 * claim.share]
    callers = {frame for stack, _ in claim.lines for frame in stack}
    calling = [line for line in like if user_frame(line[0]) in callers]
    return min(calling or like, key=lambda line: abs(line[1] - claim.share), default=None)


def _evidence(lines: Sequence[_Line], keeper: Keeper) -> tuple[float, float]:
    """A line that allocates says more than one that only calls the function that does."""
    direct = (share for stack, share in lines if (frame := user_frame(stack)) and _feeds((frame,), keeper))
    return round(sum(direct), 1), round(sum(share for _, share in lines), 1)


def _feeds(stack: Stack, keeper: Keeper) -> bool:
    return any(frame.file == keeper.frame.file and frame.line in keeper.feeds for frame in stack)


def _give_to_unsized(
    claims: Sequence[_Claim], lines: list[_Line], left: float, judgement: Judgement, growth: Growth
) -> tuple[list[_Line], float]:
    """What no census could size goes to the holders that keep more and more of it, as far as the trace agrees."""
    takers = [(claim, claim.held.holder.category) for claim in claims if claim.held and claim.held.has_unsized]
    was_traced = traced.was_traced(judgement, growth)
    seen = sum(share for _, share in [*lines, *(line for claim in claims for line in claim.lines)])
    if judgement.place != "host":
        takers = [(claim, kind) for claim, kind in takers if _LIBRARY_OF.get(kind) == "paddle/"]
    # memray is blind to a `malloc` that is called through ctypes.
    allocator = next((claim for claim, kind in takers if kind == "allocator"), None)
    if allocator and (1 - seen >= thresholds.OTHERS_EXPLAIN_SHARE if was_traced else len(takers) == 1):
        allocator.share = min(left, 1 - seen)
        left -= allocator.share
    sharers = []
    for claim, kind in takers:
        if kind in _LIBRARY_OF:
            its_own = [line for line in lines if not line[0] or any(_LIBRARY_OF[kind] in f.file for f in line[0])]
            claim.lines = sorted(claim.lines + its_own, key=lambda line: -line[1])
        if kind in _LIBRARY_OF and (claim.lines or not seen):
            sharers.append(claim)
        elif kind != "allocator":
            extra = min(max(sum(share for _, share in claim.lines) - claim.share, 0), left)
            claim.share, left = claim.share + extra, left - extra
    lines = [line for line in lines if not any(line in claim.lines for claim in sharers)]
    # A cache with a bound, or a thread's loader, is the weaker explanation beside a graph or a program.
    sharers = [claim for claim in sharers if claim.held and not claim.held.holder.bound] or sharers
    if sharers:
        given = max(left - sum(share for _, share in traced.believed(lines)), 0)
        for claim in sharers:
            claim.share += given / len(sharers)
        left -= given
    return lines, left


def _bare_lines(lines: list[_Line], left: float) -> list[_Claim]:
    """Any busy line has survivors. Less than a row's share is the error of sizing the holders, however large."""
    believed = traced.believed(lines) if left >= thresholds.SUSPECT_SHARE else []
    scale = max(sum(share for _, share in believed) / left, 1) if believed else 1
    return [_Claim(None, share / scale, [(stack, share)]) for stack, share in believed]


def _suspect(claim: _Claim, judgement: Judgement, growth: Growth) -> Suspect:
    stacks = [stack for stack, _ in claim.lines]
    stack = next((stack for stack in stacks if user_frame(stack)), next(iter(stacks), None))
    held, rank = claim.held, judgement.stretch.log.rank
    if held and held.holder.category == "graph" and claim.share < 2 * held.share:
        held = replace(held, holder=replace(held.holder, category="container"))  # the graphs are the lesser part
    keeper = claim.keeper or (held.holder.keepers[0] if held and held.holder.keepers else None)
    if stack is None and keeper and held and held.share >= thresholds.WORTH_SHARING:
        stack = _fed_in_any_window(keeper, judgement)
    since_s = judgement.stretch.reading_at(growth.start).at_s
    censuses = [census for log in judgement.censused for census in log.censuses if census.at_s >= since_s]
    return Suspect(
        judgement.memory,
        judgement.process,
        judgement.amount(growth).share(claim.share),
        phase_of(judgement, growth, stack or ()),
        allocated_at=user_frame(stack) if stack else None,
        stack=stack,
        holder=held.holder if held else None,
        items=held.items if held else 0,
        counted_at_step=held.counted_at_step if held else None,
        kept_at=keeper.frame if keeper else None,
        was_searched=len(censuses) > thresholds.MIN_CENSUSES and not censuses[-1].was_cut_short,
        ranks=(rank.rank,) if rank else (),
    )


def _fed_in_any_window(keeper: Keeper, judgement: Judgement) -> Stack | None:
    """Slow steps can use up all tracing during the warm-up. That cannot size a leak, but can show what feeds it."""
    survivors: Counter[Stack] = Counter()
    for window in judgement.windows or ():
        survivors += traced.survivors_of(window, traced.old_slices(window), with_mapped=False)
    fed = (stack for stack, _ in survivors.most_common() if (frame := user_frame(stack)) and _feeds((frame,), keeper))
    return next(fed, None)


def _copied_share(judgement: Judgement, growth: Growth, samples: Sequence[MachineSample]) -> float:
    """A page that a worker copies from its parent becomes private, while the worker's own total stays the same."""
    stretch = judgement.stretch
    groups = [
        (group.private_bytes, group.anonymous_bytes, group.count)
        for sample in samples
        if judgement.process == "worker" and stretch.covers(sample.at_s)
        if growth.start <= stretch.x_at(sample.at_s) <= growth.end
        for group in sample.groups
        if (group.role, group.pid) == ("worker", stretch.log.pid) and group.anonymous_bytes is not None
    ]
    steady = [(private, anonymous) for private, anonymous, count in groups if count == judgement.copies]
    if not steady or (risen := steady[-1][0] - steady[0][0]) <= 0:
        return 0.0
    return 1 - max(steady[-1][1] - steady[0][1], 0) / risen


def _copied_holder(judgement: Judgement) -> Held:
    for log in judgement.censused:
        for number, holder in log.holders.items():
            if holder.category == "copy_on_write" and log.holder_sizes.get(number):
                return Held(holder, log.holder_sizes[number][0].items, 0, False)
    return Held(_UNNAMED_COPIES, 0, 0, False)


def _outside_kind(judgement: Judgement, growth: Growth, heap_share: float, has_suspects: bool) -> RemainderKind:
    """Any kept block leaves gaps. They are called fragmentation where they are nearly all of the growth."""
    if heap_share < thresholds.OTHERS_EXPLAIN_SHARE and is_gaps(judgement.stretch, growth):
        return "fragmentation"
    return "overhead" if heap_share or has_suspects else "outside_heap"
