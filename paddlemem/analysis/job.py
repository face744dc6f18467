"""One job from the runs of several machines. Each is judged against its own limit; the wall clock lines them up."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import replace

from paddlemem.analysis.analyse import CHART_POINTS, analyse
from paddlemem.analysis.findings import SEVERITY, Findings, Panel, Timeline
from paddlemem.analysis.ranks import compared, merged_across_ranks
from paddlemem.analysis.sharing import shareable
from paddlemem.core.i18n import Phrase
from paddlemem.core.run.reader import Run


def why_not_one_job(runs: Sequence[Run]) -> Phrase | None:
    ranks = [[log.rank.rank for log in run.processes if log.rank] for run in runs]
    numbers = [rank for its_ranks in ranks for rank in set(its_ranks)]
    if not all(its_ranks or run.manifest.machine for its_ranks, run in zip(ranks, runs, strict=True)):
        return Phrase("not all of the runs in it are ranks of a distributed job")
    twice = next((rank for rank in numbers if numbers.count(rank) > 1), None)
    return None if twice is None else Phrase("rank {rank} is in two of its runs, so they are not one job", rank=twice)


def analyse_job(runs: Sequence[Run], share: bool = False, chart_points: int = CHART_POINTS) -> Findings:
    parts = [analyse(run, chart_points=chart_points) for run in runs]
    findings = parts[0] if len(parts) == 1 else _joined(runs, parts)
    return shareable(findings, findings.computed_names) if share else findings


def _joined(runs: Sequence[Run], parts: Sequence[Findings]) -> Findings:
    names = [run.manifest.machine or str(number) for number, run in enumerate(runs, 1)]
    start_s = min(part.started_unix_s for part in parts)
    lead = min(
        parts, key=lambda part: (SEVERITY.index(part.verdict), -(part.rise.amount.grown_bytes if part.rise else 0))
    )
    late_s = lead.started_unix_s - start_s
    on_device = lead.rise is not None and lead.rise.memory == "device"
    amounts = [part.rise.amount for part in parts if part.rise and (part.rise.memory == "device") == on_device]
    endings = [part.ending for part in parts]
    duration_s = max(part.started_unix_s + part.duration_s for part in parts) - start_s
    return replace(
        lead,
        started_unix_s=start_s,
        duration_s=duration_s,
        ending=max(endings, key=lambda ending: 2 if ending is None else ending.how != "finished"),
        rise=lead.rise and replace(lead.rise, amount=functools.reduce(operator.add, amounts)),
        suspects=tuple(merged_across_ranks(suspect for part in parts for suspect in part.suspects)),
        bounded=tuple(merged_across_ranks(row for part in parts for row in part.bounded)),
        remainders=tuple(remainder for part in parts for remainder in part.remainders),
        ranks=compared(
            replace(rank, machine=name) for part, name in zip(parts, names, strict=True) for rank in part.ranks
        ),
        timeline=Timeline(
            tuple(
                _shifted(panel, part.started_unix_s - start_s, name)
                for part, name in zip(parts, names, strict=True)
                for panel in part.timeline.panels
            ),
            duration_s,
            tuple((at_s + late_s, step) for at_s, step in lead.timeline.step_ticks),
            tuple(replace(s, start_s=s.start_s + late_s, end_s=s.end_s + late_s) for s in lead.timeline.spans),
            step_ends=tuple((at_s + late_s, step) for at_s, step in lead.timeline.step_ends),
        ),
        notes=tuple({note.reason: note for part in parts for note in part.notes}.values()),
        devices=tuple(device for part in parts for device in part.devices),
        post_mortem=max(
            filter(None, (p.post_mortem for p in parts)),
            key=lambda post_mortem: post_mortem.diagnosis.strength,
            default=None,
        ),
        contentions=tuple(contention for part in parts for contention in part.contentions),
        computed_names=frozenset().union(*(part.computed_names for part in parts)),
    )


def _shifted(panel: Panel, late_s: float, machine: str) -> Panel:
    lines = tuple(replace(line, times_s=tuple(at_s + late_s for at_s in line.times_s)) for line in panel.lines)
    return replace(panel, lines=lines, machine=machine)
