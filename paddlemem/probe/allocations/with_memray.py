"""memray, which sees native allocations too, and writes each one's birth and death to the capture."""

from collections.abc import Callable
from pathlib import Path

from paddlemem.core.run.capture import TracerName
from paddlemem.core.unpatched import os
from paddlemem.probe import stacks
from paddlemem.probe.allocations import array_resize, other_profilers, tracker
from paddlemem.probe.patches import Patches


class MemrayTracer:
    name: TracerName = "memray"
    wants_mark = False

    def __init__(self, is_always_native: bool) -> None:
        self._is_always_native = is_always_native
        self._capture: Path | None = None

    def install(self, patches: Patches, stop_tracing: Callable[[], None], close: Callable[[], None]) -> None:
        other_profilers.install(patches, stop_tracing, close)
        array_resize.install(patches)
        tracker.silence(patches)
        tracker.preload()

    def is_other_profiler_on(self) -> bool:
        return tracker.is_another_profiler_on()

    def start(self, capture: Path, with_native_frames: bool) -> str | None:
        with tracker.switch_lock:
            if stacks.any_thread_walks_libraries():
                return "other_profiler"
            # Unwinding at each of Python's small objects is slow, and a native leak is none of them.
            with_small_objects = self._is_always_native or not with_native_frames
            tracker.start(capture, self._is_always_native or with_native_frames, with_small_objects)
        self._capture = capture
        return None

    def mark(self, is_after_span: bool) -> None:
        """memray keeps its own clock."""

    @property
    def size_bytes(self) -> int:
        try:
            return os.stat(self._capture).st_size if self._capture else 0
        except OSError:
            return 0

    def stop(self) -> None:
        tracker.stop()
