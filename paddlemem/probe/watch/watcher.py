"""Decides when each holder is watched, and writes down the lines that were seen to grow it."""

import contextlib
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.core.run.folder import Journal
from paddlemem.core.run.records import Holder, StoreSite
from paddlemem.core.run.user_code import CellSource, UserCode
from paddlemem.core.unpatched import allocate_lock, os, time
from paddlemem.heap.holder_info import HolderInfo
from paddlemem.heap.store_sites.finder import CodeReader
from paddlemem.heap.watch.gauge import gauge_for
from paddlemem.heap.watch.route import Route
from paddlemem.probe.allocations import array_resize
from paddlemem.probe.allocations.schedule import Progress
from paddlemem.probe.patches import Patches
from paddlemem.probe.stopwatch import Stopwatch
from paddlemem.probe.watch.attribution import Stack
from paddlemem.probe.watch.schedule import WatchSchedule
from paddlemem.probe.watch.sightings import Sightings
from paddlemem.probe.watch.watchpoint import Target, Watchpoint

# Each makes every line slower. The others wait their turn.
_MOST_AT_ONCE = 8
_MOST_KEPT = 64

_watchers: "weakref.WeakSet[StoreWatcher]" = weakref.WeakSet()


@dataclass(eq=False)
class _Watch:
    holder: Holder  # as the heap snapshot described it
    info: HolderInfo
    route: Route
    schedule: WatchSchedule
    sightings: Sightings = field(default_factory=Sightings)
    written: list[Stack] = field(default_factory=list)
    is_unbounded: bool = False  # by the code around those lines


class StoreWatcher:
    """Any thread may call it. One that comes while another is in it leaves the work to that one."""

    def __init__(
        self,
        journal: Journal,
        cells: Callable[[], dict[str, CellSource]],
        progress: Callable[[], Progress],
        note: Callable[[str, str], None],
        stopwatch: Stopwatch,
    ) -> None:
        self._journal, self._cells, self._progress, self._stopwatch = journal, cells, progress, stopwatch
        self._note, self._boundary = note, ErrorBoundary("watchpoint", note)
        self._watchpoint = Watchpoint(self._boundary)
        self.ignoring_this_thread = self._watchpoint.ignoring_this_thread
        self._watches: dict[int, _Watch] = {}
        self._tried: list[_Watch] = []  # those of the try that is under way, or that has just run out
        self._roots: dict[str, weakref.ref[Any]] = {}
        self._own_s = self._counted_s = 0.0
        self._was_refused = False
        self._lock = allocate_lock()
        _watchers.add(self)

    @property
    def is_armed(self) -> bool:
        return self._watchpoint.is_armed

    def install(self, patches: Patches) -> None:
        """A worker has these patches from the probe that it was forked from or started with."""
        self._boundary.run(array_resize.install, patches)
        self._boundary.run(self._watchpoint.prepare)

    def holder_found(self, holder: Holder, info: HolderInfo) -> None:
        """Also when a holder is described again after a cell, which must not undo what was seen in that cell."""
        if watch := self._watches.get(holder.number):
            watch.holder, watch.info, watch.route = holder, info, info.route or watch.route
            if watch.written:
                self._boundary.run(self._write, watch)
        elif info.route:
            self._watches[holder.number] = _Watch(holder, info, info.route, WatchSchedule(is_new=True))
            if len(self._watches) > _MOST_KEPT:
                del self._watches[min(self._watches)]

    def unbounded_holders(self) -> list[int]:
        """Those whose line was seen, and that nothing bounds or empties."""
        return [number for number, watch in list(self._watches.items()) if watch.written and watch.is_unbounded]

    def set_roots(self, roots: Mapping[str, object]) -> None:
        for name, root in roots.items():
            with contextlib.suppress(TypeError):
                self._roots[name] = weakref.ref(root)

    def cell_starting(self) -> None:
        """Another cell may grow the same holder with another line."""
        for watch in list(self._watches.values()):
            if watch.written:
                watch.schedule, watch.sightings, watch.written = WatchSchedule(is_new=False), Sightings(), []

    def step_ended(self, is_after_span: bool = False) -> None:
        """Also for the ticks of a program that takes no steps."""
        self._run(self._step_ended, is_after_span)

    def span_starting(self) -> None:
        self._run(self._span_starting)

    def pause(self) -> None:
        """The cell or the run is over."""
        self._run(self._pause, waits=True)

    def stop(self) -> None:
        self._boundary.is_on = False
        self._watchpoint.disarm()

    def _forked(self) -> None:
        self._boundary.is_on = False
        self._watchpoint.forked()

    def _run(self, work: Callable[..., None], *arguments: object, waits: bool = False) -> None:
        if not (self._watches and self._boundary.is_on and self._lock.acquire(blocking=waits)):
            return
        try:
            started_s = time.thread_time()
            with self.ignoring_this_thread():
                self._boundary.run(work, *arguments)
            self._own_s += time.thread_time() - started_s
            # The caller's hook or thread counts the time just taken, but nothing else counts the events.
            events_s = self._watchpoint.spent_s
            self._stopwatch.hooks_s += events_s - self._counted_s
            self._counted_s = events_s
        finally:
            self._lock.release()
            if not self._boundary.is_on:
                self._watchpoint.disarm()

    def _step_ended(self, is_after_span: bool) -> None:
        now, due = self._progress(), []
        self._review_try()
        for watch in dict.fromkeys([*self._tried, *self._open(now)]):
            gauge = gauge_for(watch.route, self._roots)
            level = (gauge.read() or 0) if gauge else None
            watch.schedule.step_ended(now, level, watch.sightings.explains(watch.route.item_bytes), is_after_span)
            due += [watch] if watch.schedule.is_due(now) else []
        self._tried = [watch for watch in self._tried if watch.schedule.try_goes_on()]
        self._arm([watch for watch in self._open(now) if watch in due], is_for_span=False)

    def _span_starting(self) -> None:
        self._review_try()
        if wanted := [watch for watch in self._open(self._progress()) if watch not in self._tried]:
            self._arm(wanted, is_for_span=True)

    def _pause(self) -> None:
        self._watchpoint.disarm()
        self._write_news()
        self._tried = []

    def _open(self, now: Progress) -> list[_Watch]:
        spent_s = self._own_s + self._watchpoint.spent_s
        return [watch for watch in list(self._watches.values()) if watch.schedule.is_open(spent_s, now)]

    def _review_try(self) -> None:
        self._write_news()
        if not self.is_armed:
            for watch in self._tried:
                watch.schedule.try_ran_out()
            self._tried = []

    def _arm(self, wanted: list[_Watch], is_for_span: bool) -> None:
        """Paths are followed anew each time, since a function whose variable is watched may have been called again."""
        targets: dict[_Watch, Target] = {}
        for watch in dict.fromkeys([*self._tried, *wanted]):
            if len(targets) < _MOST_AT_ONCE and (gauge := gauge_for(watch.route, self._roots)):
                names = frozenset(name.name for name in watch.info.names if name.how != "self")
                targets[watch] = Target(gauge, names, watch.sightings)
        allowances_s = [w.schedule.try_begins(self._progress(), is_for_span) for w in targets if w not in self._tried]
        self._tried = list(targets)
        if not targets:
            self._watchpoint.disarm()
        elif not self._watchpoint.arm(list(targets.values()), self._code(), max(allowances_s, default=0.0)):
            self._tried = []
            if not self._was_refused:
                self._was_refused = True
                self._note("other_tracer", "")

    def _write_news(self) -> None:
        for watch in self._tried:
            if (stacks := watch.sightings.stacks()) and stacks != watch.written:
                watch.written = stacks
                self._write(watch)

    def _write(self, watch: _Watch) -> None:
        with self._stopwatch.pause():
            storing = CodeReader(self._code()).observed(watch.info, watch.written)
        # In a library's own thread no line of the user's is running, and the source knows more.
        if _has_user_line(storing.store_sites) or not _has_user_line(watch.holder.store_sites):
            bound = watch.info.bound or storing.bound
            watch.is_unbounded = not (bound or storing.is_emptied)
            self._journal.add(
                replace(watch.holder, store_sites=storing.store_sites, bound=bound, is_emptied=storing.is_emptied)
            )

    def _code(self) -> UserCode:
        return UserCode.of_this_process(self._cells())


def _has_user_line(sites: tuple[StoreSite, ...]) -> bool:
    return any(site.frame.is_user_code for site in sites)


def _after_fork() -> None:
    for watcher in list(_watchers):
        watcher._forked()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
