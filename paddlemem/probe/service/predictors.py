"""Follows what Paddle's Predictors keep, which no heap snapshot can see."""

import functools
import math
import sys
import weakref
from collections.abc import Callable
from typing import Any

from paddlemem.core.run.records import PredictorUse


class Predictors:
    def __init__(self) -> None:
        self.read_allocated: Callable[[], int | None] = lambda: None
        self._seen: weakref.WeakSet[Any] = weakref.WeakSet()
        self._largest_inputs: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self._count = self._buffer_bytes = 0
        self._allocated_bytes: int | None = None  # after the last run
        self._lowest_bytes = sys.maxsize
        self._written = (0, 0)

    @property
    def living(self) -> int:
        return len(self._seen)

    def ran(self, predictor: Any) -> None:
        """A rise is put down to buffers only if the input was a new largest, so a leak at a fixed shape is not."""
        is_new = predictor not in self._seen
        if is_new:
            self._seen.add(predictor)
            self._count += 1
        before, self._allocated_bytes = self._allocated_bytes, (now := self.read_allocated())
        if now is None:
            return
        if before is not None and now > before:
            size, largest = _input_size(predictor), self._largest_inputs.get(predictor, 0)
            if size > largest:
                self._largest_inputs[predictor] = size
                self._buffer_bytes += 0 if is_new else now - before
        # Paddle frees a run's intermediate tensors on another thread, so a rise can include some that soon go.
        self._lowest_bytes = min(self._lowest_bytes, now)
        self._buffer_bytes = min(self._buffer_bytes, now - self._lowest_bytes)

    def news(self, at_s: float) -> PredictorUse | None:
        written, self._written = self._written, (self._count, self._buffer_bytes)
        return PredictorUse(at_s, *self._written) if self._written != written else None


def outside_paddles_python(run: Callable[..., Any]) -> Callable[..., Any]:
    """A heap snapshot waits for threads whose innermost frame is a hook of Paddle's. It need not for a Predictor."""

    @functools.wraps(run)
    def paddlemem_call(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        return run(*args, **kwargs)

    return paddlemem_call


def _input_size(predictor: Any) -> int:
    return sum(math.prod(predictor.get_input_handle(name).shape()) for name in predictor.get_input_names())
