"""paddlemem's own threads in the user's process, and the signals that are meant for the user's."""

import contextlib
import signal
import threading
from _queue import SimpleQueue  # gevent replaces that of `queue`
from collections.abc import Callable, Iterator
from typing import Any

from paddlemem.core.unpatched import allocate_lock, get_ident, os, start_new_thread, time

# Longer than any one piece of our work. What outlasts it is left to finish by itself.
_LONGEST_JOIN_S = 10.0
# A thread that blocks these is killed by them with no handler run.
_FAULTS = {getattr(signal, name, None) for name in ("SIGSEGV", "SIGFPE", "SIGABRT", "SIGBUS", "SIGILL")}
_PROGRAMS_SIGNALS = signal.valid_signals() - _FAULTS

running: dict[int, "OwnThread"] = {}


class OwnThread(threading.Thread):
    """A thread that `threading` does not list or hook, and that takes none of the program's signals."""

    def __init__(self, name: str, work: Callable[[], object]) -> None:
        super().__init__(name=f"paddlemem-{name}", daemon=True)
        self._work, self._pid, self._is_running = work, os.getpid(), allocate_lock()

    def start(self) -> None:
        threading._DummyThread.__new__ = _ours_or_a_dummy  # type: ignore[method-assign]
        # It inherits the mask, so there is no moment at which it could take one.
        with _signals_blocked():
            self._is_running.acquire()
            try:
                start_new_thread(self._main, ())
            except RuntimeError:
                self._is_running.release()
                raise

    def is_alive(self) -> bool:
        return self._is_running.locked() and self._pid == os.getpid()

    def join(self, timeout: float | None = _LONGEST_JOIN_S) -> None:
        if self.is_alive() and self._is_running.acquire(timeout=timeout or _LONGEST_JOIN_S):
            self._is_running.release()

    def processor_s(self) -> float:
        """While it is running, and where the system tells."""
        with contextlib.suppress(OSError):
            return time.clock_gettime(self._clock) if self._clock else 0.0
        return 0.0

    def _main(self) -> None:
        self._ident = get_ident()
        self._clock = time.pthread_getcpuclockid(self._ident) if hasattr(time, "pthread_getcpuclockid") else None
        running[self._ident] = self
        try:
            self._work()
        finally:
            del running[self._ident]
            self._is_running.release()


class Flag(threading.Event):
    """An event that is set once. It makes no new lock at each wait, which under gevent would be one of gevent's."""

    def __init__(self) -> None:
        self._is_set, self._lock = False, allocate_lock()
        self._lock.acquire()

    def is_set(self) -> bool:
        return self._is_set

    def set(self) -> None:
        self._is_set = True
        with contextlib.suppress(RuntimeError):
            self._lock.release()

    def wait(self, timeout: float | None = None) -> bool:
        return self._is_set or self._lock.acquire(timeout=-1 if timeout is None else timeout)


def _ours_or_a_dummy(cls: type) -> Any:
    """`current_thread()`, as in logging, makes a dummy for a thread that it does not know, and lists that for good."""
    return running.get(get_ident()) or object.__new__(cls)


@contextlib.contextmanager
def _signals_blocked() -> Iterator[None]:
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, _PROGRAMS_SIGNALS)
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


@contextlib.contextmanager
def deferring_interrupts() -> Iterator[None]:
    """For a change to many of Paddle's functions, which must not be left half made."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    caught: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if caught:
            raise KeyboardInterrupt


class HelperThread:
    """memray cuts the outer frames from stacks, and hangs after an interrupt, when the user's thread switches it."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], object], threading.Lock] | None] = SimpleQueue()
        self._thread, self._is_stopped = OwnThread("tracker", self._serve), False
        self._thread.start()

    def is_current(self) -> bool:
        return get_ident() == self._thread.ident

    def run(self, job: Callable[[], object]) -> None:
        """Waits for the job. If the wait is interrupted, the job still finishes."""
        done = allocate_lock()
        done.acquire()
        self._jobs.put((job, done))
        if self._thread.is_alive() and not self._is_stopped:
            done.acquire(timeout=_LONGEST_JOIN_S)

    def stop(self) -> None:
        self._is_stopped = True
        self._jobs.put(None)
        self._thread.join()

    def _serve(self) -> None:
        for job, done in iter(self._jobs.get, None):
            job()
            done.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=running.clear)
