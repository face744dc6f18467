"""Findings put into words, once, for the cell, the report and the terminal to lay out."""

import re
import shlex
import time
import typing
from dataclasses import dataclass, replace

from paddlemem.analysis.findings import Findings, Rank, RecomputeAdvice
from paddlemem.core.i18n import N_, Translator
from paddlemem.core.run.records import Cost, Phase
from paddlemem.render.words import units
from paddlemem.render.words.crash import Crash, explain_post_mortem
from paddlemem.render.words.fit import FitWording, fit_wording
from paddlemem.render.words.gpus import contention_warning, gpu_sections
from paddlemem.render.words.names import limit_name, phase_name, place, verdict_name
from paddlemem.render.words.notes import note_sentence
from paddlemem.render.words.rates import overhead_sentence, share_of_growth
from paddlemem.render.words.savings import largest_section, saving_sentences
from paddlemem.render.words.sections import Section
from paddlemem.render.words.steps import advice_sentence, step_section, unfinished_step
from paddlemem.render.words.suspects import Row, remainder_row, suspect_row
from paddlemem.render.words.types import types_section
from paddlemem.render.words.verdict import headline, is_limit_near, too_early

# A smaller remainder is within the error of the measurement.
_SHOWN_REMAINDER_SHARE = 0.03
# More would push the timeline off the first screen.
_MOST_SHOWN_SUSPECTS = 3
# Nobody looks for a leak in a run that died this early.
_FIRST_STEPS = 2
_SENTENCE_END = re.compile(r"(?<=\.) |(?<=。)")
_PHASE_ORDER = {phase: index for index, phase in enumerate(typing.get_args(Phase))}
_COUNTED: dict[str | None, str] = {"request": N_("Requests"), "predict": N_("Requests (calls of Predictor.run)")}
_DIFFERENCES = {
    "growth": N_("grows more than the others"),
    "peak": N_("takes more than the others"),
}


@dataclass(frozen=True)
class Wording:
    state: str
    badge: str
    headline: str  # stands by itself
    lead: str  # these two stand above the suspects
    detail: str
    next_step: str
    has_verdict: bool  # or else the crash is the one message
    suspects: tuple[Row, ...]  # the largest
    other_rows: tuple[Row, ...]  # with which those add up to the growth
    footnote: str
    types: Section | None
    largest: Section | None
    ranks: tuple[tuple[tuple[str, ...], bool], ...]  # each row's cells, and whether that rank differs
    notes: tuple[str, ...]
    aside: str  # a remark on the suspects, or the verdict where it is only a remark on a crash
    peak: str | None
    peak_lines: tuple[tuple[str, str, str | None], ...]
    phases: tuple[tuple[str, str, str], ...]
    facts: tuple[tuple[str, str], ...]
    savings: tuple[str, ...]
    advice: tuple[str, ...]
    fit: FitWording | None
    gpus: tuple[Section, ...]
    steps: tuple[Section, ...]
    crash: Crash | None
    warning: str

    @property
    def rows(self) -> tuple[Row, ...]:
        return (*self.suspects, *self.other_rows)

    @property
    def are_tips_first(self) -> bool:
        """Nothing is more urgent than what would save memory."""
        return not (self.suspects or self.crash)


def put_into_words(findings: Findings, say: Translator) -> Wording:
    state = "watching" if findings.verdict == "inconclusive" and not findings.ending else findings.verdict
    peak_bytes, named = findings.peak_bytes, (*findings.suspects, *findings.bounded)
    notes, rows = _notes(findings, say), _rows(findings, say)
    shown = min(len(findings.suspects), _MOST_SHOWN_SUSPECTS)
    whole, short = (
        too_early(findings, say)
        if state == "watching"
        else say.join(headline(findings, say, with_parts), _odd_ranks(findings, say))
        for with_parts in (True, False)
    )
    lead, detail = [*_SENTENCE_END.split(short, maxsplit=1), ""][:2]
    has_verdict = not findings.has_failed or findings.verdict in ("leak", "growing") or bool(findings.suspects)
    is_aside = not has_verdict and (findings.verdict == "stable" or (findings.steps or 0) > _FIRST_STEPS)
    return Wording(
        state=state,
        badge=verdict_name(state, say),
        headline=whole,
        lead=lead,
        detail=detail,
        next_step=_next_step(findings, say),
        has_verdict=has_verdict,
        suspects=rows[:shown],
        other_rows=rows[shown:],
        footnote=say("Large containers were sized from a sample.")
        if named and any(snapshot.was_sampled for snapshot in findings.snapshots)
        else "",
        types=types_section(findings.types, say) if findings.types else None,
        largest=largest_section(findings.largest, say) if findings.largest else None,
        ranks=tuple((_rank_cells(rank, say), bool(rank.differs)) for rank in findings.ranks),
        notes=notes,
        aside=short if is_aside else overhead_sentence(findings, say),
        peak=say("Peak {size} of {limit}", size=units.size(peak_bytes), limit=_limit(findings, say))
        if peak_bytes
        else None,
        peak_lines=tuple((units.size(size), place(frame), frame.source) for frame, size in findings.peak_lines),
        phases=_phases(findings, say),
        facts=_facts(findings, say),
        savings=saving_sentences(findings.savings, say),
        advice=tuple(advice_sentence(each, say) for each in findings.advice if not isinstance(each, RecomputeAdvice)),
        fit=fit_wording(findings.fit, say) if findings.fit else None,
        gpus=gpu_sections(findings.devices, say),
        steps=_step_sections(findings, say, notes),
        crash=explain_post_mortem(findings.post_mortem, findings, say) if findings.post_mortem else None,
        warning=say("The limit is near. Save a checkpoint now; with --guard, training would be stopped just before it.")
        if is_limit_near(findings)
        else "",
    )


def _rows(findings: Findings, say: Translator) -> tuple[Row, ...]:
    least_bytes = _SHOWN_REMAINDER_SHARE * findings.rise.amount.grown_bytes if findings.rise else 0
    return (
        *(suspect_row(each, say, share_of_growth(findings, each, say)) for each in findings.suspects),
        *(suspect_row(each, say) for each in findings.bounded),
        *(remainder_row(each, say) for each in findings.remainders if each.amount.grown_bytes >= least_bytes),
    )


def _next_step(findings: Findings, say: Translator) -> str:
    """Other verdicts say it in their own sentence, or in their suspects."""
    if findings.verdict != "stable" or not findings.ending or findings.post_mortem:
        return ""
    peaks = [(say("RAM"), findings.peak_bytes, findings.limit_bytes)]
    peaks += [(device.place, device.highest_bytes, device.capacity_bytes) for device in findings.devices]
    sentences = (
        say(
            "The peak of {memory} was {size} of {limit}." if limit else "The peak of {memory} was {size}.",
            memory=memory,
            size=units.size(size),
            limit=units.size(limit or 0),
        )
        for memory, size, limit in peaks
        if size
    )
    return say.join(say("There is no leak to fix."), *sentences)


def _step_sections(findings: Findings, say: Translator, already_said: tuple[str, ...]) -> tuple[Section, ...]:
    sections = [step_section(peak, say) for peak in findings.step_peaks]
    return tuple(replace(s, sentences=tuple(x for x in s.sentences if x not in already_said)) for s in sections)


def _rank_cells(rank: Rank, say: Translator) -> tuple[str, ...]:
    return (
        " ".join(filter(None, [str(rank.rank), rank.machine and f"({rank.machine})"])),
        verdict_name(rank.verdict, say),
        f"{rank.steps:,}",
        units.size(rank.grown_bytes),
        units.size(rank.peak_bytes) if rank.peak_bytes else say("unknown"),
        say(_DIFFERENCES[rank.differs]) if rank.differs else "",
    )


def _odd_ranks(findings: Findings, say: Translator) -> str | None:
    odd = [str(rank.rank) for rank in findings.ranks if rank.differs]
    return say("Rank {ranks} differs from the others.", ranks=", ".join(odd)) if odd else None


def _notes(findings: Findings, say: Translator) -> tuple[str, ...]:
    notes = []
    if (
        findings.post_mortem
        and not findings.post_mortem.diagnosis.facts.op
        and (unfinished := [p for p in findings.step_peaks if not p.is_whole])
    ):
        notes.append(unfinished_step(unfinished[0], say))
    notes += [contention_warning(contention, say) for contention in findings.contentions]
    return (*notes, *(note_sentence(note.reason, note.detail, say) for note in findings.notes))


def _limit(findings: Findings, say: Translator) -> str:
    if findings.limit_bytes is None:
        return say("unknown")
    return limit_name(units.size(findings.limit_bytes), findings.limit_source, say)


def _phases(findings: Findings, say: Translator) -> tuple[tuple[str, str, str], ...]:
    return tuple(
        (
            phase_name(total.phase, say),
            f"{total.count:,}",
            units.duration(total.duration_s, say),
        )
        for total in sorted(findings.phases, key=lambda total: _PHASE_ORDER.get(total.phase, len(_PHASE_ORDER)))
    )


def _cost(cost: Cost, duration_s: float, say: Translator) -> str:
    share = f"{cost.own_s / max(duration_s, cost.own_s, 1e-3):.1%}"
    traced = (
        say(
            "Your code also ran more slowly for {time}, while its allocations were traced.",
            time=units.duration(cost.traced_s, say),
        )
        if cost.traced_s
        else None
    )
    return say.join(say("{time}, or {share} of the run.", time=units.duration(cost.own_s, say), share=share), traced)


def _facts(findings: Findings, say: Translator) -> tuple[tuple[str, str], ...]:
    facts = {
        say("Command"): shlex.join(findings.command),
        say("Started"): time.strftime("%Y-%m-%d %H:%M:%S %z", time.localtime(findings.started_unix_s)),
        say("Duration"): units.duration(findings.duration_s, say),
        say(_COUNTED.get(findings.step_source, "Steps")): f"{findings.steps:,}" if findings.steps else "",
        say("Peak RAM (PSS)"): units.size(findings.peak_bytes) if findings.peak_bytes else say("unknown"),
        say("Limit"): _limit(findings, say),
        say("Time in paddlemem"): _cost(findings.cost, findings.duration_s, say) if findings.cost else "",
    }
    return (*((label, value) for label, value in facts.items() if value), *findings.versions.items())
