"""The HTML report: one file that opens offline."""

from collections.abc import Sequence

from paddlemem.analysis.job import analyse_job
from paddlemem.run.reader import Run
from paddlemem.view import figures
from paddlemem.view.messages import Messages
from paddlemem.view.scripts import plotly_source, steps_source
from paddlemem.view.step_figures import step_drawing
from paddlemem.view.svg import svg_base64
from paddlemem.view.templating import render
from paddlemem.view.wording import put_into_words

_CHART_POINTS = 3000
_MOST_OPS = 4000


def render_report(runs: Sequence[Run], lang: str, share: bool) -> str:
    findings, say = analyse_job(runs, share, _CHART_POINTS), Messages(lang)
    flames = {"survivors": findings.survivors_flame, "peak": findings.peak_flame}
    return render(
        "report.html",
        say=say,
        name=findings.name,
        words=put_into_words(findings, say),
        svg_base64=svg_base64(findings.timeline, say),
        figures={
            "timeline": figures.timeline_figure(findings.timeline, say),
            **{name: figures.flame_figure(nodes, say) for name, nodes in flames.items() if nodes},
        },
        steps=[step_drawing(peak, say, _MOST_OPS) for peak in findings.step_peaks],
        steps_source=steps_source(),
        swatches=[("report.your_code", figures.USER_COLOUR), ("report.library_code", figures.LIBRARY_COLOUR)],
        plotly_source=plotly_source(),
    )
