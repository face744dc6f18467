"""Finds lines and holders inside a DataLoader worker. Whether workers grow is judged from outside."""

import platform
from collections.abc import Callable

from paddlemem.core import files
from paddlemem.core.error_boundary import ErrorBoundary
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.records import Note, ProcessStarted
from paddlemem.core.run.user_code import CellSource
from paddlemem.core.unpatched import os
from paddlemem.probe import counters
from paddlemem.probe.allocations.schedule import Progress, WorkerSchedule
from paddlemem.probe.allocations.windows import Windows
from paddlemem.probe.patches import Patches
from paddlemem.probe.snapshots import SnapshotTaker
from paddlemem.probe.stopwatch import Stopwatch
from paddlemem.probe.threads import OwnThread
from paddlemem.probe.watch.watcher import StoreWatcher
from paddlemem.probe.worker_growth import WorkerGrowth, is_chosen

_CHECK_INTERVAL_S = 0.25


class WorkerProbe:
    """Until its worker grows, it only reads a counter: no thread, no journal, and no shared page is touched."""

    def __init__(
        self, folder: RunFolder, cells: Callable[[], dict[str, CellSource]], worker: int, with_lines: bool
    ) -> None:
        self._folder, self._cells, self._worker, self._with_lines = folder, cells, worker, with_lines
        self._growth, self._size_class = WorkerGrowth(), 0
        self._inspection: _Inspection | None = None
        # Copy-on-write does not raise that counter. It is the same in all workers, so the first stands for the rest.
        if worker == 0 and is_chosen(folder.local, worker, "started"):
            self._inspect()

    def batch_made(self, roots: dict[str, object]) -> None:
        self._growth.add_batch(counters.resident_bytes() or 0)
        # Each fourfold growth is counted apart, so a worker that outgrows those of earlier epochs is always chosen.
        if (size_class := self._growth.grown_bytes.bit_length() // 2) > self._size_class:
            self._size_class = size_class
            if is_chosen(self._folder.local, self._worker, f"grew-{size_class}") and not self._inspection:
                self._inspect()
        if self._inspection:
            self._inspection.batch_made(roots, self._growth)

    def _inspect(self) -> None:
        self._inspection = _Inspection(self._folder, self._cells, self._worker, self._with_lines)


class _Inspection:
    def __init__(
        self, folder: RunFolder, cells: Callable[[], dict[str, CellSource]], worker: int, with_lines: bool
    ) -> None:
        self._folder, self._cells, self._started_s, self._batches = folder, cells, folder.now_s(), 0
        self._journal = folder.local_journal(f"worker-{os.getpid()}-{int(folder.now_s() * 1000)}")
        self._journal.add(
            ProcessStarted(folder.now_s(), os.getpid(), "worker", platform.python_version(), os.getppid(), worker)
        )
        self._stopwatch = Stopwatch(folder.now_s)
        self._holders = SnapshotTaker(
            folder, self._journal, cells, ErrorBoundary("holders", self._note), self._stopwatch
        )
        self._stores = StoreWatcher(self._journal, cells, self._progress, self._note, self._stopwatch)
        self._holders.holder_found = self._stores.holder_found
        self._disk_boundary = ErrorBoundary("writing", self._note)
        self._schedule, self._patches = WorkerSchedule(), Patches()
        self._with_lines = with_lines
        self._windows: Windows | None = None
        self._first_rises: int | None = None

    def batch_made(self, roots: dict[str, object], growth: WorkerGrowth) -> None:
        with self._stores.ignoring_this_thread():
            self._measure_batch(roots, growth)

    def _measure_batch(self, roots: dict[str, object], growth: WorkerGrowth) -> None:
        self._batches += 1
        if self._first_rises is None:
            self._first_rises = growth.rises
        if files.exists(self._folder.local):
            if self._folder.manifest.holders:
                # Only batches that raised the floor count, so growth that begins late is followed as closely.
                self._holders.take_in_worker(roots, 1 + growth.rises - self._first_rises)
                self._stores.set_roots(roots)
                self._stores.step_ended()
            # At once, since a worker ends without warning.
            self._disk_boundary.run(self._journal.flush)
            if self._with_lines and growth.grown_bytes and not self._windows:
                self._start_windows()
        else:
            self._stores.stop()
        if self._windows:
            self._schedule.grown_bytes = growth.grown_bytes
            self._windows.step_ended()

    def _start_windows(self) -> None:
        self._windows = windows = Windows(
            self._folder, self._schedule, self._progress, self._cells, self._note_fault, self._stopwatch, os.getppid()
        )
        windows.install(self._patches)
        OwnThread("probe", lambda: self._close_overdue_windows(windows)).start()

    def _close_overdue_windows(self, windows: Windows) -> None:
        """A worker can sit idle with a window open, and a persistent one outlives the run."""
        while files.exists(self._folder.local):
            self._folder.clock.sleep(_CHECK_INTERVAL_S)
            windows.close_if_overdue()
        windows.stop()
        self._patches.undo()

    def _progress(self) -> Progress:
        return Progress(self._folder.now_s() - self._started_s - self._stopwatch.paused_s, self._batches)

    def _note(self, reason: str, detail: str) -> None:
        self._journal.write(Note(self._folder.now_s(), reason, detail))

    def _note_fault(self, reason: str, detail: str) -> None:
        """The parent tells why there can be no tracing."""
        if reason.endswith("_failed"):
            self._note(reason, detail)
