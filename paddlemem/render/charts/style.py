"""What the SVG chart and the Plotly figure share: colours, labels and scales."""

import math
from dataclasses import dataclass

from paddlemem.analysis.findings import Line, LineKind, Panel, Timeline
from paddlemem.core.i18n import N_, Translator
from paddlemem.render.words import units

# Mid-tones, which read on white and on black: an image cannot ask the page for its theme.
TEXT = "#757e8a"
GRID = "rgba(128,138,150,0.22)"
LIMIT = "#e5484d"
SPAN_COLOURS = {"evaluation": "#e0a100", "checkpoint": "#12a594"}
SPAN_OPACITY = {"evaluation": 0.16, "checkpoint": 0.5}
# Each line's name and colour.
_LINES: dict[LineKind, tuple[str, str]] = {
    "total": (N_("all processes"), "#8b6cef"),
    "main": (N_("main process"), "#2f81f7"),
    "worker": (N_("workers"), "#ef7d1a"),
    "child": (N_("child process"), "#d6409f"),
    "heap": (N_("heap in use"), "#30a46c"),
    "tensors": (N_("Paddle tensors"), "#00a2c7"),
    "shm": (N_("/dev/shm"), "#a18072"),
    "allocated": (N_("allocated"), "#2f81f7"),
    "highest": (N_("highest allocated"), "#00a2c7"),
    "reserved": (N_("reserved"), "#8b6cef"),
    "card": (N_("whole GPU"), "#808a96"),
    "run": (N_("this run, with CUDA context"), "#30a46c"),
    "others": (N_("other processes"), "#ef7d1a"),
    "rest": (N_("CUDA context and other processes"), "#ef7d1a"),
    "before": (N_("Before"), "#ef7d1a"),
    "after": (N_("After"), "#2f81f7"),
}
USE_COLOURS = {
    "parameters": "#8db9f5",
    "gradients": "#eba3d0",
    "optimizer": "#8fd3ae",
    "activations": "#f5b377",
    "temporary": "#c4b0f2",
    "other": "#c9b8ae",
    "unused": "#d4d9df",
}
_RANK_COLOURS = ("#d6409f", "#e0a100", "#12a594", "#e5484d", "#3e63dd", "#7cb518", "#ab4aba", "#ad7f58")
_DASHED: tuple[LineKind, ...] = ("heap", "tensors", "shm", "reserved", "run")
# A limit that is further away than this would flatten the lines, so it is only named.
_LIMIT_IN_VIEW_RATIO = 3.0
# Leaves space for the limit's label.
_TOP_MARGIN_RATIO = 1.2
_SHORTEST_AXIS_S = 1.0
_STEP_LABEL_GAP_SHARE = 0.09
_CELL_LABEL_GAP_SHARE = 0.02


@dataclass(frozen=True)
class Scale:
    unit: str
    per_unit: int
    top: float  # in units


def time_scale(timeline: Timeline) -> Scale:
    ends_s = [line.times_s[-1] for panel in timeline.panels for line in panel.lines]
    length_s = max(timeline.duration_s, _SHORTEST_AXIS_S, *ends_s)
    unit, seconds = ("steps", 1) if timeline.is_by_step else units.time_unit(length_s / 2.5)
    return Scale(unit, seconds, length_s / seconds)


def size_scale(panel: Panel) -> Scale:
    top_bytes = max(_highest_bytes(panel), limit_in_view(panel) or 0) * _TOP_MARGIN_RATIO
    unit, unit_bytes = units.size_unit(top_bytes / 2)
    return Scale(unit, unit_bytes, top_bytes / unit_bytes)


def limit_in_view(panel: Panel) -> int | None:
    is_near = panel.limit_bytes and panel.limit_bytes <= _LIMIT_IN_VIEW_RATIO * _highest_bytes(panel)
    return panel.limit_bytes if is_near else None


def limit_label(panel: Panel, say: Translator) -> str | None:
    if panel.limit_bytes is None:
        return None
    return say("limit {size}", size=units.size(panel.limit_bytes)) + ("" if limit_in_view(panel) else " ↑")


def panel_title(panel: Panel, say: Translator) -> str:
    title = say("RAM") if panel.device is None else panel.device
    return f"{title} ({panel.machine})" if panel.machine else title


def line_style(line: Line, say: Translator) -> tuple[str, str, bool]:
    """Its name, its colour and whether it is dashed."""
    untranslated, colour = _LINES[line.kind]
    name = say(untranslated)
    if line.rank is not None:
        rank = say("rank {ranks}", ranks=line.rank)
        name = rank if line.kind in ("main", "child") else say.commas([name, rank])
        return name, _RANK_COLOURS[line.rank % len(_RANK_COLOURS)], line.kind in _DASHED
    name += f" {line.pid}" if line.pid else ""
    return name, colour, line.kind in _DASHED


def step_labels(timeline: Timeline, say: Translator) -> list[tuple[float, str]]:
    label = N_("request {step}") if timeline.is_by_request else N_("step {step}")
    labels = [(at_s, say(label, step=f"{step:,}")) for at_s, step in timeline.step_ticks]
    return [(at_s, label) for at_s, label in _spaced(labels, timeline, _STEP_LABEL_GAP_SHARE) if label]


def cell_labels(timeline: Timeline) -> list[tuple[float, str]]:
    return _spaced([(cell.at_s, cell.label) for cell in timeline.cells], timeline, _CELL_LABEL_GAP_SHARE)


def _spaced(labels: list[tuple[float, str]], timeline: Timeline, gap_share: float) -> list[tuple[float, str]]:
    """Blanks each label that would run into the next: of cells close together, the last is the one that ran long."""
    scale, next_s, spaced = time_scale(timeline), math.inf, []
    for at_s, label in reversed(labels):
        has_space = next_s - at_s >= gap_share * scale.top * scale.per_unit
        spaced.append((at_s, label if has_space else ""))
        next_s = at_s if has_space else next_s
    return spaced[::-1]


def _highest_bytes(panel: Panel) -> int:
    return max([2**20, *(max(line.values_bytes) for line in panel.lines)])
