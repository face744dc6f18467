"""Findings put into words, once, for the card, the report and the terminal to lay out."""

import shlex
import time
from dataclasses import dataclass, replace

from paddlemem.analysis import thresholds
from paddlemem.analysis.findings import Advice, Amount, Findings, Forecast, NoGradAdvice, Rank, Remainder, Suspect
from paddlemem.run.records import Cost, Frame
from paddlemem.view import holder_words, units
from paddlemem.view.crash_words import Crash, explain_death
from paddlemem.view.messages import Messages
from paddlemem.view.sections import Section
from paddlemem.view.step_words import advice_sentence, step_section, unfinished_step
from paddlemem.view.tenant_words import card_sections, crowding_warning

# A smaller remainder is within the error of the measurement.
_SHOWN_REMAINDER_SHARE = 0.03
_PHASE_ORDER = ("data", "forward", "backward", "optimizer", "program", "evaluation", "checkpoint")


@dataclass(frozen=True)
class Row:
    rate: str
    total: str
    where: str
    phase: str
    place: str
    advice: str
    source: str | None = None
    stack: tuple[Frame, ...] = ()
    is_suspect: bool = False
    is_place_code: bool = False
    holder: str = ""
    contents: str = ""
    kept_at: str = ""
    kept_source: str | None = None


@dataclass(frozen=True)
class Wording:
    state: str
    badge: str
    headline: str
    rows: tuple[Row, ...]
    footnote: str
    ranks: tuple[tuple[tuple[str, ...], bool], ...]  # each row's cells, and whether that rank differs
    notes: tuple[str, ...]
    peak: str | None
    peak_lines: tuple[tuple[str, str, str | None], ...]
    phases: tuple[tuple[str, str, str], ...]
    facts: tuple[tuple[str, str], ...]
    advice: tuple[str, ...]
    cards: tuple[Section, ...]
    steps: tuple[Section, ...]
    crash: Crash | None
    warning: str


def put_into_words(findings: Findings, say: Messages) -> Wording:
    state = "watching" if findings.verdict == "inconclusive" and not findings.ending else findings.verdict
    least_bytes = _SHOWN_REMAINDER_SHARE * findings.rise.amount.grown_bytes if findings.rise else 0
    remainders = [_remainder_row(r, say) for r in findings.remainders if r.amount.grown_bytes >= least_bytes]
    peak_bytes, named = findings.peak_bytes, (*findings.suspects, *findings.bounded)
    notes = _notes(findings, say)
    return Wording(
        state=state,
        badge=say(f"badge.{state}"),
        headline=say("verdict.watching")
        if state == "watching"
        else say.join(headline(findings, say), _odd_ranks(findings, say)),
        rows=(*(suspect_row(suspect, say) for suspect in named), *remainders),
        footnote=say("census.sampled") if named and any(census.was_sampled for census in findings.censuses) else "",
        ranks=tuple((_rank_cells(rank, say), bool(rank.differs)) for rank in findings.ranks),
        notes=notes,
        peak=say("peak.summary", size=units.size(peak_bytes), limit=_limit(findings, say)) if peak_bytes else None,
        peak_lines=tuple((units.size(size), place(frame), frame.source) for frame, size in findings.peak_lines),
        phases=_phases(findings, say),
        facts=_facts(findings, say),
        advice=tuple(advice_sentence(advice, say) for advice in findings.advice if _is_pressing(advice)),
        cards=card_sections(findings.devices, say),
        steps=_step_sections(findings, say, notes),
        crash=explain_death(findings.death, findings.suspects, say) if findings.death else None,
        warning=say("limit.near") if _is_limit_near(findings) else "",
    )


def headline(findings: Findings, say: Messages) -> str:
    steps, rise = findings.steps, findings.rise
    extent = units.duration(findings.duration_s, say)
    if steps:
        extent = say("extent.step" if steps == 1 else "extent.steps", steps=f"{steps:,}")
    if findings.verdict == "stable":
        no_leak = say("verdict.stable" if findings.ending else "verdict.stable_so_far", extent=extent)
        return say.join(no_leak, say(f"stable.{findings.reason}"))
    key = f"verdict.{findings.reason}"
    # Asking for a longer run makes no sense.
    if findings.verdict == "inconclusive" and findings.has_failed and not findings.suspects:
        return say("verdict.died_early")
    if rise is None:
        return say(key, extent=extent, steps=thresholds.MIN_STEPS, seconds=f"{thresholds.MIN_BUSY_S:g}")
    during = say("during", phase=say(f"phase.{rise.phase}")) if rise.phase else ""
    if findings.suspects and (rerun := findings.suspects[0].rerun):
        left_bytes = sum(each.amount.grown_bytes for each in findings.suspects if each.rerun == rerun)
        return say(key, cell=rerun.cell, size=units.size(left_bytes / rerun.count), memory=say(f"memory.{rise.memory}"))
    rate, grown = _rate_of(rise.amount, say), units.size(rise.amount.grown_bytes)
    verdict = say(key, rate=rate, grown=grown, memory=say(f"memory.{rise.memory}"), during=during)
    return say.join(verdict, _forecast(findings, say))


def forecast_of(findings: Findings) -> Forecast | None:
    is_moot = findings.verdict == "inconclusive" and findings.reason != "bound_too_large"
    return findings.rise.forecast if findings.rise and not is_moot else None


def place(frame: Frame) -> str:
    return f"{frame.file}:{frame.line}"


def _is_limit_near(findings: Findings) -> bool:
    forecast = findings.rise.forecast if findings.rise and not (findings.ending or findings.is_guarded) else None
    is_sure = findings.verdict == "leak" or (forecast is not None and forecast.latest_s < findings.duration_s)
    return forecast is not None and is_sure and forecast.earliest_s < thresholds.LIMIT_WARNING_S


def _is_pressing(advice: Advice) -> bool:
    """Few runs on the CPU are short of room for their activations, so that advice stays folded away."""
    return advice.place != "cpu" or isinstance(advice, NoGradAdvice)


def _step_sections(findings: Findings, say: Messages, already_said: tuple[str, ...]) -> tuple[Section, ...]:
    sections = [step_section(peak, say) for peak in findings.step_peaks]
    sections = [replace(s, sentences=tuple(x for x in s.sentences if x not in already_said)) for s in sections]
    folded = [advice_sentence(advice, say) for advice in findings.advice if not _is_pressing(advice)]
    return (*sections[:-1], *(replace(last, sentences=(*last.sentences, *folded)) for last in sections[-1:]))


def _forecast(findings: Findings, say: Messages) -> str | None:
    forecast = forecast_of(findings)
    limit_bytes = (findings.rise and findings.rise.room_bytes) or findings.limit_bytes
    if forecast is None or limit_bytes is None:
        return None
    limit = units.size(limit_bytes)
    if forecast.latest_s <= 0:
        return say("forecast.reached", limit=limit)
    near = ""
    if forecast.earliest_step is not None and forecast.latest_step is not None:
        near = say("forecast.near", steps=units.step_range(forecast.earliest_step, forecast.latest_step, say))
    when = units.duration_range(forecast.earliest_s, forecast.latest_s, say)
    return say("forecast.ended" if findings.ending else "forecast", limit=limit, time=when, near=near)


def _rate_of(amount: Amount, say: Messages) -> str:
    if amount.bytes_per_step is None:
        return say("rate.second", size=units.size(amount.bytes_per_s))
    return say("rate.step", size=units.size(amount.bytes_per_step))


def _figures(amount: Amount, memory: str, process: str, say: Messages) -> tuple[str, str, str]:
    where = say("where", memory=say(f"memory.{memory}"), process=say(f"process.{process}"))
    return _rate_of(amount, say), say("growth.total", size=units.size(amount.grown_bytes)), where


def suspect_row(suspect: Suspect, say: Messages) -> Row:
    frame = suspect.allocated_at or (suspect.stack[-1] if suspect.stack else None)
    holder, kept_at, rerun = suspect.holder, suspect.kept_at, suspect.rerun
    rate, total, where = _figures(suspect.amount, suspect.memory, suspect.process, say)
    if suspect.ranks:
        process = say(
            "ranks.worker" if suspect.process == "worker" else "ranks", ranks=", ".join(map(str, suspect.ranks))
        )
        where = say("where", memory=say(f"memory.{suspect.memory}"), process=process)
    details = [holder_words.contents(holder, suspect.items, say), holder_words.scope(holder, say)] if holder else []
    if suspect.items and suspect.counted_at_step:
        details[0] = say("contents.at_step", contents=details[0], step=f"{suspect.counted_at_step:,}")
    untraced = "" if holder else say("place.untraced" if suspect.stack is None else "place.native")
    return Row(
        say("rate.rerun", size=units.size(suspect.amount.grown_bytes / rerun.count)) if rerun else rate,
        total,
        where,
        phase=rerun.cell if rerun else say(f"short.{suspect.phase}") if suspect.phase else "",
        place=place(frame) if frame else untraced,
        advice=_advice(suspect, say),
        source=frame.source if frame else None,
        stack=suspect.stack or (),
        is_suspect=not (holder and holder.bound),
        is_place_code=frame is not None,
        holder=holder.path if holder else "",
        contents=say("list_gap").join(filter(None, details))
        or say("holder.none" if suspect.was_searched else "unknown"),
        kept_at=place(kept_at) if kept_at else "",
        kept_source=kept_at.source if kept_at else None,
    )


def _advice(suspect: Suspect, say: Messages) -> str:
    holder = suspect.holder
    if holder is None:
        return say(f"advice.{_advice_without_holder(suspect, say)}")
    if not holder.bound:
        return holder_words.advice(holder, suspect.items, say)
    bound = say("bound", bound=f"{holder.bound:,}", size=units.size(suspect.to_come_bytes))
    return say.join(bound, say("fix.onednn") if holder.category == "onednn" else None)


def _advice_without_holder(suspect: Suspect, say: Messages) -> str | None:
    if suspect.rerun:
        return "rerun"
    if suspect.process == "worker":
        return "worker"
    if suspect.stack is None:
        return "unprobed" if suspect.memory == "host" else suspect.memory
    if not suspect.stack:
        return "native"
    if suspect.was_searched:
        return "unheld"
    if f"advice.{suspect.phase}" in say:
        return suspect.phase
    return "line" if suspect.allocated_at else "library"


def _rank_cells(rank: Rank, say: Messages) -> tuple[str, ...]:
    return (
        " ".join(filter(None, [str(rank.rank), rank.machine and f"({rank.machine})"])),
        say(f"badge.{rank.verdict}"),
        f"{rank.steps:,}",
        units.size(rank.grown_bytes),
        units.size(rank.peak_bytes) if rank.peak_bytes else say("unknown"),
        say(f"differs.{rank.differs}") if rank.differs else "",
    )


def _odd_ranks(findings: Findings, say: Messages) -> str | None:
    odd = [str(rank.rank) for rank in findings.ranks if rank.differs]
    return say("ranks.differ", ranks=", ".join(odd)) if odd else None


def _remainder_row(remainder: Remainder, say: Messages) -> Row:
    key = f"remainder.{remainder.kind}"
    return Row(
        *_figures(remainder.amount, remainder.memory, remainder.process, say), "", say(key), say(f"{key}.advice")
    )


def _notes(findings: Findings, say: Messages) -> tuple[str, ...]:
    notes = []
    if findings.death and (unfinished := [p for p in findings.step_peaks if not p.is_whole]):
        notes.append(unfinished_step(unfinished[0], say))
    notes += [crowding_warning(crowding, say) for crowding in findings.crowdings]
    for note in findings.notes:
        key = f"note.{note.reason}"
        notes.append(say.join(say(key) if key in say else note.reason, note.detail and f"({note.detail})"))
    return tuple(notes)


def _limit(findings: Findings, say: Messages) -> str:
    if findings.limit_bytes is None:
        return say("unknown")
    return say(f"limit.{findings.limit_source}", size=units.size(findings.limit_bytes))


def _phases(findings: Findings, say: Messages) -> tuple[tuple[str, str, str], ...]:
    return tuple(
        (
            say(f"short.{total.phase}"),
            f"{total.count:,}",
            units.duration(total.duration_s, say),
        )
        for total in sorted(findings.phases, key=lambda total: _PHASE_ORDER.index(total.phase))
    )


def _cost(cost: Cost, duration_s: float, say: Messages) -> str:
    share = f"{cost.own_s / max(duration_s, cost.own_s, 1e-3):.1%}"
    traced = say("cost.traced", time=units.duration(cost.traced_s, say)) if cost.traced_s else None
    return say.join(say("cost", time=units.duration(cost.own_s, say), share=share), traced)


def _facts(findings: Findings, say: Messages) -> tuple[tuple[str, str], ...]:
    facts = {
        "command": shlex.join(findings.command),
        "started": time.strftime("%Y-%m-%d %H:%M:%S %z", time.localtime(findings.started_unix_s)),
        "duration": units.duration(findings.duration_s, say),
        "steps": f"{findings.steps:,}" if findings.steps else "",
        "peak": units.size(findings.peak_bytes) if findings.peak_bytes else say("unknown"),
        "limit": _limit(findings, say),
        "cost": _cost(findings.cost, findings.duration_s, say) if findings.cost else "",
    }
    return (*((say(f"fact.{key}"), value) for key, value in facts.items() if value), *findings.versions.items())
