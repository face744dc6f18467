"""Starts and stops memray without crashing or hanging the process. docs/method.md lists the hazards."""

import contextlib
import os
import queue
import signal
import threading
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Held while memray starts or stops, and by whatever must not overlap that: a fork, a walk over loaded libraries.
switch_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=switch_lock.acquire, after_in_parent=switch_lock.release, after_in_child=switch_lock.release
    )

# The resolution at which an allocation can be placed in time.
_SNAPSHOT_INTERVAL_MS = 5


def leave_signals_to_other_threads() -> None:
    """An interrupt must wake the user's thread, and a file-size limit must fail our write, not kill the process."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGALRM, signal.SIGXFSZ})


class HelperThread:
    """memray cuts the outer frames from stacks, and is wedged by an interrupt, when the user's thread switches it."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Callable[[], object], threading.Lock] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="paddlemem-tracker", daemon=True)
        self._thread.start()

    def is_current(self) -> bool:
        return threading.get_ident() == self._thread.ident

    def run(self, job: Callable[[], object]) -> None:
        """Waits for the job. If the wait is interrupted, the job still finishes."""
        done = threading.Lock()
        done.acquire()
        self._jobs.put((job, done))
        while self._thread.is_alive() and not done.acquire(timeout=0.1):
            pass

    def stop(self) -> None:
        self._jobs.put(None)
        self._thread.join()

    def _serve(self) -> None:
        leave_signals_to_other_threads()
        for job, done in iter(self._jobs.get, None):
            job()
            done.release()


class Tracker:
    """Raises ImportError where there is no memray."""

    def __init__(self) -> None:
        import memray

        self._tracker_class, self._destination_class = memray.Tracker, memray.FileDestination
        self._active: Any = None

    def start(self, capture: Path) -> None:
        with switch_lock:
            tracker = self._tracker_class(
                destination=self._destination_class(capture, overwrite=True, compress_on_exit=False),
                memory_interval_ms=_SNAPSHOT_INTERVAL_MS,
                # Stopping tracemalloc while memray wraps Python's allocators segfaults.
                trace_python_allocators=not tracemalloc.is_tracing(),
            )
            try:
                tracker.__enter__()
            except (RuntimeError, OSError) as error:
                # A failed start leaves `threading` patched. But an exit would also stop the user's own tracker.
                if "No more than one Tracker" not in str(error):
                    with contextlib.suppress(RuntimeError, AttributeError):
                        tracker.__exit__(None, None, None)
                raise
            self._active = tracker

    def stop(self) -> None:
        with switch_lock:
            tracker, self._active = self._active, None
            if tracker:
                tracker.__exit__(None, None, None)
