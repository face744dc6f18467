"""A comparison put into words, once, for the page, the notebook and the terminal to lay out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from paddlemem.analysis.comparison import Comparison, SizeChange, StepChange, SuspectChange
from paddlemem.analysis.findings import Findings
from paddlemem.core.i18n import N_, Translator
from paddlemem.render.words import units
from paddlemem.render.words.names import phase_name, use_name
from paddlemem.render.words.run import put_into_words
from paddlemem.render.words.sections import Section, Table
from paddlemem.render.words.suspects import suspect_row
from paddlemem.render.words.verdict import headline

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
class ComparisonWords:
    state: str
    badge: str
    headline: str
    runs: tuple[tuple[str, str, str], ...]  # which run, its name, and its verdict
    sections: tuple[Section, ...]


def comparison_words(comparison: Comparison, say: Translator) -> ComparisonWords:
    runs = zip((say("Before"), say("After")), comparison.folders, (comparison.before, comparison.after), strict=True)
    sections = [_suspects(comparison.suspects, say)] if comparison.suspects else []
    if comparison.peaks:
        names = [say("Peak RAM (PSS)") if peak.key == "host" else peak.key for peak in comparison.peaks]
        rows = [*zip(names, comparison.peaks, strict=True)]
        rows += [(say("heap in use"), comparison.heap)] if comparison.heap else []
        sections.append(Section(say("Peaks"), (), (_sizes("", rows, say),)))
    return ComparisonWords(
        comparison.outcome,
        say(_BADGES[comparison.outcome]),
        _headline(comparison, say),
        tuple((which, folder, _verdict(run, say)) for which, folder, run in runs),
        (*sections, *(_step(step, say) for step in comparison.steps)),
    )


def _headline(comparison: Comparison, say: Translator) -> str:
    names: dict[str, list[str]] = {}
    for change in comparison.suspects:
        names.setdefault(change.change, []).append(_name(change, say))
    listed = [say(_LISTS[change], names=say.commas(its)) for change, its in names.items()]
    caveats = dict.fromkeys(say(_CAVEATS[caveat]) for caveat in comparison.caveats)
    return say.join(say(_OUTCOMES[comparison.outcome]), *listed, *caveats)


def _verdict(run: Findings, say: Translator) -> str:
    crash = put_into_words(run, say).crash
    return say.join(crash.why if crash else None, headline(run, say))


def _name(change: SuspectChange, say: Translator) -> str:
    row = next(suspect_row(suspect, say) for suspect in (change.after, change.before) if suspect)
    return row.holder or (row.place if row.is_place_code else row.where)


def _suspects(changes: Iterable[SuspectChange], say: Translator) -> Section:
    rows = []
    for change in changes:
        old, new = (suspect_row(suspect, say) if suspect else None for suspect in (change.before, change.after))
        latest = next(filter(None, (new, old)))
        at, source = (latest.kept_at, latest.kept_source) if latest.kept_at else (latest.place, latest.source)
        rates = (row.rate if row else "–" for row in (old, new))
        rows.append((say(_CHANGES[change.change]), _name(change, say), *rates, f"{at}  {source or ''}".strip()))
    headings = ("", say("Held by"), say("Before"), say("After"), say("Line"))
    return Section(say("Suspects"), (), (Table("pm-changes", headings, tuple(rows), (4,)),))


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
