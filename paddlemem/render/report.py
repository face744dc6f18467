"""The HTML report: one file that opens offline."""

from collections.abc import Sequence

from paddlemem.analysis.job import analyse_job
from paddlemem.core.i18n import Translator
from paddlemem.core.run.reader import Run
from paddlemem.render.charts import figures
from paddlemem.render.charts.step_figures import step_drawing
from paddlemem.render.charts.svg import svg_base64
from paddlemem.render.scripts import packed_plotly, page_source, steps_source
from paddlemem.render.templating import render
from paddlemem.render.words.run import put_into_words

_CHART_POINTS = 3000
_MOST_OPS = 4000


def render_report(runs: Sequence[Run], lang: str, share: bool) -> str:
    findings, say = analyse_job(runs, share, _CHART_POINTS), Translator(lang)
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
        steps=[step_drawing(peak, findings, say, _MOST_OPS) for peak in findings.step_peaks],
        steps_source=steps_source(),
        swatches=[(say("your code"), figures.USER_COLOUR), (say("libraries"), figures.LIBRARY_COLOUR)],
        page_source=page_source(),
        packed_plotly=packed_plotly(),
    )
