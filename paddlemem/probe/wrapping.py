"""Wraps one of Paddle's functions, out of sight of its SOT compiler. Checked on Paddle 2.6.2 and 3.3.1."""

import functools
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from paddlemem.errors import MemoryLimitError
from paddlemem.probe import tally as tally_module
from paddlemem.probe.guard import Guard
from paddlemem.probe.patches import Patches
from paddlemem.probe.stopwatch import Stopwatch
from paddlemem.probe.tally import Tally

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
        self, paddle: Any, patches: Patches, guard: Guard, stopwatch: Stopwatch, tally: Tally, origin_s: float
    ) -> None:
        """`origin_s` is the run's start on the monotonic clock."""
        self._patches, self._guard, self._stopwatch, self._origin_s = patches, guard, stopwatch, origin_s
        self._tally, self._nesting = tally, _Nesting()
        patches.when_imported("paddle.jit.sot.psdb", _learn_of_sot)
        self._set_translator = paddle.base.core.set_eval_frame
        paddle.base.core.eval_frame_skip_file_prefix((__file__, tally_module.__file__))

    def wrap(
        self,
        owner: Any,
        name: str,
        after: Callable[[Call], object],
        before: Callable[[], object] | None = None,
        shortcut: Shortcut | None = None,
    ) -> None:
        """`shortcut` stands in for `before` and `after` while the loop is routine."""
        original = getattr(owner, name)
        self._patches.replace(owner, name, lambda _: self._hook(original, after, before, shortcut))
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
        nesting, guard, tally, origin_s, monotonic = (
            self._nesting,
            self._guard,
            self._tally,
            self._origin_s,
            time.monotonic,
        )

        @functools.wraps(original)
        def paddlemem_hook(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            if _is_simulated() or nesting.inside or not guard.is_on:
                return original(*args, **kwargs)
            return paddlemem_call(args, kwargs)

        # Apart from the hook, since SOT gives up on a function that has a `try`.
        def paddlemem_call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            __tracebackhide__ = True
            started_s = monotonic() - origin_s
            quickly = shortcut if started_s < tally.routine_until_s else None
            if before and (tally.watches_forward or not quickly):
                self._untranslated(before)
                started_s = monotonic() - origin_s
            try:
                nesting.inside = True
                result = original(*args, **kwargs)
            finally:
                nesting.inside = False
            if quickly and tally.routine_until_s and quickly(args, started_s, monotonic() - origin_s):
                return result
            tally.routine_until_s = 0.0
            try:
                self._untranslated(after, (args, kwargs, result, started_s))
            except MemoryLimitError as error:
                raise error.with_traceback(None) from None  # without a dozen frames of ours
            return result

        return paddlemem_hook

    def _untranslated(self, work: Callable[..., object], call: tuple[Any, ...] | None = None) -> None:
        stopwatch = self._stopwatch
        entered = time.monotonic() - stopwatch.past_pauses_s
        translator = self._set_translator(None)
        try:
            self._guard.run(work, Call._make(call)) if call else self._guard.run(work)
        finally:
            stopwatch.hooks_s += max(time.monotonic() - stopwatch.past_pauses_s - entered, 0.0)
            if translator is not None:
                self._set_translator(translator)
