"""Starts and stops memray without crashing or hanging the process. docs/safety.md lists the hazards."""

import contextlib
import sys
import threading
import tracemalloc
from pathlib import Path

from memray import FileDestination, Tracker

from paddlemem.core.descriptors import Descriptor, adopt_files, adopt_pipe, opening_aside
from paddlemem.core.unpatched import RLock, os
from paddlemem.probe.patches import Patches

# The resolution at which an allocation can be placed in time.
_SNAPSHOT_INTERVAL_MS = 5
# memray keeps one of these open, by its version.
_COUNTER_FILES = ("/proc/self/status", "/proc/self/statm")
_DESCRIPTOR_COUNT = 2 if sys.platform == "linux" else 1

# Held while memray starts or stops, and by whatever must not overlap that: a fork, a walk over loaded libraries.
switch_lock = RLock()
_active: list[Tracker] = []
_descriptors: list[Descriptor] = []
_unwinders_pipe: list[Descriptor] | None = None


def start(capture: Path, with_native_frames: bool, with_small_objects: bool = True) -> None:
    # If the program has taken those numbers over, libunwind would read from its files, and close them.
    with_native_frames &= all(end.is_intact for end in _unwinders_pipe or ())
    with switch_lock, opening_aside(lambda first: _adopt_descriptors(first, capture)):
        tracker = Tracker(
            destination=FileDestination(capture, overwrite=True, compress_on_exit=False),
            native_traces=with_native_frames,
            memory_interval_ms=_SNAPSHOT_INTERVAL_MS,
            # Stopping tracemalloc while memray wraps Python's allocators segfaults.
            trace_python_allocators=with_small_objects and not tracemalloc.is_tracing(),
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


def _adopt_descriptors(first: int, capture: Path) -> None:
    global _unwinders_pipe
    _descriptors.extend(adopt_files(first, _DESCRIPTOR_COUNT, capture, *_COUNTER_FILES))
    if _unwinders_pipe is None:
        _unwinders_pipe = adopt_pipe(first)  # libunwind keeps one for good, and writes to it as it reads native frames


def preload() -> None:
    """Some versions import this at the first start. A fork or gevent's patching would break an import on our thread."""
    with contextlib.suppress(ImportError):
        from memray.reporters.module_tools import get_python_path_info

        get_python_path_info()


def silence(patches: Patches) -> None:
    """memray would print a notice among the output of any program that has greenlets."""
    if hasattr(extension := sys.modules.get("memray._memray"), "print_greenlet_warning"):
        patches.replace(extension, "print_greenlet_warning", lambda _: lambda: None)


def is_another_profiler_on() -> bool:
    """Sees the calling thread only."""
    with switch_lock:
        return not _active and (sys.getprofile() is not None or threading.getprofile() is not None)


def stop() -> None:
    with switch_lock:
        if _active:
            _active.pop().__exit__(None, None, None)
        while _descriptors:
            _descriptors.pop().forget()


def _after_fork() -> None:
    """A child cannot start a tracker of its own, and stays slow, until the inherited one is closed."""
    switch_lock.release()
    stop()


# This must be registered after memray's own handler, which importing it does. Closed before that has run, the
# inherited tracker truncates the parent's capture, and the parent dies of SIGBUS.
os.register_at_fork(before=switch_lock.acquire, after_in_parent=switch_lock.release, after_in_child=_after_fork)
