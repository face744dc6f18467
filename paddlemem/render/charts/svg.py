"""The timeline as an image that needs no script."""

import base64
import unicodedata
from collections.abc import Callable
from typing import Any

from paddlemem.analysis.findings import Panel, Timeline
from paddlemem.analysis.timeline import round_interval
from paddlemem.core.i18n import Translator
from paddlemem.render.charts import style
from paddlemem.render.templating import render
from paddlemem.render.words import units
from paddlemem.render.words.names import phase_name

_WIDTH, _LEFT, _RIGHT = 900, 68, 866
_TOP, _PANEL_HEIGHT, _PANEL_GAP, _LEGEND_ROW = 26, 200, 22, 20
_LETTER_WIDTH = 6.6


def svg_base64(timeline: Timeline, say: Translator) -> str:
    return base64.b64encode(render_svg(timeline, say).encode()).decode()


def render_svg(timeline: Timeline, say: Translator) -> str:
    scale = style.time_scale(timeline)

    def x_of(at_s: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * at_s / scale.per_unit / scale.top, 1)

    tops = [_TOP + index * (_PANEL_HEIGHT + _PANEL_GAP) for index in range(len(timeline.panels))]
    bottom = tops[-1] + _PANEL_HEIGHT
    legend = _legend(timeline, say, bottom + 2 * _LEGEND_ROW)
    return render(
        "chart.svg",
        style=style,
        width=_WIDTH,
        height=max((entry["y"] for entry in legend), default=bottom + _LEGEND_ROW) + 8,
        left=_LEFT,
        right=_RIGHT,
        top=_TOP,
        bottom=bottom,
        panels=[_panel(panel, top, x_of, say) for panel, top in zip(timeline.panels, tops, strict=True)],
        times=[(x_of(t * scale.per_unit), units.amount(f"{t:,.10g}", scale.unit, say)) for t in _ticks(scale.top, 8)],
        steps=[(x_of(at_s), label) for at_s, label in style.step_labels(timeline, say)],
        spans=[(x_of(s.start_s), x_of(s.end_s), s.phase) for s in timeline.spans if s.phase in style.SPAN_COLOURS],
        cells=[(x_of(at_s), label) for at_s, label in style.cell_labels(timeline)],
        legend=legend,
    )


def _panel(panel: Panel, top: int, x_of: Callable[[float], float], say: Translator) -> dict[str, Any]:
    scale = style.size_scale(panel)

    def y_of(size_bytes: float) -> float:
        return round(top + _PANEL_HEIGHT * (1 - size_bytes / scale.per_unit / scale.top), 1)

    lines = []
    for line in panel.lines:
        points = [f"{x_of(t):g},{y_of(size):g}" for t, size in zip(line.times_s, line.values_bytes, strict=True)]
        # The last point twice, so that a line of one point is still drawn.
        lines.append((" ".join([*points, points[-1]]), *style.line_style(line, say)[1:]))
    limit_bytes = style.limit_in_view(panel)
    return {
        "top": top,
        "title": style.panel_title(panel, say),
        "ticks": [(y_of(tick * scale.per_unit), f"{tick:g} {scale.unit}") for tick in _ticks(scale.top, 5)],
        "lines": lines,
        "limit_y": y_of(limit_bytes) if limit_bytes else None,
        "limit_label": style.limit_label(panel, say),
    }


def _legend(timeline: Timeline, say: Translator, y: int) -> list[dict[str, Any]]:
    styles = [(*style.line_style(line, say), 2) for panel in timeline.panels for line in panel.lines]
    phases = {span.phase for span in timeline.spans}
    styles += [(phase_name(p, say), colour, False, 9) for p, colour in style.SPAN_COLOURS.items() if p in phases]
    entries, x = [], float(_LEFT)
    for name, colour, is_dashed, weight in dict.fromkeys(styles):
        width = 44 + _LETTER_WIDTH * sum(1 + (unicodedata.east_asian_width(letter) == "W") for letter in name)
        if x + width > _WIDTH:
            x, y = _LEFT, y + _LEGEND_ROW
        entries.append({"x": round(x), "y": y, "name": name, "colour": colour, "dashed": is_dashed, "weight": weight})
        x += width
    return entries


def _ticks(top: float, most: int) -> list[float]:
    interval = round_interval(top / most)
    return [round(index * interval, 6) for index in range(int(top / interval) + 1)]
