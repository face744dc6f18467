"""Findings in Chrome's trace event format, which Perfetto opens."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

from paddlemem.analysis.findings import Findings, StepPeak
from paddlemem.core.i18n import Translator
from paddlemem.render.charts import style
from paddlemem.render.words.names import phase_name
from paddlemem.render.words.steps import op_line, op_name, step_title

_Event = dict[str, Any]

_STEPS, _PHASES = 1, 2  # tracks


def render_trace(findings: Findings, say: Translator) -> str:
    events = [
        {"ph": "M", "name": "process_name", "args": {"name": findings.name}},
        _track(_STEPS, say("Requests") if findings.is_by_request else say("Steps")),
        _track(_PHASES, say("Phases")),
        *_memory(findings, say),
        *_steps(findings),
        *(_span(_PHASES, phase_name(each.phase, say), each.start_s, each.end_s) for each in findings.timeline.spans),
        *(event for n, peak in enumerate(findings.step_peaks, 1) for event in _traced_step(_PHASES + n, peak, say)),
    ]
    listed = [{"pid": 1, **event} for event in events]
    return json.dumps({"otherData": {"generator": "paddlemem"}, "traceEvents": listed}, separators=(",", ":"))


def _memory(findings: Findings, say: Translator) -> Iterator[_Event]:
    for panel in findings.timeline.panels:
        for line in panel.lines:
            name = f"{style.panel_title(panel, say)}: {style.line_style(line, say)[0]}"
            yield from map(_counter, itertools.repeat(name), line.times_s, line.values_bytes)


def _steps(findings: Findings) -> Iterator[_Event]:
    """Not every step's end is recorded, so a span may be of several."""
    for (start_s, before), (end_s, last) in itertools.pairwise(findings.timeline.step_ends):
        if last > before:
            yield _span(_STEPS, str(last) if last == before + 1 else f"{before + 1}–{last}", start_s, end_s)


def _traced_step(track: int, peak: StepPeak, say: Translator) -> Iterator[_Event]:
    """Its phases, and their ops below them. Spans must nest, so each op ends where the next begins, at the latest."""
    title, timed = step_title(peak, say), sorted((op.span_s, n) for n, op in enumerate(peak.ops) if op.span_s)
    limits_s = [*(start_s for (start_s, _), _ in timed[1:]), *(end_s for (_, end_s), _ in timed[-1:])]
    ops = [(peak.ops[n], a, min(b, limit_s)) for ((a, b), n), limit_s in zip(timed, limits_s, strict=True)]
    yield _track(track, title)
    for phase, group in itertools.groupby(ops, lambda each: each[0].phase):
        its_ops = list(group)
        yield _span(track, phase_name(phase, say), its_ops[0][1], its_ops[-1][2])
        for op, start_s, end_s in its_ops:
            sizes = {"allocated_bytes": op.allocated_bytes, "freed_bytes": op.freed_bytes}
            yield _span(track, op_name(op, say), start_s, end_s, layer=op.layer or "", line=op_line(op), **sizes)
            yield _counter(title, start_s, op.level_bytes)


def _track(track: int, name: str) -> _Event:
    return {"ph": "M", "name": "thread_name", "tid": track, "args": {"name": name}}


def _span(track: int, name: str, start_s: float, end_s: float, **details: object) -> _Event:
    start = _microseconds(start_s)
    return {
        "ph": "X",
        "tid": track,
        "name": name,
        "ts": start,
        "dur": max(_microseconds(end_s) - start, 0),
        "args": details,
    }


def _counter(name: str, at_s: float, size_bytes: int) -> _Event:
    return {"ph": "C", "name": name, "ts": _microseconds(at_s), "args": {"bytes": size_bytes}}


def _microseconds(seconds: float) -> int:
    return round(1e6 * seconds)
