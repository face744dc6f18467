"""The ranks of a distributed job, side by side."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from paddlemem.analysis import thresholds
from paddlemem.analysis.findings import SEVERITY, Rank, Suspect
from paddlemem.analysis.leaks.pipeline import Judgement
from paddlemem.analysis.leaks.segments import steps_of
from paddlemem.core.run.reader import Run


def ranks_of(run: Run, judgements: Sequence[Judgement]) -> tuple[Rank, ...]:
    ranks = []
    for log in run.processes:
        if log.rank:
            its_own = [j for j in judgements if j.shapes.segment.log is log and j.shapes.series.memory != "shm"]
            verdicts = [judgement.outcome.verdict for judgement in its_own]
            sizes = [sum(group.pss_bytes for group in sample.groups if group.pid == log.pid) for sample in run.samples]
            ranks.append(
                Rank(
                    rank=log.rank.rank,
                    machine=run.manifest.machine,
                    verdict=min(verdicts, key=SEVERITY.index, default="inconclusive"),
                    steps=steps_of(log),
                    peak_bytes=max(sizes, default=0) or None,
                    grown_bytes=round(sum(j.growth.grown_bytes for j in its_own if j.growth)),
                )
            )
    return compared(ranks)


def compared(ranks: Iterable[Rank]) -> tuple[Rank, ...]:
    ordered = sorted(ranks, key=lambda rank: rank.rank)
    return tuple(replace(rank, differs=_difference(rank, [r for r in ordered if r is not rank])) for rank in ordered)


def _difference(rank: Rank, others: Sequence[Rank]) -> str | None:
    if not others:
        return None
    if rank.grown_bytes > thresholds.RANK_GROWTH_RATIO * statistics.median(other.grown_bytes for other in others):
        return "growth"
    peaks = [other.peak_bytes for other in others if other.peak_bytes]
    is_higher = peaks and (rank.peak_bytes or 0) > thresholds.RANK_PEAK_RATIO * statistics.median(peaks)
    return "peak" if is_higher else None


def merged_across_ranks(suspects: Iterable[Suspect]) -> list[Suspect]:
    """Ranks and a server's workers run the same code, so the same leak in several is one row. Largest first."""
    rows: dict[object, Suspect] = {}
    for index, suspect in enumerate(suspects):
        where = suspect.holder.path if suspect.holder else suspect.allocated_at
        key = (suspect.memory, suspect.process, where, suspect.kept_at) if suspect.ranks or suspect.pids else index
        if same := rows.get(key):
            ranks = tuple(sorted({*same.ranks, *suspect.ranks}))
            pids = tuple(sorted({*same.pids, *suspect.pids}))
            held_bytes = (same.held_bytes or 0) + (suspect.held_bytes or 0) or None
            whole: dict[str, Any] = {"held_bytes": held_bytes, "items": same.items + suspect.items * bool(pids)}
            suspect = replace(same, amount=same.amount + suspect.amount, ranks=ranks, pids=pids, **whole)
        rows[key] = suspect
    return sorted(rows.values(), key=lambda suspect: -suspect.amount.grown_bytes)
