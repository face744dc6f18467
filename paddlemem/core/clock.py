"""The clock that the probe and the monitor schedule their work by."""

import threading
from collections.abc import Callable

from paddlemem.core.unpatched import time


class Clock:
    """Seconds since the start of a run, the same in all of its processes. `RunFolder.clock` is one.

    Limits on how long the user's code may be held up, and costs in processor time, use the `time` module directly.
    """

    def __init__(self, origin_s: float, monotonic: Callable[[], float] = time.monotonic) -> None:
        # The per-step hooks subtract these themselves, since they may call no Python code.
        self.origin_s, self.monotonic = origin_s, monotonic

    def now_s(self) -> float:
        return self.monotonic() - self.origin_s

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def wait(self, event: threading.Event, seconds: float) -> bool:
        """Sleeps unless the event is set meanwhile. Returns whether it was."""
        return event.wait(seconds)
