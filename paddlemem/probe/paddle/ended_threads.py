"""Paddle 2 keeps its counters by thread, and forgets a thread's count when the thread ends.

A loader's thread makes batches that another frees, so the device's counter would fall by an epoch's bytes each epoch.
So a thread that Python has finished with waits, before its native destructors run, until the counters can be read on
both sides of its end with no other thread moving.
"""

import ctypes
import functools
import signal
import threading
from collections.abc import Callable
from typing import Any

from paddlemem.core import proc
from paddlemem.core.descriptors import LIBC
from paddlemem.core.unpatched import os, time
from paddlemem.probe.paddle.ops.idle_threads import holding_other_threads
from paddlemem.probe.patches import Patches

_AT_THREAD_EXIT = "__cxa_thread_atexit_impl"
_SEMAPHORE_BYTES = 64
_MOST_WAITING = 64
_INTERVAL_S, _BUSY_INTERVAL_S, _LONGEST_END_S, _POLL_US = 2.0, 60.0, 0.2, 200

Counters = dict[tuple[str, int], int]  # by name and device


class EndedThreads:
    def __init__(self, read: Callable[[], Counters]) -> None:
        self.forgotten: Counters = {}  # replaced, never changed
        self._read, self._pid = read, os.getpid()
        self._waiting: list[tuple[int, ctypes.c_void_p]] = []
        self._is_on, self._next_s = False, 0.0

    def install(self, patches: Patches) -> None:
        if hasattr(LIBC, _AT_THREAD_EXIT):
            self._is_on, LIBC.calloc.restype = True, ctypes.c_void_p
            patches.replace(threading.Thread, "_bootstrap_inner", self._waiting_at_the_end)

    def count_if_due(self, now_s: float) -> None:
        if not self._waiting or now_s < self._next_s:
            return
        self._next_s = now_s + _INTERVAL_S
        with holding_other_threads() as wait_until_idle:
            # The counters are right for as long as the threads wait, so a busy moment is passed over if it can be.
            if not wait_until_idle() and 2 * len(self._waiting) < _MOST_WAITING:
                self._next_s = now_s + _BUSY_INTERVAL_S
                return
            before, threads, until = self._read(), self._let_go(), time.monotonic() + _LONGEST_END_S
            while any(map(proc.thread_state, threads)) and time.monotonic() < until:
                LIBC.usleep(_POLL_US)
            after = self._read()
            self.forgotten = {key: self.forgotten.get(key, 0) + before[key] - after[key] for key in before}

    def stop(self) -> None:
        self._is_on = False
        self._let_go()

    def _let_go(self) -> list[int]:
        threads = []
        while self._waiting:
            thread, semaphore = self._waiting.pop()
            LIBC.sem_post(semaphore)
            threads.append(thread)
        return threads

    def _waiting_at_the_end(self, original: Callable[[Any], None]) -> object:
        @functools.wraps(original)
        def paddlemem_hook(thread: Any) -> None:
            try:
                original(thread)
            finally:
                if self._is_on and os.getpid() == self._pid and len(self._waiting) < _MOST_WAITING and self._read():
                    self._wait_at_exit()

        return paddlemem_hook

    def _wait_at_exit(self) -> None:
        """Destructors run last in, first out, so this one runs before Paddle's."""
        # Never freed, since nothing tells when the wait has let go of it.
        semaphore = ctypes.c_void_p(LIBC.calloc(1, _SEMAPHORE_BYTES))
        if semaphore and not LIBC.sem_init(semaphore, 0, 0):
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # one would end the wait
            LIBC[_AT_THREAD_EXIT](LIBC.sem_wait, semaphore, LIBC.sem_wait)
            self._waiting.append((threading.get_native_id(), semaphore))
            if not self._is_on:
                self._let_go()
