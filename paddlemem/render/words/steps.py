"""A traced step's peak and the advice on it, in words."""

from collections import Counter

from paddlemem.analysis.findings import BatchAdvice, NoGradAdvice, OpRow, StepPeak
from paddlemem.core.i18n import N_, Translator
from paddlemem.render.charts import style
from paddlemem.render.words import units
from paddlemem.render.words.names import place, use_name
from paddlemem.render.words.sections import Section, Table

_MOST_ROWS = 6
_LARGEST = {"layers": N_("Largest layers"), "ops": N_("Largest ops"), "lines": N_("Largest lines")}
# By the code that an `OpWindow` stores.
_OBSTACLES = {
    "profiler": N_("Your own Profiler has Paddle's tracer."),
    "threads": N_("Another thread was never idle, so Paddle's tracer could not be switched safely."),
    "unsupported": N_("Paddle's tracer is not known to be safe with this system, Paddle and Python."),
    "memray": N_("Lines were being traced at the time."),
    "synchronise": N_("Paddle's tracer waits for the device, which was not safe here."),
    "long": N_("The step took too long to keep Paddle's tracer on."),
}


def step_section(peak: StepPeak, say: Translator) -> Section:
    parts: dict[str, int] = {str(use): size for use, size in peak.parts.items()}
    if peak.unused_bytes is not None:
        parts["unused"] = peak.unused_bytes
    total_bytes = max(sum(parts.values()), 1)
    rows = [(use_name(use, say), units.size(size), f"{size / total_bytes:.0%}") for use, size in parts.items()]
    if not peak.is_complete:
        rows = [(name, size, "") for name, size, _ in rows]
    heading = say(
        N_("{size} allocated") if peak.unused_bytes is None else N_("{size} reserved"), size=units.size(total_bytes)
    )
    return Section(
        step_summary(peak, say),
        _caveats(peak, say),
        (Table("pm-uses", (heading, "", ""), tuple(rows)), *_largest(peak, say)),
        tuple((style.USE_COLOURS[use], round(100 * size / total_bytes, 2)) for use, size in parts.items()),
    )


def step_title(peak: StepPeak, say: Translator) -> str:
    memory = say("Tensors in RAM") if peak.place == "cpu" else peak.place
    rank = None if peak.rank is None else say("rank {ranks}", ranks=peak.rank)
    when = say("evaluation") if peak.is_evaluation else say("step {step}", step=f"{max(peak.step, 1):,}")
    return say.commas([memory, rank, when])


def step_summary(peak: StepPeak, say: Translator) -> str:
    size, op = units.size(peak.peak_bytes), _op_and_place(peak.ops[peak.peak_op], say)
    return say("{title}: peak of {size} at {op}", title=step_title(peak, say), size=size, op=op)


def unfinished_step(peak: StepPeak, say: Translator) -> str:
    last = next((op for op in reversed(peak.ops) if op.name and op.phase != "data"), peak.ops[-1])
    return say("The traced step did not finish. Its last op was {op}.", op=_op_and_place(last, say))


def advice_sentence(advice: BatchAdvice | NoGradAdvice, say: Translator) -> str:
    if isinstance(advice, BatchAdvice):
        capacity = units.size(advice.capacity_bytes)
        return say(
            "Estimate: a batch of up to {largest} should fit in the {capacity} that this run can have of {place}. "
            "The model's input now has {batch} in its first dimension.",
            largest=f"{advice.largest:,}",
            batch=advice.batch,
            capacity=capacity,
            place=advice.place,
        )
    where = say(" at {line}", line=place(advice.line)) if advice.line else ""
    return say(
        "Evaluation{where} builds a graph that is never used, with {size} of activations. "
        "Run it under paddle.no_grad().",
        size=units.size(advice.kept_bytes),
        where=where,
    )


def op_name(op: OpRow, say: Translator) -> str:
    return op.name or say("(between ops)")


def op_line(op: OpRow) -> str:
    return place(op.line) if op.line else ""


def _op_and_place(op: OpRow, say: Translator) -> str:
    where = say.commas([op.layer, op_line(op)])
    return f"{op_name(op, say)} ({where})" if where else op_name(op, say)


def _caveats(peak: StepPeak, say: Translator) -> tuple[str, ...]:
    sentences = [
        None if peak.is_whole else unfinished_step(peak, say),
        peak.higher_bytes
        and say("At another time, which was not traced, {size} was allocated.", size=units.size(peak.higher_bytes)),
        peak.obstacle
        and say.join(
            say(
                "These are estimates from each op's net change, without its temporaries or the inside of compiled code."
            ),
            say(_OBSTACLES.get(peak.obstacle, "")),
        ),
        None if peak.is_complete else say("Paddle 2 cannot count all tensors in RAM, so other tensors may be missing."),
    ]
    return tuple(sentence for sentence in sentences if sentence)


def _largest(peak: StepPeak, say: Translator) -> list[Table]:
    """What is alive at the peak, by layer, by op and by line."""
    layers, ops, lines = Counter[str](), Counter[str](), Counter[tuple[str, str]]()
    for layer, _, size in peak.layers:
        layers[layer or ""] += size
    for op in (op for op in peak.ops if op.at_peak_bytes):
        ops[op_name(op, say)] += op.at_peak_bytes
        lines[op_line(op), (op.line and op.line.source) or ""] += op.at_peak_bytes
    del layers[""], lines["", ""]
    rows: dict[str, list[tuple[str, ...]]] = {
        "layers": [(units.size(size), layer) for layer, size in (+layers).most_common(_MOST_ROWS)],
        "ops": [(units.size(size), name) for name, size in (+ops).most_common(_MOST_ROWS)],
        "lines": [(units.size(size), "  ".join(line)) for line, size in (+lines).most_common(_MOST_ROWS)],
    }
    return [Table(f"pm-{by}", ("", say(_LARGEST[by])), tuple(its), (1,)) for by, its in rows.items() if its]
