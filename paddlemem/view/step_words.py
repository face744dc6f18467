"""A traced step's peak and the advice on it, in words."""

from collections import Counter

from paddlemem.analysis.findings import Advice, BatchAdvice, NoGradAdvice, OpRow, StepPeak
from paddlemem.view import chart, units
from paddlemem.view.messages import Messages
from paddlemem.view.sections import Section, Table

_MOST_ROWS = 6
_MOST_NAMED_LAYERS = 6


def step_section(peak: StepPeak, say: Messages) -> Section:
    parts: dict[str, int] = {str(use): size for use, size in peak.parts.items()}
    if peak.unused_bytes is not None:
        parts["unused"] = peak.unused_bytes
    total_bytes = max(sum(parts.values()), 1)
    rows = [(say(f"use.{use}"), units.size(size), f"{size / total_bytes:.0%}") for use, size in parts.items()]
    if not peak.is_complete:
        rows = [(name, size, "") for name, size, _ in rows]
    heading = say("step.allocated" if peak.unused_bytes is None else "step.reserved", size=units.size(total_bytes))
    return Section(
        step_summary(peak, say),
        _caveats(peak, say),
        (Table("pm-uses", (heading, "", ""), tuple(rows)), *_largest(peak, say)),
        tuple((chart.USE_COLOURS[use], round(100 * size / total_bytes, 2)) for use, size in parts.items()),
    )


def step_title(peak: StepPeak, say: Messages) -> str:
    place = say("step.host") if peak.place == "cpu" else peak.place
    rank = None if peak.rank is None else say("ranks", ranks=peak.rank)
    when = say("short.evaluation") if peak.is_evaluation else say("chart.step", step=f"{max(peak.step, 1):,}")
    return say("list_gap").join(filter(None, [place, rank, when]))


def step_summary(peak: StepPeak, say: Messages) -> str:
    size, op = units.size(peak.peak_bytes), _op_and_place(peak.ops[peak.peak_op], say)
    return say("step.summary", title=step_title(peak, say), size=size, op=op)


def unfinished_step(peak: StepPeak, say: Messages) -> str:
    last = next((op for op in reversed(peak.ops) if op.name and op.phase != "data"), peak.ops[-1])
    return say("step.unfinished", op=_op_and_place(last, say))


def advice_sentence(advice: Advice, say: Messages) -> str:
    if isinstance(advice, BatchAdvice):
        room = units.size(advice.room_bytes)
        return say("advise.batch", largest=f"{advice.largest:,}", batch=advice.batch, room=room, place=advice.place)
    if isinstance(advice, NoGradAdvice):
        where = say("advise.at", line=f"{advice.line.file}:{advice.line.line}") if advice.line else ""
        return say("advise.no_grad", size=units.size(advice.kept_bytes), where=where)
    largest = sorted(advice.layers, key=lambda layer: -layer[1])[:_MOST_NAMED_LAYERS]
    layers = say("list_gap").join(
        f"{name} ({units.size(size)})" for name, size in advice.layers if (name, size) in largest
    )
    if more := len(advice.layers) - len(largest):
        layers = say("advise.more_layers", layers=layers, count=more)
    return say(
        "advise.recompute", layers=layers, size=units.size(advice.saved_bytes), peak=units.size(advice.peak_bytes)
    )


def op_name(op: OpRow, say: Messages) -> str:
    return op.name or say("step.between_ops")


def op_line(op: OpRow) -> str:
    return f"{op.line.file}:{op.line.line}" if op.line else ""


def _op_and_place(op: OpRow, say: Messages) -> str:
    where = say("list_gap").join(filter(None, [op.layer, op_line(op)]))
    return f"{op_name(op, say)} ({where})" if where else op_name(op, say)


def _caveats(peak: StepPeak, say: Messages) -> tuple[str, ...]:
    sentences = [
        None if peak.is_whole else unfinished_step(peak, say),
        peak.higher_bytes and say("step.higher", size=units.size(peak.higher_bytes)),
        peak.obstacle and say.join(say("step.coarse"), say(key) if (key := f"obstacle.{peak.obstacle}") in say else ""),
        None if peak.is_complete else say("step.incomplete"),
    ]
    return tuple(sentence for sentence in sentences if sentence)


def _largest(peak: StepPeak, say: Messages) -> list[Table]:
    """What is alive at the peak, by layer, by op and by line."""
    layers, ops, lines = Counter[str](), Counter[str](), Counter[tuple[str, str]]()
    for layer, _, size in peak.layers:
        layers[layer or ""] += size
    for op in peak.ops:
        ops[op_name(op, say)] += op.at_peak_bytes
        lines[op_line(op), (op.line and op.line.source) or ""] += op.at_peak_bytes
    del layers[""], lines["", ""]
    rows: dict[str, list[tuple[str, ...]]] = {
        "layers": [(units.size(size), layer) for layer, size in (+layers).most_common(_MOST_ROWS)],
        "ops": [(units.size(size), name) for name, size in (+ops).most_common(_MOST_ROWS)],
        "lines": [(units.size(size), "  ".join(line)) for line, size in (+lines).most_common(_MOST_ROWS)],
    }
    return [Table(f"pm-{by}", ("", say(f"step.by_{by}")), tuple(its), (1,)) for by, its in rows.items() if its]
