import dataclasses

import pytest

from paddlemem.analysis.analyse import analyse
from paddlemem.core.i18n import LANGUAGES, Translator
from paddlemem.core.run.reader import Run
from paddlemem.core.run.records import CellMark, Ending, Note, PhaseSpan
from paddlemem.render.cell_output import render_cell_output
from paddlemem.render.panel import summarise
from paddlemem.render.report import render_report
from paddlemem.render.terminal import render_whole
from paddlemem.render.words import units
from paddlemem.render.words.run import put_into_words
from tests.analysis.made_up import MANIFEST, leaking_run, made_up_run
from tests.support import MIB


def test_the_verdict_is_one_plain_statement_in_each_language():
    run = made_up_run(lambda step: step * MIB, is_over=False)
    assert render_cell_output(analyse(run), "en", None).headline == (
        "Growing by 1 MiB per step in RAM, during training steps. It is too early to call this a leak. "
        "At this rate the 2 GiB limit is reached in 2.5 to 3.1 min, around step 1,690 to 2,040."
    )
    assert render_cell_output(analyse(leaking_run()), "zh", None).headline.startswith("内存泄漏：每步 1 MiB")


@pytest.mark.parametrize("lang", LANGUAGES)
@pytest.mark.parametrize(
    "run",
    [
        Run(MANIFEST),
        Run(MANIFEST, ending=Ending(0.0, "lost"), notes=[Note(0, "from_a_later_release", "x")]),
        made_up_run(lambda _: 0, steps=1),
        made_up_run(lambda step: step % 190 * MIB),
        made_up_run(lambda step: step % 20 * MIB),
        made_up_run(lambda step: step // 70 * 100 * MIB),
        made_up_run(lambda step: step * 20 * MIB, workers=lambda step: step * MIB, device=lambda step: step * MIB),
    ],
)
def test_every_kind_of_run_renders_everywhere(run, lang):
    findings = analyse(run)
    words = put_into_words(findings, Translator(lang))
    first = words.lead if words.has_verdict else words.crash.why
    assert first in render_cell_output(findings, lang, None).head_html
    assert first in render_report([run], lang, share=False)
    assert first in render_whole(findings, Translator(lang))


def test_the_answer_stands_above_the_chart_and_a_near_forecast_is_flagged_while_it_may_yet_be_a_cache():
    head = render_cell_output(analyse(leaking_run()), "en", None).head_html
    parts = (
        "Leaking 1 MiB per step",
        "would be reached",
        "100% of the growth",
        "train.py:21",
        "kept()",
        "Fix:",
        "<img",
    )
    assert sorted(parts, key=head.index) == list(parts)
    summary = summarise(analyse(made_up_run(lambda step: step * MIB, is_over=False)))["en"]
    assert (summary.state, summary.is_near_limit) == ("growing", True)


def test_the_terminal_shows_markup_and_escapes_as_text():
    text = render_whole(analyse(leaking_run(source="x[red] = '\x1b[2J'")), Translator("en"))
    assert "x[red]" in text
    assert "\x1b" not in text


def test_a_long_busy_run_fits_in_a_notebook():
    def jagged(step):
        return step * 1000 + step * 7919 % 101 * MIB

    run = made_up_run(jagged, steps=20_000, workers=jagged, device=jagged)
    run.processes[0].spans += [PhaseSpan("evaluation", at_s, at_s + 0.5) for at_s in range(2000)]
    run.cells += [CellMark(at_s, f"Cell {at_s}") for at_s in range(2000)]
    rendered = render_cell_output(analyse(run), "en", None)
    assert sum(len(str(part).encode()) for part in dataclasses.astuple(rendered)) < 150_000


@pytest.mark.parametrize(
    ("size_bytes", "text"),
    [(0, "0 B"), (1010, "0.99 KiB"), (1.25 * MIB, "1.2 MiB"), (9.97 * MIB, "10 MiB"), (2**34, "16 GiB")],
)
def test_sizes(size_bytes, text):
    assert units.size(size_bytes) == text
