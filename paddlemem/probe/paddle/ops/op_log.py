"""The ops of one window and the blocks that they allocate and free, as a record."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from paddlemem.core.run.records import Block, OpPhase, TracedOp
from paddlemem.core.run.user_code import RawFrame, UserCode
from paddlemem.probe.paddle.ops.inventory import Labelled
from paddlemem.probe.paddle.ops.marks import Context, Mark


class OpLog:
    def __init__(self, called_models: Collection[str]) -> None:
        self.ops: list[TracedOp] = []
        self.blocks: list[Block] = []
        self._spans_ns: list[tuple[int, int]] = []
        self._changes: list[tuple[int, list[int]]] = []  # an op, and the blocks that it allocates or frees at once
        self._births: dict[int, tuple[int, list[int]]] = {}  # the change that allocated each block
        self._live: dict[int, int] = {}  # block by address
        self._layers: dict[str, int] = {}
        self._stacks: dict[tuple[RawFrame, ...], int] = {}
        self._only_model = next(iter(called_models)) if len(called_models) == 1 else None

    def add_op(self, name: str, phase: OpPhase, context: Context, start_ns: int, end_ns: int) -> int:
        self._spans_ns.append((start_ns, end_ns))
        self.ops.append(TracedOp(name, phase, self._layer(context.layer), self._stack(context), context.is_on_weights))
        return len(self.ops) - 1

    def allocate(self, op: int, address: int, size_bytes: int) -> None:
        block = self._add(address, Block(size_bytes, is_older=False))
        self._births[block] = (op, [block])
        self._changes.append(self._births[block])

    def split_off(self, address: int, new_address: int, size_bytes: int) -> None:
        """Makes a part of a block a block of its own, as if it had been allocated with the rest."""
        block = self._add(new_address, Block(size_bytes, is_older=False))
        self._births[block] = self._births[self._live[address]]
        self._births[block][1].append(block)

    def free(self, op: int, address: int, size_bytes: int, is_within_op: bool = False) -> None:
        if address not in self._live:
            self._add(address, Block(size_bytes, is_older=True))
        block = self._live.pop(address)
        is_scratch = is_within_op and block in self._births and self._births[block][0] == op
        # A tensor's own size lacks the allocator's padding.
        if is_scratch or self.blocks[block].size_bytes != size_bytes:
            self.blocks[block] = replace(self.blocks[block], size_bytes=size_bytes, is_scratch=is_scratch)
        self._changes.append((op, [block]))

    def label(self, found: Labelled) -> None:
        if found.address not in self._live:
            self._add(found.address, Block(found.size_bytes, is_older=True))
        number = self._live[found.address]
        if self.blocks[number].label is None:
            self.blocks[number] = replace(self.blocks[number], label=found.label, layer=self._layer(found.layer))

    def fields(self, code: UserCode, marks: Sequence[Mark]) -> dict[str, Any]:
        origin_ns = marks[0].at_ns
        in_layers = [mark.context for mark in marks if mark.context.layer]
        called_layers = tuple(map(self._layer, dict.fromkeys(c.layer for c in in_layers if "." in (c.layer or ""))))
        model_stack = self._stack(in_layers[0]) if in_layers else None
        frames = {frame: n for n, frame in enumerate(dict.fromkeys(f for stack in self._stacks for f in stack))}
        return {
            "layers": tuple(self._layers),
            "frames": tuple(code.describe(code.in_its_cell(frame)) for frame in frames),
            "stacks": tuple(tuple(frames[frame] for frame in stack) for stack in self._stacks),
            "called_layers": called_layers,
            "model_stack": model_stack,
            "ops": tuple(self.ops),
            "blocks": tuple(self.blocks),
            "change_ops": tuple(op for op, blocks in self._changes for _ in blocks),
            "change_blocks": tuple(block for _, blocks in self._changes for block in blocks),
            "op_spans_us": tuple(((a - origin_ns) // 1000, (b - origin_ns) // 1000) for a, b in self._spans_ns),
            "model": self._only_model,
        }

    def _add(self, address: int, block: Block) -> int:
        self._live[address] = len(self.blocks)
        self.blocks.append(block)
        return self._live[address]

    def _stack(self, context: Context) -> int | None:
        return self._stacks.setdefault(context.stack, len(self._stacks)) if context.stack else None

    def _layer(self, path: str | None) -> int | None:
        """With one model its name says nothing, except before a bare number."""
        if path is None:
            return None
        model, _, rest = path.partition(".")
        shown = rest if model == self._only_model and rest and not rest[0].isdigit() else path
        return self._layers.setdefault(shown, len(self._layers))
