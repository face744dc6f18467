"""Which holders are one row: the same one in several workers, and like paths that one line fills."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from paddlemem.analysis.leaks.holders import Held, HolderSeries, held_in, outermost
from paddlemem.analysis.leaks.shapes import Shapes
from paddlemem.core.trend import Growth

_KEY = re.compile(r'\["(?:[^"\\]|\\.)*"\]|\[[^]]*\]')
_PATH_PART = re.compile(_KEY.pattern + r"|\.?[^.[]+")
_MOST_NAMED_PATHS = 3


def growing_holders(holders: Iterable[HolderSeries], shapes: Shapes, growth: Growth) -> list[Held]:
    """Largest first."""
    by_process: dict[tuple[int, int | None], list[Held]] = defaultdict(list)
    for series in holders:
        if held := held_in(series, shapes, growth):
            by_process[series.log.pid, series.log.worker].append(held)
    by_path: dict[tuple[str, str], dict[int | None, Held]] = defaultdict(dict)
    for (_, worker), found in by_process.items():
        for held in outermost(found):
            # Workers of one number, in different epochs, are one worker.
            workers = by_path[held.holder.function, held.holder.path]
            workers[worker] = max(held, workers.get(worker, held), key=lambda each: each.share)
    return sorted(_grouped([_summed(list(workers.values())) for workers in by_path.values()]), key=lambda h: -h.share)


def _summed(group: Sequence[Held]) -> Held:
    """Named and counted as the largest of them."""
    graph_shares = [held.graph_share for held in group if held.graph_share is not None]
    return replace(
        max(group, key=lambda held: held.share),
        share=sum(held.share for held in group),
        has_unsized=any(held.has_unsized for held in group),
        size_bytes=sum(held.size_bytes or 0 for held in group) or None,
        graph_share=sum(graph_shares) if graph_shares else None,
    )


def _grouped(found: Sequence[Held]) -> list[Held]:
    groups: dict[object, list[Held]] = {}
    for held in sorted(found, key=lambda held: len(held.holder.path)):
        holder = held.holder
        key = (holder.store_sites[0].frame if holder.store_sites else holder.path, holder.category, holder.bound)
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
    return replace(_summed(group), holder=holder, items=sum(held.items for held in group))


def _common_path(paths: Sequence[str]) -> str:
    parts = [_PATH_PART.findall(path) for path in paths]
    if len({(len(each), *each[:1]) for each in parts}) > 1:
        return ", ".join([*paths[:_MOST_NAMED_PATHS], *["…"] * (len(paths) > _MOST_NAMED_PATHS)])
    columns = zip(*parts, strict=True)
    return "".join(same[0] if len(set(same)) == 1 else "[*]" if same[0][0] == "[" else ".*" for same in columns)
