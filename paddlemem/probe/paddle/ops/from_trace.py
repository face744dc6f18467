"""Fills an op log from the tracer's events, with the layers and lines that the marks give them."""

import bisect
import functools
import re
from collections import defaultdict, deque
from collections.abc import Sequence

from paddlemem.core.run.records import OpPhase
from paddlemem.probe.paddle.ops.inventory import Labelled, place_name
from paddlemem.probe.paddle.ops.marks import Context, Mark
from paddlemem.probe.paddle.ops.op_log import OpLog
from paddlemem.probe.paddle.ops.tracer import Change, Span, Trace

_AFFIXES = re.compile(r"^(?:Global_|pd_op\.|onednn_op\.)| dygraph$")
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_OPTIMIZER_OP = re.compile(
    r"(?:merged_|fused_)?(?:adamw?|adamax|adagrad|adadelta|[nr]adam|a?sgd|(?:lars_)?momentum|rmsprop|rprop|lamb)_?"
)
_COMPILED_BACKWARD = ("Dy2StGradNode", "GradNodeBase", "GradNodeRunProgram")


class TraceReader:
    def __init__(self, trace: Trace, forward: Sequence[Mark], backward: Sequence[Mark], user_thread: int) -> None:
        self._trace, self._forward, self._backward, self._user_thread = trace, forward, backward, user_thread
        self._forward_ns, self._backward_ns = ([mark.at_ns for mark in marks] for marks in (forward, backward))
        self._nodes = sorted(op for op in trace.ops if "GradNode" in op.name)
        self._node_contexts = self._forward_contexts()
        self._gradient_ops_ns = sorted(op.start_ns for op in trace.ops if "_grad" in op.name)
        self._first_layer_ns = next((mark.at_ns for mark in forward if mark.context.layer), 0)

    def places(self) -> list[str]:
        """The devices; the CPU only where there is none."""
        names = {place_name(place) for place in {change.place for change in self._trace.changes}}
        return sorted(names - {"cpu"}) or sorted(names)

    def fill(self, op_log: OpLog, place: str, labels: Sequence[Labelled]) -> None:
        spellings = {each for each in {change.place for change in self._trace.changes} if place_name(each) == place}
        changes = [change for change in self._trace.changes if change.place in spellings]
        labels = [label for label in labels if label.place == place]
        rows: dict[Span, int] = {}
        outside: tuple[OpPhase, Context] | None = None
        events: list[Span | Change | Labelled] = [*self._trace.ops, *changes, *labels]
        for event in sorted(events, key=lambda event: event[0]):
            if isinstance(event, Labelled):
                op_log.label(event)
            elif isinstance(event, Span):
                name = op_name(event.name)
                rows[event], outside = (
                    op_log.add_op(name, *self._place_op(event, name), event.start_ns, event.end_ns),
                    None,
                )
            elif event.op in rows:
                _enter(op_log, rows[event.op], event)
            else:
                # What is freed between two ops goes to the first of them.
                if (event.size_bytes > 0 or not op_log.ops) and outside != (where := self._place_change(event)):
                    outside = where
                    op_log.add_op(where[1].op, *where, event.at_ns, event.at_ns)
                _enter(op_log, len(op_log.ops) - 1, event)

    def _place_op(self, op: Span, name: str) -> tuple[OpPhase, Context]:
        is_eager = op.name.endswith(" dygraph")
        if is_eager and op.thread != self._user_thread:
            return "data", Context()
        phase, context = self._place(op.start_ns)
        return "optimizer" if _OPTIMIZER_OP.fullmatch(name) else phase, context

    def _place_change(self, change: Change) -> tuple[OpPhase, Context]:
        phase, context = self._place(change.at_ns)
        is_loading = change.thread != self._user_thread and context.op not in ("to_static", "Executor.run")
        return ("data", Context()) if is_loading else (phase, context)

    def _place(self, at_ns: int) -> tuple[OpPhase, Context]:
        mark = self._mark_at(at_ns)
        context = mark.context
        if any(span.start_ns <= at_ns <= span.end_ns for span in self._trace.backward_passes):
            # A recomputed layer runs forward within the backward pass.
            return ("forward", context) if context.layer else ("backward", self._forward_context(at_ns) or context)
        if context.is_optimizer or (context.is_on_weights and at_ns < self._first_layer_ns):
            return "optimizer", context
        if context.op == "Executor.run":
            before, since = (bisect.bisect(self._gradient_ops_ns, ns) for ns in (mark.at_ns, at_ns))
            return "backward" if since > before else "forward", context
        return "data" if at_ns < self._first_layer_ns else "forward", context

    def _forward_context(self, at_ns: int) -> Context | None:
        index = bisect.bisect(self._nodes, at_ns, key=lambda node: node.start_ns)
        return self._node_contexts[index - 1] if index and at_ns <= self._nodes[index - 1].end_ns else None

    def _forward_contexts(self) -> list[Context | None]:
        """For each backward node, the forward call whose hook fired within it.

        One call may run several ops, as `linear` does, and only the last is hooked. The nodes of the others follow
        it in the order of a queue. A cast is left out, since it may have no node at all.
        """
        inner: dict[int, list[str]] = defaultdict(list)
        for op in sorted(self._trace.ops):
            context, name = self._mark_at(op.start_ns).context, op_name(op.name)
            if context.op and op.name.endswith(" dygraph") and op.thread == self._user_thread and name != "cast":
                inner[id(context)].append(name.rstrip("_") + "_grad")
        queues: dict[str, deque[Context]] = defaultdict(deque)
        contexts: list[Context | None] = []
        for node in self._nodes:
            first, name = bisect.bisect_left(self._backward_ns, node.start_ns), op_name(node.name)
            if first < len(self._backward) and self._backward_ns[first] <= node.end_ns:
                contexts.append(context := self._backward[first].context)
                for inner_name in inner[id(context)][:-1]:
                    queues[inner_name].append(context)
            else:
                contexts.append(queues[name].popleft() if queues[name] else None)
        return contexts

    def _mark_at(self, at_ns: int) -> Mark:
        return self._forward[max(bisect.bisect(self._forward_ns, at_ns) - 1, 0)]


@functools.lru_cache(maxsize=1024)
def op_name(traced: str) -> str:
    """One spelling for `matmul dygraph`, `pd_op.matmul`, and for `Global_MatmulGradNode`, `matmul_grad`."""
    name = _AFFIXES.sub("", traced)
    if name in _COMPILED_BACKWARD:
        return "to_static_grad"
    before, is_node, after = name.partition("GradNode")
    return _WORD_START.sub("_", before or after).lower() + "_grad" if is_node else name


def _enter(op_log: OpLog, op: int, change: Change) -> None:
    if change.size_bytes > 0:
        op_log.allocate(op, change.address, change.size_bytes)
    elif change.size_bytes:
        op_log.free(op, change.address, -change.size_bytes, is_within_op=change.op is not None)
