"""Shows that no other thread is in the middle of writing a trace event.

Such a write waits only for locks that a running thread holds. So at an instant when every other thread sleeps, none
is inside one. Keeping the GIL brings that instant about: each Python thread finishes its op and then waits for it.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator

from paddlemem.core import files, proc
from paddlemem.core.descriptors import LIBC
from paddlemem.core.unpatched import os, time
from paddlemem.heap.gil_hold import GilHold

# OpenMP's threads spin for 0.2 s after their last work.
_LONGEST_WAIT_S = 0.5
_POLL_US = 300
_THREAD_CPU_CLOCK = 6


def can_see_threads() -> bool:
    return os.path.isdir("/proc/self/task")


@contextlib.contextmanager
def holding_other_threads() -> Iterator[Callable[[], bool]]:
    """Gives a function that waits for such an instant, and says whether one came."""
    others = [thread for thread in map(int, files.names_in("/proc/self/task")) if thread != threading.get_native_id()]
    gil_hold = GilHold("idle threads", at_least_s=_LONGEST_WAIT_S + 0.1)

    def wait_until_idle() -> bool:
        deadline = time.monotonic() + _LONGEST_WAIT_S
        while not _are_idle(others):
            if time.monotonic() > deadline:
                return False
            LIBC.usleep(_POLL_US)  # which keeps the GIL
        return True

    try:
        gil_hold.begin()
        yield wait_until_idle
    finally:
        gil_hold.end()


def _are_idle(threads: list[int]) -> bool:
    """The states are read one by one. They are of one instant if no thread has run meanwhile."""
    before = list(map(_cpu_time_ns, threads))
    return all(map(_is_idle, threads)) and before == list(map(_cpu_time_ns, threads))


def _cpu_time_ns(thread: int) -> int | None:
    try:
        return time.clock_gettime_ns(~thread << 3 | _THREAD_CPU_CLOCK)
    except OSError:
        return None


def _is_idle(thread: int) -> bool:
    state = proc.thread_state(thread)
    return state == "S" if state else _cpu_time_ns(thread) is None
