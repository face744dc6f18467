"""A comparison put into words, once, for the page, the notebook and the terminal to lay out."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from paddlemem.analysis.comparison import Comparison, SizeChange, StepChange, SuspectChange
from paddlemem.analysis.findings import Findings
from paddlemem.core.i18n import N_, Translator
from paddlemem.render.words import units
from paddlemem.render.words.names import phase_name, use_name
from paddlemem.render.words.run import put_into_words
from paddlemem.render.words.sections import Section, Table
from paddlemem.render.words.suspects import Row, suspect_row

_MOST_ROWS = 6
_BADGES = {
    "fixed": N_("Fixed"),
    "leak": N_("Leak"),
    "unproven": N_("Not proven"),
    "stable": N_("Stable"),
}
_OUTCOMES = {
    "fixed": N_("The first run leaks, and the second does not."),
    "leak": N_("The second run leaks."),
    "unproven": N_("The second run does not show that there is no leak."),
    "stable": N_("No leak was found in either run."),
}
_CHANGES = {
    "gone": N_("gone"),
    "new": N_("new"),
    "stayed": N_("still there"),
    "unproven": N_("not seen"),
}
_LISTS = {
    "gone": N_("Gone: {names}."),
    "new": N_("New: {names}."),
    "stayed": N_("Still there: {names}."),
    "unproven": N_("Not seen, but perhaps still there: {names}."),
}
_CAVEATS = {
    "no_verdict": N_("It has no verdict, or has not ended."),
    "cut_off": N_("It did not end well."),
    "unnamed": N_("Something that has no name still grows."),
    "no_phase": N_("The first run grew during evaluations or checkpoints, and the second had none."),
    "too_short": N_("It was too short for the first run's growth to show. Run it for as long."),
}


@dataclass(frozen=True)
class ChangedRow:
    change: str
    label: str
    row: Row  # as it last was, with both rates


@dataclass(frozen=True)
class ComparisonWords:
    state: str
    badge: str
    headline: str  # stands by itself
    lead: str  # these two stand above the suspects
    detail: str
    runs: tuple[tuple[str, str, str], ...]  # which run, its name, and its verdict
    suspects: tuple[ChangedRow, ...]
    sections: tuple[Section, ...]


def comparison_words(comparison: Comparison, say: Translator) -> ComparisonWords:
    runs = zip((say("Before"), say("After")), comparison.folders, (comparison.before, comparison.after), strict=True)
    suspects, sections = tuple(_changed_row(change, say) for change in comparison.suspects), []
    lead, caveats = (
        say(_OUTCOMES[comparison.outcome]),
        dict.fromkeys(say(_CAVEATS[each]) for each in comparison.caveats),
    )
    if comparison.peaks:
        names = [say("Peak RAM (PSS)") if peak.key == "host" else peak.key for peak in comparison.peaks]
        rows = [*zip(names, comparison.peaks, strict=True)]
        rows += [(say("heap in use"), comparison.heap)] if comparison.heap else []
        sections.append(Section(say("Peaks"), (), (_sizes("", rows, say),)))
    return ComparisonWords(
        comparison.outcome,
        say(_BADGES[comparison.outcome]),
        say.join(lead, *_lists(suspects, say), *caveats),
        lead,
        say.join(*caveats, *(_peak_sentence(peak, say) for peak in comparison.peaks)),
        tuple((which, folder, _verdict(run, say)) for which, folder, run in runs),
        suspects,
        (*sections, *(_step(step, say) for step in comparison.steps)),
    )


def _lists(suspects: Iterable[ChangedRow], say: Translator) -> list[str]:
    names: dict[str, list[str]] = {}
    for each in suspects:
        names.setdefault(each.change, []).append(each.row.name)
    return [say(_LISTS[change], names=say.commas(its)) for change, its in names.items()]


def _peak_sentence(peak: SizeChange[str], say: Translator) -> str:
    before, after = units.size(peak.before_bytes), units.size(peak.after_bytes)
    memory = say("RAM") if peak.key == "host" else peak.key
    if before == after:
        return say("The peak of {memory} was {size} in both.", memory=memory, size=after)
    return say("The peak of {memory} went from {before} to {after}.", memory=memory, before=before, after=after)


def _verdict(run: Findings, say: Translator) -> str:
    words = put_into_words(run, say)
    return say.join(words.crash.why if words.crash else None, words.lead if words.has_verdict else words.aside)


def _changed_row(change: SuspectChange, say: Translator) -> ChangedRow:
    old, new = (suspect_row(suspect, say) if suspect else None for suspect in (change.before, change.after))
    latest = next(filter(None, (new, old)))
    rate = f"{old.rate} → {new.rate}" if old and new else latest.rate if new else say("was {rate}", rate=latest.rate)
    row = replace(latest, rate=rate, advice=latest.advice if new else "", lines=latest.lines[: None if new else 1])
    return ChangedRow(change.change, say(_CHANGES[change.change]), row)


def _step(step: StepChange, say: Translator) -> Section:
    peak = step.peak
    place = say("Tensors in RAM") if peak.key == "cpu" else peak.key
    if not (peak.change_bytes or step.layers or step.ops):
        return Section(
            say("{place}: the peak of one step is {size} in both", place=place, size=units.size(peak.after_bytes)),
            (),
            (),
        )
    ops = [
        (say.commas([name or say("(between ops)"), phase_name(phase, say), layer]), change)
        for change in step.ops[:_MOST_ROWS]
        for name, phase, layer in [change.key]
    ]
    tables = (
        _sizes(say("Kind"), ((use_name(part.key, say), part) for part in step.parts), say),
        _sizes(say("Layer"), ((layer.key, layer) for layer in step.layers[:_MOST_ROWS]), say),
        _sizes(say("Op"), ops, say),
    )
    return Section(
        say(
            "{place}: the peak of one step went from {before} to {after}",
            place=place,
            before=units.size(peak.before_bytes),
            after=units.size(peak.after_bytes),
        ),
        ()
        if step.is_like_for_like
        else (say("These two peaks were not measured in the same way. Each run's report says how."),),
        tuple(table for table in tables if table.rows),
    )


def _sizes(heading: str, changes: Iterable[tuple[str, SizeChange[Any]]], say: Translator) -> Table:
    rows = tuple(
        (name, units.size(each.before_bytes), units.size(each.after_bytes), _signed(each.change_bytes))
        for name, each in changes
    )
    return Table("pm-sizes", (heading, say("Before"), say("After"), say("Change")), rows)


def _signed(change_bytes: int) -> str:
    return ("-" if change_bytes < 0 else "+") + units.size(abs(change_bytes)) if change_bytes else "0"
