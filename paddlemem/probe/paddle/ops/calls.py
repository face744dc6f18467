"""Patches Paddle's layers, ops and programs for the length of a window, so that their calls can be marked.

A compiler must never meet these patches: SOT would fall back to eager for good. They are lifted while one is at work.
"""

import functools
import importlib
import sys
from collections.abc import Callable, Iterator
from types import BuiltinFunctionType, FunctionType
from typing import Any, Literal, Protocol

from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.core.unpatched import get_ident
from paddlemem.probe.patches import Patches

Kind = Literal["layer", "op", "compiled", "program"]

_OPERATORS = ("add", "sub", "mul", "truediv", "pow", "matmul")
_TENSOR_METHODS = {
    "_getitem_dygraph",
    "clone",
    "detach",
    "__neg__",
    *(f"__{r}{op}__" for op in _OPERATORS for r in ("", "r")),
}
# Putting thousands of patches back after each compiled call would take longer than the step.
_MOST_LIFTS_WITH_OPS = 16
_NATIVE_METHOD_TYPES = ("method_descriptor", "instancemethod")


class Listener(Protocol):
    def entering(self, kind: Kind, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool: ...
    def left(self, result: object) -> None: ...
    def profiler_wanted(self) -> None: ...


class Calls:
    def __init__(self, paddle: Any, listener: Listener, boundary: ErrorBoundary) -> None:
        self._paddle, self._listener, self._boundary = paddle, listener, boundary
        self._compiler = importlib.import_module("paddle.jit.dy2static.program_translator")
        self._patches = Patches()
        self._wanted: list[tuple[Any, str, Callable[[Any], object]]] = []
        self._thread: int | None = None
        self._model_patches = self._wanted
        self._compilers_at_work = self._lifts = 0

    def watch_models(self) -> None:
        """Only calls of this thread are told."""
        paddle, self._thread = self._paddle, get_ident()
        self._want(
            (paddle.nn.Layer, "__call__", self._marking("layer", "")),
            (paddle.static.Executor, "run", self._marking("program", "Executor.run")),
            (self._compiler.StaticFunction, "__call__", self._marking_compiled),
            (self._compiler.ProgramCache, "_build_once", self._lifting),
            (paddle.profiler.Profiler, "__init__", self._yielding_to_profiler),
        )
        self._model_patches, self._lifts = self._wanted, 0

    def watch_ops(self, with_public_names: bool) -> None:
        """Some ops are bound in `paddle` itself. A module that is imported meanwhile would keep such a patch."""
        self._want(*((owner, name, self._marking("op", name)) for owner, name in self._ops(with_public_names)))

    def remove(self) -> None:
        self._thread, self._wanted, self._model_patches = None, [], []
        self._patches.undo()

    def _want(self, *wanted: tuple[Any, str, Callable[[Any], object]]) -> None:
        self._wanted = [*self._wanted, *wanted]
        self._apply()

    def _apply(self) -> None:
        if not self._compilers_at_work:
            for owner, name, make in self._wanted:
                self._patches.replace(owner, name, make)

    def _ops(self, with_public_names: bool) -> Iterator[tuple[Any, str]]:
        paddle = self._paddle
        ops = {name for name, value in vars(paddle._C_ops).items() if type(value) is BuiltinFunctionType}
        public = (paddle, paddle.tensor, paddle.nn.functional) if with_public_names else ()
        for module in filter(None, (paddle._C_ops, sys.modules.get("paddle._legacy_C_ops"), *public)):
            for name, value in list(vars(module).items()):
                if type(value) is BuiltinFunctionType and (name in ops or module not in public):
                    yield module, name
        if with_public_names:
            yield paddle, "to_tensor"  # no op, but the way by which most data reaches a device
        for name, value in list(vars(paddle.Tensor).items()):
            if type(value).__name__ in _NATIVE_METHOD_TYPES and (name in ops or name in _TENSOR_METHODS):
                yield paddle.Tensor, name

    def _marking(self, kind: Kind, name: str) -> Callable[[Any], Any]:
        boundary, listener = self._boundary, self._listener

        def make(original: Any) -> Any:
            def paddlemem_hook(*args: Any, **kwargs: Any) -> Any:
                __tracebackhide__ = True
                if get_ident() != self._thread or not boundary.run(listener.entering, kind, name, args, kwargs):
                    return original(*args, **kwargs)
                result = None
                try:
                    result = original(*args, **kwargs)
                except BaseException as error:
                    # Most mistakes show in the first step, and their tracebacks should not be full of this frame.
                    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
                    raise
                finally:
                    boundary.run(listener.left, result)
                return result

            return functools.wraps(original)(paddlemem_hook) if type(original) is FunctionType else paddlemem_hook

        return make

    def _marking_compiled(self, original: Any) -> Any:
        return self._marking("compiled", "to_static")(self._lifting(original))

    def _lifting(self, original: Any) -> Any:
        @functools.wraps(original)
        def paddlemem_hook(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            self._compilers_at_work += 1
            self._lifts += 1
            if self._lifts > _MOST_LIFTS_WITH_OPS:
                self._wanted = self._model_patches
            try:
                self._patches.undo()
                return original(*args, **kwargs)
            finally:
                self._compilers_at_work -= 1
                self._boundary.run(self._apply)

        return paddlemem_hook

    def _yielding_to_profiler(self, original: Any) -> Any:
        @functools.wraps(original)
        def paddlemem_hook(*args: Any, **kwargs: Any) -> Any:
            self._listener.profiler_wanted()
            return original(*args, **kwargs)

        return paddlemem_hook
