"""A comparison put into words, once, for the page, the notebook and the terminal to lay out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from paddlemem.analysis.comparison import Comparison, SizeChange, StepChange, SuspectChange
from paddlemem.analysis.findings import Findings
from paddlemem.view import units
from paddlemem.view.messages import Messages
from paddlemem.view.sections import Section, Table
from paddlemem.view.wording import headline, put_into_words, suspect_row

_MOST_ROWS = 6


@dataclass(frozen=True)
class ComparisonWords:
    state: str
    badge: str
    headline: str
    runs: tuple[tuple[str, str, str], ...]  # which run, its name, and its verdict
    sections: tuple[Section, ...]


def comparison_words(comparison: Comparison, say: Messages) -> ComparisonWords:
    runs = zip(("before", "after"), comparison.folders, (comparison.before, comparison.after), strict=True)
    sections = [_suspects(comparison.suspects, say)] if comparison.suspects else []
    if comparison.peaks:
        names = [say("fact.peak") if peak.key == "host" else peak.key for peak in comparison.peaks]
        rows = [*zip(names, comparison.peaks, strict=True)]
        rows += [(say("line.heap"), comparison.heap)] if comparison.heap else []
        sections.append(Section(say("diff.peaks"), (), (_sizes("", rows, say),)))
    return ComparisonWords(
        comparison.outcome,
        say(f"diff.badge.{comparison.outcome}"),
        _headline(comparison, say),
        tuple((say(f"line.{which}"), folder, _verdict(run, say)) for which, folder, run in runs),
        (*sections, *(_step(step, say) for step in comparison.steps)),
    )


def _headline(comparison: Comparison, say: Messages) -> str:
    names: dict[str, list[str]] = {}
    for change in comparison.suspects:
        names.setdefault(change.fate, []).append(_name(change, say))
    fates = [say(f"diff.{fate}.list", names=say("list_gap").join(its)) for fate, its in names.items()]
    gaps = dict.fromkeys(say(f"diff.gap.{gap}") for gap in comparison.gaps)
    return say.join(say(f"diff.outcome.{comparison.outcome}"), *fates, *gaps)


def _verdict(run: Findings, say: Messages) -> str:
    crash = put_into_words(run, say).crash
    return say.join(crash.why if crash else None, headline(run, say))


def _name(change: SuspectChange, say: Messages) -> str:
    row = next(suspect_row(suspect, say) for suspect in (change.after, change.before) if suspect)
    return row.holder or (row.place if row.is_place_code else row.where)


def _suspects(changes: Iterable[SuspectChange], say: Messages) -> Section:
    rows = []
    for change in changes:
        old, new = (suspect_row(suspect, say) if suspect else None for suspect in (change.before, change.after))
        latest = next(filter(None, (new, old)))
        at, source = (latest.kept_at, latest.kept_source) if latest.kept_at else (latest.place, latest.source)
        rates = (row.rate if row else "–" for row in (old, new))
        rows.append((say(f"diff.{change.fate}"), _name(change, say), *rates, f"{at}  {source or ''}".strip()))
    headings = ("", say("column.holder"), say("line.before"), say("line.after"), say("column.line"))
    return Section(say("report.suspects"), (), (Table("pm-changes", headings, tuple(rows), (4,)),))


def _step(step: StepChange, say: Messages) -> Section:
    peak = step.peak
    place = say("step.host") if peak.key == "cpu" else peak.key
    if not (peak.change_bytes or step.layers or step.ops):
        return Section(say("diff.step.same", place=place, size=units.size(peak.after_bytes)), (), ())
    ops = [
        (say("list_gap").join(filter(None, [name or say("step.between_ops"), say(f"short.{phase}"), layer])), change)
        for change in step.ops[:_MOST_ROWS]
        for name, phase, layer in [change.key]
    ]
    tables = (
        _sizes(say("diff.kind"), ((say(f"use.{part.key}"), part) for part in step.parts), say),
        _sizes(say("column.layer"), ((layer.key, layer) for layer in step.layers[:_MOST_ROWS]), say),
        _sizes(say("column.op"), ops, say),
    )
    return Section(
        say("diff.step", place=place, before=units.size(peak.before_bytes), after=units.size(peak.after_bytes)),
        () if step.is_like_for_like else (say("diff.step.unlike"),),
        tuple(table for table in tables if table.rows),
    )


def _sizes(heading: str, changes: Iterable[tuple[str, SizeChange[Any]]], say: Messages) -> Table:
    rows = tuple(
        (name, units.size(each.before_bytes), units.size(each.after_bytes), _signed(each.change_bytes))
        for name, each in changes
    )
    return Table("pm-sizes", (heading, say("line.before"), say("line.after"), say("diff.change")), rows)


def _signed(change_bytes: int) -> str:
    return ("-" if change_bytes < 0 else "+") + units.size(abs(change_bytes)) if change_bytes else "0"
