"""Takes censuses when they are worth their cost, and writes down the holders that grow."""

import gc
import itertools
import threading
import time
from collections import Counter
from collections.abc import Callable
from types import FrameType

from paddlemem.census import frames
from paddlemem.census.follower import Changes, Follower
from paddlemem.census.scout import LibraryName, count_library_items
from paddlemem.census.take import IN_WORKER, USUAL, Census
from paddlemem.census.tree import total_bytes
from paddlemem.probe import counters
from paddlemem.probe.census_schedule import GROWN_BYTES, CensusSchedule
from paddlemem.probe.guard import Guard
from paddlemem.probe.schedule import Progress
from paddlemem.probe.stopwatch import Stopwatch
from paddlemem.run.code import CellSource, RawFrame, UserCode
from paddlemem.run.folder import Journal, RunFolder
from paddlemem.run.records import CensusTaken

# Scouting may take this long, and this share of the busy time besides.
_SCOUTING_COST = (0.6, 0.003)
_MISSING_BYTES = 4 * 2**20
_SCOUT_AFTER_BYTES = 12 * 2**20
_MOST_WATCHED = 8
_LEVELS_KEPT = 12
# With padding and gaps, a process can grow by this many times what it keeps.
_OVERHEAD_RATIO = 2.5
# By then the holders among the user's own variables have shown.
_CENSUSES_BEFORE_SCOUTING = 5
_COSTLY_S = 0.3
_SIZING_SLACK = 1.1
_WORKER_BATCH_RATIO = 1.2
_MANY_OBJECTS = 20_000


class Holders:
    def __init__(
        self,
        folder: RunFolder,
        journal: Journal,
        cells: Callable[[], dict[str, CellSource]],
        guard: Guard,
        stopwatch: Stopwatch,
    ) -> None:
        self._folder, self._journal, self._cells, self._guard = folder, journal, cells, guard
        self._user_thread = threading.get_ident()
        self._lock = threading.Lock()
        self._follower = Follower()
        self._loader_sites: Counter[RawFrame] = Counter()
        self._library_items: dict[LibraryName, int] = {}
        self._watched: list[LibraryName] = []
        self._has_garbage = False
        self._schedule, self._stopwatch = CensusSchedule(), stopwatch
        self._count = self._scouts = self._worker_bytes = self._batches = 0
        self._last_cost_s = self._spent_s = self._scouting_s = 0.0
        self._levels: list[tuple[int, float]] = []  # of the process and of its variables, at the last censuses

    @property
    def is_on(self) -> bool:
        return self._guard.is_on

    @property
    def is_costly(self) -> bool:
        """Then it should wait for memray's window to close, in which it would take several times as long."""
        return self._last_cost_s > _COSTLY_S

    def loader_started(self, caller: FrameType) -> None:
        code = UserCode.of_this_process(self._cells())
        places = (code.in_its_cell(frames.place_of(frame)) for frame in reversed(frames.stack_of(caller)))
        if site := next((place for place in places if code.has(place[1])), None):
            self._loader_sites[site] += 1

    def begin_anew(self, now: Progress) -> None:
        self._schedule, self._spent_s = CensusSchedule(now, self._schedule.level_bytes), self._scouting_s

    def take_if_due(self, now: Progress, level_bytes: int, is_after_span: bool = False) -> None:
        if self._schedule.grant(now, level_bytes, self._spent_s - self._scouting_s, is_after_span):
            self.take(now.busy_s)

    def take(self, busy_s: float, is_after_cell: bool = False) -> None:
        self._schedule.taken(busy_s)
        self._alone(lambda code: self._compare(code, busy_s, is_after_cell), waits=is_after_cell)

    def take_in_worker(self, roots: dict[str, object], batches: int) -> None:
        """A census copies pages that a forked worker shares, so after the first there is one only on growth."""
        level_bytes = counters.resident_bytes() or 0
        has_grown = level_bytes - self._worker_bytes >= GROWN_BYTES and batches >= _WORKER_BATCH_RATIO * self._batches
        if has_grown or not self._batches:
            self._alone(lambda code: self._compare_in_worker(code, roots))
            self._worker_bytes, self._batches = counters.resident_bytes() or 0, batches

    def _alone(self, compare: Callable[[UserCode], list[Changes]], waits: bool = False) -> None:
        if not self._guard.is_on or self._folder.is_short_of_memory or not self._lock.acquire(blocking=waits):
            return
        started = time.monotonic()
        try:
            with self._stopwatch.pause():
                self._guard.run(self._record, compare)
        finally:
            self._spent_s += time.monotonic() - started
            self._lock.release()

    def _record(self, compare: Callable[[UserCode], list[Changes]]) -> None:
        self._count += 1
        code = UserCode.of_this_process(self._cells())
        loader_site = next((site for site, _ in self._loader_sites.most_common(1)), None)
        started = time.monotonic()
        found = compare(code)
        self._last_cost_s = time.monotonic() - started
        for changes in found:
            for record in self._follower.describe(changes, code, loader_site):
                self._journal.add(record)

    def _compare(self, code: UserCode, busy_s: float, is_after_cell: bool) -> list[Changes]:
        """Memory that keeps rising where no census reaches is looked for in garbage and in libraries."""
        rises = sum(later[0] - earlier[0] >= GROWN_BYTES for earlier, later in itertools.pairwise(self._levels[-4:]))
        scouts = (
            rises >= 2
            and self._missing_bytes(_OVERHEAD_RATIO) >= _SCOUT_AFTER_BYTES
            and not self._follower.unsized_rose
        )
        scouts = scouts and self._count > _CENSUSES_BEFORE_SCOUTING
        # It takes two looks to see anything grow.
        scouts = scouts and (self._scouts < 2 or self._scouting_s <= _SCOUTING_COST[0] + _SCOUTING_COST[1] * busy_s)
        if scouts:
            self._scout(code)
        with_garbage = is_after_cell or self._has_garbage or not gc.isenabled() or (scouts and self._scouts % 3 == 1)
        with Census(code, USUAL, self._user_thread, with_garbage, self._last_cost_s or None) as census:
            changes = self._read(
                census, {}, self._missing_bytes(_SIZING_SLACK) >= _MISSING_BYTES, reads_anew=is_after_cell
            )
            self._has_garbage = any(
                n.scope.kind == "cycle" and total_bytes(n.total) >= GROWN_BYTES for n in census.nodes
            )
        self._levels = [*self._levels[-_LEVELS_KEPT:], (self._schedule.level_bytes, self._follower.reached_bytes)]
        return [changes]

    def _missing_bytes(self, ratio: float) -> float:
        """How much more the process has grown than `ratio` times its variables."""
        if len(self._levels) < 2:
            return 0.0
        (first_level, first_reached), (level, reached) = self._levels[0], self._levels[-1]
        return level - first_level - ratio * max(reached - first_reached, 0)

    def _compare_in_worker(self, code: UserCode, roots: dict[str, object]) -> list[Changes]:
        with Census(code, IN_WORKER, self._user_thread, with_garbage=False) as census:
            changes = [self._read(census, roots, memory_is_missing=False)]
            large = [n for n in census.nodes if n.items > _MANY_OBJECTS / 20 and n.total["objects"] >= _MANY_OBJECTS]
            if self._count == 1 and large:
                largest = max(large, key=lambda node: (node.path.startswith("dataset"), node.total["objects"]))
                changes.append(self._follower.unchanging(largest, census, "copy_on_write", self._folder.now_s()))
        return changes

    def _read(
        self, census: Census, roots: dict[str, object], memory_is_missing: bool, reads_anew: bool = False
    ) -> Changes:
        at_s = round(self._folder.now_s(), 4)
        census.take(self._watched, roots)
        self._journal.add(CensusTaken(at_s, census.walk.was_sampled, census.walk.was_cut_short))
        return self._follower.compare(census, at_s, memory_is_missing, reads_anew)

    def _scout(self, code: UserCode) -> None:
        started, before = time.monotonic(), self._library_items
        self._library_items = counts = count_library_items(code)
        risen = {name: count - before.get(name, 0) for name, count in counts.items()} if before else {}
        grown = sorted((name for name in risen if risen[name] > 0), key=risen.__getitem__)
        self._watched = list(dict.fromkeys([*self._watched, *grown]))[-_MOST_WATCHED:]
        self._scouts += 1
        self._scouting_s += time.monotonic() - started
