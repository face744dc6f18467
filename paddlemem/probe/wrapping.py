"""Wraps one of Paddle's functions, out of sight of its SOT compiler. Checked on Paddle 2.6.2 and 3.3.1."""

import functools
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from paddlemem.errors import MemoryLimitError
from paddlemem.probe.guard import Guard
from paddlemem.probe.patches import Patches

# SOT answers True to one function of its own, which is False when really called. Paddle imports SOT on first use.
_is_simulated: Callable[[], bool] = bool


def _learn_of_sot(psdb: Any) -> None:
    global _is_simulated
    _is_simulated = psdb.in_sot


class Call(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Any
    started_s: float


class _Nesting(threading.local):
    # Only the outermost call counts: `minimize` calls `step`, and `jit.save` calls `eval` and `Executor.run`.
    inside = False


class Wrapper:
    """SOT simulates the bytecode of what compiled code calls, and translates each frame that then really runs.

    So a hook is the bare original in a simulation, its own frame is skipped, and SOT is off while paddlemem works.
    """

    def __init__(self, paddle: Any, patches: Patches, guard: Guard, now_s: Callable[[], float]) -> None:
        self._patches, self._guard, self._now_s = patches, guard, now_s
        self._nesting = _Nesting()
        patches.when_imported("paddle.jit.sot.psdb", _learn_of_sot)
        self._set_translator = paddle.base.core.set_eval_frame
        paddle.base.core.eval_frame_skip_file_prefix((__file__,))

    def wrap(
        self, owner: Any, name: str, after: Callable[[Call], object], before: Callable[[], object] | None = None
    ) -> None:
        original = getattr(owner, name)
        self._patches.replace(owner, name, lambda _: self._hook(original, after, before))
        # Pickle looks a function up in the module that defines it.
        home = sys.modules.get(getattr(original, "__module__", ""))
        if getattr(home, name, None) is original:
            self._patches.replace(home, name, lambda _: getattr(owner, name))

    def _hook(self, original: Any, after: Callable[[Call], object], before: Callable[[], object] | None) -> object:
        nesting, guard = self._nesting, self._guard

        @functools.wraps(original)
        def paddlemem_hook(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            if _is_simulated() or nesting.inside or not guard.is_on:
                return original(*args, **kwargs)
            return paddlemem_call(args, kwargs)

        # Apart from the hook, since SOT gives up on a function that has a `try`.
        def paddlemem_call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            __tracebackhide__ = True
            started_s = self._untranslated(self._begin, before)
            try:
                nesting.inside = True
                result = original(*args, **kwargs)
            finally:
                nesting.inside = False
            try:
                self._untranslated(lambda: guard.run(after, Call(args, kwargs, result, started_s)))
            except MemoryLimitError as error:
                raise error.with_traceback(None) from None  # without a dozen frames of ours
            return result

        return paddlemem_hook

    def _begin(self, before: Callable[[], object] | None) -> float:
        if before:
            self._guard.run(before)
        return self._now_s()

    def _untranslated(self, work: Callable[..., Any], *args: object) -> Any:
        translator = self._set_translator(None)
        try:
            return work(*args)
        finally:
            if translator is not None:
                self._set_translator(translator)
