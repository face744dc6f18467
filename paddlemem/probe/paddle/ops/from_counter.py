"""Fills an op log from the counter at each mark, where the tracer cannot be used.

That shows only each op's net change. A rise is taken for one block, and a fall for the freeing of the latest ones.
"""

import itertools
from collections.abc import Sequence

from paddlemem.core.run.records import OpPhase
from paddlemem.probe.paddle.ops.inventory import Labelled
from paddlemem.probe.paddle.ops.marks import Context, Mark
from paddlemem.probe.paddle.ops.op_log import OpLog


def fill(op_log: OpLog, forward: Sequence[Mark], backward: Sequence[Mark], labels: Sequence[Labelled]) -> None:
    for label in labels:
        if label.label != "input":
            op_log.label(label)
    first_layer_ns = next((mark.at_ns for mark in forward if mark.context.layer), 0)
    marks = sorted([*((mark, False) for mark in forward), *((mark, True) for mark in backward)], key=lambda m: m[0][0])
    blocks = _BlockStack(op_log)
    for (mark, is_backward), (following, _) in itertools.pairwise(marks):
        context, change_bytes = mark.context, following.level_bytes - mark.level_bytes
        if context.op or change_bytes > 0 or (change_bytes and not op_log.ops):
            name = context.op + "_grad" if is_backward and context.op else context.op
            phase = _phase(context, is_backward, mark.at_ns < first_layer_ns)
            op_log.add_op(name, phase, context, mark.at_ns, following.at_ns)
        blocks.change(len(op_log.ops) - 1, change_bytes)


def _phase(context: Context, is_backward: bool, is_before_layers: bool) -> OpPhase:
    if is_backward:
        return "backward"
    return "optimizer" if context.is_optimizer else "data" if is_before_layers else "forward"


class _BlockStack:
    """Made-up blocks, the latest on top. Their addresses are negative, unlike those of real ones."""

    def __init__(self, op_log: OpLog) -> None:
        self._op_log = op_log
        self._blocks: list[tuple[int, int]] = []
        self._addresses = itertools.count(-1, -1)

    def change(self, op: int, change_bytes: int) -> None:
        while change_bytes < 0:
            address, size_bytes = self._blocks.pop() if self._blocks else (next(self._addresses), -change_bytes)
            if size_bytes > -change_bytes:
                self._blocks.append((next(self._addresses), size_bytes + change_bytes))
                self._op_log.split_off(address, *self._blocks[-1])
                size_bytes = -change_bytes
            self._op_log.free(op, address, size_bytes)
            change_bytes += size_bytes
        if change_bytes:
            self._blocks.append((next(self._addresses), change_bytes))
            self._op_log.allocate(op, *self._blocks[-1])
