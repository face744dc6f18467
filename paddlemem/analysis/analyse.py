"""From a run to its findings."""

import functools
import operator
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from paddlemem.analysis import flame, thresholds, traced
from paddlemem.analysis.devices import Device, crowding, device_notes, devices_of
from paddlemem.analysis.findings import GRAVITY, Findings, Remainder, Rise, Suspect, Verdict
from paddlemem.analysis.forecast import device_room, forecast, room_bytes, traced_share
from paddlemem.analysis.judge import Judgement, judge, leading_process, verdict_of
from paddlemem.analysis.outside import unclaimed_cards, with_unprobed_root
from paddlemem.analysis.phase import phase_of
from paddlemem.analysis.postmortem import death_of
from paddlemem.analysis.privacy import presentable
from paddlemem.analysis.ranks import merged_across_ranks, ranks_of
from paddlemem.analysis.replay import Replays
from paddlemem.analysis.reruns import rerun_suspects
from paddlemem.analysis.series import ends_on_a_new_high, steps_of
from paddlemem.analysis.suspects import Explanation, explain
from paddlemem.analysis.tensors import peaks_and_advice
from paddlemem.analysis.timeline import timeline
from paddlemem.run.reader import ProcessLog, Run
from paddlemem.run.records import Note
from paddlemem.trend import MIN_POINTS, NEGLIGIBLE_BYTES, Growth

# Few enough for a saved notebook; the report asks for more.
CHART_POINTS = 240

_Growing = Sequence[tuple[Judgement, Growth]]


def analyse(
    run: Run, share: bool = False, chart_points: int = CHART_POINTS, replays: Replays | None = None
) -> Findings:
    run = with_unprobed_root(presentable(run, share))
    explained = [_explained(judgement, run) for judgement in judge(run)]
    leader, judgements = leading_process(run), [judgement for judgement, _ in explained]
    growing = [(j, j.growth) for j in judgements if j.growth]
    found = merged_across_ranks(suspect for _, its in explained for suspect in its.suspects)
    remainders = [remainder for _, its in explained for remainder in its.remainders]
    devices = devices_of(run)
    (verdict, reason), rise = _overall_verdict(judgements, leader), _rise(run, growing, found, devices)
    if verdict != "leak" and (reruns := merged_across_ranks(rerun_suspects(run))):
        found, remainders = reruns, []
        verdict, reason, rise = _rerun_verdict(reruns, is_over=run.ending is not None)
    device_grows = any(judgement.memory == "device" for judgement, _ in growing)
    step_peaks, advice = peaks_and_advice(run, devices, device_grows, replays or Replays())
    crowdings = [crowding(run, device.match.card) for device in devices if device.match]
    if not devices and run.ending and run.ending.how not in ("finished", "detached"):
        crowdings = [crowding(run)]  # a full card can end the run before it has any tensor
    caching = [Note(0, "caching") for j in judgements if j.excuse == "caching" and reason != "caching"][:1]
    peak = flame.traced_peak(run.windows)
    findings = Findings(
        name=run.manifest.name,
        command=run.manifest.command,
        started_unix_s=run.manifest.started_unix_s,
        duration_s=run.duration_s,
        ending=run.ending,
        versions=_versions(run, leader),
        verdict=verdict,
        reason=reason,
        steps=(steps_of(leader) or None) if leader else None,
        rise=rise,
        suspects=tuple(found),
        bounded=tuple(merged_across_ranks(row for _, its in explained for row in its.bounded)),
        remainders=tuple(remainders),
        ranks=ranks_of(run, judgements),
        censuses=tuple(log.censuses[-1] for log in run.processes if log.censuses),
        limit_bytes=run.samples[-1].limit_bytes if run.samples else None,
        limit_source=run.samples[-1].limit_source if run.samples else None,
        peak_bytes=max((sum(group.pss_bytes for group in sample.groups) for sample in run.samples), default=None),
        peak_lines=flame.largest_lines(peak),
        phases=tuple(leader.totals.values()) if leader else (),
        timeline=timeline(run, leader, devices, chart_points),
        survivors_flame=flame.flame(_survivors(run, growing)),
        peak_flame=flame.flame(peak),
        notes=(
            *_notes(run, bool(growing) and not _is_all_held(found, remainders)),
            *caching,
            *dict.fromkeys(device_notes(run, devices)),
        ),
        devices=tuple(device.use() for device in devices),
        crowdings=tuple(filter(None, crowdings)),
        step_peaks=step_peaks,
        advice=advice,
        is_guarded=run.manifest.guard,
        cost=leader.cost if leader else None,
    )
    death = death_of(run, leader, findings)
    if death and share:
        death = replace(death, diagnosis=replace(death.diagnosis, quotes=()))
    return replace(findings, death=death)


def _explained(judgement: Judgement, run: Run) -> tuple[Judgement, Explanation]:
    """What holds the growth can change the verdict on it."""
    if judgement.growth is None:
        return judgement, Explanation([], [], [])
    found = explain(judgement, judgement.growth, run.samples)
    bounded_bytes = sum(row.amount.grown_bytes for row in found.bounded)
    emptied_bytes = sum(row.amount.grown_bytes for row in found.suspects if row.holder and row.holder.is_emptied)
    held_bytes = sum(row.amount.grown_bytes for row in found.suspects if row.holder)
    in_use_bytes = judgement.growth.grown_bytes - sum(
        r.amount.grown_bytes for r in found.remainders if r.kind == "overhead"
    )
    least_bytes = max(thresholds.BOUNDED_SHARE * in_use_bytes, 1)
    if held_bytes - emptied_bytes >= NEGLIGIBLE_BYTES or bounded_bytes + emptied_bytes < least_bytes:
        return judgement, found
    if sum(row.amount.grown_bytes for row in found.suspects if not row.holder) >= thresholds.SUSPECT_BYTES:
        return replace(judgement, doubt="beside_bound"), found
    if emptied_bytes >= NEGLIGIBLE_BYTES:
        return replace(judgement, doubt="emptied"), found
    to_come_bytes = sum(row.to_come_bytes for row in found.bounded)
    if judgement.memory == "host" and run.samples and to_come_bytes > run.samples[-1].available_bytes:
        return replace(judgement, doubt="bound_too_large"), found
    return replace(judgement, excuse="bounded"), Explanation([], found.bounded, [])


def _rerun_verdict(reruns: Sequence[Suspect], is_over: bool) -> tuple[Verdict, str, Rise]:
    """Without a holder it may be a cache, and garbage may yet be collected."""
    memory = reruns[0].memory
    rise = Rise(memory, functools.reduce(operator.add, (s.amount for s in reruns if s.memory == memory)), None, None)
    if any(suspect.holder and suspect.holder.category != "cycle" for suspect in reruns):
        return "leak", "rerun", rise
    return "inconclusive" if is_over else "growing", "rerun_unsure", rise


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
        if any(judgement.excuse == "caching" for judgement in judgements):
            return "stable", "caching"
        was_level = not any(judgement.excuse for judgement in own)
        return ("stable", "after_steps") if was_level and ends_on_a_new_high(leader) else gravest
    return "inconclusive", "few_steps" if has_few_steps else "too_short"


def _gravity(judgement: Judgement) -> tuple[int, bool]:
    """That a watch was short is the last thing to say."""
    verdict, reason = verdict_of(judgement)
    return GRAVITY.index(verdict), reason == "short_watch"


def _rise(run: Run, growing: _Growing, found: Sequence[Suspect], devices: Sequence[Device]) -> Rise | None:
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
    capacity_bytes, slowed = None, traced_share(judgement, growth, run.windows)
    if on_device:
        capacity_bytes, room = device_room(judgement, growth, devices)
    can_forecast = judgement.memory != "shm" and judgement.trend.shape == "rising"
    # Each device has its own limit, so only its own growth counts against it.
    rate = judgement.amount(growth) if on_device else amount
    return Rise(
        judgement.memory,
        amount,
        top.phase if top else phase_of(judgement, growth),
        forecast(rate, growth, room, last.steps, slowed) if can_forecast and room is not None else None,
        capacity_bytes,
        judgement.stretch.reading_at(growth.start).steps,
    )


def _survivors(run: Run, growing: _Growing) -> Counter[traced.Stack]:
    """What survived while memory grew; without growth, what survived the last window."""
    sizes: Counter[traced.Stack] = Counter()
    for judgement, growth in growing:
        sizes += traced.traced_growth(judgement, growth)[0]
    if not sizes and run.windows:
        return traced.survivors_of(run.windows[-1], traced.old_slices(run.windows[-1]))
    return sizes


def _versions(run: Run, leader: ProcessLog | None) -> dict[str, str]:
    found = {"python": leader.python, "paddle": leader.paddle} if leader else {}
    return {**{name: version for name, version in found.items() if version}, **run.manifest.versions}


def _is_all_held(found: Sequence[Suspect], remainders: Sequence[Remainder]) -> bool:
    held_bytes = sum(suspect.amount.grown_bytes for suspect in found if suspect.holder)
    rest = [*(s.amount for s in found if not s.holder), *(r.amount for r in remainders if r.kind != "overhead")]
    return sum(amount.grown_bytes for amount in rest) < thresholds.WORTH_SHARING * held_bytes


def _notes(run: Run, may_lack_a_holder: bool) -> tuple[Note, ...]:
    notes = list(run.notes)
    if may_lack_a_holder and any(log.censuses[-1].was_cut_short for log in run.processes if log.censuses):
        notes.append(Note(0, "cut_short"))
    if run.manifest.watched_pid:
        notes.append(Note(0, "watched"))
        notes += [Note(0, "card_not_ours")] if unclaimed_cards(run) else []
        notes += [Note(0, "status_unknown")] if run.ending and run.ending.how == "gone" else []
    elif not any(steps_of(log) for log in run.processes) and _has_unprobed_program(run):
        notes.append(Note(0, "unprobed"))
    return tuple({note.reason: note for note in notes}.values())


def _has_unprobed_program(run: Run) -> bool:
    """One that is large enough, for long enough, to be what the user is asking about."""
    probed = {log.pid for log in run.processes if log.python}
    groups = (group for sample in run.samples for group in sample.groups if group.role != "worker")
    seen = Counter(g.pid for g in groups if g.pid not in probed and g.pss_bytes >= thresholds.RESIDENT_ALONE_BYTES)
    return max(seen.values(), default=0) >= max(thresholds.MIN_LIFE_SHARE * len(run.samples), MIN_POINTS)
