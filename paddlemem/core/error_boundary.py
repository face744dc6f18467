"""Keeps paddlemem's faults away from the user's code."""

import functools
import signal
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from paddlemem.core.errors import MemoryLimitError

P = ParamSpec("P")
T = TypeVar("T")


class ErrorBoundary:
    """Runs one part of paddlemem. The first fault turns that part off and is reported."""

    def __init__(self, part: str, report: Callable[[str, str], None]) -> None:
        self._part = part
        self._report = report
        self.is_on = True

    def run(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | None:
        if not self.is_on:
            return None
        try:
            return work(*args, **kwargs)
        except MemoryLimitError:
            raise
        except Exception as error:
            if not _was_raised_by_a_signal_handler(error):
                self.is_on = False
                self._report(f"{self._part}_failed", f"{type(error).__name__}: {error}"[:300])
                return None
            raise


def _was_raised_by_a_signal_handler(error: Exception) -> bool:
    """A handler runs in whatever code it interrupts. What it raises, such as a timeout, belongs to the user."""
    codes = {_code_of(signal.getsignal(number)) for number in signal.valid_signals()}
    traceback = error.__traceback__
    while traceback and traceback.tb_frame.f_code not in codes:
        traceback = traceback.tb_next
    return traceback is not None


def _code_of(handler: object) -> object:
    while isinstance(handler, functools.partial):
        handler = handler.func
    return getattr(handler, "__code__", None) or getattr(type(handler).__call__, "__code__", None)
