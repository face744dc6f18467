"""Finds lines and holders inside a DataLoader worker. Whether workers grow is judged from outside."""

import os
import platform
import threading
import time
from collections.abc import Callable

from paddlemem.probe import counters
from paddlemem.probe.guard import Guard
from paddlemem.probe.holders import Holders
from paddlemem.probe.lines.windows import Windows
from paddlemem.probe.patches import Patches
from paddlemem.probe.schedule import Progress, WorkerSchedule
from paddlemem.probe.stopwatch import Stopwatch
from paddlemem.probe.threads import leave_signals_to_other_threads
from paddlemem.run.code import CellSource
from paddlemem.run.folder import RunFolder
from paddlemem.run.records import Note, ProcessStarted

_TEND_INTERVAL_S = 0.25


class WorkerProbe:
    def __init__(self, folder: RunFolder, cells: Callable[[], dict[str, CellSource]], with_lines: bool) -> None:
        self._folder, self._started, self._batches = folder, time.monotonic(), 0
        self._journal = folder.journal(f"worker-{os.getpid()}-{int(folder.now_s() * 1000)}")
        self._journal.add(
            ProcessStarted(folder.now_s(), os.getpid(), "worker", platform.python_version(), os.getppid())
        )
        self._stopwatch = Stopwatch()
        self._holders = Holders(folder, self._journal, cells, Guard("holders", self._note), self._stopwatch)
        self._disk_guard = Guard("writing", self._note)
        self._schedule, self._patches = WorkerSchedule(), Patches()
        self._windows: Windows | None = None
        if with_lines:
            self._windows = Windows(
                folder, self._schedule, self._progress, cells, lambda *_: None, self._stopwatch, os.getppid()
            )
            self._windows.install(self._patches)
            threading.Thread(target=self._tend, args=(self._windows,), name="paddlemem-probe", daemon=True).start()

    def batch_made(self, roots: dict[str, object]) -> None:
        self._batches += 1
        if self._folder.manifest.holders and os.path.isdir(self._folder.scratch):
            self._holders.take_in_worker(roots, self._batches)
            # At once, since a worker ends without warning.
            self._disk_guard.run(self._journal.flush)
        if self._windows:
            self._schedule.add_batch(self._batches, counters.resident_bytes() or 0)
            self._windows.step_ended()

    def _tend(self, windows: Windows) -> None:
        """A worker can sit idle with a window open, and a persistent one outlives the run."""
        leave_signals_to_other_threads()
        while os.path.isdir(self._folder.scratch):
            time.sleep(_TEND_INTERVAL_S)
            windows.close_if_overdue()
        windows.stop()
        self._patches.undo()

    def _progress(self) -> Progress:
        return Progress(time.monotonic() - self._started - self._stopwatch.paused_s, self._batches)

    def _note(self, reason: str, detail: str) -> None:
        self._journal.add(Note(self._folder.now_s(), reason, detail))
