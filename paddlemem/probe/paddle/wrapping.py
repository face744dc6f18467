"""Wraps one of Paddle's functions, out of sight of its SOT compiler. Checked on Paddle 2.6.2 and 3.3.1."""

import functools
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from paddlemem.core.clock import Clock
from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.core.errors import MemoryLimitError
from paddlemem.probe.paddle import step_counter as step_counter_module
from paddlemem.probe.paddle.step_counter import StepCounter
from paddlemem.probe.patches import Patches
from paddlemem.probe.stopwatch import Stopwatch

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


Shortcut = Callable[[tuple[Any, ...], float, float], bool]


class _Nesting(threading.local):
    # Only the outermost call counts: `minimize` calls `step`, and `jit.save` calls `eval` and `Executor.run`.
    inside = False


class Wrapper:
    """SOT simulates the bytecode of what compiled code calls, and translates each frame that then really runs.

    So a hook is the bare original in a simulation, its own frame is skipped, and SOT is off while paddlemem works.
    """

    def __init__(
        self,
        paddle: Any,
        patches: Patches,
        boundary: ErrorBoundary,
        stopwatch: Stopwatch,
        step_counter: StepCounter,
        clock: Clock,
    ) -> None:
        self._patches, self._boundary, self._stopwatch, self._clock = patches, boundary, stopwatch, clock
        self._step_counter, self._nesting = step_counter, _Nesting()
        patches.when_imported("paddle.jit.sot.psdb", _learn_of_sot)
        self._set_translator = paddle.base.core.set_eval_frame
        paddle.base.core.eval_frame_skip_file_prefix((__file__, step_counter_module.__file__))

    def wrap(
        self,
        owner: Any,
        name: str,
        after: Callable[[Call], object],
        before: Callable[[], object] | None = None,
        shortcut: Shortcut | None = None,
        through: Callable[[Any], Any] = lambda original: original,
    ) -> None:
        """`shortcut` stands in for `before` and `after` while the loop is routine. `through` wraps the original."""
        original = getattr(owner, name)
        self._patches.replace(owner, name, lambda _: self._hook(through(original), after, before, shortcut))
        # Pickle looks a function up in the module that defines it.
        home = sys.modules.get(getattr(original, "__module__", ""))
        if getattr(home, name, None) is original:
            self._patches.replace(home, name, lambda _: getattr(owner, name))

    def _hook(
        self,
        original: Any,
        after: Callable[[Call], object],
        before: Callable[[], object] | None,
        shortcut: Shortcut | None,
    ) -> object:
        nesting, boundary, step_counter = self._nesting, self._boundary, self._step_counter
        monotonic, origin_s = self._clock.monotonic, self._clock.origin_s

        @functools.wraps(original)
        def paddlemem_hook(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            if _is_simulated() or nesting.inside or not boundary.is_on:
                return original(*args, **kwargs)
            return paddlemem_call(args, kwargs)

        # Apart from the hook, since SOT gives up on a function that has a `try`.
        def paddlemem_call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            __tracebackhide__ = True
            started_s = monotonic() - origin_s
            quickly = shortcut if started_s < step_counter.routine_until_s else None
            if before and (step_counter.watches_forward or not quickly):
                self._untranslated(before)
                started_s = monotonic() - origin_s
            try:
                nesting.inside = True
                result = original(*args, **kwargs)
            finally:
                nesting.inside = False
            if quickly and step_counter.routine_until_s and quickly(args, started_s, monotonic() - origin_s):
                return result
            step_counter.routine_until_s = 0.0
            try:
                self._untranslated(after, (args, kwargs, result, started_s))
            except MemoryLimitError as error:
                raise error.with_traceback(None) from None  # without a dozen frames of ours
            return result

        return paddlemem_hook

    def _untranslated(self, work: Callable[..., object], call: tuple[Any, ...] | None = None) -> None:
        stopwatch, monotonic = self._stopwatch, self._clock.monotonic
        entered = monotonic() - stopwatch.past_pauses_s
        translator = self._set_translator(None)
        try:
            self._boundary.run(work, Call._make(call)) if call else self._boundary.run(work)
        finally:
            stopwatch.hooks_s += max(monotonic() - stopwatch.past_pauses_s - entered, 0.0)
            if translator is not None:
                self._set_translator(translator)
