"""Shows that no other thread is in the middle of writing a trace event.

Such a write waits only for locks that a running thread holds. So at an instant when every other thread sleeps, none
is inside one. Keeping the GIL brings that instant about: each Python thread finishes its op and then waits for it.
"""

import contextlib
import ctypes
import os
import threading
import time
from collections.abc import Callable, Iterator

from paddlemem.census.stillness import Stillness

# OpenMP's threads spin for 0.2 s after their last work.
_LONGEST_WAIT_S = 0.5
_NAP_US = 300
_THREAD_CPU_CLOCK = 6
_STAT_BYTES = 128


def can_see_threads() -> bool:
    return os.path.isdir("/proc/self/task")


@contextlib.contextmanager
def holding_other_threads() -> Iterator[Callable[[], bool]]:
    """Gives a function that waits for such an instant, and says whether one came."""
    # Unlike Python's own file and sleep functions, calls through PyDLL keep the GIL.
    libc = ctypes.PyDLL(None)
    others = [thread for thread in map(int, os.listdir("/proc/self/task")) if thread != threading.get_native_id()]
    stillness = Stillness(_LONGEST_WAIT_S + 0.1)

    def wait_until_asleep() -> bool:
        deadline = time.monotonic() + _LONGEST_WAIT_S
        while not _are_asleep(libc, others):
            if time.monotonic() > deadline:
                return False
            libc.usleep(_NAP_US)
        return True

    try:
        stillness.begin()
        yield wait_until_asleep
    finally:
        stillness.end()


def _are_asleep(libc: ctypes.PyDLL, threads: list[int]) -> bool:
    """The states are read one by one. They are of one instant if no thread has run meanwhile."""
    before = list(map(_cpu_time_ns, threads))
    return all(_is_asleep(libc, thread) for thread in threads) and before == list(map(_cpu_time_ns, threads))


def _cpu_time_ns(thread: int) -> int | None:
    try:
        return time.clock_gettime_ns(~thread << 3 | _THREAD_CPU_CLOCK)
    except OSError:
        return None


def _is_asleep(libc: ctypes.PyDLL, thread: int) -> bool:
    descriptor = libc.open(b"/proc/self/task/%d/stat" % thread, os.O_RDONLY | os.O_CLOEXEC)
    if descriptor < 0:
        return _cpu_time_ns(thread) is None  # it has ended
    stat = ctypes.create_string_buffer(_STAT_BYTES)
    libc.read(descriptor, stat, _STAT_BYTES - 1)
    libc.close(descriptor)
    return stat.value.rpartition(b") ")[2][:1] == b"S"
