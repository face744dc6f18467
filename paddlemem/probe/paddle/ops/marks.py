"""Notes which op, layer and line is running at each moment of a window, and what the allocator's counter says."""

import collections
import functools
import itertools
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

from paddlemem.core.run.user_code import RawFrame, UserCode
from paddlemem.core.unpatched import os, time
from paddlemem.heap.paddle_objects import Tensors
from paddlemem.probe.paddle.ops.calls import Kind
from paddlemem.probe.paddle.ops.inventory import Inventory
from paddlemem.probe.paddle.ops.weights import Weights

MOST_MARKS = 120_000
_MOST_FRAMES = 8
_OPTIMIZER_FILES = tuple(
    os.path.join("paddle", *parts) for parts in (("optimizer", ""), ("amp", "grad_scaler.py"), ("nn", "clip.py"))
)


class Context(NamedTuple):
    op: str = ""  # empty between ops
    layer: str | None = None
    stack: tuple[RawFrame, ...] = ()  # the user's frames, outermost first
    is_optimizer: bool = False
    is_on_weights: bool = False


class Mark(NamedTuple):
    at_ns: int
    level_bytes: int
    context: Context


class Marks:
    def __init__(self, inventory: Inventory, weights: Weights, code: UserCode, read_level: Callable[[], int]) -> None:
        """`read_level` must be native code, since it is also called from within the backward pass."""
        self.forward = [Mark(time.time_ns(), read_level(), Context())]
        # A graph can outlive the window and be run again and again.
        self.backward: collections.deque[tuple[int, int, Context]] = collections.deque(maxlen=MOST_MARKS)
        self.has_graph = False
        self._inventory, self._code, self._read_level = inventory, code, read_level
        self._tensors, self._weights = Tensors(), weights
        self._open = [Context()]
        self._files: dict[str, tuple[bool, bool]] = {}

    @property
    def is_outside_models(self) -> bool:
        return len(self._open) == 1

    @property
    def latest_ns(self) -> int:
        return max(self.forward[-1].at_ns, self.backward[-1][0] if self.backward else 0)

    def entering(self, kind: Kind, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        layer = self._open[-1].layer
        if kind == "layer":
            parent, layer = layer, self._inventory.path_of(args[0], layer)
            if parent is None:
                self._inventory.model_called(layer, [*args[1:], *kwargs.values()])
        elif kind == "program":
            self._inventory.take_program(args[1] if len(args) > 1 else kwargs.get("program"))
            self._inventory.take_feed(args[2] if len(args) > 2 else kwargs.get("feed"))
        elif kind == "compiled" and layer is None:
            self._inventory.take_variables()
            self._inventory.take_inputs([*args[1:], *kwargs.values()])
        name = name.strip("_") if name.endswith("__") else name
        is_on_weights = kind == "op" and self._weights.are_all_of(name, [*args, *kwargs.values()])
        self._open.append(Context(name, layer, *self._call_site(), is_on_weights))
        self.mark()

    def left(self, result: object) -> None:
        context = self._open.pop()
        self.mark()
        if context.is_on_weights:
            self._weights.add(result)
        tensor: Any = result[0] if type(result) in (tuple, list) and result else result  # type: ignore[index]
        if type(tensor) is self._tensors.cls and self._tensors.has_graph(tensor):
            self.has_graph = True
            tensor._register_grad_hook(self._backward_hook(context))

    def mark(self) -> None:
        self.forward.append(Mark(time.time_ns(), self._read_level(), self._open[-1]))

    def _backward_hook(self, context: Context) -> Callable[[object], object]:
        """Called as the op's backward node starts, which is all that links the two. It returns None.

        It is made of built-ins, because an interrupt inside a Python hook would reach the user as an OSError.
        """
        marks = zip(iter(time.time_ns, None), iter(self._read_level, None), itertools.repeat(context), strict=False)
        return functools.partial(next, map(self.backward.append, marks))

    def _call_site(self) -> tuple[tuple[RawFrame, ...], bool]:
        stack: list[RawFrame] = []
        is_optimizer = False
        frame: FrameType | None = sys._getframe(2)
        while frame and len(stack) < _MOST_FRAMES:
            file = frame.f_code.co_filename
            if file not in self._files:
                self._files[file] = (self._code.has(file), any(part in file for part in _OPTIMIZER_FILES))
            is_users, is_optimizers = self._files[file]
            if is_users:
                stack.append((frame.f_code.co_name, file, frame.f_lineno or 0))
            is_optimizer |= is_optimizers
            frame = frame.f_back
        return tuple(reversed(stack)), is_optimizer
