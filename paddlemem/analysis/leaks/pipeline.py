"""From a run to its verdict, in four stages that each memory passes once: series, shapes, account and verdict."""

from collections.abc import Sequence
from dataclasses import dataclass

from paddlemem.analysis.findings import SEVERITY, Needs, Suspect
from paddlemem.analysis.leaks.account import Account, account_for
from paddlemem.analysis.leaks.holders import with_slow_holder
from paddlemem.analysis.leaks.segments import ends_on_a_new_high, has_loop_within_steps, steps_of
from paddlemem.analysis.leaks.series import memory_series
from paddlemem.analysis.leaks.shapes import Shapes, shapes_of
from paddlemem.analysis.leaks.verdict import Outcome, verdict_of
from paddlemem.core.run.reader import ProcessLog, Run
from paddlemem.core.thresholds import LONG_GROWTH_S, MIN_BUSY_S, MIN_RERUNS, MIN_STEPS, MINOR_SHARE
from paddlemem.core.trend import Growth


@dataclass(frozen=True)
class Judgement:
    """Of one memory."""

    shapes: Shapes
    account: Account
    outcome: Outcome

    @property
    def growth(self) -> Growth | None:
        """If it is to be reported."""
        is_harmless = self.outcome.verdict == "stable" or self.outcome.reason == "unprobed"
        return None if is_harmless else self.shapes.trend.growth

    @property
    def severity(self) -> tuple[int, bool, bool]:
        """That a watch was short is the last thing to say, and that something rises the first of a stable run."""
        reason = self.outcome.reason
        return SEVERITY.index(self.outcome.verdict), reason == "short_watch", reason not in ("caching", "bounded")


def judge(run: Run) -> list[Judgement]:
    free_bytes = run.samples[-1].available_bytes if run.samples else None
    judgements = []
    for series in memory_series(run):
        shapes = with_slow_holder(shapes_of(series))
        account = account_for(shapes, run.samples)
        judgements.append(Judgement(shapes, account, verdict_of(shapes, account, free_bytes)))
    return judgements


def outcome_of_run(
    judgements: Sequence[Judgement], reruns: Sequence[Suspect], leader: ProcessLog | None, is_over: bool
) -> Outcome:
    """The worst of all. But "stable" needs evidence about the process that trains."""
    own = [each for each in judgements if _is_own_ram(each, leader)]
    worst = min([*own, *judgements], key=lambda each: each.severity).outcome if judgements else None
    if worst and worst.verdict == "leak":
        return worst
    if any(suspect.holder and suspect.holder.category != "cycle" for suspect in reruns):
        return Outcome("leak", "rerun")
    if reruns:  # without a holder it may be a cache, and garbage may yet be collected
        return Outcome("inconclusive" if is_over else "growing", "rerun_unsure", Needs(runs=MIN_RERUNS))
    if worst and worst.verdict != "stable":
        return worst
    steps, busy_s = (steps_of(leader), leader.readings[-1].busy_s) if leader else (0, 0.0)
    if leader and 0 < steps < MIN_STEPS and not has_loop_within_steps(leader):
        return Outcome("inconclusive", "few_steps", Needs(steps=MIN_STEPS - steps))
    if not (worst and leader and own):
        return Outcome("inconclusive", "too_short", Needs(seconds=max(MIN_BUSY_S - busy_s, 1), steps=MIN_STEPS))
    was_level = worst.reason not in ("caching", "bounded") and not any(each.shapes.trend.growth for each in own)
    return Outcome("stable", "after_steps") if was_level and ends_on_a_new_high(leader) else worst


def unless_idle(outcome: Outcome, run: Run, leader: ProcessLog | None) -> Outcome:
    """A service that got no requests has shown nothing. Where steps are counted, they are the evidence of work."""
    is_attached, is_level = bool(run.manifest.attached_pids), outcome.verdict == "stable"
    models = [log.model for log in run.processes if log.model]
    if is_level and models and not any(model.has_run for model in models):
        return Outcome("inconclusive", "model_unused")
    if not (is_level or outcome.reason == "short_watch") or not (run.work or is_attached):
        return outcome
    if leader and steps_of(leader):
        return outcome
    # Memory that rose and then stopped may have stopped with the work.
    since_s = (1 - MINOR_SHARE) * run.duration_s if is_level and outcome.reason not in ("flat", "cyclic") else 0.0
    needed_s = (1 - MINOR_SHARE) * LONG_GROWTH_S if is_level and not (is_attached or since_s) else MIN_BUSY_S
    worked_s = sum(each.length_s for each in run.work if each.has_worked and each.at_s - each.length_s / 2 >= since_s)
    if worked_s >= needed_s or (run.work and all(each.has_worked for each in run.work)):
        return outcome
    return Outcome("inconclusive", "idle" if run.work else "too_short", Needs(seconds=LONG_GROWTH_S))


def _is_own_ram(judgement: Judgement, log: ProcessLog | None) -> bool:
    series = judgement.shapes.series
    return series.segment.log is log and (series.memory, series.process) == ("host", series.segment.log.role)
