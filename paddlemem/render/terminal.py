"""Findings as plain text."""

import io
import re
from collections.abc import Iterable, Sequence
from textwrap import indent

from rich.console import Console
from rich.table import Table
from rich.text import Text

from paddlemem.analysis.findings import Findings, Line, Timeline
from paddlemem.core.floor import interpolate
from paddlemem.core.i18n import Translator
from paddlemem.render.charts import style
from paddlemem.render.words import units
from paddlemem.render.words.crash import Crash
from paddlemem.render.words.fit import FitWording
from paddlemem.render.words.names import place
from paddlemem.render.words.run import Wording, put_into_words
from paddlemem.render.words.sections import Section
from paddlemem.render.words.suspects import Row

_WIDTH = 110
_BARS = "▁▂▃▄▅▆▇█"
_SPARK_LENGTH = 48
# Smaller swings are drawn smaller, so that noise does not look like a trend.
_FULL_SWING_BYTES = 32 * 2**20
# Control characters in a source line or a path would drive the terminal.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def render_summary(findings: Findings, say: Translator, report: str | None) -> str:
    words = put_into_words(findings, say)
    sections = [_fit_text(words.fit)] if words.fit and (words.fit.is_pressing or findings.devices) else []
    sections += [section_text(section) for section in words.gpus]
    sections += [section_text(section, most_tables=1) for section in words.steps if findings.devices]
    last_lines = [*filter(None, [words.peak]), *([f"{say('Report:')} {report}"] if report else [])]
    crash = crash_text(words.crash, with_all_stacks=False) if words.crash else ""
    return join_blocks(crash, *_summary_blocks(findings, words, say), *sections, "\n".join(last_lines))


def render_whole(findings: Findings, say: Translator) -> str:
    words = put_into_words(findings, say)
    blocks = [crash_text(words.crash, with_all_stacks=True)] if words.crash else []
    blocks += _summary_blocks(findings, words, say)
    blocks += [_fit_text(words.fit)] if words.fit else []
    for row in words.rows:
        if row.stack or row.native_stack:
            frames = [f"  {place(f)} {f.function}" + (f"\n      {f.source}" if f.source else "") for f in row.stack]
            native = [f"  {line}" for line in row.native_stack]
            blocks.append("\n".join([f"{say('Stack, outermost first')}: {row.name}", *frames, *native]))
    blocks += map(section_text, (*words.gpus, *words.steps))
    if words.peak_lines:
        blocks.append(
            say("Largest lines at the highest traced moment")
            + "\n"
            + text_table((size, at, source or "") for size, at, source in words.peak_lines)
        )
    if words.phases:
        blocks.append(text_table([[say("Phase"), say("Times"), say("Time")], *words.phases]))
    return join_blocks(*blocks, text_table(words.facts))


def crash_text(crash: Crash, with_all_stacks: bool) -> str:
    """A Python stack is left out of a summary, since the program has usually just printed it."""
    stacks = [stack for stack in crash.stacks if with_all_stacks or stack.is_native]
    return join_blocks(
        "\n".join(
            filter(
                None,
                [
                    f"paddlemem [{crash.badge}] {crash.why}",
                    crash.next_step,
                    indent(crash.lines, "    "),
                    crash.leftovers,
                ],
            )
        ),
        text_table(crash.facts),
        "\n".join(f"  | {quote}" for quote in crash.quotes),
        *("\n  ".join([stack.title, *stack.lines]) for stack in stacks),
        "\n    ".join(crash.profiling or ()),
    )


def _summary_blocks(findings: Findings, words: Wording, say: Translator) -> list[str]:
    verdict = [f"paddlemem [{words.badge}] {say.join(words.lead, words.detail)}"] * words.has_verdict
    remarks = filter(None, [words.next_step, words.warning, *words.notes])
    rank_headings = [say("Rank"), say("Verdict"), say("Steps"), say("Growth"), say("Peak RAM"), ""]
    ranks = text_table([rank_headings, *(cells for cells, _ in words.ranks)]) if words.ranks else ""
    return [
        "\n".join([*verdict, *remarks]),
        *(row_text(row, say) for row in words.suspects),
        words.aside,
        spark_table(findings.timeline, say),
        *(row_text(row, say) for row in words.other_rows),
        words.footnote,
        section_text(words.types) if words.types else "",
        ranks,
        "\n".join([*words.savings, *words.advice]),
        section_text(words.largest) if words.largest else "",
    ]


def _fit_text(fit: FitWording) -> str:
    """Not a table, which would wrap the lines that are to be pasted."""
    rows = (
        "\n".join(
            [
                "  ".join(filter(None, [f"{n}.", row.peak, row.fits and f"({row.fits})", row.what])),
                indent(row.lines, "     "),
            ]
        )
        for n, row in enumerate(fit.rows, 1)
    )
    return "\n".join([fit.title, *fit.sentences, *rows])


def section_text(section: Section, most_tables: int | None = None) -> str:
    tables = [text_table([table.headings, *table.rows]) for table in section.tables[:most_tables]]
    return "\n".join([section.summary, *section.sentences, "\n\n".join(tables)])


def row_text(row: Row, say: Translator) -> str:
    lines = [" · ".join(row.details)]
    for line in row.lines:
        lines += [
            "  ".join(filter(None, [f"{line.label} {line.place}", line.source, line.remark and f"({line.remark})"]))
        ]
    advice = say("Fix: {advice}", advice=row.advice) if row.is_suspect and row.advice else row.advice
    heading = "  ".join(filter(None, [row.holder or row.title, row.rate, row.share and f"({row.share})"]))
    return "\n  ".join(filter(None, [heading, *lines, advice]))


def spark_table(timeline: Timeline, say: Translator, on_one_scale: bool = False) -> str:
    length_s = max([timeline.duration_s, *(line.times_s[-1] for panel in timeline.panels for line in panel.lines)])
    return text_table(
        (
            f"{style.panel_title(panel, say)}: {style.line_style(line, say)[0]}",
            _spark(line, length_s, panel.lines if on_one_scale else [line]),
            say("{low} to {high}", low=units.size(min(line.values_bytes)), high=units.size(max(line.values_bytes))),
        )
        for panel in timeline.panels
        for line in panel.lines
    )


def _spark(line: Line, length_s: float, scaled_with: Sequence[Line]) -> str:
    low = min(min(each.values_bytes) for each in scaled_with)
    swing = max(_FULL_SWING_BYTES, *(max(each.values_bytes) - low for each in scaled_with))
    step_s = length_s / (_SPARK_LENGTH - 1)
    return "".join(
        _BARS[round((interpolate(line.times_s, line.values_bytes, at_s) - low) / swing * (len(_BARS) - 1))]
        if line.times_s[0] - step_s <= at_s <= line.times_s[-1] + step_s
        else " "
        for at_s in (index * step_s for index in range(_SPARK_LENGTH))
    )


def text_table(rows: Iterable[Sequence[str]], may_wrap: bool = True) -> str:
    table = Table.grid(padding=(0, 3))
    for row in rows:
        table.add_row(*(Text(_printable(value), overflow="fold") for value in row))
    text = io.StringIO()
    Console(file=text, width=_WIDTH if may_wrap else 2**13, color_system=None, force_jupyter=False).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def join_blocks(*blocks: str) -> str:
    return _printable("\n\n".join(filter(None, blocks)))


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)
