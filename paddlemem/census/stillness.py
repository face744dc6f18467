"""Keeps other threads still, since they could not free, resize or close what a census holds."""

import sys
import threading
import time

_SHORTEST_HOLD_S = 0.1
# The user's interval, as each hold under way found it. One that begins within another must not restore that one's.
_usual_intervals_s: dict["Stillness", float] = {}


class Stillness:
    """Keeps the GIL by raising the switch interval, which is as near to a lock as Python has.

    If the GIL is lost all the same, this thread may wait that long for it, so the hold is no longer than needed.
    """

    def __init__(self, hold_s: float) -> None:
        self._hold_s = max(hold_s, _SHORTEST_HOLD_S)

    def begin(self) -> None:
        time.sleep(0)
        usual_s = _usual_intervals_s[self] = min([sys.getswitchinterval(), *_usual_intervals_s.values()])
        sys.setswitchinterval(self._hold_s)
        # A thread that is still waiting asks for its turn after the usual interval. Let that be before the census.
        others = threading.active_count() > 1
        until = time.monotonic() + (min(1.2 * usual_s, _SHORTEST_HOLD_S) if others else 0)
        while time.monotonic() < until:
            pass

    def end(self) -> None:
        if self in _usual_intervals_s:
            sys.setswitchinterval(_usual_intervals_s[self])
            del _usual_intervals_s[self]
        time.sleep(0)  # wakes a waiting thread, which would otherwise sit out the long interval
