"""Plotly figures as plain JSON. Importing plotly's own classes would cost more than all the rest."""

import html
from typing import Any

from paddlemem.analysis.findings import FlameNode, Panel, Timeline
from paddlemem.core.i18n import Translator
from paddlemem.render.charts import style
from paddlemem.render.words import units
from paddlemem.render.words.names import phase_name, place

Figure = dict[str, Any]

USER_COLOUR, LIBRARY_COLOUR = "#f5a35c", "#a9c4e4"
_PANEL_HEIGHT, _PANEL_GAP = 220, 0.05
_FLAME_ROW_HEIGHT, _FLAME_ROWS = 24, 24
# A box with this share of the width has space for its file and size.
_WIDE_SHARE = 0.5
_CLEAR = "rgba(0,0,0,0)"
AXIS = {"rangemode": "tozero", "ticks": "outside", "ticklen": 5, "tickcolor": _CLEAR}
CONFIG = {
    "displaylogo": False,
    "doubleClick": "autosize",
    "modeBarButtons": [["zoom2d", "pan2d", "autoScale2d", "toImage"]],
}


def timeline_figure(timeline: Timeline, say: Translator) -> Figure:
    scale = style.time_scale(timeline)
    count, steps = len(timeline.panels), style.step_labels(timeline, say)
    layout: dict[str, Any] = {
        **base_layout(count * _PANEL_HEIGHT + 90, {"l": 70, "r": 34, "t": 46, "b": 44}),
        "uirevision": "kept",
        # The size of each axis's unit, so that the widget can keep a zoom when seconds become minutes.
        "meta": {"xaxis": scale.per_unit, "xaxis2": scale.per_unit},
        "hovermode": "x",
        "legend": {
            "orientation": "h",
            "x": 0,
            "tracegroupgap": 0,
            "y": -28 / (count * _PANEL_HEIGHT),
            "yanchor": "top",
        },
        "modebar": {"bgcolor": _CLEAR, "color": style.TEXT, "activecolor": style.TEXT},
        "xaxis": {
            **AXIS,
            "ticksuffix": units.amount("", scale.unit, say),
            "showgrid": False,
            "zeroline": False,
            "anchor": f"y{count if count > 1 else ''}",
        },
        "xaxis2": {
            "matches": "x",
            "overlaying": "x",
            "side": "top",
            "gridcolor": style.GRID,
            "zeroline": False,
            "tickvals": [at_s / scale.per_unit for at_s, _ in steps],
            "ticktext": [label for _, label in steps],
        },
        "shapes": [],
        "annotations": [],
    }
    # Plotly draws an axis only if a trace uses it.
    data: list[Figure] = [{"x": [0], "y": [None], "xaxis": "x2", "showlegend": False, "hoverinfo": "skip"}]
    for index, panel in enumerate(timeline.panels):
        axis = str(index + 1) if index else ""
        top = 1 - index * (1 + _PANEL_GAP) / count
        # Devices have the same lines, which share one entry of the legend.
        named = {trace.get("name") for trace in data}
        traces = _add_panel(layout, panel, axis, scale, say)
        data += [{**trace, "showlegend": trace["name"] not in named} for trace in traces]
        layout[f"yaxis{axis}"]["domain"] = [max(top - (1 + _PANEL_GAP) / count + _PANEL_GAP, 0), top]
    data += _add_marks(layout, timeline, scale, say)
    return {"data": data, "layout": layout, "config": CONFIG}


def flame_figure(nodes: tuple[FlameNode, ...], say: Translator) -> Figure:
    depths: list[int] = []
    labels, hovers = [], []
    for node in nodes:
        depths.append(1 if node.parent is None else depths[node.parent] + 1)
        frame = node.frame
        nameless = say("no Python frames") if depths[-1] > 1 else say("all")
        name = f"{frame.function}  {place(frame)}" if frame else nameless
        source = [frame.source] if frame and frame.source else []
        is_wide = node.size_bytes >= _WIDE_SHARE * nodes[0].size_bytes
        labels.append(as_text(f"{name}  ({units.size(node.size_bytes)})" if is_wide or not frame else frame.function))
        hovers.append("<br>".join(map(as_text, [name, *source, units.size(node.size_bytes)])))
    rows = min(max(depths), _FLAME_ROWS)
    trace = {
        "type": "icicle",
        "ids": [str(index) for index in range(len(nodes))],
        "parents": ["" if node.parent is None else str(node.parent) for node in nodes],
        "values": [node.size_bytes for node in nodes],
        "labels": labels,
        "hovertext": hovers,
        "hoverinfo": "text",
        "branchvalues": "total",
        "maxdepth": rows,
        "tiling": {"orientation": "v", "pad": 0},
        "pathbar": {"visible": False},
        "leaf": {"opacity": 1},
        "textposition": "middle left",
        "textfont": {"color": "#1c2128", "size": 12},
        "marker": {
            "colors": [USER_COLOUR if node.frame and node.frame.is_user_code else LIBRARY_COLOUR for node in nodes],
            "line": {"color": "#ffffff", "width": 0.5},
        },
    }
    layout = base_layout(rows * _FLAME_ROW_HEIGHT, dict.fromkeys("lrtb", 0))
    layout["uniformtext"] = {"minsize": 11, "mode": "hide"}
    return {"data": [trace], "layout": layout, "config": {"displayModeBar": False}}


def base_layout(height: int, margin: dict[str, int]) -> dict[str, Any]:
    font = {"color": style.TEXT, "size": 12, "family": "system-ui, sans-serif"}
    return {"height": height, "margin": margin, "font": font, "paper_bgcolor": _CLEAR, "plot_bgcolor": _CLEAR}


def _add_panel(layout: dict[str, Any], panel: Panel, axis: str, time: style.Scale, say: Translator) -> list[Figure]:
    scale = style.size_scale(panel)
    layout["meta"][f"yaxis{axis}"] = scale.per_unit
    layout[f"yaxis{axis}"] = {
        **AXIS,
        "title": {"text": as_text(style.panel_title(panel, say)), "standoff": 10},
        "ticksuffix": f" {scale.unit}",
        "automargin": True,
        "autorangeoptions": {"include": scale.top},
        "gridcolor": style.GRID,
        "zerolinecolor": style.GRID,
    }
    if label := style.limit_label(panel, say):
        at: dict[str, Any] = {"yref": f"y{axis} domain", "y": 1, "yanchor": "top"}
        if limit_bytes := style.limit_in_view(panel):
            y = limit_bytes / scale.per_unit
            at = {"yref": f"y{axis}", "y": y, "yanchor": "bottom"}
            across = {"xref": "paper", "x0": 0, "x1": 1, "yref": f"y{axis}", "y0": y, "y1": y}
            layout["shapes"].append({"type": "line", **across, "line": {"color": style.LIMIT, "width": 1.5}})
        note = {"text": label, "xref": "paper", "x": 0, "xanchor": "left", "font": {"color": style.LIMIT}}
        layout["annotations"].append({**note, **at, "showarrow": False})
    traces = []
    for line in panel.lines:
        name, colour, is_dashed = style.line_style(line, say)
        traces.append(
            {
                "uid": f"{line.kind}{line.pid or ''}y{axis}",
                "name": name,
                "x": [round(at_s / time.per_unit, 4) for at_s in line.times_s],
                "y": [round(size / scale.per_unit, 3) for size in line.values_bytes],
                "yaxis": f"y{axis}",
                "mode": "lines" if len(line.times_s) > 1 else "markers",
                "line": {
                    "color": colour,
                    "width": 1.3 if is_dashed else 2,
                    "dash": "4px,3px" if is_dashed else "solid",
                },
                "hovertemplate": f"%{{y:.4~r}} {scale.unit}",
                "legendgroup": name,
            }
        )
    return traces


def _add_marks(layout: dict[str, Any], timeline: Timeline, time: style.Scale, say: Translator) -> list[Figure]:
    full_height = {"yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    legend = []
    for phase, colour in style.SPAN_COLOURS.items():
        spans = [span for span in timeline.spans if span.phase == phase]
        for span in spans:
            x0, x1 = (round(at_s / time.per_unit, 4) for at_s in (span.start_s, span.end_s))
            paint = {"fillcolor": colour, "opacity": style.SPAN_OPACITY[phase], "line": {"color": colour, "width": 1}}
            layout["shapes"].append({"type": "rect", "x0": x0, "x1": x1, **paint, **full_height})
        if spans:
            marker = {"color": colour, "symbol": "square", "size": 10, "opacity": 0.5}
            legend.append(
                {"x": [None], "y": [None], "mode": "markers", "name": phase_name(phase, say), "marker": marker}
            )
    for at_s, label in style.cell_labels(timeline):
        x = round(at_s / time.per_unit, 4)
        line = {"color": style.TEXT, "width": 1, "dash": "dot"}
        layout["shapes"].append({"type": "line", "x0": x, "x1": x, "line": line, **full_height})
        at = {"x": x, "yref": "paper", "y": 0, "xanchor": "left", "yanchor": "bottom", "textangle": -90}
        if label:
            layout["annotations"].append({"text": as_text(label), "showarrow": False, **at})
    return legend


def as_text(text: str) -> str:
    """Plotly reads some HTML tags in labels, links among them."""
    return html.escape(text, quote=False)
