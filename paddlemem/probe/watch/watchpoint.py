"""Reads the watched holders at every call, line and return, and notes what was running when one grew."""

import contextlib
import inspect
import sys
from collections.abc import Callable, Iterator
from types import FrameType

from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.core.run.user_code import UserCode
from paddlemem.core.unpatched import RLock, get_ident, time
from paddlemem.heap.watch.gauge import BROKEN_PATH, Gauge, is_from_reading
from paddlemem.probe import threads
from paddlemem.probe.watch import attribution
from paddlemem.probe.watch.events import Events, events_for
from paddlemem.probe.watch.sightings import Sightings
from paddlemem.probe.watch.sot import Translator

# An event takes about this many times as long as a call that reads the clock twice, without its readings.
_EVENT_COST = 10
# A thread that waits at an event may have a lock of the user's, which a finalizer in the other thread may need.
_LONGEST_WAIT_S = 0.5
_GENERATOR = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class Target:
    def __init__(self, gauge: Gauge, names: frozenset[str], sightings: Sightings) -> None:
        self.gauge, self.names, self.sightings = gauge, names, sightings
        self.has_yielded = False  # the generator whose variable it is
        self.level = self.highest = gauge.read()

    def grew_by(self) -> int:
        """Since the last call. Another thread may have dealt with a change meanwhile."""
        before, level = self.level, self.gauge.read()
        if level is None or level == before:
            return 0
        self.level = level
        if before is None:  # the path led nowhere when the watch began, so there is nothing to compare with
            self.highest = level
            return 0
        if self.gauge.unit == "position":  # reading a stream moves that too, but never past what was written
            before, self.highest = self.highest, max(level, self.highest or 0)
        return 1 if self.gauge.unit == "identity" else level - (before or 0)


class Watchpoint:
    def __init__(self, boundary: ErrorBoundary) -> None:
        self.is_armed = False
        self.spent_s = 0.0  # from the number of events, since a clock would also count the turns of other threads
        self._boundary, self._translator, self._code = boundary, Translator(), UserCode((), {})
        self._events: Events | None = None
        self._targets: list[Target] = []
        self._places: dict[int, attribution.Place] = {}  # where each thread was at its last event
        self._own_threads = threads.running
        self._in_own_work: set[int] = set()  # the user's threads, while they run paddlemem's hooks
        self._last_thread = 0
        self._event_s = self._until_s = 0.0
        self._lock = RLock()

    def prepare(self) -> Events:
        """It imports, which is better not left to one of our threads."""
        self._events = self._events or events_for(self._on_event)
        return self._events

    def arm(self, targets: list[Target], code: UserCode, allowance_s: float) -> bool:
        """False if another tool is in the way. It disarms itself once it has cost `allowance_s`, or what was left."""
        self._translator.prepare()
        self._event_s = _EVENT_COST * _time_of(bool) + sum(_time_of(target.gauge.read) for target in targets)
        with self._lock:
            self._code, self._until_s = code, max(self._until_s, self.spent_s + allowance_s)
            self._set_targets(targets)
            events = self.prepare()
            was_armed, self.is_armed = self.is_armed, True
            if not was_armed:
                self._places = attribution.current_places()
            # Once a debugger has taken a thread, that thread's stores would be put down to the others.
            if events.is_taken() or not (was_armed or events.start()):
                self.disarm()
                return False
        return True

    def disarm(self) -> None:
        with self._lock:
            self.is_armed, self._until_s = False, 0.0
            self._set_targets([])
            if self._events:
                self._events.stop()
            self._places = {}

    def forked(self) -> None:
        self._lock = RLock()  # its owner may be gone
        self.disarm()

    @contextlib.contextmanager
    def ignoring_this_thread(self) -> Iterator[None]:
        thread = get_ident()
        is_outermost = thread not in self._in_own_work
        try:
            self._in_own_work.add(thread)
            yield
        finally:
            if is_outermost:
                self._in_own_work.discard(thread)
                if self.is_armed and self._events and thread not in self._own_threads:
                    self._events.enter_thread()

    def _set_targets(self, targets: list[Target]) -> None:
        earlier, self._targets = self._targets, targets
        for target in earlier:
            target.gauge.release()

    def _on_event(self, frame: FrameType, is_returning: bool) -> bool:
        """Runs a million times, and SOT may be on: it must call no Python code but that in the files it skips."""
        __tracebackhide__ = True
        thread = get_ident()
        if thread in self._in_own_work or thread in self._own_threads or not self.is_armed:
            return False
        for target in self._targets:
            try:
                has_changed = next(target.gauge.levels) != target.level
            except BROKEN_PATH as error:
                if not is_from_reading(error):
                    raise
                has_changed = False
            if has_changed:
                self._translator.run_without(self._interrupt, self._changed, target, frame)
            if target.has_yielded:
                target.gauge.release_if_frame_is_over()
            elif is_returning and target.gauge.frame_id == id(frame):
                target.has_yielded = bool(frame.f_code.co_flags & _GENERATOR)
                if not target.has_yielded:
                    target.gauge.release()
        running = (frame.f_back or frame) if is_returning else frame
        self._places[thread] = (running.f_code, running.f_lineno, time.perf_counter())
        self._last_thread = thread
        self.spent_s += self._event_s
        if self.spent_s > self._until_s:
            self._translator.run_without(self._interrupt, self.disarm)
        return True

    def _interrupt(self, work: Callable[..., None], *arguments: object) -> None:
        """Runs our work between two lines of the user's."""
        started_s = time.thread_time()
        if self._lock.acquire(timeout=_LONGEST_WAIT_S):
            try:
                self._boundary.run(work, *arguments)
                if not self._boundary.is_on:
                    self.disarm()
            finally:
                self._lock.release()
        self.spent_s += time.thread_time() - started_s

    def _changed(self, target: Target, frame: FrameType) -> None:
        noticed_s, thread, places = time.perf_counter(), get_ident(), dict(self._places)
        if (amount := target.grew_by()) <= 0 or not target.gauge.is_growth():
            return
        # Another thread can store and then lose the GIL before its next event, but only to one that has waited.
        is_quick = thread in places and noticed_s - places[thread][2] < sys.getswitchinterval()
        if is_quick and self._last_thread == thread:
            places = {thread: places[thread]}
        for ignored in (*self._own_threads, *self._in_own_work):
            places.pop(ignored or 0, None)
        stack, is_sure = attribution.storing_stack(frame, places, target.names, self._code)
        target.sightings.add(stack, is_sure, amount, target.gauge, self._code)


def _time_of(work: Callable[[], object]) -> float:
    """The least of a few runs, since any one may be interrupted."""
    times_s = []
    for _ in range(3):
        started_s = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - started_s)
    return min(times_s)
