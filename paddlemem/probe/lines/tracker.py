"""Starts and stops memray without crashing or hanging the process. docs/method.md lists the hazards."""

import contextlib
import os
import sys
import threading
import tracemalloc
from pathlib import Path

from memray import FileDestination, Tracker

# The resolution at which an allocation can be placed in time.
_SNAPSHOT_INTERVAL_MS = 5

# Held while memray starts or stops, and by whatever must not overlap that: a fork, a walk over loaded libraries.
switch_lock = threading.RLock()
_active: list[Tracker] = []


def start(capture: Path, with_native_frames: bool) -> None:
    with switch_lock:
        tracker = Tracker(
            destination=FileDestination(capture, overwrite=True, compress_on_exit=False),
            native_traces=with_native_frames,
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
        _active.append(tracker)


def is_another_profiler_on() -> bool:
    """Sees the calling thread only."""
    with switch_lock:
        return not _active and (sys.getprofile() is not None or threading.getprofile() is not None)


def stop() -> None:
    with switch_lock:
        if _active:
            _active.pop().__exit__(None, None, None)


def _after_fork() -> None:
    """A child cannot start a tracker of its own, and stays slow, until the inherited one is closed."""
    switch_lock.release()
    stop()


# This must be registered after memray's own handler, which importing it does. Closed before that has run, the
# inherited tracker truncates the parent's capture, and the parent dies of SIGBUS.
os.register_at_fork(before=switch_lock.acquire, after_in_parent=switch_lock.release, after_in_child=_after_fork)
