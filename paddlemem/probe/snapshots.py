"""Takes heap snapshots when they are worth their cost, and writes down the holders that grow."""

import gc
import itertools
import weakref
from collections import Counter
from collections.abc import Callable, Collection
from types import FrameType

from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.core.run.folder import Journal, RunFolder
from paddlemem.core.run.records import HeapSnapshotTaken, Holder, LargestHolders
from paddlemem.core.run.user_code import CellSource, RawFrame, UserCode
from paddlemem.core.unpatched import allocate_lock, get_ident
from paddlemem.heap import frames
from paddlemem.heap.growth import Changes, GrowthTracker
from paddlemem.heap.holder_info import HolderInfo
from paddlemem.heap.library_scan import LibraryName, count_library_items
from paddlemem.heap.snapshot import IN_WORKER, USUAL, HeapSnapshot
from paddlemem.heap.top import largest_parts
from paddlemem.heap.tree import Counts, total_bytes
from paddlemem.probe import counters
from paddlemem.probe.allocations.schedule import START, Progress
from paddlemem.probe.explained_growth import ExplainedGrowth
from paddlemem.probe.graph_schedule import GraphSchedule
from paddlemem.probe.snapshot_schedule import GROWN_BYTES, SharedBatches, SnapshotSchedule
from paddlemem.probe.stopwatch import Stopwatch
from paddlemem.probe.untraced import untraced

# Scanning libraries may take this long, and this share of the busy time besides.
_LIBRARY_SCAN_COST = (0.6, 0.003)
_MISSING_BYTES = 4 * 2**20
_SCAN_AFTER_BYTES = 12 * 2**20
_MOST_WATCHED = _MOST_LISTED = 8
_LEVELS_KEPT = 12
# With padding and fragmentation, a process can grow by this many times what it keeps.
_OVERHEAD_RATIO = 2.5
# By then the holders among the user's own variables have shown.
_SNAPSHOTS_BEFORE_SCANNING = 5
_COSTLY_S = 0.3
_SIZING_SLACK = 1.1
_WORKER_BATCH_RATIO = 1.2
_MANY_OBJECTS = 20_000
_PREDICTOR = "PaddleInferPredictor"


class SnapshotTaker:
    def __init__(
        self,
        folder: RunFolder,
        journal: Journal,
        cells: Callable[[], dict[str, CellSource]],
        boundary: ErrorBoundary,
        stopwatch: Stopwatch,
        user_thread: int | None = None,
    ) -> None:
        self._folder, self._journal, self._cells, self._boundary = folder, journal, cells, boundary
        self.holder_found: Callable[[Holder, HolderInfo], None] | None = None
        self.count_types: Callable[[float, int], bool | None] | None = None  # given busy time and the level
        self.makes_way_for_search: Callable[[], bool] = lambda: True
        self.heap_is_unexplained: Callable[[bool], None] | None = None  # given whether that is by far
        self.unbounded_holders: Callable[[], Collection[int]] = tuple  # those whose line was seen
        self.explained_since_s: float | None = None
        self._explained, self._granted_at, self._taken_at_s = ExplainedGrowth(), (START, 0), 0.0
        self._user_thread, self._is_attached = user_thread or get_ident(), bool(folder.manifest.attached_pids)
        self._lock = allocate_lock()
        self.has_seen_a_model = False
        self._tensor_bytes = Counts()  # by place, at the last heap snapshot
        self._growth_tracker = GrowthTracker()
        self._loader_sites: list[tuple[weakref.ref[object], RawFrame]] = []  # where each iterator was made
        self._library_items: dict[LibraryName, int] = {}
        self._watched: list[LibraryName] = []
        self._has_garbage = self._has_callbacks = False
        self._schedule, self._stopwatch = SnapshotSchedule(expects_growth=self._is_attached), stopwatch
        self._graph_schedule = GraphSchedule(folder)
        self._aside_s = 0.0  # spent on work that has its own budget, and so is no part of a heap snapshot's cost
        self._count = self._scans = self._worker_bytes = self._batches = self._level_bytes = 0
        self._shared = SharedBatches()
        self._last_cost_s = self._spent_s = self._scanning_s = 0.0
        self._levels: list[tuple[int, float]] = []  # of the process and of its variables, at the last heap snapshots

    @property
    def is_on(self) -> bool:
        return self._boundary.is_on

    @property
    def is_costly(self) -> bool:
        """Then it should wait for memray's window to close, in which it would take several times as long."""
        return self._last_cost_s > _COSTLY_S

    def tensor_bytes(self, on_devices: bool) -> int:
        """In the tensors that the last heap snapshot reached."""
        return round(sum(size for place, size in self._tensor_bytes.items() if (":" in place) == on_devices))

    def loader_started(self, iterator: object, caller: FrameType) -> None:
        code = UserCode.of_this_process(self._cells())
        places = (code.in_its_cell(frames.place_of(frame)) for frame in reversed(frames.stack_of(caller)))
        if site := next((place for place in places if code.has(place[1])), None):
            self._loader_sites = [*self._living_loaders(), (weakref.ref(iterator), site)]

    def restart_schedule(self, now: Progress) -> None:
        self._schedule = SnapshotSchedule(now, self._schedule.level_bytes, self._is_attached)
        self._spent_s, self._explained = self._aside_s, ExplainedGrowth()
        self._graph_schedule = GraphSchedule(self._folder, now.busy_s)

    def take_if_due(self, now: Progress, level_bytes: int, is_after_span: bool = False, aside_bytes: int = 0) -> None:
        """`aside_bytes` is the part of the level that no holder need explain, such as memray's capture."""
        whole_bytes, spent_s = level_bytes + self._shared.expected_bytes(now.steps), self._spent_s - self._aside_s
        self.explained_since_s = self._explained.since_s(self._folder.now_s(), now, level_bytes - aside_bytes)
        if self._schedule.grant(now, whole_bytes, spent_s, is_after_span, self.explained_since_s is not None):
            self._level_bytes, self._granted_at = level_bytes, (now, level_bytes - aside_bytes)
            self.take(now.busy_s)

    def take(self, busy_s: float, is_after_cell: bool = False) -> None:
        self._schedule.taken(busy_s)
        self._run_exclusively(lambda code: self._compare(code, busy_s, is_after_cell), waits=is_after_cell)

    def take_last(self) -> None:
        """The holders have grown since the last heap snapshot, and the user knows how many items they should have."""
        if self._growth_tracker.follows_any or self._is_attached:
            self._run_exclusively(self._count_followed)

    def take_in_worker(self, roots: dict[str, object], batches: int) -> None:
        """A heap snapshot copies pages that a forked worker shares, so after the first there is one only on growth."""
        level_bytes = counters.resident_bytes() or 0
        has_grown = level_bytes - self._worker_bytes >= GROWN_BYTES and batches >= _WORKER_BATCH_RATIO * self._batches
        if has_grown or not self._batches:
            self._run_exclusively(lambda code: self._compare_in_worker(code, roots))
            self._worker_bytes, self._batches = counters.resident_bytes() or 0, batches

    def _living_loaders(self) -> list[tuple[weakref.ref[object], RawFrame]]:
        return [(iterator, site) for iterator, site in self._loader_sites if iterator() is not None]

    def _run_exclusively(self, compare: Callable[[UserCode], list[Changes]], waits: bool = False) -> None:
        if not self._boundary.is_on or self._folder.is_short_of_memory or not self._lock.acquire(blocking=waits):
            return
        started = self._folder.now_s()
        try:
            with self._stopwatch.pause():
                self._boundary.run(self._record, compare)
        finally:
            self._spent_s += self._folder.now_s() - started
            self._lock.release()

    def _record(self, compare: Callable[[UserCode], list[Changes]]) -> None:
        self._count += 1
        code = UserCode.of_this_process(self._cells())
        loader_sites = Counter(site for _, site in self._living_loaders())
        loader_site = max(loader_sites, key=loader_sites.__getitem__, default=None)
        started = self._folder.now_s() - self._aside_s
        found = compare(code)
        self._last_cost_s = self._folder.now_s() - self._aside_s - started
        for changes in found:
            for record in self._growth_tracker.describe(changes, code, loader_site):
                self._journal.add(record)
                if self.holder_found and isinstance(record, Holder):
                    self.holder_found(record, changes.infos[record.number])

    def _compare(self, code: UserCode, busy_s: float, is_after_cell: bool) -> list[Changes]:
        """Memory that keeps rising where no heap snapshot reaches is looked for in garbage and in libraries."""
        rises = sum(later[0] - earlier[0] >= GROWN_BYTES for earlier, later in itertools.pairwise(self._levels[-4:]))
        is_unexplained = (
            rises >= 2
            and self._missing_bytes(_OVERHEAD_RATIO) >= _SCAN_AFTER_BYTES
            and not self._growth_tracker.unsized_rose
            and self._count > _SNAPSHOTS_BEFORE_SCANNING
        )
        scans = is_unexplained and self.makes_way_for_search() and self._search(code, busy_s)
        with_garbage = is_after_cell or self._has_garbage or not gc.isenabled() or (scans and self._scans % 3 == 1)
        memory_is_missing = self._missing_bytes(_SIZING_SLACK) >= _MISSING_BYTES
        is_in_no_holder = not self._growth_tracker.unsized_rose and self._count > _SNAPSHOTS_BEFORE_SCANNING
        if memory_is_missing and is_in_no_holder and self.heap_is_unexplained:
            self.heap_is_unexplained(is_unexplained)
        has_graphs = self._growth_tracker.has_unmeasured_graphs or (rises >= 2 and memory_is_missing)
        sizes_graphs = has_graphs and self._graph_schedule.is_due(busy_s)
        self._has_callbacks |= scans
        with HeapSnapshot(code, USUAL, self._user_thread, with_garbage) as snapshot:
            if not snapshot.walk.tensors.are_readable:
                return []
            changes = self._read(snapshot, {}, memory_is_missing, rereads_code=is_after_cell)
            self._shared.add(self._granted_at[0].steps, round(sum(node.own["shm"] for node in snapshot.nodes)))
            if self._is_attached and not self._levels:
                self._list_largest(snapshot)
            if sizes_graphs:
                self._size_graphs(snapshot, busy_s, changes)
            self._has_callbacks = any(node.scope.kind == "callback" for node in snapshot.nodes)
            self._has_garbage = any(
                n.scope.kind == "cycle" and total_bytes(n.total) >= GROWN_BYTES for n in snapshot.nodes
            )
        self._levels = [*self._levels[-_LEVELS_KEPT:], (self._level_bytes, self._growth_tracker.reached_bytes)]
        if is_after_cell:  # the next may be other code
            self._explained = ExplainedGrowth()
        else:
            self._explained.add(self._taken_at_s, *self._granted_at, changes.sizes)
            # What cannot be sized needs traced lines to share it out, and a new holder needs more heap snapshots.
            needs_more = self._growth_tracker.unsized_rose or self._growth_tracker.has_rising_candidate
            self._explained.judge(() if needs_more else self.unbounded_holders())
        return [changes]

    def _search(self, code: UserCode, busy_s: float) -> bool:
        """Counts types or scans libraries, since both together would be a long pause. Returns whether it scanned."""
        has_compared = self._scans >= 2  # it takes two scans to see anything grow
        if has_compared and self.count_types:
            started = self._folder.now_s()
            has_counted = self.count_types(busy_s, self._level_bytes)
            self._aside_s += self._folder.now_s() - started
            if has_counted:
                return False
        if has_compared and self._scanning_s > _LIBRARY_SCAN_COST[0] + _LIBRARY_SCAN_COST[1] * busy_s:
            return False
        self._scan_libraries(code)
        return True

    def _count_followed(self, code: UserCode) -> list[Changes]:
        with HeapSnapshot(code, USUAL, self._user_thread, self._has_garbage) as snapshot:
            if not snapshot.walk.tensors.are_readable:
                return []
            changes = self._growth_tracker.count_followed(snapshot, self._fill(snapshot, {}))
            if self._is_attached:
                self._list_largest(snapshot)
        return [changes]

    def _list_largest(self, snapshot: HeapSnapshot) -> None:
        """What was filled before the probe came may never grow again."""
        self._journal.add(LargestHolders(self._folder.now_s(), tuple(largest_parts(snapshot, _MOST_LISTED))))

    def _size_graphs(self, snapshot: HeapSnapshot, busy_s: float, changes: Changes) -> None:
        started = self._folder.now_s()
        has_result = self._growth_tracker.measure_graphs(snapshot, changes)
        cost_s = self._folder.now_s() - started
        self._graph_schedule.measured(busy_s, cost_s, has_result)
        self._aside_s += cost_s

    def _missing_bytes(self, ratio: float) -> float:
        """How much more the process has grown than `ratio` times its variables."""
        if len(self._levels) < 2:
            return 0.0
        (first_level, first_reached), (level, reached) = self._levels[0], self._levels[-1]
        return level - first_level - ratio * max(reached - first_reached, 0)

    def _compare_in_worker(self, code: UserCode, roots: dict[str, object]) -> list[Changes]:
        with HeapSnapshot(code, IN_WORKER, self._user_thread, with_garbage=False) as snapshot:
            changes = [self._read(snapshot, roots, memory_is_missing=False)]
            large = [n for n in snapshot.nodes if n.items > _MANY_OBJECTS / 20 and n.total["objects"] >= _MANY_OBJECTS]
            if self._count == 1 and large:
                largest = max(large, key=lambda node: (node.path.startswith("dataset"), node.total["objects"]))
                changes.append(
                    self._growth_tracker.unchanging(largest, snapshot, "copy_on_write", self._folder.now_s())
                )
        return changes

    def _read(
        self, snapshot: HeapSnapshot, roots: dict[str, object], memory_is_missing: bool, rereads_code: bool = False
    ) -> Changes:
        compare = self._growth_tracker.compare
        return untraced(lambda: compare(snapshot, self._fill(snapshot, roots), memory_is_missing, rereads_code))

    def _fill(self, snapshot: HeapSnapshot, roots: dict[str, object]) -> float:
        """Returns the time that stands for the heap snapshot."""
        self._taken_at_s = at_s = round(self._folder.now_s(), 4)
        snapshot.take(self._watched, roots, self._has_callbacks)
        self._tensor_bytes = snapshot.walk.tensor_bytes
        self.has_seen_a_model = self.has_seen_a_model or any(
            node.facts and (node.facts.family == "layer" or node.facts.name == _PREDICTOR) for node in snapshot.nodes
        )
        self._journal.add(
            HeapSnapshotTaken(at_s, snapshot.walk.was_sampled, snapshot.walk.was_cut_short, gc.isenabled())
        )
        return at_s

    def _scan_libraries(self, code: UserCode) -> None:
        started, before = self._folder.now_s(), self._library_items
        self._library_items = counts = count_library_items(code)
        risen = {name: count - before.get(name, 0) for name, count in counts.items()} if before else {}
        grown = sorted((name for name in risen if risen[name] > 0), key=risen.__getitem__)
        self._watched = list(dict.fromkeys([*self._watched, *grown]))[-_MOST_WATCHED:]
        self._scans += 1
        cost_s = self._folder.now_s() - started
        self._scanning_s += cost_s
        self._aside_s += cost_s
