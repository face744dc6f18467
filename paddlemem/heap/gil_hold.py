"""Keeps other threads and the garbage collector from running while the user's objects are held."""

import _thread
import collections
import gc
import sys
from functools import partial
from operator import methodcaller
from typing import Any

from paddlemem.core.descriptors import LIBC
from paddlemem.core.unpatched import os, time

# Several times the longest work that is done in one.
_HOLD_S = 5.0
# Where a busy thread may yet ask for the GIL, it keeps it for as long as the hold is, which is then fitted to the work.
_SHORTEST_HOLD_S, _MARGIN = 0.1, 3
_LONGEST_HAND_OVER_S, _HAND_OVERS = 0.1, 5
_recent_s = collections.defaultdict[str, collections.deque[float]](lambda: collections.deque(maxlen=8))
# The user's switch interval and collection threshold, as each hold under way found them.
_usual: dict["GilHold", tuple[float, int]] = {}

try:
    from resource import RUSAGE_THREAD, getrusage

    _usage: Any = LIBC and partial(getrusage, RUSAGE_THREAD)
except ImportError:  # not Linux
    _usage = None


class GilHold:
    """Keeps the GIL by raising the switch interval, which is as near to a lock as Python has.

    Nothing within one may give up the GIL, as Python's own file functions do: it could take that long to get it back.
    A collection would move held garbage to the oldest generation, where it stays, and a finalizer may give up the GIL.
    """

    def __init__(self, work: str, first_s: float = 0.0, at_least_s: float = 0.0) -> None:
        """`first_s` is how long such work may take, until some has been timed."""
        self._recent_s, self._first_s = _recent_s[work], first_s
        self._at_least_s = max(at_least_s, _SHORTEST_HOLD_S)
        self._began_s: float | None = None

    def begin(self) -> None:
        # One that begins within another must not restore that one's settings.
        usual_s, _ = _usual[self] = next(iter([*_usual.values(), (sys.getswitchinterval(), gc.get_threshold()[0])]))
        gc.set_threshold(0)
        if not _thread._count():  # which has those that `threading` does not list
            sys.setswitchinterval(_HOLD_S)
        elif not (_usage and any(_take_unasked(usual_s) for _ in range(_HAND_OVERS))):
            expected_s = max(self._recent_s, default=self._first_s)
            _take_unsure(usual_s, min(max(_MARGIN * expected_s, self._at_least_s), _HOLD_S))
        self._began_s = time.monotonic()

    def end(self) -> None:
        if self._began_s is not None:
            self._recent_s.append(time.monotonic() - self._began_s)
        if self in _usual:
            interval_s, threshold = _usual[self]
            sys.setswitchinterval(interval_s)
            gc.set_threshold(gc.get_threshold()[0] or threshold)
            del _usual[self]
        time.sleep(0)  # wakes a waiting thread, which would otherwise sit out the long interval


def _take_unasked(usual_s: float) -> bool:
    """True if each waiting thread now waits for the long interval.

    One that began to wait earlier asks for the GIL after the usual interval. That must be answered while the interval
    is short again, or the GIL would not come back. So all this is one call into C, with one chance to switch threads.
    """
    short, long = partial(sys.setswitchinterval, usual_s), partial(sys.setswitchinterval, _HOLD_S)
    wait = partial(LIBC.usleep, round(1e6 * _hand_over_s(usual_s)))
    calls: list[Any] = [short, partial(time.sleep, 0), long, wait, _usage, short, lambda: None, long, _usage]
    _, _, _, was_cut_short, before, _, _, _, after = list(map(methodcaller("__call__"), calls))
    return bool(not was_cut_short and before.ru_nvcsw == after.ru_nvcsw)


def _take_unsure(usual_s: float, hold_s: float) -> None:
    sys.setswitchinterval(usual_s)
    time.sleep(0)
    sys.setswitchinterval(hold_s)
    until = time.monotonic() + _hand_over_s(usual_s)
    while time.monotonic() < until:
        pass


def _hand_over_s(usual_s: float) -> float:
    return min(1.2 * usual_s + 0.0002, _LONGEST_HAND_OVER_S)


def _end_all() -> None:
    """The threads that would have ended them are not in a forked process."""
    for hold in list(_usual):
        hold.end()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_end_all)
