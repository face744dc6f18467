"""A comparison as text, a cell's output, a page and JSON. The JSON's keys may be added to, but never changed."""

import json
from typing import Any

from paddlemem.analysis.comparison import Comparison, SizeChange, StepChange
from paddlemem.analysis.findings import Findings
from paddlemem.core.i18n import Translator
from paddlemem.render.as_json import FORMAT, as_json, suspect_as_json
from paddlemem.render.charts.figures import timeline_figure
from paddlemem.render.charts.svg import svg_base64
from paddlemem.render.rendered import Rendered
from paddlemem.render.scripts import packed_plotly, page_source
from paddlemem.render.templating import render
from paddlemem.render.terminal import join_blocks, row_text, section_text, spark_table, text_table
from paddlemem.render.words.comparison import comparison_words

_KEYS_OF_A_RUN = ("name", "verdict", "steps", "growth", "peak_bytes", "ending")


def as_text(comparison: Comparison, say: Translator) -> str:
    words = comparison_words(comparison, say)
    return join_blocks(
        f"paddlemem [{words.badge}] {words.headline}",
        text_table(words.runs),
        *(f"[{each.label}] {row_text(each.row, say)}" for each in words.suspects),
        spark_table(comparison.overlay, say, on_one_scale=True),
        *map(section_text, words.sections),
    )


def as_cell_output(comparison: Comparison, say: Translator) -> Rendered:
    words, overlay = comparison_words(comparison, say), comparison.overlay
    return Rendered(
        is_final=True,
        verdict=comparison.outcome,
        headline=words.headline,
        head_html=render("diff_head.html", say=say, words=words, svg_base64=svg_base64(overlay, say)),
        foot_html=render("diff_foot.html", words=words),
        figure_json=json.dumps(timeline_figure(overlay, say), separators=(",", ":")),
        text=as_text(comparison, say),
    )


def as_page(comparison: Comparison, say: Translator) -> str:
    return render(
        "diff.html",
        say=say,
        name=" → ".join(comparison.folders),
        words=comparison_words(comparison, say),
        svg_base64=svg_base64(comparison.overlay, say),
        figures={"timeline": timeline_figure(comparison.overlay, say)},
        page_source=page_source(),
        packed_plotly=packed_plotly(),
    )


def comparison_as_json(comparison: Comparison, say: Translator) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "outcome": comparison.outcome,
        "summary": comparison_words(comparison, say).headline,
        "before": _run(comparison.before, say),
        "after": _run(comparison.after, say),
        "suspects": [
            {
                "change": change.change,
                "before": change.before and suspect_as_json(change.before),
                "after": change.after and suspect_as_json(change.after),
            }
            for change in comparison.suspects
        ],
        "peaks": [{"place": peak.key, **_sizes(peak)} for peak in comparison.peaks],
        "step_peaks": [_step(step) for step in comparison.steps],
    }


def _run(findings: Findings, say: Translator) -> dict[str, Any]:
    whole = as_json(findings, say)
    return {key: whole[key] for key in _KEYS_OF_A_RUN}


def _step(step: StepChange) -> dict[str, Any]:
    return {
        "place": step.peak.key,
        **_sizes(step.peak),
        "parts": [{"part": part.key, **_sizes(part)} for part in step.parts],
        "layers": [{"layer": layer.key, **_sizes(layer)} for layer in step.layers],
        "ops": [{**dict(zip(("name", "phase", "layer"), op.key, strict=True)), **_sizes(op)} for op in step.ops],
    }


def _sizes(change: SizeChange[Any]) -> dict[str, int]:
    return {"before_bytes": change.before_bytes, "after_bytes": change.after_bytes}
