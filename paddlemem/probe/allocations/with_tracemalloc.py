"""tracemalloc, which sees Python objects and NumPy's arrays. It has no clock, so each stack's size is marked often."""

import ctypes
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from tracemalloc import is_tracing, start, stop  # as they were before any patch
from typing import Any

from paddlemem.core import files
from paddlemem.core.run.capture import Mark, Marks, TracerName
from paddlemem.core.run.codec import to_json
from paddlemem.core.unpatched import os, time
from paddlemem.probe.patches import Patches, like_built_in

_FRAMES = 64
_STACKS_PER_MARK = 200
# A mark waits for this long, for this share of the window so far, and for this many times its own cost.
_MARK_GAP_S, _MARK_GAP_SHARE, _MARK_REST_RATIO = 0.06, 0.08, 2
# A mark makes a tuple for each block, so the table counts for more than its own size.
_TABLE_WEIGHT = 4
_RAW_DOMAIN = 0

_is_ours = False


class TracemallocTracer:
    name: TracerName = "tracemalloc"

    def __init__(self, now_s: Callable[[], float]) -> None:
        self._now_s = now_s
        self._capture: Path | None = None
        self._started_s = self._next_mark_s = 0.0
        self._stacks: dict[tracemalloc.Traceback, int] = {}
        self._marks: list[Mark] = []

    def install(self, patches: Patches, stop_tracing: Callable[[], None], close: Callable[[], None]) -> None:
        """The user's code finds tracemalloc as it left it."""

        def after_closing(original: Callable[..., Any]) -> object:
            def paddlemem_hook(*args: Any) -> Any:
                close()
                return original(*args)

            return like_built_in(original, paddlemem_hook)

        for name in ("start", "stop", "is_tracing"):
            patches.replace(tracemalloc, name, after_closing)

    def is_other_profiler_on(self) -> bool:
        return is_tracing() and not _is_ours

    def start(self, capture: Path, with_native_frames: bool) -> str | None:
        if self.is_other_profiler_on():
            return "other_profiler"
        _start_without_raw_hook()
        self._capture, self._started_s = capture, self._now_s()
        return None

    @property
    def wants_mark(self) -> bool:
        return self._now_s() >= self._next_mark_s

    def mark(self, is_after_span: bool) -> None:
        if not (_is_ours and is_tracing()):
            return
        at_s, started = self._now_s(), time.thread_time()
        largest = tracemalloc.take_snapshot().statistics("traceback")[:_STACKS_PER_MARK]
        sizes = tuple((self._stacks.setdefault(row.traceback, len(self._stacks)), row.size) for row in largest)
        self._marks.append(Mark(at_s, is_after_span, sizes))
        rest_s = _MARK_REST_RATIO * (time.thread_time() - started)
        self._next_mark_s = self._now_s() + max(_MARK_GAP_S, _MARK_GAP_SHARE * (at_s - self._started_s), rest_s)

    @property
    def size_bytes(self) -> int:
        return _TABLE_WEIGHT * tracemalloc.get_tracemalloc_memory()

    def stop(self) -> None:
        _stop()
        capture, stacks, marks = self._capture, self._stacks, self._marks
        self._capture, self._stacks, self._marks = None, {}, []
        if capture and files.exists(capture):
            places = tuple(tuple((frame.filename, frame.lineno) for frame in reversed(stack)) for stack in stacks)
            files.replace_file(capture, to_json(Marks(self._started_s, places, tuple(marks))))


def _start_without_raw_hook() -> None:
    """Native threads call the raw allocator. Its hook waits for the GIL, and crashes if tracing stops meanwhile."""
    global _is_ours
    allocator = (ctypes.c_void_p * 5)()
    ctypes.pythonapi.PyMem_GetAllocator(_RAW_DOMAIN, allocator)
    _is_ours = True
    start(_FRAMES)
    ctypes.pythonapi.PyMem_SetAllocator(_RAW_DOMAIN, allocator)


def _stop() -> None:
    global _is_ours
    if _is_ours:
        stop()
        _is_ours = False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_stop)
