"""Paddle's host tracer, switched only when that is safe.

Starting and stopping it frees every thread's event buffer, with no lock. So recording is turned off first, and the
switch waits until no thread can still be writing.
"""

import ctypes
import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from paddlemem.core.tested import is_tested_paddle, is_tested_python
from paddlemem.core.unpatched import time
from paddlemem.probe.paddle.ops.buffers import ThreadBuffers
from paddlemem.probe.paddle.ops.idle_threads import can_see_threads, holding_other_threads

Obstacle = Literal["profiler", "threads", "unsupported", "memray", "synchronise", "long"]

_HOST_ONLY = 1


class Span(NamedTuple):
    start_ns: int
    end_ns: int
    name: str
    thread: int


class Change(NamedTuple):
    at_ns: int
    address: int
    size_bytes: int  # negative for a free
    place: str  # like "Place(gpu:0)"
    op: Span | None
    thread: int


@dataclass
class Trace:
    ops: list[Span] = field(default_factory=list)
    backward_passes: list[Span] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)


class _Switches(NamedTuple):
    on: Callable[[], object]
    off: Callable[[], object]
    buffers: ThreadBuffers


@functools.cache
def _switches(library_file: str, version: str) -> _Switches | None:
    if not (can_see_threads() and is_tested_paddle(version) and is_tested_python()):
        return None
    try:
        library = ctypes.PyDLL(library_file)
        return _Switches(
            library["_ZN6paddle8platform23EnableHostEventRecorderEv"],
            library["_ZN6paddle8platform24DisableHostEventRecorderEv"],
            ThreadBuffers(library, version),
        )
    except (OSError, AttributeError, ValueError):
        return None


class Tracer:
    def __init__(self, paddle: Any) -> None:
        self._core = paddle.base.core
        self._switches = _switches(paddle.base.libpaddle.__file__, paddle.__version__)
        self._profiler: Any = None
        self._started_ns = 0

    @property
    def is_on(self) -> bool:
        return self._profiler is not None

    @property
    def heap_bytes(self) -> int:
        return self._switches.buffers.heap_bytes if self._switches else 0

    def start(self, places: Iterable[object], at_start: Callable[[], object]) -> Obstacle | None:
        """`at_start` is called as recording begins, before any other thread has moved."""
        if self._switches is None:
            return "unsupported"
        options = self._core.ProfilerOptions()
        options.trace_switch = _HOST_ONLY
        self._profiler = self._core._Profiler.create(options, [])
        if self._profiler is None:
            return "profiler"
        with holding_other_threads() as wait_until_idle:
            if wait_until_idle():
                self._profiler.prepare()  # which turns recording on
                self._switches.off()
                if wait_until_idle():
                    self._begin(self._switches, places)
                    at_start()
                    return None
        self.abandon()
        return "threads"

    def pause(self) -> None:
        """Safe from any thread, at any time."""
        if self._switches and self.is_on:
            self._switches.off()

    def stop(self, at_stop: Callable[[], object]) -> Trace | None:
        """None if the events cannot be collected safely."""
        try:
            self.pause()
            with holding_other_threads() as wait_until_idle:
                if not (self._switches and self.is_on and wait_until_idle()):
                    return None
                at_stop()
                self._switches.buffers.compact_and_reserve()
                result = self._profiler.stop()
        finally:
            self.abandon()
        return self._read(result)

    def abandon(self) -> None:
        """Leaves the events where they are, and lets the user have Paddle's one profiler."""
        if self.is_on:
            self.pause()
            self._core.disable_memory_recorder()
            self._profiler = None

    def _begin(self, switches: _Switches, places: Iterable[object]) -> None:
        core = self._core
        self._profiler.start()
        switches.buffers.compact_and_reserve()
        core.enable_memory_recorder()
        switches.on()
        # The first event of each place fills a shared map, again with no lock. Let it be this thread's.
        for place in places:
            tensor = (getattr(core, "DenseTensor", None) or core.LoDTensor)()
            tensor._set_dims([1])
            tensor._alloc_float(place)
            del tensor
        self._started_ns = time.time_ns()

    def _read(self, result: Any) -> Trace:
        trace, operator, kinds = Trace(), self._core.TracerEventType.Operator, self._core.TracerMemEventType
        wanted = (kinds.Allocate, kinds.Free)
        for thread, root in result.get_data().items():
            nodes: list[tuple[Any, Span | None]] = [(root, None)]
            while nodes:
                node, op = nodes.pop()
                # Adding a gradient to its parameter is shown as part of the op that made it.
                if "GradNodeAccumulation" not in (name := node.name) and node.type == operator:
                    op = Span(node.start_ns, node.end_ns, name, thread)
                    trace.ops.append(op)
                elif name in ("backward", "grad"):
                    trace.backward_passes.append(Span(node.start_ns, node.end_ns, name, thread))
                trace.changes += [
                    Change(event.timestamp_ns, event.addr, event.increase_bytes, event.place, op, thread)
                    for event in node.mem_node
                    if event.type in wanted and event.timestamp_ns >= self._started_ns
                ]
                nodes += [(child, op) for child in node.children_node]
        return trace
