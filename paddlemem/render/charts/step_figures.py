"""What steps.js draws of a traced step: its level op by op, its peak by layer, and the table of its ops."""

import itertools
from collections import Counter
from typing import Any

from paddlemem.analysis.findings import Findings, OpRow, StepPeak
from paddlemem.analysis.timeline import thin
from paddlemem.core.i18n import N_, Translator
from paddlemem.render.charts import style
from paddlemem.render.charts.bands import band_drawing
from paddlemem.render.charts.figures import AXIS, CONFIG, Figure, as_text, base_layout
from paddlemem.render.words import units
from paddlemem.render.words.names import phase_name, use_name
from paddlemem.render.words.steps import op_line, op_name, step_title

_PHASE_COLOURS = {"data": "#a18072", "forward": "#ef7d1a", "backward": "#d6409f", "optimizer": "#30a46c"}
_COLUMNS = (
    N_("Op"),
    N_("Phase"),
    N_("Layer"),
    N_("Line"),
    N_("Allocated"),
    N_("Freed"),
    N_("Kept"),
    N_("Level"),
    N_("At the peak"),
)
_BANDS_PER_OP, _MOST_BANDS = 4, 2500
_ICICLE_COLUMNS, _ICICLE_HEIGHT = 4, 380
# A layer with less of the peak than this is folded into its parent.
_SMALLEST_BOX_SHARE = 0.002


def step_drawing(peak: StepPeak, findings: Findings, say: Translator, most_ops: int) -> dict[str, Any]:
    facts = findings.post_mortem.diagnosis.facts if findings.post_mortem and not peak.is_whole else None
    return {
        "title": say("Block by block and op by op: {title}", title=step_title(peak, say)),
        "bands": band_drawing(
            peak, facts.requested_bytes if facts else None, say, min(_BANDS_PER_OP * most_ops, _MOST_BANDS)
        ),
        "level": _level_figure(peak, say, most_ops),
        "layers_title": say("The peak by kind and layer. Click a box to zoom."),
        "layers": _layer_figure(peak, say),
        "table": _table(peak, say, most_ops),
    }


def _level_figure(peak: StepPeak, say: Translator, most_ops: int) -> Figure:
    unit, per_unit = units.size_unit(peak.peak_bytes / 2)
    shown = [int(n) for n, _ in thin([(n, op.level_bytes) for n, op in enumerate(peak.ops)], most_ops)]
    data = []
    for phase, colour in _PHASE_COLOURS.items():
        # Each bar reaches to the next one that is shown.
        bars = [(n, end) for n, end in itertools.pairwise([*shown, len(peak.ops)]) if peak.ops[n].phase == phase]
        if bars:
            data.append(
                {
                    "type": "bar",
                    "name": phase_name(phase, say),
                    "x": [n + 1 for n, _ in bars],
                    "y": [round(peak.ops[n].level_bytes / per_unit, 3) for n, _ in bars],
                    "width": [end - n for n, end in bars],
                    "offset": -0.5,
                    "marker": {"color": colour, "line": {"color": colour, "width": 0.5}},
                    "hovertext": [_hover(peak.ops[n], say) for n, _ in bars],
                    "hoverinfo": "text",
                    "showlegend": True,
                }
            )
    top, is_late = peak.ops[peak.peak_op], peak.peak_op > len(peak.ops) / 2
    label = {"text": as_text(f"{units.size(peak.peak_bytes)}  {op_name(top, say)}  {top.layer or ''}")}
    arrow = {"ax": -24 if is_late else 24, "ay": -14, "arrowcolor": style.TEXT, "arrowwidth": 1, "arrowhead": 0}
    at = {"x": peak.peak_op + 1, "y": peak.peak_bytes / per_unit, "xanchor": "right" if is_late else "left"}
    layout = {
        **base_layout(280, {"l": 70, "r": 34, "t": 30, "b": 40}),
        "barmode": "overlay",
        "hovermode": "x",
        "legend": {"orientation": "h", "x": 0, "y": -0.14, "yanchor": "top"},
        "xaxis": {
            **AXIS,
            "rangemode": "normal",
            "tickprefix": "#",
            "showgrid": False,
            "nticks": min(len(peak.ops), 10),
        },
        "yaxis": {**AXIS, "ticksuffix": f" {unit}", "gridcolor": style.GRID, "zerolinecolor": style.GRID},
        "annotations": [{**label, **arrow, **at}],
    }
    return {"data": data, "layout": layout, "config": CONFIG}


def _hover(op: OpRow, say: Translator) -> str:
    allocated, freed, level = map(units.size, (op.allocated_bytes, op.freed_bytes, op.level_bytes))
    sizes = say("allocated {allocated}, freed {freed}, level {level}", allocated=allocated, freed=freed, level=level)
    return "<br>".join(map(as_text, filter(None, [op_name(op, say), op.layer, op_line(op), sizes])))


def _layer_figure(peak: StepPeak, say: Translator) -> Figure:
    """Each kind of memory, and under it the layers by their paths."""
    sizes: Counter[tuple[str, ...]] = Counter({("unused",): peak.unused_bytes or 0})
    for layer, use, size in peak.layers:
        path = (use, *(layer.split(".") if layer else ()))
        sizes.update(dict.fromkeys((path[:depth] for depth in range(1, len(path) + 1)), size))
    boxes = [path for path, size in sizes.items() if size > _SMALLEST_BOX_SHARE * peak.peak_bytes * (len(path) > 1)]
    numbers = {path: str(number) for number, path in enumerate(boxes)}
    names = [use_name(path[0], say) if len(path) == 1 else path[-1] for path in boxes]
    trace = {
        "type": "icicle",
        "ids": list(numbers.values()),
        "parents": [numbers.get(path[:-1], "") for path in boxes],
        "values": [sizes[path] for path in boxes],
        "labels": [as_text(name) for name in names],
        "text": [units.size(sizes[path]) for path in boxes],
        "hovertext": [
            f"{as_text('.'.join(path[1:]))}<br>{use_name(path[0], say)}<br>{units.size(sizes[path])}" for path in boxes
        ],
        "hoverinfo": "text",
        "branchvalues": "total",
        "maxdepth": _ICICLE_COLUMNS,
        "tiling": {"orientation": "h", "pad": 0},
        "pathbar": {"visible": False},
        "leaf": {"opacity": 1},
        "textposition": "middle center",
        "textfont": {"color": "#1c2128", "size": 11},
        "marker": {"colors": [style.USE_COLOURS[path[0]] for path in boxes], "line": {"color": "#fff", "width": 0.5}},
    }
    layout = base_layout(_ICICLE_HEIGHT, {"l": 0, "r": 0, "t": 24, "b": 40})
    return {
        "data": [trace],
        "layout": {**layout, "uniformtext": {"minsize": 10, "mode": "hide"}},
        "config": {"displayModeBar": False},
    }


def _table(peak: StepPeak, say: Translator, most_ops: int) -> dict[str, Any]:
    by_weight = sorted(enumerate(peak.ops), key=lambda row: -max(row[1].allocated_bytes, row[1].freed_bytes))
    rows = [
        [
            *(n + 1, op_name(op, say), phase_name(op.phase, say), op.layer or "", op_line(op)),
            *(op.allocated_bytes, op.freed_bytes, op.kept_bytes, op.level_bytes, op.at_peak_bytes),
        ]
        for n, op in sorted(by_weight[:most_ops], key=lambda row: row[0])
    ]
    return {
        "title": step_title(peak, say),
        "headings": ["#", *map(say, _COLUMNS)],
        "rows": rows,
        "first_size": 5,
        "filter": say("Filter by op, phase, layer or line"),
        "footnote": say(
            "The {shown} of {count} ops that move the most memory. The JSON has them all.",
            shown=f"{len(rows):,}",
            count=f"{len(peak.ops):,}",
        )
        * (len(rows) < len(peak.ops)),
    }
