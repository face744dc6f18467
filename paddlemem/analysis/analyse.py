"""From a run to its findings."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from paddlemem.analysis import flame
from paddlemem.analysis.crash.postmortem import post_mortem_of
from paddlemem.analysis.crash.reasons import MODEL_TOO_LARGE
from paddlemem.analysis.devices.advice import peaks_and_advice
from paddlemem.analysis.devices.fit import fit_of
from paddlemem.analysis.devices.replay import Replays
from paddlemem.analysis.devices.unusable import has_unjudged_device, with_usable_counters
from paddlemem.analysis.devices.usage import contention, device_notes, devices_of
from paddlemem.analysis.findings import Findings, LargeHolder, Remainder
from paddlemem.analysis.leaks import traced
from paddlemem.analysis.leaks.account import Account
from paddlemem.analysis.leaks.pipeline import Judgement, judge, outcome_of_run, unless_idle
from paddlemem.analysis.leaks.reruns import rerun_suspects
from paddlemem.analysis.leaks.rise import rise_of, rise_of_reruns
from paddlemem.analysis.leaks.segments import steps_of
from paddlemem.analysis.leaks.series import leading_process, steps_of_run
from paddlemem.analysis.leaks.verdict import Outcome
from paddlemem.analysis.paths import with_short_paths
from paddlemem.analysis.ranks import merged_across_ranks, ranks_of
from paddlemem.analysis.savings import savings_of
from paddlemem.analysis.sharing import shareable
from paddlemem.analysis.timeline import timeline
from paddlemem.analysis.unprobed import unclaimed_gpus, with_unprobed_root
from paddlemem.core.run.reader import ProcessLog, Run
from paddlemem.core.run.records import MachineSample, Note, TypesGrew
from paddlemem.core.run.thinning import total_pss_bytes
from paddlemem.core.thresholds import CLEAR_RATIO, ERROR_SHARE, MIN_POINTS, MOST_SUSPECTS, RESIDENT_NOISE_BYTES

# Few enough for a saved notebook; the report asks for more.
CHART_POINTS = 240


def analyse(
    run: Run,
    share: bool = False,
    chart_points: int = CHART_POINTS,
    replays: Replays | None = None,
    with_flames: bool = True,
) -> Findings:
    """Only the report has flame graphs, which take a quarter of the time."""
    run = with_unprobed_root(with_usable_counters(with_short_paths(run)))
    leader, judgements, devices = leading_process(run), judge(run), devices_of(run)
    reruns = merged_across_ranks(rerun_suspects(run))
    outcome = outcome_of_run(judgements, reruns, leader, is_over=run.ending is not None)
    outcome = unless_idle(outcome, run, leader)
    if outcome.verdict == "stable" and has_unjudged_device(run):
        outcome = Outcome("inconclusive", "device_unknown")
    is_about_reruns = outcome.reason in ("rerun", "rerun_unsure")
    growing = [each for each in judgements if each.growth]
    accounts = [] if is_about_reruns else [each.account for each in growing]
    # Beside a growth, only the bounded holders that are part of it are listed, so that the rows add up.
    bounded = [row for each in growing or judgements for row in each.account.bounded if not is_about_reruns]
    device_grows = any(each.shapes.series.memory == "device" for each in growing)
    step_peaks, advice, traced_step = peaks_and_advice(run, devices, device_grows, replays or Replays())
    contentions = [contention(run, device.match.gpu) for device in devices if device.match]
    if not devices and run.ending and run.ending.how not in ("finished", "detached"):
        contentions = [contention(run)]  # a full GPU can end the run before it has any tensor
    is_caching = outcome.reason != "caching" and any(each.outcome.reason == "caching" for each in judgements)
    peak = flame.traced_peak(run.windows)
    findings = Findings(
        name=run.manifest.name,
        command=run.manifest.command,
        started_unix_s=run.manifest.started_unix_s,
        duration_s=run.duration_s,
        ending=run.ending,
        versions=_versions(run, leader),
        verdict=outcome.verdict,
        reason=outcome.reason,
        steps=(steps_of_run(run, leader) or None) if leader else None,
        rise=rise_of_reruns(reruns) if is_about_reruns else rise_of(run, judgements, devices),
        suspects=tuple(reruns if is_about_reruns else merged_across_ranks(s for a in accounts for s in a.suspects)),
        bounded=tuple(merged_across_ranks(bounded)),
        remainders=_remainders(accounts),
        ranks=ranks_of(run, judgements),
        snapshots=tuple(log.snapshots[-1] for log in run.processes if log.snapshots),
        limit_bytes=run.samples[-1].limit_bytes if run.samples else None,
        limit_source=run.samples[-1].limit_source if run.samples else None,
        peak_bytes=max(map(total_pss_bytes, run.samples), default=None),
        peak_lines=flame.largest_lines(peak),
        phases=tuple(leader.totals.values()) if leader else (),
        timeline=timeline(run, leader, devices, chart_points),
        survivors_flame=flame.flame(_survivors(run, judgements)) if with_flames else (),
        peak_flame=flame.flame(peak) if with_flames else (),
        notes=(
            *_notes(run, any(_unheld_share(account) > ERROR_SHARE for account in accounts)),
            *[Note(0, "caching")] * is_caching,
            *dict.fromkeys(device_notes(run, devices)),
        ),
        devices=tuple(device.use() for device in devices),
        contentions=tuple(filter(None, contentions)),
        step_peaks=step_peaks,
        advice=advice,
        is_guarded=run.manifest.guard,
        cost=leader.cost if leader else None,
        needs=outcome.needs,
        types=None if is_about_reruns else _types(judgements),
        step_source=leader.readings[-1].step_source if leader else None,
        is_attached=bool(run.manifest.attached_pids),
        savings=savings_of(run, judgements),
        largest=_largest(run),
        added_bytes=_added_bytes(run.samples),
        is_named=run.manifest.is_named,
        computed_names=_computed_names(run),
    )
    findings = replace(findings, post_mortem=post_mortem_of(run, leader, findings))
    if findings.died_of_its_peak and findings.verdict != "stable":
        # What rose on the way to that peak is no suspect.
        findings = replace(findings, rise=None, suspects=(), bounded=(), remainders=(), types=None)
    if findings.is_about_a_device:
        panels = sorted(findings.timeline.panels, key=lambda panel: panel.device is None)
        findings = replace(findings, timeline=replace(findings.timeline, panels=tuple(panels)))
    if traced_step and run.ending:
        on_weights = findings.post_mortem is not None and findings.post_mortem.diagnosis.reason == MODEL_TOO_LARGE
        findings = replace(findings, fit=fit_of(run, traced_step, _failed_bytes(findings), on_weights))
    return shareable(findings, findings.computed_names) if share else findings


def _failed_bytes(findings: Findings) -> int | None:
    """None unless the run died of its peak. After a leak, a smaller step would only put that off."""
    if not (findings.post_mortem and findings.died_of_its_peak):
        return None
    found = findings.post_mortem.diagnosis
    is_the_traced_place = any((peak.place != "cpu") == (found.cause == "device-oom") for peak in findings.step_peaks)
    return (found.facts.requested_bytes or 0) if is_the_traced_place else None


def _computed_names(run: Run) -> frozenset[str]:
    largest = [holder for log in run.processes if log.largest for holder, _ in log.largest.holders]
    holders = [*largest, *(holder for log in run.processes for holder in log.holders.values())]
    windows = (window.computed_names for log in run.processes for window in log.op_windows)
    return frozenset().union(
        *windows, *(each.computed_names for each in holders), *(f.computed_names for f in run.failures)
    )


def _survivors(run: Run, judgements: Sequence[Judgement]) -> Counter[traced.Stack]:
    """What survived while memory grew; without growth, what survived the last window."""
    sizes: Counter[traced.Stack] = Counter()
    for each in judgements:
        if each.growth:
            sizes += traced.traced_growth(each.shapes, each.growth, each.shapes.series.windows or ())[0]
    if not sizes and run.windows:
        return traced.survivors_of(run.windows[-1], traced.old_slices(run.windows[-1]))
    return sizes


def _types(judgements: Sequence[Judgement]) -> TypesGrew | None:
    """Of the first process whose growth in RAM is mostly in no holder."""
    unheld = (each for each in judgements if each.growth and _unheld_share(each.account) > 1 / CLEAR_RATIO)
    logs = (log for each in unheld if each.shapes.series.memory == "host" for log in each.shapes.series.searched_logs)
    return next((log.types for log in logs if log.types and log.types.types), None)


def _added_bytes(samples: Sequence[MachineSample]) -> int:
    """PSS also moves as other programs share our libraries. But only it has a spike, in a copy of the sample before."""
    own = [sum(g.private_bytes if g.role == "worker" else g.anonymous_bytes or 0 for g in s.groups) for s in samples]
    spikes = [
        level + total_pss_bytes(sample) - total_pss_bytes(before)
        for (before, sample), (earlier, level) in zip(itertools.pairwise(samples), itertools.pairwise(own), strict=True)
        if level == earlier and [g.private_bytes for g in sample.groups] == [g.private_bytes for g in before.groups]
    ]
    return max([*own, *spikes]) - own[0] if own else 0


def _remainders(accounts: Sequence[Account]) -> tuple[Remainder, ...]:
    """Those of one kind in like processes are one row."""
    rows: dict[object, Remainder] = {}
    for each in (remainder for account in accounts for remainder in account.remainders):
        key = (each.kind, each.process, each.memory)
        rows[key] = replace(each, amount=each.amount + rows[key].amount) if key in rows else each
    return tuple(rows.values())


def _largest(run: Run) -> tuple[LargeHolder, ...]:
    logs = [(log.pid, log.largest) for log in run.processes if log.largest]
    rows = [LargeHolder(*row, pid if len(logs) > 1 else None) for pid, largest in logs for row in largest.holders]
    return tuple(sorted(rows, key=lambda row: -sum(row.size.bytes_by_place.values()))[:MOST_SUSPECTS])


def _versions(run: Run, leader: ProcessLog | None) -> dict[str, str]:
    found = {"python": leader.python, "paddle": leader.paddle} if leader else {}
    return {**{name: version for name, version in found.items() if version}, **run.manifest.versions}


def _unheld_share(account: Account) -> float:
    rows = (*account.suspects, *account.bounded)
    held_bytes = sum(row.amount.grown_bytes for row in rows if row.holder or row.native_frames)
    in_use_bytes = account.total.grown_bytes - account.remainder_bytes("overhead", "filling", "jump")
    return 1 - held_bytes / max(in_use_bytes, 1)


def _notes(run: Run, may_lack_a_holder: bool) -> tuple[Note, ...]:
    notes = list(run.notes)
    if may_lack_a_holder and any(log.snapshots[-1].was_cut_short for log in run.processes if log.snapshots):
        notes.append(Note(0, "cut_short"))
    if run.manifest.watched_pid:
        notes += [] if run.manifest.attached_pids else [Note(0, "watched", str(run.manifest.watched_pid))]
        notes += [Note(0, "card_not_ours")] if unclaimed_gpus(run) else []
        notes += [Note(0, "status_unknown")] if run.ending and run.ending.how == "gone" else []
    elif not any(steps_of(log) for log in run.processes) and _has_unprobed_program(run):
        notes.append(Note(0, "unprobed"))
    return tuple({note.reason: note for note in notes}.values())


def _has_unprobed_program(run: Run) -> bool:
    """One that is large enough, for long enough, to be what the user is asking about."""
    probed = {log.pid for log in run.processes if log.python}
    groups = (group for sample in run.samples for group in sample.groups if group.role != "worker")
    seen = Counter(g.pid for g in groups if g.pid not in probed and g.pss_bytes >= RESIDENT_NOISE_BYTES)
    return max(seen.values(), default=0) >= max(len(run.samples) / CLEAR_RATIO, MIN_POINTS)
