"""What a notebook shows."""

import json

from paddlemem.analysis.findings import Findings
from paddlemem.core.i18n import Translator
from paddlemem.render.charts.figures import timeline_figure
from paddlemem.render.charts.step_figures import step_drawing
from paddlemem.render.charts.svg import svg_base64
from paddlemem.render.rendered import Rendered
from paddlemem.render.templating import render
from paddlemem.render.terminal import render_summary
from paddlemem.render.words import units
from paddlemem.render.words.run import put_into_words

# Few enough for a saved notebook; the report has the rest.
_MOST_STEPS, _MOST_OPS = 2, 300


def render_cell_output(findings: Findings, lang: str, report: str | None) -> Rendered:
    say = Translator(lang)
    words = put_into_words(findings, say)
    steps = [
        step_drawing(peak, findings, say, _MOST_OPS) for peak in findings.step_peaks[:_MOST_STEPS] if findings.ending
    ]
    crash, age = words.crash, units.duration(findings.duration_s, say)
    shown = {"say": say, "words": words, "is_live": findings.ending is None}
    return Rendered(
        is_final=findings.ending is not None,
        verdict=findings.verdict,
        headline=words.headline,
        head_html=render("cell_head.html", **shown, age=age, svg_base64=svg_base64(findings.timeline, say)),
        foot_html=render("cell_foot.html", **shown, report=report),
        figure_json=json.dumps(timeline_figure(findings.timeline, say), separators=(",", ":")),
        text=render_summary(findings, say, report),
        steps_json=json.dumps(steps, separators=(",", ":")),
        alerts=tuple(filter(None, [words.warning, say.join(crash.why, crash.next_step) if crash else None])),
    )
