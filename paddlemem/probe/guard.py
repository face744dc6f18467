"""Keeps paddlemem's faults away from the user's code."""

import signal
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from paddlemem.errors import MemoryLimitError

P = ParamSpec("P")
T = TypeVar("T")


class Guard:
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
    handlers = (signal.getsignal(number) for number in signal.valid_signals())
    codes = {getattr(handler, "__code__", None) for handler in handlers}
    traceback = error.__traceback__
    while traceback and traceback.tb_frame.f_code not in codes:
        traceback = traceback.tb_next
    return traceback is not None
