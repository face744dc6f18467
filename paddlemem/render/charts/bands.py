"""What bands.js draws of a traced step: each large block over its life, and the small ones merged."""

import itertools
from collections.abc import Sequence
from typing import Any

from paddlemem.analysis.findings import Band, StepPeak
from paddlemem.analysis.timeline import thin
from paddlemem.core.i18n import Translator
from paddlemem.render.charts import style
from paddlemem.render.charts.figures import AXIS, CONFIG, base_layout
from paddlemem.render.words import units
from paddlemem.render.words.names import phase_name, use_name
from paddlemem.render.words.steps import op_line, op_name

_KINDS = ("parameters", "gradients", "optimizer", "activations", "temporary", "other")
# Blocks are ranked by their area, and each is taken to be at least this share of the step wide.
_NARROWEST_SHARE = 0.01
# Where blocks must be merged, so are all those below this share of the peak, whose outlines would hide the rest.
_THINNEST_SHARE = 0.001


def band_drawing(peak: StepPeak, failed_bytes: int | None, say: Translator, most: int) -> dict[str, Any]:
    """`failed_bytes` is the request that ended an unfinished step."""
    step, end = peak.bands, len(peak.bands.op_at)
    by_area = sorted(step.bands, key=lambda band: -band.size_bytes * (band.died - band.born + _NARROWEST_SHARE * end))
    least_bytes = _THINNEST_SHARE * peak.peak_bytes if len(by_area) > most else 0
    thick = [band for band in by_area if band.size_bytes >= least_bytes]
    small = [*thick[most:], *(band for band in by_area if band.size_bytes < least_bytes)]
    # The longest lives go lowest, so that a release moves few bands.
    shown = sorted(thick[:most], key=lambda band: (band.born, -band.died, _KINDS.index(band.kind)))
    levels = {kind: _levels([band for band in small if band.kind == kind], end) for kind in _KINDS}
    total = _levels(step.bands, end)
    moments = sorted({step.peak_at, *(int(moment) for moment, _ in thin(list(enumerate(total)), most))})
    places: dict[tuple[str, ...], int] = {}

    def place_of(op: int | None, layer: str | None) -> int:
        made = None if op is None else peak.ops[op]
        name = f"{op_name(made, say)} ({phase_name(made.phase, say)})" if made else say("before the step")
        return places.setdefault((name, layer or "", op_line(made) if made else ""), len(places))

    rows = [[b.size_bytes, b.born, b.died, _KINDS.index(b.kind), place_of(b.op, b.layer)] for b in shown]
    running = [place_of(op := step.op_at[moment], peak.ops[op].layer) for moment in moments]
    unit, per_unit = units.size_unit(peak.peak_bytes / 2)
    failure = say("{size} could not be allocated", size=units.size(failed_bytes)) if failed_bytes else ""
    return {
        "title": say(
            "Each band is a block of memory, from its allocation to its release. Click to list what is alive."
        ),
        "kinds": [{"name": use_name(kind, say), "colour": style.USE_COLOURS[kind]} for kind in _KINDS],
        "bands": rows,
        "places": list(places),
        # The moments that can be shown, with the op that was running and the small blocks of each kind at each.
        "moments": moments,
        "running": running,
        "totals": [total[moment] for moment in moments],
        "small": [[each[moment] for moment in moments] if any(each) else [] for each in levels.values()],
        "peak_at": moments.index(step.peak_at),
        "failure": {"bytes": failed_bytes, "text": failure, "colour": style.LIMIT} if failed_bytes else None,
        "per_unit": per_unit,
        "words": {
            "small": say("small blocks, merged"),
            "at_peak": say("Alive at the peak"),
            "at": say("Alive at this moment"),
            "headings": [say("Size"), say("Blocks"), say("Kind"), say("Op"), say("Layer"), say("Line")],
        },
        "layout": {
            **base_layout(380, {"l": 70, "r": 16, "t": 24, "b": 40}),
            "hovermode": False,
            "legend": {
                "orientation": "h",
                "x": 0,
                "y": -0.04,
                "yanchor": "top",
                "itemclick": False,
                "itemdoubleclick": False,
            },
            "xaxis": {"showgrid": False, "zeroline": False, "showticklabels": False},
            "yaxis": {**AXIS, "ticksuffix": f" {unit}", "gridcolor": style.GRID, "zerolinecolor": style.GRID},
        },
        "config": CONFIG,
    }


def _levels(bands: Sequence[Band], end: int) -> list[int]:
    """After each moment."""
    changes = [0] * (end + 1)
    for band in bands:
        changes[max(band.born, 0)] += band.size_bytes
        changes[band.died] -= band.size_bytes
    return list(itertools.accumulate(changes[:end]))
