"""From a run to its findings."""

import functools
import operator
from collections import Counter
from collections.abc import Sequence

from paddlemem.analysis import flame, suspects, thresholds
from paddlemem.analysis.findings import Findings, Remainder, Rise, Suspect, Verdict
from paddlemem.analysis.forecast import forecast, room_bytes, traced_share
from paddlemem.analysis.judge import Judgement, judge, leading_process, verdict_of
from paddlemem.analysis.phase import phase_of
from paddlemem.analysis.privacy import presentable
from paddlemem.analysis.series import ends_on_a_new_high, steps_of, with_unprobed_root
from paddlemem.analysis.timeline import timeline
from paddlemem.run.reader import ProcessLog, Run
from paddlemem.run.records import Note
from paddlemem.trend import Growth

# Few enough for a saved notebook; the report asks for more.
_CHART_POINTS = 240
_GRAVITY: tuple[Verdict, ...] = ("leak", "growing", "inconclusive", "stable")

_Growing = Sequence[tuple[Judgement, Growth]]


def analyse(run: Run, share: bool = False, chart_points: int = _CHART_POINTS) -> Findings:
    run = with_unprobed_root(presentable(run, share))
    leader, judgements = leading_process(run), judge(run)
    verdict, reason = _overall_verdict(judgements, leader)
    growing = [(j, j.growth) for j in judgements if j.growth]
    found: list[Suspect] = []
    remainders: list[Remainder] = []
    for judgement, growth in growing:
        its_suspects, its_remainders = suspects.explain(judgement, growth)
        found += its_suspects
        remainders += its_remainders
    found.sort(key=lambda suspect: -suspect.amount.grown_bytes)
    peak = flame.traced_peak(run.windows)
    return Findings(
        name=run.manifest.name,
        command=run.manifest.command,
        started_unix_s=run.manifest.started_unix_s,
        duration_s=run.duration_s,
        ending=run.ending,
        versions=_versions(run, leader),
        verdict=verdict,
        reason=reason,
        steps=(steps_of(leader) or None) if leader else None,
        rise=_rise(run, growing, found),
        suspects=tuple(found),
        remainders=tuple(remainders),
        limit_bytes=run.samples[-1].limit_bytes if run.samples else None,
        limit_source=run.samples[-1].limit_source if run.samples else None,
        peak_bytes=max((sum(group.pss_bytes for group in sample.groups) for sample in run.samples), default=None),
        peak_lines=flame.largest_lines(peak),
        phases=tuple(leader.totals.values()) if leader else (),
        timeline=timeline(run, leader, chart_points),
        survivors_flame=flame.flame(_survivors(run, growing)),
        peak_flame=flame.flame(peak),
        notes=_notes(run),
    )


def _overall_verdict(judgements: Sequence[Judgement], leader: ProcessLog | None) -> tuple[Verdict, str]:
    """The gravest of them all. But "stable" needs evidence about the process that trains."""
    own = [
        j for j in judgements if leader and j.stretch.log is leader and (j.memory, j.process) == ("host", leader.role)
    ]
    gravest = verdict_of(min([*own, *judgements], key=_gravity)) if judgements else None
    has_few_steps = leader is not None and 0 < steps_of(leader) < thresholds.MIN_STEPS
    if gravest and gravest[0] != "stable":
        return gravest
    if gravest and leader and own and not has_few_steps:
        return ("stable", "after_steps") if ends_on_a_new_high(leader) else gravest
    return "inconclusive", "few_steps" if has_few_steps else "too_short"


def _gravity(judgement: Judgement) -> int:
    return _GRAVITY.index(verdict_of(judgement)[0])


def _rise(run: Run, growing: _Growing, found: Sequence[Suspect]) -> Rise | None:
    if not growing:
        return None
    # The gravest growth leads, and then a device's, whose memory is the scarcer.
    judgement, growth = min(
        growing, key=lambda pair: (_gravity(pair[0]), pair[0].memory != "device", -pair[1].grown_bytes)
    )
    on_device = judgement.memory == "device"
    amount = functools.reduce(operator.add, (j.amount(g) for j, g in growing if (j.memory == "device") == on_device))
    top = next((s for s in found if (s.memory, s.process) == (judgement.memory, judgement.process)), None)
    last = judgement.stretch.readings[-1]
    room = room_bytes(run.samples, judgement.stretch.reading_at(growth.start).at_s, last.at_s)
    can_forecast = judgement.memory == "host" and judgement.trend.shape == "rising"
    return Rise(
        judgement.memory,
        amount,
        top.phase if top else phase_of(judgement, growth),
        forecast(amount, growth, room, last.steps, traced_share(judgement, growth, run.windows))
        if can_forecast and room is not None
        else None,
    )


def _survivors(run: Run, growing: _Growing) -> Counter[suspects.Stack]:
    """What survived while memory grew; without growth, what survived the last window."""
    sizes: Counter[suspects.Stack] = Counter()
    for judgement, growth in growing:
        sizes += suspects.traced_growth(judgement, growth)[0]
    if not sizes and run.windows:
        return suspects.survivors_of(run.windows[-1], suspects.old_slices(run.windows[-1]))
    return sizes


def _versions(run: Run, leader: ProcessLog | None) -> dict[str, str]:
    found = {"python": leader.python, "paddle": leader.paddle} if leader else {}
    return {**{name: version for name, version in found.items() if version}, **run.manifest.versions}


def _notes(run: Run) -> tuple[Note, ...]:
    return tuple({note.reason: note for note in run.notes}.values())
